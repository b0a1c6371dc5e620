"""Training the shipped fiber and scale models, on simulated images alone.

python -m fiberstudio.workflows.shipped default --minutes 60 --out resources/models
"""

from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import typer

from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.filters.scale import encode_sizes
from fiberstudio.nn import losses
from fiberstudio.nn.architectures import build
from fiberstudio.nn.fit import fit
from fiberstudio.nn.weights import load_module, save_model
from fiberstudio.simulate.examples import SLICES, Dice, random_example, training_example

BATCH = 8
POOL = 1500
STEPS_PER_EXAMPLE = 2
"""Simulating an image costs several times as much as learning from it, so each is used about 16 times."""

CARDS = {
    "default": ModelCard(
        name="default",
        architecture="compact",
        in_channels=SLICES,
        description="Centerlines of smooth and striated fibers, in single images and in stacks.",
        scale="fibers 1.5 to 10 px wide, stripes 5 to 11 px apart, slices 1.5 to 10 px apart",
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
    example = random_example(dice, stack=False, zoom=1.0 if dice.chance(0.25) else dice.scale(1, 5))
    return example.images, *encode_sizes(example.width, example.period)


def _stacked(examples: list[Batch]) -> Batch:
    inputs, target, weight = (np.stack(part) for part in zip(*examples, strict=True))
    return inputs, target, weight


def _batches(make: Callable[[int], Batch], size: int, seed: int, first_step: int) -> Iterator[Batch]:
    random = np.random.default_rng([seed, first_step])
    pool: list[Batch] = []
    for step in count(first_step):
        while len(pool) < 200 or (step % STEPS_PER_EXAMPLE == 0 and len(pool) <= POOL):
            pool.append(make(int(random.integers(10**6, 2**62))))
            if len(pool) >= 200:
                break
        del pool[:-POOL]
        # Both networks are symmetric under quarter turns, so only mirrors are new to them.
        mirrors = random.choice([-1, 1], (size, 2))
        chosen = zip(random.integers(len(pool), size=size), mirrors, strict=True)
        picks = [(pool[index], z, y) for index, (z, y) in chosen]
        yield _stacked([(inputs[::z, ::y], target[:, ::y], weight[:, ::y]) for (inputs, target, weight), z, y in picks])


def train_shipped(
    name: str,
    minutes: float = typer.Option(help="Processor time."),
    out: Path = typer.Option(help="Folder for the model."),  # noqa: B008
    checkpoints: Path | None = None,
    init: Path | None = None,
    seed: int = 0,
    rate: float = 4e-3,
) -> None:
    """Train the shipped model NAME: default or scale."""
    card = CARDS[name]
    module, earlier = load_module(init) if init else (build(card), card)
    make, loss = (training_example, losses.bce_dice) if name == "default" else (scale_example, losses.cross_entropy)
    settings = FitSettings(
        minutes=minutes, clock="cpu", optimizer="muon", learning_rate=rate, weight_decay=0.03, seed=seed
    )
    history = fit(
        module,
        partial(_batches, make, BATCH, seed),
        settings,
        loss=loss,
        validation=[_stacked([make(32 * batch + index) for index in range(32)]) for batch in range(3)],
        folder=checkpoints,
        card=card,
        on_check=lambda history, _: print(history.checks[-1], flush=True),
    )
    stages = [*earlier.training.get("stages", []), {**settings.model_dump(exclude_unset=True), "steps": history.step}]
    done = {"created": date.today().isoformat(), "training": {"stages": stages}}
    save_model(module, card.model_copy(update=done), out / name)


if __name__ == "__main__":
    typer.run(train_shipped)
