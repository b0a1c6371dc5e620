"""The driver that trains and saves every network: fiber models, refiners and those for light fields."""

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fiberstudio.core.fitting import Batch, FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.nn import losses
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.fit import fit
from fiberstudio.nn.keeping import context_only, keeping
from fiberstudio.nn.weights import save_model
from fiberstudio.project.training_folder import write_losses

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Glimpse:
    """The state of a run, for live display."""

    history: FitHistory
    sample: tuple[np.ndarray, np.ndarray, np.ndarray] | None
    """A held-out patch, its labels and the prediction for it, each (y, x)."""


@dataclass(frozen=True)
class Batches:
    training: Callable[[int], Iterator[Batch]]
    """From a step onwards."""
    validation: list[Batch]
    epoch_steps: int
    is_sparse: bool = False
    """Single strokes are among the labels. Around them, a trained network is held to its former answers."""
    loss: losses.Loss = losses.bce_dice
    teaches_context_only: bool = False
    """For a few corrections, which are too little for all layers to learn from."""


@dataclass(frozen=True)
class Driver:
    """Call `first`, then `save`. `module` is trained in place; a checkpoint in `folder` is resumed."""

    module: "nn.Module"
    card: ModelCard
    batches: Batches
    settings: FitSettings
    folder: Path
    on_glimpse: Callable[[Glimpse], None] | None = None
    enough: threading.Event = field(default_factory=threading.Event)

    def first(self, progress: Progress) -> FitHistory:
        def on_check(history: FitHistory, found: np.ndarray | None) -> None:
            self._report(Glimpse(history, self._sample(found) if found is not None and self.on_glimpse else None))

        self.folder.mkdir(parents=True, exist_ok=True)
        with (
            keeping(self.module, self.batches.loss, unlabelled=self.batches.is_sparse) as loss,
            context_only(self.module) if self.batches.teaches_context_only else nullcontext(),
        ):
            return fit(
                self.module,
                self._until_enough(self.batches.training),
                self.settings,
                loss=loss,
                validation=self.batches.validation,
                folder=self.folder,
                card=self.card,
                epoch_steps=self.batches.epoch_steps,
                on_check=on_check,
                progress=progress,
            )

    def save(self, history: FitHistory, path: Path, *, half: bool = False) -> ModelCard:
        """The card gains the settings of the run, and how far it got."""
        done = {"steps": history.step, "seconds": round(history.seconds, 1)}
        done_on = {"device": choose_device(self.settings.device).name}
        training = self.card.training | self.settings.model_dump(mode="json") | done | done_on
        card = self.card.model_copy(update={"training": training, "created": date.today().isoformat()})
        return save_model(self.module, card, path, half=half)

    def _until_enough(self, batches: Callable[[int], Iterator[Batch]]) -> Callable[[int], Iterator[Batch]]:
        return lambda first_step: takewhile(lambda _: not self.enough.is_set(), batches(first_step))

    def _report(self, glimpse: Glimpse) -> None:
        write_losses(self.folder, glimpse.history)
        if self.on_glimpse:
            self.on_glimpse(glimpse)

    def _sample(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inputs, target, weight = (part[0] for part in self.batches.validation[0])
        image = inputs[-1 if self.card.purpose == "refiner" else self.card.middle_channel]
        known = weight[0] > 0
        return image * known, target[0] * known, found[0] * known
