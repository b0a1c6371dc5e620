"""Telling a Zarr store that lost chunks from one that has blank parts. Zarr stores neither, and reads both as blank."""

import os
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from fiberstudio.io.limits import check_count

_MOST_CHUNKS = 100_000_000
_JUDGED_CHUNKS = 12
_BLEED = 4
"""Pixels of a smaller copy that its smoothing may have filled from a neighbouring chunk."""
_FILLED = 0.5
"""The share of a chunk's face that is not blank where a recording, which has noise everywhere, is cut off."""


def _file_shape(array: Any) -> np.ndarray:
    return np.array(array.shards or array.chunks)


def _written(store: Path, array: Any) -> np.ndarray:
    """For each cell of the grid of chunks, whether its file is there. Its name holds its place."""
    grid = -(-np.array(array.shape) // _file_shape(array))
    check_count(store, prod(grid.tolist()), _MOST_CHUNKS, "chunks")
    written, top = np.zeros(grid, bool), store / array.path
    for folder, _, names in os.walk(top):
        outer = Path(folder).relative_to(top).parts
        for name in names:
            place = [part for part in (*outer, *name.split(".")) if part != "c"]
            if len(place) == len(grid) and all(map(str.isdecimal, place)) and (list(map(int, place)) < grid).all():
                written[tuple(map(int, place))] = True
    return written


def _is_filled(array: Any, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(array[tuple(map(slice, start.tolist(), stop.tolist()))])
    return np.asarray(values != np.nan_to_num(array.fill_value or 0))


def _spread(places: np.ndarray) -> np.ndarray:
    return places[:: -(-len(places) // _JUDGED_CHUNKS) or 1]


class StoredChunks:
    """Of one image. `arrays` is its pyramid, and `letters` name the axes."""

    def __init__(self, store: Path, arrays: list[Any], letters: list[str]) -> None:
        self._store, self._arrays, self._letters = store, arrays, letters
        self._size = _file_shape(arrays[0])
        self.written = _written(store, arrays[0])
        self.missing = int(self.written.size - self.written.sum())

    def _count_at(self, time: int) -> int:
        axis = self._letters.index("t")
        return int(self.written.take(time // self._size[axis], axis).sum())

    def ends_early(self) -> bool:
        """Whether the first time point has all its chunks, and the last has not."""
        if "t" not in self._letters:
            return False
        return self.is_whole_at(0) and not self.is_whole_at(self._arrays[0].shape[self._letters.index("t")] - 1)

    def is_whole_at(self, time: int) -> bool:
        return bool(self._count_at(time) == self.written.size // self.written.shape[self._letters.index("t")])

    def is_partly_lost(self, timepoints: int, *, is_complete: bool) -> bool:
        """A smaller copy shows what a missing chunk held. Without one, the image must not break off at its edge."""
        absent = ~self.written
        if "t" in self._letters:
            axis = self._letters.index("t")
            np.moveaxis(absent, axis, 0)[-(-timepoints // self._size[axis]) :] = False
        if not absent.any() or is_complete or absent.all():
            return bool(absent.any())
        if len(self._arrays) > 1 and _written(self._store, self._arrays[1]).any():
            return any(map(self._shows_in_smaller_copy, _spread(np.argwhere(absent))))
        return self._breaks_off(absent)

    def _shows_in_smaller_copy(self, place: np.ndarray) -> bool:
        full, small = self._arrays[:2]
        scale = np.divide(small.shape, full.shape)
        margin = np.where(scale < 1, _BLEED, 0)
        start = np.ceil(place * self._size * scale).astype(int) + margin
        stop = np.floor(np.minimum((place + 1) * self._size, full.shape) * scale).astype(int) - margin
        thin = stop <= start  # Where a chunk is thinner than the smoothing, its middle must do.
        middle = np.minimum(((place + 0.5) * self._size * scale).astype(int), np.array(small.shape) - 1)
        filled = _is_filled(small, np.where(thin, middle, start), np.where(thin, middle + 1, stop))
        return bool(filled.mean() > (_FILLED if thin.any() else 0))

    def _breaks_off(self, absent: np.ndarray) -> bool:
        for axis, letter in enumerate(self._letters):
            before, after = ((slice(None),) * axis + (part,) for part in (slice(None, -1), slice(1, None)))
            for step in 1, -1:
                edge = np.zeros_like(absent)
                here, there = (before, after)[::step]
                edge[here] = self.written[here] & absent[there]
                faces = (self._face(place, axis, step) for place in _spread(np.argwhere(edge)))
                if letter != "t" and any(face.mean() > _FILLED for face in faces):
                    return True
        return False

    def _face(self, place: np.ndarray, axis: int, step: int) -> np.ndarray:
        start, stop = place * self._size, (place + 1) * self._size
        start[axis] = stop[axis] - 1 if step > 0 else start[axis]
        stop[axis] = start[axis] + 1
        return _is_filled(self._arrays[0], start, stop)
