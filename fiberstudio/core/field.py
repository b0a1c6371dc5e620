"""What the field model takes, and what it says of each place beside the centerline."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from fiberstudio.core.compiled import compiled

NEAR, FAR = 2, 7
"""Slices. The model sees the near ones singly, and on either side the brightest of the rest up to the far one."""
INPUTS = 2 * NEAR + 4

RIDGE_SIGMA, RIDGE_SIGMA_Z = 1.2, 0.8
"""Of the Gaussian ridge that a model draws on a centerline: in pixels, and in slices."""

FIELD_CELL = 4
"""Pixels a side of the cells that the field is given on."""
TERRITORY, MUSCLE, PERIOD, WIDTH, COS, SIN = range(6)
"""The field's channels.

TERRITORY  myofibrils, each widened to one period: its area over the period is their length
MUSCLE     striated tissue
PERIOD     of the stripes, and WIDTH of a fiber, as logarithms against the two sizes below
COS, SIN   of twice the direction, which turns from +x towards +y
"""
FIELD_CHANNELS = 6
SHARES = slice(TERRITORY, MUSCLE + 1)
"""The channels that are probabilities."""

MODEL_PERIOD = 8.5
MODEL_WIDTH = 4.5
"""Pixels: the sizes that the model knows best."""


def input_planes(
    plane_at: Callable[[int], np.ndarray], z: int, depth: int, z_step: float | None, doubts_stripes: bool = False
) -> list[np.ndarray]:
    """The model's input for slice `z`, from equalized slices in any layout. `z_step` is in pixels; None in 2D.

    The last plane is one number: the z step, or else that stripes here are unlikely to be sarcomeres. An even grating
    is then taken for parallel fibers, which nothing in the image could tell from a sheet in perfect register.
    """
    middle = plane_at(z)
    told = 255 if doubts_stripes else 0 if z_step is None else round(min(max(48 + 40 * math.log(z_step), 48), 176))
    if z_step is None:
        return [*[middle] * (INPUTS - 1), np.full_like(middle, told)]

    def at(offset: int) -> np.ndarray:
        return plane_at(min(max(z + offset, 0), depth - 1))

    above, below = (reduce(np.maximum, (at(way * each) for each in range(NEAR + 1, FAR + 1))) for way in (-1, 1))
    return [above, *map(at, range(-NEAR, NEAR + 1)), below, np.full_like(middle, told)]


@compiled
def fold_bytes(plane: np.ndarray) -> np.ndarray:
    """Each 2 x 2 cell of a (h, w) plane as one pixel of four bytes: processors are faster with many channels."""
    pairs = plane.reshape(-1).view(np.uint16).reshape(plane.shape[0], -1)
    words = np.empty((plane.shape[0] // 2, plane.shape[1] // 2), np.uint32)
    for y in range(len(words)):
        upper, lower = pairs[2 * y], pairs[2 * y + 1]
        for x in range(len(upper)):
            words[y, x] = np.uint32(upper[x]) | np.uint32(lower[x]) << np.uint32(16)
    return words.reshape(-1).view(np.uint8).reshape(words.shape[0], words.shape[1], 4)


def interleaved(folded: list[np.ndarray]) -> np.ndarray:
    """Folded planes as the channels of one image, (h / 2, w / 2, 4 x INPUTS). A pixel's bytes move as one word."""
    return (
        _interleaved_words(tuple(plane.view(np.uint32).ravel() for plane in folded))
        .view(np.uint8)
        .reshape(*folded[0].shape[:2], -1)
    )


@compiled
def _interleaved_words(planes: tuple[np.ndarray, ...]) -> np.ndarray:
    words = np.empty((len(planes[0]), INPUTS), np.uint32)
    for pixel in range(len(words)):
        for channel in range(INPUTS):
            words[pixel, channel] = planes[channel][pixel]
    return words
