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
from fiberstudio.lightfield.evidence import BACKGROUND, INPUT_STEP
from fiberstudio.lightfield.examples import PLANE_AXIS
from fiberstudio.lightfield.planes import merge_evidence
from fiberstudio.project.captures import IN_CHANNELS, find_network, network_name
from fiberstudio.workflows.lightfield.examples import stored
from fiberstudio.workflows.lightfield.networks import predict_three

PresetName = Literal["compact", "paper"]

_MOST_HELD_OUT = 24
_FEWEST_CHECKED, _MOST_CHECKED = 2, 12
"""Held-out batches. All of them would take half the time of a training that lasts seconds."""
_MOST_FOR_MERGE, _MOST_FOR_MERGE_ON_A_CARD = 120, 300


@dataclass(frozen=True)
class Preset:
    shares: dict[str, float]
    """The networks in the order of training, each with its share of the time."""
    plane_architecture: str
    planes_a_batch: int
    planes_on_a_card: int
    plane_side: int
    settings: FitSettings


PRESETS: dict[PresetName, Preset] = {
    "compact": Preset(
        {"volume": 0.7, "f": 0.065, "h": 0.078, "v": 0.078, "merge": 0.079},
        "compact",
        24,
        256,
        96,
        FitSettings(optimizer="muon", learning_rate=3e-3, weight_decay=0.05),
    ),
    "paper": Preset(
        {"f": 1 / 3, "h": 1 / 3, "v": 1 / 3},
        "unet",
        4,
        4,
        128,
        FitSettings(optimizer="adamax", learning_rate=1e-4, schedule="step"),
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
    """For all networks together: of processor time, or by the clock on a graphics card."""
    preset: PresetName = "compact"
    init: str | None = None
    """The model to start from."""
    device: str = "auto"
    data: str = "scenes"
    """For the cards: what the examples are."""
    networks: tuple[str, ...] = ()
    """Default: all of the preset's."""
    dense: bool = False
    """F, H and V learn from the focal stack of the scenes' dense views."""
    learning_rate: float | None = None
    batch_size: int | None = None
    """Planes in a batch of F, H or V. Like `learning_rate`, it overrides the preset."""
    has_checkpoints: bool = True

    @property
    def is_on_card(self) -> bool:
        from fiberstudio.nn.device import choose_device

        return choose_device(self.device).name != "cpu"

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
    """Their files. More may arrive while the networks learn."""

    volume: Sequence[Path] = ()
    planes: Sequence[Path] = ()
    """For F, H, V and their merge."""


def train_networks(
    examples: Examples, model: Path, course: Course, work: Path, *, progress: Progress = SILENT
) -> dict[Path, FitHistory]:
    """Writes the networks of `model`, a path without suffix. `work` holds the checkpoints that a new run resumes."""
    start, written = 0.0, {}
    for network, share in course.shares.items():
        part, own = progress.part(start, start + share), examples.volume if network == "volume" else examples.planes
        if network == "merge":
            most = _MOST_FOR_MERGE_ON_A_CARD if course.is_on_card else _MOST_FOR_MERGE
            own = _merge_examples(own[:most], str(model), course.device, work, part)
        path = model.with_name(f"{network_name(model.name, network)}{MODEL_SUFFIX}")
        written[path] = _train(network, own, path, course, work / network, part)
        start += share
    return written


def _merge_examples(examples: Sequence[Path], model: str, device: str, work: Path, progress: Progress) -> list[Path]:
    def make(path: Path) -> np.ndarray:
        progress.update(0, "Running the three networks")
        example = np.load(path)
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
    network: str, examples: Sequence[Path], path: Path, course: Course, folder: Path, progress: Progress
) -> FitHistory:
    from fiberstudio.nn.architectures import build
    from fiberstudio.nn.fit import fit
    from fiberstudio.nn.losses import bce_dice
    from fiberstudio.nn.volume_loss import every_object
    from fiberstudio.nn.volume_patches import Patches, PatchLearner
    from fiberstudio.nn.weights import load_module
    from fiberstudio.workflows.training.driver import Batches, Driver

    preset, on_card = PRESETS[course.preset], course.is_on_card
    held_out = min(round(len(examples) / 5), _MOST_HELD_OUT)
    usual = preset.planes_on_a_card if on_card else preset.planes_a_batch
    count, patches = course.batch_size or usual, Patches(examples, course.device, BACKGROUND)

    def batches(among: slice, seed: int, count: int = count) -> Iterator[Batch]:
        if network in PLANE_AXIS:
            return patches.planes(among, seed, PLANE_AXIS[network], count, preset.plane_side)
        return patches.volumes(among, seed)

    card = _card(network, path.stem, course)
    module, card = load_module(find_network(course.init, network)) if course.init else (build(card), card)
    # Muon's steps grow with the size of a kernel, and three-dimensional ones are large.
    rate = preset.settings.learning_rate * (0.3 if course.init else 1) * (1 if network in PLANE_AXIS else 0.5)
    minutes, rate = course.minutes * course.shares[network], course.learning_rate or rate
    changes = {
        "minutes": minutes,
        "device": course.device,
        "learning_rate": rate,
        "clock": "wall" if on_card else "cpu",
    }
    settings = FitSettings.model_validate({**preset.settings.model_dump(), **changes})
    voxels = sum(np.load(example, mmap_mode="r")[:, 0].size for example in examples[held_out:])
    checked = max(round(_MOST_CHECKED * min(minutes, 1)), _FEWEST_CHECKED)
    fed = Batches(
        partial(batches, slice(held_out, None)),
        validation=list(islice(batches(slice(held_out), 0, usual), checked)) if held_out else [],
        epoch_steps=max(voxels // (count * preset.plane_side**2), 1),
        loss=bce_dice if course.preset == "paper" else every_object,
    )
    folder.mkdir(parents=True, exist_ok=True)
    history = fit(
        module,
        fed.training,
        settings,
        loss=fed.loss,
        validation=fed.validation,
        folder=folder if course.has_checkpoints else None,
        epoch_steps=fed.epoch_steps,
        learner=partial(PatchLearner, zero=BACKGROUND, step=INPUT_STEP),
        progress=progress,
    )
    data = f"{len(examples)} {course.data}"
    record = {"name": path.stem, "description": _DESCRIPTIONS[network], "data": data, "parent": course.init}
    Driver(module, card.model_copy(update={**record, "training": {}}), fed, settings, folder).save(
        history, path, half=True
    )
    return history
