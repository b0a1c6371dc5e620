"""Correcting the shipped model on the kinds of image that it gets wrong, and on nothing else.

python -m fiberstudio.workflows.training.correcting --init MODEL --minutes 40 --out FOLDER

Further training on labels moves every doubtful answer at random. Here most targets are the model's own former answers,
which carry no noise (learning without forgetting: Li and Hoiem, 2016).
"""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np
import typer

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import FIELD_CELL, FIELD_CHANNELS, PERIOD, SHARES, TERRITORY, WIDTH
from fiberstudio.core.fitting import Batch, FitSettings
from fiberstudio.core.tiles import parallel_map
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.fit import fit
from fiberstudio.nn.keeping import PROBABILITIES, former_answer, with_held
from fiberstudio.nn.patches import stacked
from fiberstudio.nn.weights import load_module
from fiberstudio.simulate.examples import Example, training_examples
from fiberstudio.simulate.lessons import CORRECTED, EVERYTHING, HELD, Lesson
from fiberstudio.workflows.training.shipped import Averaging, save_shipped
from fiberstudio.workflows.training.simulated_batches import folded, on_cells
from fiberstudio.workflows.training.supply import FIRST_TRAINING_SEED

_CORRECTED, _HELD = 11, 13
"""Examples in a batch."""
_HOLD = 6.0
"""The weight of the held examples' loss."""
_USES, _POOL, _HEAD_START = 8, 8000, 300
_PIXELS = FIELD_CELL**2
_RIDGE_WEIGHT, _SHARE_WEIGHT, _FIBER_DIRECTION = 4.0, 3.0, 0.3


def lesson_example(lesson: Lesson, example: Example, former: FieldNet) -> Batch:
    """Folded bytes, target and weight, as `centerline_and_field` takes them."""
    shown = folded(example.worse or example.inputs)
    if lesson.labelled == EVERYTHING:
        return shown, on_cells(example), example.weights
    target = former_answer(former, folded(example.inputs) if lesson.sees_through else shown)
    if lesson.loses_nothing:
        target[PROBABILITIES] = np.maximum(target, former_answer(former, shown))[PROBABILITIES]
    ridges, muscle = target[:_PIXELS].max(0), target[_PIXELS + TERRITORY]
    weight = np.repeat(np.maximum(muscle, _FIBER_DIRECTION * ridges)[None], 1 + FIELD_CHANNELS, 0)
    weight[0], weight[1:][SHARES], weight[1 + PERIOD], weight[1 + WIDTH] = _RIDGE_WEIGHT, _SHARE_WEIGHT, muscle, ridges
    target[lesson.labelled] = on_cells(example)[lesson.labelled]
    weight[lesson.labelled] = example.weights[lesson.labelled]
    return shown, target.astype(np.float16), weight.astype(np.float16)


def _groups(
    lessons: tuple[Lesson, ...], size: int, former: FieldNet, random: np.random.Generator
) -> Iterator[list[Batch]]:
    seeds, random = random.spawn(2)

    def examples_of(seed: int) -> list[Batch]:
        lesson = lessons[np.random.default_rng(seed).choice(len(lessons), p=[each.share for each in lessons])]
        examples = training_examples(seed, stack=lesson.stack, theme=lesson.theme, flaw=lesson.flaw)
        return [lesson_example(lesson, example, former) for example in examples]

    specimens = parallel_map(examples_of, (int(seeds.integers(FIRST_TRAINING_SEED, 2**62)) for _ in count()), 1)
    pool: deque[Batch] = deque(maxlen=_POOL)
    owed = float(_HEAD_START)
    for fresh in specimens:
        pool.extend(fresh)
        owed -= len(fresh)
        while owed <= 0:
            owed += size / _USES
            yield [pool[index] for index in random.integers(len(pool), size=size)]


def _batches(former: FieldNet, seed: int, first_step: int) -> Iterator[Batch]:
    one, other = np.random.default_rng([seed, first_step]).spawn(2)
    for groups in zip(_groups(CORRECTED, _CORRECTED, former, one), _groups(HELD, _HELD, former, other), strict=True):
        inputs, target, weight = stacked([*chain(*groups)])
        yield inputs.transpose(0, 3, 1, 2) / np.float32(BYTES_PER_UNIT), target, weight


def correct_shipped(
    init: Path = typer.Option(help="The field model to correct."),  # noqa: B008
    minutes: float = typer.Option(help="Time to train for."),
    out: Path = typer.Option(help="Folder for the model."),  # noqa: B008
    checkpoints: Path | None = typer.Option(None, help="A stopped run goes on from this folder."),  # noqa: B008
    seed: int = 0,
) -> None:
    """Correct the shipped model."""
    settings = FitSettings(minutes=minutes, optimizer="muon", learning_rate=2e-4, weight_decay=0, seed=seed)
    module = load_module(init)[0]
    assert isinstance(module, FieldNet)
    module.gives_field = True
    averaging = Averaging(module, minutes)
    batches = partial(_batches, deepcopy(module).eval(), seed)
    loss = partial(with_held, _HELD, _HOLD)
    history = fit(module, batches, settings, loss=loss, folder=checkpoints, on_check=averaging.on_check)
    averaging.finish()
    save_shipped(module, settings, history, out)


if __name__ == "__main__":
    typer.run(correct_shipped)
