"""A training step with each architecture."""

from pathlib import Path

import numpy as np

from fiberstudio.core.fitting import FitSettings, Optimizer
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import build
from fiberstudio.nn.fit import fit
from fiberstudio.nn.weights import weights_of
from fiberstudio.selftest import expect
from fiberstudio.simulate.targets import ridge_target

_OPTIMIZERS: dict[str, Optimizer] = {"compact": "muon", "unet": "adam", "attention-unet": "adamax", "unet++": "adamw"}


def train_each_architecture(_: Path) -> str:
    ridge = ridge_target([np.array([[0.0, 4, 4], [0, 28, 20]])], (1, 32, 32))
    target = np.stack([ridge, ridge[:, ::-1]])
    for architecture, optimizer in _OPTIMIZERS.items():
        module = build(ModelCard(name="selftest", architecture=architecture))
        before = weights_of(module)
        settings = FitSettings(minutes=None, epochs=1, optimizer=optimizer, schedule="constant")
        fit(module, [(target, target, np.ones_like(target))], settings, epoch_steps=1)
        learnt = any(not np.array_equal(now, before[name]) for name, now in weights_of(module).items() if now.ndim > 1)
        expect(learnt, f"a step left the weights of {architecture} unchanged")
    return ", ".join(_OPTIMIZERS)
