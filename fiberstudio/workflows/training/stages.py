"""The stages of a training run.

Where labels are scarce, holding a fifth of them out costs accuracy. The first stage then has half the time, and shows
how long learning helps and whether it does. The last learns from all labels for about that long. Fine-tuning
starts afresh for it, since a trained network that goes over so few labels twice learns them by heart.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from fiberstudio.core.fitting import Batch, FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.nn import losses
from fiberstudio.nn.fit import fit
from fiberstudio.nn.weights import set_weights
from fiberstudio.project.training_folder import LAST_STAGE, write_losses
from fiberstudio.workflows.training.examples import Examples
from fiberstudio.workflows.training.start import Start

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
class Stages:
    """Both train `start.module` in place."""

    start: Start
    card: ModelCard
    examples: Examples
    settings: FitSettings
    folder: Path
    on_glimpse: Callable[[Glimpse], None]
    enough: threading.Event

    def first(self, progress: Progress) -> FitHistory:
        def on_check(history: FitHistory, found: np.ndarray | None) -> None:
            self._report(Glimpse(history, None if found is None else self._sample(found)))

        minutes = self.settings.minutes
        settings = self.settings.model_copy(update={"minutes": minutes / 2} if self.examples.of_all and minutes else {})
        return fit(
            self.start.module,
            self._until_enough(self.examples.batches),
            settings,
            loss=self._loss,
            validation=self.examples.validation,
            folder=self.folder,
            card=self.card,
            epoch_steps=self.examples.epoch_steps,
            on_check=on_check,
            progress=progress,
        )

    def last(self, first: FitHistory, progress: Progress) -> FitHistory:
        """Returns the history of both."""
        if not (self.examples.of_all and self.settings.minutes and first.best) or self.enough.is_set():
            return first
        if self.start.weights:
            set_weights(self.start.module, self.start.weights)
        minutes = max(self.settings.minutes - first.seconds / 60, self.settings.minutes / 4)
        changes = {"minutes": minutes, "epochs": _LAST_CHECKS, "checkpoint_epochs": ()}
        history = fit(
            self.start.module,
            self._until_enough(self.examples.of_all),
            self.settings.model_copy(update=changes),
            loss=self._loss,
            folder=self.folder / LAST_STAGE,
            epoch_steps=max(first.best.step, _FEWEST_LAST_STEPS) // _LAST_CHECKS,
            on_check=lambda history, _: self._report(Glimpse(first.followed_by(history), None)),
            progress=progress,
        )
        return first.followed_by(history)

    @property
    def _loss(self) -> losses.Loss:
        return losses.continuity if self.start.base else losses.bce_dice

    def _until_enough(self, batches: Callable[[int], Iterator[Batch]]) -> Callable[[int], Iterator[Batch]]:
        return lambda first_step: takewhile(lambda _: not self.enough.is_set(), batches(first_step))

    def _report(self, glimpse: Glimpse) -> None:
        write_losses(self.folder, glimpse.history)
        self.on_glimpse(glimpse)

    def _sample(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inputs, target, weight = (part[0] for part in self.examples.validation[0])
        image = inputs[-1 if self.start.base else len(inputs) // 2]
        return image * weight[0], target[0] * weight[0], found[0] * weight[0]
