"""A coarse look at all of a volume: where it shows something, and whether its zeros are fill."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fiberstudio.core.contrast import CELL, cell_extremes
from fiberstudio.core.tiles import Box, Shape, parallel_map
from fiberstudio.filters.flaws import zero_edges

TILE = 256
SPOTS = 20
MOST_VOXELS = 2**28
"""Of a larger volume, a smaller copy in its file is read, or else each band of tiles in every few slices."""
_SLAB_VOXELS = 2**24
_FEWEST_CLIFFS = 3


@dataclass(frozen=True)
class Survey:
    spots: np.ndarray
    """(n, 3) voxels, drawn in proportion to the contrast around them. Any first few are spread as evenly as all."""
    zeros_are_fill: bool


def survey(read: Callable[[Box, int], np.ndarray], shapes: tuple[Shape, ...], most_voxels: int = MOST_VOXELS) -> Survey:
    """`read` takes a box and a level, and `shapes` are those of the levels, the volume's own first."""
    level = next((index for index, shape in enumerate(shapes) if math.prod(shape) <= most_voxels), len(shapes) - 1)
    depth, height, width = shapes[level]
    scale = np.divide(shapes[0], shapes[level])
    side = max(round(TILE / scale[2] / CELL), 1) * CELL
    every = min(math.ceil(depth * height * width / most_voxels), depth)
    run = 1 if every > 1 else max(_SLAB_VOXELS // (side * width), 1)
    contrast = np.full((depth, -(-height // side), -(-width // side)), np.nan)

    def look(band: int) -> np.ndarray:
        edges = np.zeros(2, np.int64)
        for first in range(band % every, depth, every * run):
            slab = read((slice(first, first + run), slice(band * side, (band + 1) * side), slice(0, width)), level)
            for z, plane in enumerate(slab, first):
                plane = np.ascontiguousarray(plane, np.float32)
                contrast[z, band] = _tile_contrasts(plane, side // CELL)
                edges += zero_edges(plane) + zero_edges(plane.T)
        return edges

    cliffs, slopes = sum(parallel_map(look, range(contrast.shape[1])))  # type: ignore[misc]
    places = (np.array(np.unravel_index(_drawn(contrast), contrast.shape)).T + 0.5) * (1, side, side) * scale
    return Survey(np.minimum(places, np.array(shapes[0]) - 1).astype(int), bool(cliffs >= max(slopes, _FEWEST_CLIFFS)))


def _tile_contrasts(plane: np.ndarray, cells: int) -> np.ndarray:
    """The mean root of the cells' ranges, which a tile of faint tissue wins over one with a bright speck."""
    least, greatest = cell_extremes(plane)
    known = np.isfinite(least) & np.isfinite(greatest) & ((least != 0) | (greatest != 0))
    roots = np.sqrt(np.subtract(greatest, least, out=np.zeros_like(least), where=known))
    sums, counts = (np.add.reduceat(each.sum(0), np.arange(0, each.shape[1], cells)) for each in (roots, known))
    # A sliver of a tile counts for less.
    return np.where(counts > 0, sums / np.maximum(counts, cells**2 / 2), np.nan)


def _drawn(contrast: np.ndarray) -> np.ndarray:
    known = contrast[np.isfinite(contrast)]
    # Noise gives every tile some contrast, and thousands of empty tiles must not outvote a few full ones.
    excess = (
        np.nan_to_num(contrast - 0.97 * np.median(known), nan=0).clip(0) if len(known) else np.zeros(contrast.shape)
    )
    shares = np.cumsum((excess / excess.max()) ** 3 if excess.any() else np.ones(contrast.shape))
    golden_steps = (0.5 + np.arange(SPOTS) * (math.sqrt(5) - 1) / 2) % 1
    return np.searchsorted(shares, golden_steps * shares[-1])
