"""Rehearsal: simulated muscle beside the user's patches, so that a model taught on other images still knows it."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, islice

import numpy as np

from fiberstudio.core.contrast import BACKGROUND, BYTES_PER_UNIT
from fiberstudio.core.field import INPUTS, TERRITORY
from fiberstudio.core.fitting import Batch
from fiberstudio.nn.patches import Sheet, random_batches
from fiberstudio.simulate.examples import training_examples

_IMAGES = 6
_LEAST_MUSCLE = 0.25
_ONE_IN = 8

FromStep = Callable[[int], Iterator[Batch]]


def with_rehearsal(batches: FromStep, side: int, size: int) -> FromStep:
    """The added patches have no labels: the network is only held to what it said of them before."""
    sheets, added = _muscle(), -(-size // _ONE_IN)  # Simulated now, and not on the clock of the run.

    def from_step(first: int) -> Iterator[Batch]:
        muscle = random_batches(sheets, side, added, 0, first, distort=True, vary_light=True, unlabelled=1)
        for own, rehearsed in zip(batches(first), muscle, strict=False):
            inputs, target, weight = map(np.concatenate, zip(own, rehearsed, strict=True))
            yield inputs, target, weight

    return from_step


@cache
def _muscle() -> list[Sheet]:
    examples = (training_examples(seed, stack=False)[0] for seed in count())
    sheets = []
    for example in islice((each for each in examples if each.field[TERRITORY].mean() > _LEAST_MUSCLE), _IMAGES):
        images, blank = np.stack(example.inputs) / np.float32(BYTES_PER_UNIT), np.zeros_like(example.centerline)[None]
        sheets.append(Sheet(images, np.arange(INPUTS)[None], blank, blank > 0, INPUTS - 1, BACKGROUND / BYTES_PER_UNIT))
    return sheets
