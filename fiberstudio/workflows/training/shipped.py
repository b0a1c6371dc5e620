"""Training the shipped fiber and scale models, on simulated images alone.

python -m fiberstudio.workflows.training.shipped default --minutes 60 --out resources/models
"""

from datetime import date
from functools import partial
from pathlib import Path

import typer

from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.filters.scale import encode_sizes
from fiberstudio.nn import losses
from fiberstudio.nn.architectures import build
from fiberstudio.nn.fit import fit
from fiberstudio.nn.weights import load_module, save_model
from fiberstudio.simulate.examples import SLICES, random_example, training_example
from fiberstudio.simulate.variety import MOSTLY_SMOOTH, MOSTLY_STRIATED, Dice
from fiberstudio.workflows.training.simulated_batches import pooled_batches, validation_batches

BATCH = 16

CARDS = {
    "default": ModelCard(
        name="default",
        architecture="compact",
        in_channels=SLICES,
        description="Centerlines of fibers, in single images and in stacks.",
        scale="fibers 1.5 to 10 px wide, stripes 5 to 11 px apart, slices 1.5 to 10 px apart",
        data="simulated tissue only",
    ),
    "striated": ModelCard(
        name="striated",
        architecture="compact",
        in_channels=SLICES,
        description="Centerlines of myofibrils. It takes the default model's place where stripes are found.",
        scale="fibers 2 to 15 px wide, stripes 5 to 11 px apart, slices 1.5 to 10 px apart",
        data="simulated tissue only",
    ),
    "scale": ModelCard(
        name="scale",
        purpose="scale",
        architecture="scale",
        out_channels=4,
        description="Estimates fiber width and striation period, to bring an image to a fiber model's scale.",
        scale="fibers 1.5 to 40 px wide, stripes 5 to 50 px apart",
        data="simulated tissue only",
    ),
}


def scale_example(seed: int) -> Batch:
    dice = Dice(seed)
    # Stacks bring fibers that are cut across, whose dots must not be taken for stripes.
    stack = dice.chance(0.3)
    zoom = 1.0 if dice.chance(0.25 + 0.25 * stack) else dice.scale(1, 5)
    example = random_example(dice, stack=stack, zoom=zoom, steep=dice.chance(0.7))
    return example.images[None, len(example.images) // 2], *encode_sizes(example.width, example.period)


def train_shipped(
    name: str,
    minutes: float = typer.Option(help="Processor time."),
    out: Path = typer.Option(help="Folder for the model."),  # noqa: B008
    checkpoints: Path | None = None,
    init: Path | None = None,
    seed: int = 0,
    rate: float = 4e-3,
) -> None:
    """Train the shipped model NAME: default, striated or scale."""
    card = CARDS[name]
    module, earlier = load_module(init) if init else (build(card), card)
    shares = MOSTLY_STRIATED if name == "striated" else MOSTLY_SMOOTH
    make = scale_example if name == "scale" else partial(training_example, shares=shares)
    settings = FitSettings(
        minutes=minutes, clock="cpu", optimizer="muon", learning_rate=rate, weight_decay=0.03, seed=seed
    )
    history = fit(
        module,
        partial(pooled_batches, make, BATCH, seed, uses=16),
        settings,
        loss=losses.cross_entropy if name == "scale" else losses.bce_dice,
        validation=validation_batches(make, BATCH, 128),
        folder=checkpoints,
        card=card,
        on_check=lambda history, _: print(history.checks[-1], flush=True),
    )
    stages = [*earlier.training.get("stages", []), {**settings.model_dump(exclude_unset=True), "steps": history.step}]
    done = {"created": date.today().isoformat(), "training": {"stages": stages}}
    card = save_model(module, card.model_copy(update=done), out / name)
    (out / f"{name}.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(train_shipped)
