"""All time points of an analysed volume, and the pieces of muscle that were followed through them."""

import tempfile
import threading
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Volume


class TimePoint(Volume):
    """One time point of a movie, as a volume that has no others. It does not stand for the file, so it has no path."""

    def __init__(self, movie: Volume, time: int) -> None:
        """`time` counts from 1."""
        self._movie, self._index = movie, time - 1
        self.name, self.shape, self.dtype, self.spacing = movie.name, movie.shape, movie.dtype, movie.spacing
        self.channels, self.series_names, self.coarse_shapes = movie.channels, movie.series_names, movie.coarse_shapes

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        return self._movie.read(box, channel, self._index, level)


class Spool:
    """Byte strings that wait in a temporary file, so that their number costs no memory. Any thread may use it."""

    def __init__(self) -> None:
        self._file, self._ends, self._lock = tempfile.TemporaryFile(), [0], threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, content: bytes) -> None:
        with self._lock:
            self._file.seek(self._ends[-1])
            self._ends.append(self._ends[-1] + self._file.write(content))

    def __getitem__(self, index: int) -> bytes:
        with self._lock:
            self._file.seek(self._ends[index])
            return self._file.read(self._ends[index + 1] - self._ends[index])


@dataclass(frozen=True)
class Pieces:
    """Small squares of muscle, as they lie at the recipe's time point, or at the best one if that shows little."""

    side: float = 0.0
    """In the frame's unit."""
    centers: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(z, y, x) in the input's own voxel indices."""
    angles: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """Of their sarcomeres, in degrees as displayed."""
    lengths: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """The median length of their sarcomeres, in the frame's unit."""
    strains: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(time points, pieces): the change in length along the sarcomeres, as a share of it. NaN where one was lost."""

    def __len__(self) -> int:
        return len(self.lengths)


@dataclass(frozen=True)
class Movie:
    """To show a time point, ask `workflows.measure.time_point` for its tracing (a few milliseconds), or `Analysis.at`
    for its tables with the regions applied. To plot, take the result's `extra_tables`: `times` has a row a time point,
    `beats` a row a beat, and `shortening` a row a piece.
    """

    frames: Spool
    """Each time point's tracing, as `project.results` packs it."""
    interval: float | None
    """Seconds, as the file says."""
    pieces: Pieces
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The summaries of all time points, under the regions that they were last measured with."""

    def __len__(self) -> int:
        return len(self.frames)
