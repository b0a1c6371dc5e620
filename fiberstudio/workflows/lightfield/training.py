"""Training the light-field networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.fitting import Batch, FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX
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
    networks: tuple[str, ...] = ()
    """Default: all of the preset's."""
    dense: bool = False
    """F, H and V learn from the focal stack of the scenes' dense views."""
    learning_rate: float | None = None
    batch_size: int | None = None
    """Planes in a batch of F, H or V. Like `learning_rate`, it overrides the preset."""

    @property
    def shares(self) -> dict[str, float]:
        """The networks in the order of training, each with its share of the time."""
        offered = PRESETS[self.preset].shares
        if unknown := set(self.networks) - offered.keys():
            raise SettingError(f"The preset has no network {min(unknown)!r}. Choose from {', '.join(offered)}.")
        if "merge" in self.networks and not PLANE_AXIS.keys() <= set(self.networks):
            raise SettingError("The network merge learns from f, h and v. Name them too.")
        chosen = {name: share for name, share in offered.items() if name in (self.networks or offered)}
        return {name: share / sum(chosen.values()) for name, share in chosen.items()}


class Examples(NamedTuple):
    volume: Sequence[np.ndarray]
    planes: Sequence[np.ndarray]
    """For F, H, V and their merge."""


def train_networks(
    examples: Examples, model: Path, course: Course, work: Path, *, progress: Progress = SILENT
) -> dict[Path, FitHistory]:
    """Writes the networks of `model`, a path without suffix. `work` holds the checkpoints that a new run resumes."""
    start, written = 0.0, {}
    for network, share in course.shares.items():
        part, own = progress.part(start, start + share), examples.volume if network == "volume" else examples.planes
        if network == "merge":
            own = _merge_examples(own[:_MOST_FOR_MERGE], str(model), course.device, work, part)
        path = model.with_name(f"{network_name(model.name, network)}{MODEL_SUFFIX}")
        written[path] = _train(network, own, path, course, work / network, part)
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


def _card(network: str, name: str, course: Course) -> ModelCard:
    return ModelCard(
        name=name,
        purpose="lightfield",
        architecture=PRESETS[course.preset].plane_architecture if network in PLANE_AXIS else "volume",
        in_channels=IN_CHANNELS[network],
        out_channels=1,
        options={"widths": [16, 32, 32]} if network == "merge" else {},
    )


def _train(
    network: str, examples: Sequence[np.ndarray], path: Path, course: Course, folder: Path, progress: Progress
) -> FitHistory:
    from fiberstudio.nn.architectures import build
    from fiberstudio.nn.weights import load_module
    from fiberstudio.workflows.training.driver import Batches, Driver

    preset = PRESETS[course.preset]
    held_out = min(round(len(examples) / 5), _MOST_HELD_OUT)
    count = course.batch_size or preset.planes_a_batch

    def batches(chosen: Sequence[np.ndarray], seed: int, count: int = count) -> Iterator[Batch]:
        if network in PLANE_AXIS:
            return plane_batches(chosen, PLANE_AXIS[network], seed, count, preset.plane_side)
        return volume_batches(chosen, seed)

    card = _card(network, path.stem, course)
    module, card = load_module(find_network(course.init, network)) if course.init else (build(card), card)
    # Muon's steps grow with the size of a kernel, and three-dimensional ones are large.
    rate = preset.settings.learning_rate * (0.3 if course.init else 1) * (1 if network in PLANE_AXIS else 0.5)
    minutes, rate = course.minutes * course.shares[network], course.learning_rate or rate
    changes = {"minutes": minutes, "device": course.device, "learning_rate": rate}
    settings = FitSettings.model_validate({**preset.settings.model_dump(), **changes})
    voxels = sum(example[:, 0].size for example in examples[held_out:])
    fed = Batches(
        partial(batches, examples[held_out:]),
        validation=list(islice(batches(examples[:held_out], 0, preset.planes_a_batch), 12)) if held_out else [],
        epoch_steps=max(voxels // (count * preset.plane_side**2), 1),
    )
    record = {"name": path.stem, "description": _DESCRIPTIONS[network], "data": course.data, "parent": course.init}
    driver = Driver(module, card.model_copy(update={**record, "training": {}}), fed, settings, folder)
    history = driver.first(progress)
    driver.save(history, path, half=True)
    return history
