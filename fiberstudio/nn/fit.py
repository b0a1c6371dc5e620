"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fiberstudio.core.errors import Cancelled, FiberStudioError
from fiberstudio.core.fitting import CHECKPOINT_NAME, Batch, Check, FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX, Weights, write_model
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.nn.checkpoint import load_checkpoint, save_checkpoint
from fiberstudio.nn.learner import Learner
from fiberstudio.nn.losses import Loss, bce_dice
from fiberstudio.nn.optimizers import learning_rate
from fiberstudio.nn.weights import set_weights, weights_of

_CHECKS = 20
"""In a budget of time, unless they would be more than `_LONGEST_GAP` seconds apart."""
_LONGEST_GAP = 60.0

OnCheck = Callable[[FitHistory, np.ndarray | None], None]
"""Gets the history so far and the probabilities of the first validation example."""


def fit(
    module: nn.Module,
    batches: Iterable[Batch] | Callable[[int], Iterable[Batch]],
    settings: FitSettings,
    *,
    loss: Loss = bce_dice,
    validation: Sequence[Batch] = (),
    folder: Path | None = None,
    card: ModelCard | None = None,
    epoch_steps: int = 100,
    on_check: OnCheck | None = None,
    learner: Callable[[nn.Module, FitSettings, Loss, Progress], Learner] = Learner,
    progress: Progress = SILENT,
) -> FitHistory:
    """Train `module` in place. It ends on the CPU with the weights of the lowest validation loss, or else the last.

    `batches` may be a function of the first step, so that a resumed run goes on with the same examples.
    With a `folder`, every check and a cancel leave a checkpoint there, and a checkpoint found there is resumed.
    With a `card` too, the folder gets usable models: best, last and epoch-N.
    """
    run = _Run(learner(module, settings, loss, progress), settings, validation, folder, card, epoch_steps, on_check)
    history = run.start()
    clock = time.process_time if settings.clock == "cpu" else time.monotonic
    origin = clock() - history.seconds
    try:
        for batch in () if run.is_over() else batches(history.step) if callable(batches) else batches:
            progress.update(run.spent(), "Training")
            run.learn(batch)
            history.seconds = clock() - origin
            if run.check_is_due():
                run.check()
            if run.is_over():
                break
    except (Cancelled, KeyboardInterrupt):
        run.save()
        raise
    run.finish()
    return history


@dataclass
class _Run:
    learner: Learner
    settings: FitSettings
    validation: Sequence[Batch]
    folder: Path | None
    card: ModelCard | None
    epoch_steps: int
    on_check: OnCheck | None
    history: FitHistory = field(default_factory=FitHistory)
    best: Weights = field(default_factory=dict)
    losses: list[float] = field(default_factory=list)
    """Since the last check."""

    def start(self) -> FitHistory:
        if self.folder and (self.folder / CHECKPOINT_NAME).exists():
            self.best, self.history = load_checkpoint(self.folder / CHECKPOINT_NAME, self.learner)
        torch.manual_seed(self.settings.seed + self.history.step)
        return self.history

    def spent(self) -> float:
        of_time = self.history.seconds / (60 * (self.settings.minutes or math.inf))
        of_steps = self.history.step / (self.epoch_steps * (self.settings.epochs or math.inf))
        return min(max(of_time, of_steps), 1.0)

    def is_over(self) -> bool:
        return self.history.stopped_early or self.spent() >= 1

    def learn(self, batch: Batch) -> None:
        rate = learning_rate(self.settings, self.spent(), self.history.step // self.epoch_steps)
        self.losses.append(_finite(self.learner.update(batch, rate)))
        self.history.step += 1
        epoch, into_epoch = divmod(self.history.step, self.epoch_steps)
        if not into_epoch and epoch in self.settings.checkpoint_epochs:
            self._keep(f"epoch-{epoch}", self.learner.weights())

    def check_is_due(self) -> bool:
        since = self.history.seconds - (self.history.checks[-1].seconds if self.history.checks else 0)
        if self.settings.epochs:
            return self.history.step % self.epoch_steps == 0
        return since >= min(60 * (self.settings.minutes or math.inf) / _CHECKS, _LONGEST_GAP) and len(self.losses) >= 4

    def check(self) -> None:
        history, sample = self.history, None
        check = Check(step=history.step, seconds=history.seconds, training_loss=float(np.mean(self.losses)))
        if self.validation:
            loss, sample = self.learner.validate(self.validation)
            check.validation_loss = _finite(loss)
            if history.best is None or loss < (history.best.validation_loss or 0):
                history.best, self.best = check, self.learner.weights()
                self._keep("best", self.best)
            idle = 1 + sum(earlier.step > history.best.step for earlier in history.checks)
            history.stopped_early = history.best is not check and idle >= (self.settings.patience or math.inf)
        history.checks.append(check)
        self.losses.clear()
        self.save()
        if self.on_check:
            self.on_check(history.model_copy(deep=True), sample)

    def save(self) -> None:
        if self.folder:
            save_checkpoint(self.folder / CHECKPOINT_NAME, self.learner, self.best, self.history)

    def finish(self) -> None:
        if self.losses:
            self.check()
        module = self.learner.on_cpu()
        self._keep("last", weights_of(module))
        if self.best:
            set_weights(module, self.best)

    def _keep(self, name: str, weights: Weights) -> None:
        if self.folder and self.card:
            write_model(weights, self.card, self.folder / f"{name}{MODEL_SUFFIX}")


def _finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise FiberStudioError("Training diverged: the loss is no longer a number. Choose a lower learning rate.")
    return loss
