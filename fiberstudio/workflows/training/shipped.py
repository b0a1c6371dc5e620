"""Training the shipped fiber model, on simulated images alone.

python -m fiberstudio.workflows.training.shipped --minutes 340 --batch 16 --pool 10000 --out resources/models
"""

from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import typer

from fiberstudio.core.field import INPUTS
from fiberstudio.core.fitting import FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import Weights
from fiberstudio.core.tiles import core_count
from fiberstudio.nn.architectures import build
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.fit import fit
from fiberstudio.nn.losses import centerline_and_field
from fiberstudio.nn.normalizing import BatchNorms
from fiberstudio.nn.pool_learner import Pool, PoolLearner
from fiberstudio.nn.weights import load_module, save_model, set_weights, weights_of
from fiberstudio.workflows.training.simulated_batches import fresh_examples

FEWEST_USES = 8
"""Of each example. Simulating it costs more than learning from it."""
FROZEN_AFTER = 0.88
"""The share of the time after which batch normalization stops following each batch."""
AVERAGED_AFTER = 0.9
"""The weights at each check after this share are averaged, which steadies how readily faint fibers are drawn."""

CARD = ModelCard(
    name="default",
    architecture="compact",
    options={"field": True},
    in_channels=INPUTS,
    description="Centerlines of fibers, and where muscle is striated and which way it runs, in images and stacks.",
    scale="fibers 1.5 to 16 px wide, stripes 4.6 to 35 px apart, slices 1.7 to 18 px apart",
    data="simulated tissue only",
)


class Averaging:
    """Prints each check, and ends a run with the mean of the weights at the last ones."""

    def __init__(self, module: FieldNet, minutes: float) -> None:
        self._module, self._after = module, AVERAGED_AFTER * 60 * minutes
        self._latest: list[Weights] = []

    def on_check(self, history: FitHistory, _: object) -> None:
        if history.seconds > self._after:
            self._latest.append(weights_of(self._module))
        print(history.checks[-1], flush=True)

    def finish(self) -> None:
        if latest := self._latest:
            set_weights(self._module, {name: np.mean([each[name] for each in latest], axis=0) for name in latest[0]})


def train_shipped(
    minutes: float = typer.Option(help="Time to train for."),
    out: Path = typer.Option(help="Folder for the model."),  # noqa: B008
    checkpoints: Path | None = typer.Option(None, help="A stopped run goes on from this folder."),  # noqa: B008
    init: Path | None = typer.Option(None, help="A field model to go on from, with a lower --rate."),  # noqa: B008
    batch: int = typer.Option(128, help="Examples a step. On a processor, 16 learn more in the same time."),
    pool: int = typer.Option(100_000, help="Examples kept on the device, at 0.5 MB each."),
    seed: int = 0,
    rate: float = 2.5e-3,
) -> None:
    """Train the shipped model."""
    # Without batch normalization, strong decay would shrink the answers and not only the weights.
    decay = 0.01 if init else 0.05
    settings = FitSettings(minutes=minutes, optimizer="muon", learning_rate=rate, weight_decay=decay, seed=seed)
    module = load_module(init)[0] if init else build(CARD, seed=seed)
    assert isinstance(module, FieldNet)
    module.gives_field = True
    norms = BatchNorms(module, from_scratch=not init)
    averaging = Averaging(module, minutes)

    def on_check(history: FitHistory, sample: object) -> None:
        norms.frozen = history.seconds > FROZEN_AFTER * 60 * minutes
        averaging.on_check(history, sample)

    history = fit(
        module,
        partial(fresh_examples, max(core_count() - 1, 1), batch / FEWEST_USES, seed),
        settings,
        loss=centerline_and_field,
        folder=checkpoints,
        on_check=on_check,
        learner=partial(PoolLearner, Pool(pool, choose_device().name), batch),
    )
    averaging.finish()
    norms.fold()
    save_shipped(module, settings, history, out)


def save_shipped(module: FieldNet, settings: FitSettings, history: FitHistory, out: Path) -> None:
    training = {**settings.model_dump(exclude_unset=True), "steps": history.step}
    card = CARD.model_copy(update={"created": date.today().isoformat(), "training": training})
    card = save_model(module, card, out / CARD.name, half=True)
    (out / f"{CARD.name}.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(train_shipped)
