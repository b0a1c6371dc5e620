"""Rehearsal: simulated images beside the user's patches, so that a taught model still knows what those lack."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, islice

import numpy as np

from fiberstudio.core.contrast import BACKGROUND, BYTES_PER_UNIT
from fiberstudio.core.field import INPUTS, TERRITORY
from fiberstudio.core.fitting import Batch
from fiberstudio.nn.patches import Sheet, random_batches
from fiberstudio.simulate.examples import Example, training_examples

FromStep = Callable[[int], Iterator[Batch]]


@dataclass(frozen=True)
class _Subject:
    is_shown_by: Callable[[Example], bool]
    images: int
    share: float
    """Its patches for each of the user's."""


_LEAST_MUSCLE = 0.25
_MUSCLE = _Subject(lambda example: example.field[TERRITORY].mean() > _LEAST_MUSCLE, images=6, share=1 / 8)
_FIBERS = _Subject(lambda example: example.centerline.max() > 0.5, images=32, share=1 / 2)


def with_rehearsal(batches: FromStep, side: int, size: int, *, fibers: bool) -> FromStep:
    """The added patches have no labels: the network is only held to what it said of them before.

    They show muscle. With `fibers`, they also show fibers among cells and debris: otherwise a few traces make a network
    bolder everywhere. Full labels are better off without those, since they say anew what a fiber is.
    """
    subjects = (_MUSCLE, _FIBERS) if fibers else (_MUSCLE,)
    # Simulated now, and not on the clock of the run.
    added = [(_sheets(subject), math.ceil(size * subject.share)) for subject in subjects]

    def from_step(first: int) -> Iterator[Batch]:
        rehearsed = (
            random_batches(sheets, side, number, seed, first, distort=True, vary_light=True, unlabelled=1)
            for seed, (sheets, number) in enumerate(added)
        )
        for parts in zip(batches(first), *rehearsed, strict=False):
            inputs, target, weight = map(np.concatenate, zip(*parts, strict=True))
            yield inputs, target, weight

    return from_step


@cache
def _example(seed: int) -> Example:
    return training_examples(seed, stack=False)[0]


@cache
def _sheets(subject: _Subject) -> list[Sheet]:
    sheets = []
    for example in islice(filter(subject.is_shown_by, map(_example, count())), subject.images):
        images, blank = np.stack(example.inputs) / np.float32(BYTES_PER_UNIT), np.zeros_like(example.centerline)[None]
        sheets.append(Sheet(images, np.arange(INPUTS)[None], blank, blank > 0, INPUTS - 1, BACKGROUND / BYTES_PER_UNIT))
    return sheets
