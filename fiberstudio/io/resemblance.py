"""How much two planes show the same detail. Neighbouring slices do; two stains, or two fields, do not."""

from typing import NamedTuple

import numpy as np

from fiberstudio.core.volume import Volume

ALIKE = 0.4
"""Slices resemble their neighbours at least this much, even at three times the usual z step."""
UNLIKE = 0.3
"""Two stains of one field rarely reach this."""
UNRELATED = 0.15
"""Two fields never reach this."""

_WINDOW = 1024
_CELLS = 128
"""A window is binned to about this many cells a side, which drowns noise and small shifts."""
_REACH = 3
"""Cells. What is coarser, such as shading or the outline of a cell, is shared by every stain and is taken away."""
_SIGNIFICANCE = 8
"""Standard errors by which a plane's detail must stand out from noise."""


class Detail(NamedTuple):
    """The fine structure of a plane, estimated twice from interleaved pixels, whose noise is independent."""

    first: np.ndarray
    second: np.ndarray

    @property
    def signal(self) -> float:
        return float(np.mean(self.first * self.second))


def _high_passed(cells: np.ndarray) -> np.ndarray:
    inner, before, after = slice(_REACH, -_REACH), slice(None, -2 * _REACH), slice(2 * _REACH, None)
    around = cells[before, inner] + cells[after, inner] + cells[inner, before] + cells[inner, after]
    return np.asarray(cells[inner, inner] - around / 4)


def detail_of(plane: np.ndarray) -> Detail | None:
    """`None` for a plane that is too small, or shows only noise."""
    side = 2 * max(round(min(plane.shape) / _CELLS / 2), 1)
    rows, columns = (size // side for size in plane.shape)
    if min(rows, columns) < 2 * _REACH + 2 or rows * columns < 400:
        return None
    pixels = np.nan_to_num(plane[: rows * side, : columns * side].astype(np.float64), posinf=0, neginf=0)
    pixels = np.sqrt(pixels - pixels.min())  # Or a few bright specks decide.
    blocks = pixels.reshape(rows, side, columns, side)
    halves = [(blocks[:, ::2, :, odd::2] + blocks[:, 1::2, :, 1 - odd :: 2]).mean((1, 3)) for odd in (0, 1)]
    detail = Detail(*map(_high_passed, halves))
    power = np.sqrt(np.mean(detail.first**2) * np.mean(detail.second**2))
    return detail if detail.signal > max(_SIGNIFICANCE * power / np.sqrt(detail.first.size), 1e-12) else None


def resemblance(one: Detail | None, other: Detail | None) -> float | None:
    """The correlation of two planes' detail as it would be without noise: about 1 for the same, 0 for unrelated."""
    if one is None or other is None:
        return None
    shared = np.mean(one.first * other.second + one.second * other.first) / 2
    return float(shared / np.sqrt(one.signal * other.signal))


def middle_planes(volume: Volume, most: int, channel: int = 0) -> np.ndarray:
    """The middle of up to `most` consecutive slices."""
    sizes = zip(volume.shape, (most, _WINDOW, _WINDOW), strict=True)
    z, y, x = (slice(start := max(size - wanted, 0) // 2, start + wanted) for size, wanted in sizes)
    return volume.read((z, y, x), channel)


def is_mask(planes: np.ndarray) -> bool:
    """Thin lines in a mask need not carry on from one slice to the next."""
    return bool(((planes == planes.min()) | (planes == planes.max())).all())


def resemblances(details: list[Detail | None], lag: int = 1) -> list[float]:
    """Of each plane to the one `lag` further, where both show something."""
    values = map(resemblance, details, details[lag:])
    return [value for value in values if value is not None]
