"""The settings of the training loop and what it reports. No torch, so that forms and options can follow from it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from fiberstudio.core.recipe import Device, Position
from fiberstudio.core.settings import Settings, setting

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Inputs, target and weight, each with the examples along the first axis. A weight of 0 hides a pixel."""

CHECKPOINT_NAME = "resume.state"

Minutes = Annotated[float, Field(gt=0, le=1e6)]
Rate = Annotated[float, Field(gt=0, le=1)]
Optimizer = Literal["adamw", "adam", "adamax", "muon"]


class FitSettings(Settings):
    """Training ends when `minutes` or `epochs` is reached, whichever comes first."""

    minutes: Minutes | None = setting(2.0, "Training", "Minutes", "How long to train.")
    epochs: Position | None = setting(None, "Stopping", "Epochs", "Stop after this many passes over the data.")
    clock: Literal["wall", "cpu"] = setting(
        "wall", "Stopping", "Clock", "cpu counts processor time, which makes runs on a busy computer comparable."
    )
    patience: Position | None = setting(
        None, "Stopping", "Patience", "Stop early after this many checks in a row without a better validation loss."
    )
    checkpoint_epochs: tuple[Position, ...] = setting(
        (), "Stopping", "Checkpoints", "Epochs after which a copy of the model is kept."
    )

    optimizer: Optimizer = setting("adamw", "Optimizer", "Optimizer", "The rule that updates the weights.")
    learning_rate: Rate = setting(1e-3, "Optimizer", "Learning rate", "The largest size of an update.")
    schedule: Literal["decay", "constant", "step"] = setting(
        "decay",
        "Optimizer",
        "Schedule",
        "decay warms up, then falls to 0 as the budget runs out; step divides the rate by 10 every 20 epochs.",
    )
    weight_decay: float = setting(
        0.01, "Optimizer", "Weight decay", "How strongly adamw and muon pull weights to 0.", ge=0, le=1
    )
    encoder_rate: float = setting(
        1.0, "Optimizer", "Encoder rate", "The encoder's share of the learning rate; 0 freezes it.", ge=0, le=1
    )

    seed: int = setting(0, "Computer", "Seed", "Fixes the first weights and the order of examples.", ge=0, lt=2**32)
    device: Device = setting("auto", "Computer", "Device", "Where to train. auto takes a graphics card if it can.")

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.minutes is None and self.epochs is None:
            raise ValueError("training needs an end: give minutes or epochs")
        return self


class Check(BaseModel):
    """A point of the loss curves."""

    step: int
    seconds: float
    training_loss: float
    """The mean since the previous check."""
    validation_loss: float | None = None


class FitHistory(BaseModel):
    """How far a training run has come."""

    format_version: Literal[1] = 1
    step: int = 0
    seconds: float = 0.0
    checks: list[Check] = []
    best: Check | None = None
    stopped_early: bool = False
