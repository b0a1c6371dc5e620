"""The connected bodies of a mask, found from its filled voxels alone: nearly all of a light field's are empty."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csgraph

Box = tuple[slice, ...]

_ROWS_AHEAD = (0, 1), (1, -1), (1, 0), (1, 1)
"""(plane, row): the later rows that a row touches."""


@dataclass(frozen=True)
class Bodies:
    """Voxels that touch, even at a corner, are one body. Bodies count from 0, in the order of their first voxels."""

    places: tuple[np.ndarray, ...]
    """Plane, y and x of each filled voxel, in the mask's order."""
    owners: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Bodies":
        z, y, x = places = np.unravel_index(np.flatnonzero(mask), mask.shape)
        # An empty row and column keep the end of one from touching the start of the next.
        height, width = mask.shape[1] + 1, mask.shape[2] + 1
        keys = (z * height + y) * width + x
        starts = np.flatnonzero(np.diff(keys, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(keys))
        first, last = keys[starts], keys[starts] + lengths - 1
        pairs = np.hstack([_touching(first, last, (planes * height + rows) * width) for planes, rows in _ROWS_AHEAD])
        graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(starts),) * 2)
        owners = np.repeat(csgraph.connected_components(graph, directed=False)[1], lengths)
        return cls(places, owners, np.bincount(owners))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """For each body, of a value for each voxel."""
        return np.bincount(self.owners, values, len(self.counts)) / self.counts

    def boxes(self) -> list[Box]:
        sides = []
        for along in self.places:
            first, last = np.full(len(self.counts), along.max(initial=0)), np.zeros(len(self.counts), along.dtype)
            np.minimum.at(first, self.owners, along)
            np.maximum.at(last, self.owners, along)
            sides.append(map(slice, first.tolist(), (last + 1).tolist()))
        return list(zip(*sides, strict=True))

    def labels(self, shape: tuple[int, ...]) -> np.ndarray:
        """int32, numbered from 1."""
        labels = np.zeros(shape, np.int32)
        labels[self.places] = self.owners + 1
        return labels


def _touching(first: np.ndarray, last: np.ndarray, offset: int) -> np.ndarray:
    """(2, pair): the runs of voxels that touch once the former is moved by `offset`."""
    start = np.searchsorted(last, first + offset - 1)
    counts = np.searchsorted(first, last + offset + 1, "right") - start
    runs = np.repeat(np.arange(len(first)), counts)
    return np.array([runs, np.arange(len(runs)) + (start - np.cumsum(counts) + counts)[runs]])
