"""Training the light-field networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.examples import PLANE_AXIS, plane_batches, volume_batches
from fiberstudio.lightfield.planes import merge_evidence
from fiberstudio.project.captures import IN_CHANNELS, find_network, network_name
from fiberstudio.workflows.lightfield.examples import stored
from fiberstudio.workflows.lightfield.networks import predict_three

PresetName = Literal["compact", "paper"]

_MOST_HELD_OUT = 24
_MOST_FOR_MERGE = 120


@dataclass(frozen=True)
class Preset:
    shares: dict[str, float]
    """The networks in the order of training, each with its share of the time."""
    plane_architecture: str
    planes_a_batch: int
    plane_side: int
    settings: FitSettings


PRESETS: dict[PresetName, Preset] = {
    "compact": Preset(
        {"volume": 0.7, "f": 0.065, "h": 0.078, "v": 0.078, "merge": 0.079},
        "compact",
        24,
        96,
        FitSettings(optimizer="muon", learning_rate=3e-3, weight_decay=0.05, clock="cpu"),
    ),
    "paper": Preset(
        {"f": 1 / 3, "h": 1 / 3, "v": 1 / 3},
        "unet",
        4,
        128,
        FitSettings(optimizer="adamax", learning_rate=1e-4, schedule="step", clock="cpu"),
    ),
}

_DESCRIPTIONS = {
    "volume": "Segments a light field from its views.",
    "f": "Light field: segments the (x, y) planes of a focal stack.",
    "h": "Light field: segments the (x, z) planes of a focal stack.",
    "v": "Light field: segments the (y, z) planes of a focal stack.",
    "merge": "Light field: merges the networks F, H and V.",
}


@dataclass(frozen=True)
class Course:
    """How a set of networks is trained."""

    minutes: float
    """Of processor time, for all networks together."""
    preset: PresetName = "compact"
    init: str | None = None
    """The model to start from."""
    device: str = "auto"
    data: str = ""
    """For the cards: what the examples are."""


def train_networks(
    examples: Sequence[np.ndarray], model: Path, course: Course, work: Path, *, progress: Progress = SILENT
) -> list[Path]:
    """Writes the networks of `model`, a path without suffix. `work` holds the checkpoints that a new run resumes."""
    start, written = 0.0, []
    for network, share in PRESETS[course.preset].shares.items():
        part = progress.part(start, start + share)
        if network == "merge":
            examples = _merge_examples(examples[:_MOST_FOR_MERGE], str(model), course.device, work, part)
        written.append(_train(network, examples, model, course, work / network, part))
        start += share
    return written


def _merge_examples(
    examples: Sequence[np.ndarray], model: str, device: str, work: Path, progress: Progress
) -> list[np.ndarray]:
    def make(example: np.ndarray) -> np.ndarray:
        progress.update(0, "Running the three networks")
        focal = np.array(example[:, 0])
        return np.concatenate([merge_evidence(focal, predict_three(model, focal, device)), example[:, -1:]], axis=1)

    return [stored(work / f"merge-{index}.npy", partial(make, each)) for index, each in enumerate(examples)]


def _card(network: str, model: Path, course: Course) -> ModelCard:
    return ModelCard(
        name=network_name(model.name, network),
        purpose="lightfield",
        architecture=PRESETS[course.preset].plane_architecture if network in PLANE_AXIS else "volume",
        in_channels=IN_CHANNELS[network],
        out_channels=1,
        options={"widths": [16, 32, 32]} if network == "merge" else {},
    )


def _train(
    network: str, examples: Sequence[np.ndarray], model: Path, course: Course, folder: Path, progress: Progress
) -> Path:
    from fiberstudio.nn.architectures import build
    from fiberstudio.nn.weights import load_module
    from fiberstudio.workflows.training.driver import Batches, Driver

    preset = PRESETS[course.preset]
    held_out = min(round(len(examples) / 5), _MOST_HELD_OUT)

    def batches(chosen: Sequence[np.ndarray], seed: int) -> Iterator[Batch]:
        if network in PLANE_AXIS:
            return plane_batches(chosen, PLANE_AXIS[network], seed, preset.planes_a_batch, preset.plane_side)
        return volume_batches(chosen, seed)

    card = _card(network, model, course)
    module, card = load_module(find_network(course.init, network)) if course.init else (build(card), card)
    # Muon's steps grow with the size of a kernel, and three-dimensional ones are large.
    rate = preset.settings.learning_rate * (0.3 if course.init else 1) * (1 if network in PLANE_AXIS else 0.5)
    changes = {"minutes": course.minutes * preset.shares[network], "device": course.device, "learning_rate": rate}
    settings = FitSettings.model_validate({**preset.settings.model_dump(), **changes})
    voxels = sum(example[:, 0].size for example in examples[held_out:])
    fed = Batches(
        partial(batches, examples[held_out:]),
        validation=list(islice(batches(examples[:held_out], 0), 12)) if held_out else [],
        epoch_steps=max(voxels // (preset.planes_a_batch * preset.plane_side**2), 1),
    )
    name = network_name(model.name, network)
    record = {"name": name, "description": _DESCRIPTIONS[network], "data": course.data, "parent": course.init}
    driver = Driver(module, card.model_copy(update={**record, "training": {}}), fed, settings, folder)
    path = model.with_name(f"{name}.safetensors")
    driver.save(driver.first(progress), path, half=True)
    return path
