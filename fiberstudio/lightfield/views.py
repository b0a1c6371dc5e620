"""A light field: views of one scene, and where each was taken from."""

import math
import re
from dataclasses import dataclass

import numpy as np

from fiberstudio.core.errors import SettingError

MAX_VIEWS = 51 * 51


@dataclass(frozen=True)
class LightField:
    """A point at (y, x) and disparity d appears in view v at (y, x) + d x `positions[v]`."""

    views: np.ndarray
    """float32 (view, y, x)."""
    positions: np.ndarray
    """(view, 2): (down, right) from the middle of the array, in lenslet pitches."""
    seen: np.ndarray
    """bool (view, y, x): the pixels that light reaches. The others hold 0."""

    @classmethod
    def of(cls, views: np.ndarray, positions: np.ndarray, seen: np.ndarray | bool = True) -> "LightField":
        seen = np.isfinite(views) & seen
        return cls(np.where(seen, views, 0).astype(np.float32), np.asarray(positions, float), seen)

    @property
    def shape(self) -> tuple[int, int]:
        return self.views.shape[1], self.views.shape[2]

    @property
    def baseline(self) -> float:
        return baseline_of(self.positions)

    @property
    def central(self) -> int:
        return int(np.argmin(np.hypot(*self.positions.T)))

    def binned(self, factor: int) -> "LightField":
        """Squares of pixels averaged. Disparities shrink by the same factor."""
        if factor == 1:
            return self
        rims = [(0, 0), *((0, -side % factor) for side in self.shape)]
        cells = (len(self.views), -(-self.shape[0] // factor), factor, -1, factor)
        views, seen = (np.pad(part, rims, mode="edge").reshape(cells) for part in (self.views, self.seen))
        return LightField.of(views.mean(axis=(2, 4)), self.positions, np.asarray(seen.all(axis=(2, 4))))


def baseline_of(positions: np.ndarray) -> float:
    """The root-mean-square distance of the views from the middle: pixels of blur for one of disparity."""
    return float(np.sqrt(np.mean(np.sum(positions**2, axis=1))))


def disc(shape: tuple[int, int], radius: float) -> np.ndarray:
    """The pixels of a view that lie within `radius` of its centre."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(y - (shape[0] - 1) / 2, x - (shape[1] - 1) / 2) <= radius


def square_positions(rows: int, columns: int) -> np.ndarray:
    """In row order."""
    return np.indices((rows, columns)).reshape(2, -1).T - [(rows - 1) / 2, (columns - 1) / 2]


def hexagonal_positions(rings: int) -> np.ndarray:
    """In row order: one ring gives rows of 2, 3 and 2 views."""
    return np.array(
        [
            (row * math.sqrt(3) / 2, column - (2 * rings - abs(row)) / 2)
            for row in range(-rings, rings + 1)
            for column in range(2 * rings + 1 - abs(row))
        ]
    )


_RINGS_OF_COUNT = {7: 1, 19: 2, 37: 3, 61: 4}


def grid_positions(grid: str) -> np.ndarray:
    """The positions of `ROWSxCOLUMNS` or `hex7`, `hex19`, `hex37`, `hex61`."""
    text = grid.lower().replace(" ", "")
    if sides := re.fullmatch(r"(\d{1,4})[x*\N{MULTIPLICATION SIGN}](\d{1,4})", text):
        rows, columns = map(int, sides.groups())
        if 2 <= rows * columns <= MAX_VIEWS:
            return square_positions(rows, columns)
    for count, rings in _RINGS_OF_COUNT.items():
        if text == f"hex{count}":
            return hexagonal_positions(rings)
    raise SettingError(f"'{grid}' is not a grid of 2 to {MAX_VIEWS} views. Write it like 5x5, hex7 or hex19.")


def usual_grid(count: int) -> str | None:
    """The full hexagon or square that has this many views."""
    side = math.isqrt(count)
    if count in _RINGS_OF_COUNT:
        return f"hex{count}"
    return f"{side}x{side}" if side > 1 and side * side == count else None
