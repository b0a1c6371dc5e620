"""The driver that trains and saves every network: fiber models, refiners and those for light fields.

Where labels are scarce, holding a fifth of them out costs accuracy. The first stage then has half the time, and shows
how long learning helps and whether it does. The last learns from all labels for about that long. Fine-tuning
starts afresh for it, since a trained network that goes over so few labels twice learns them by heart.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fiberstudio.core.fitting import Batch, FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import Weights
from fiberstudio.core.progress import Progress
from fiberstudio.nn import losses
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.fit import fit
from fiberstudio.nn.keeping import keeping_the_field
from fiberstudio.nn.weights import save_model, set_weights
from fiberstudio.project.training_folder import LAST_STAGE, write_losses

if TYPE_CHECKING:
    from torch import nn

_LAST_CHECKS = 10
_FEWEST_LAST_STEPS = 400
"""The lowest loss on a few held-out fibers often comes early by chance."""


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
    of_all: Callable[[int], Iterator[Batch]] | None = None
    """Batches that include the held-out labels, where those are too scarce to do without."""


@dataclass(frozen=True)
class Driver:
    """Call `first`, `last` and `save` in turn. `module` is trained in place; a checkpoint in `folder` is resumed."""

    module: "nn.Module"
    card: ModelCard
    batches: Batches
    settings: FitSettings
    folder: Path
    start_weights: Weights | None = None
    """Those of a trained network, before any training here."""
    on_glimpse: Callable[[Glimpse], None] | None = None
    enough: threading.Event = field(default_factory=threading.Event)

    def first(self, progress: Progress) -> FitHistory:
        def on_check(history: FitHistory, found: np.ndarray | None) -> None:
            self._report(Glimpse(history, self._sample(found) if found is not None and self.on_glimpse else None))

        minutes = self.settings.minutes
        settings = self.settings.model_copy(update={"minutes": minutes / 2} if self.batches.of_all and minutes else {})
        self.folder.mkdir(parents=True, exist_ok=True)
        with keeping_the_field(self.module, self._loss) as loss:
            return fit(
                self.module,
                self._until_enough(self.batches.training),
                settings,
                loss=loss,
                validation=self.batches.validation,
                folder=self.folder,
                card=self.card,
                epoch_steps=self.batches.epoch_steps,
                on_check=on_check,
                progress=progress,
            )

    def last(self, first: FitHistory, progress: Progress) -> FitHistory:
        """Returns the history of both."""
        if not (self.batches.of_all and self.settings.minutes and first.best) or self.enough.is_set():
            return first
        if self.start_weights:
            set_weights(self.module, self.start_weights)
        minutes = max(self.settings.minutes - first.seconds / 60, self.settings.minutes / 4)
        changes = {"minutes": minutes, "epochs": _LAST_CHECKS, "checkpoint_epochs": ()}
        with keeping_the_field(self.module, self._loss) as loss:
            history = fit(
                self.module,
                self._until_enough(self.batches.of_all),
                self.settings.model_copy(update=changes),
                loss=loss,
                folder=self.folder / LAST_STAGE,
                epoch_steps=max(first.best.step, _FEWEST_LAST_STEPS) // _LAST_CHECKS,
                on_check=lambda history, _: self._report(Glimpse(first.followed_by(history), None)),
                progress=progress,
            )
        return first.followed_by(history)

    def save(self, history: FitHistory, path: Path, *, half: bool = False) -> ModelCard:
        """The card gains the settings of the run, and how far it got."""
        done = {"steps": history.step, "seconds": round(history.seconds, 1)}
        done_on = {"device": choose_device(self.settings.device).name}
        training = self.card.training | self.settings.model_dump(mode="json") | done | done_on
        card = self.card.model_copy(update={"training": training, "created": date.today().isoformat()})
        return save_model(self.module, card, path, half=half)

    @property
    def _is_refiner(self) -> bool:
        return self.card.purpose == "refiner"

    @property
    def _loss(self) -> losses.Loss:
        return losses.continuity if self._is_refiner else losses.bce_dice

    def _until_enough(self, batches: Callable[[int], Iterator[Batch]]) -> Callable[[int], Iterator[Batch]]:
        return lambda first_step: takewhile(lambda _: not self.enough.is_set(), batches(first_step))

    def _report(self, glimpse: Glimpse) -> None:
        write_losses(self.folder, glimpse.history)
        if self.on_glimpse:
            self.on_glimpse(glimpse)

    def _sample(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inputs, target, weight = (part[0] for part in self.batches.validation[0])
        image = inputs[-1 if self._is_refiner else self.card.middle_channel]
        return image * weight[0], target[0] * weight[0], found[0] * weight[0]
