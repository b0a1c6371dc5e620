"""Traced fibers and their junctions, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fiberstudio.core.frame import Frame


def offsets_from_counts(counts: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def gather_runs(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the chosen runs, in the order chosen, and the offsets of the runs among those rows."""
    starts = offsets[:-1][chosen]
    counts = offsets[1:][chosen] - starts
    gathered = offsets_from_counts(counts)
    return np.repeat(starts - gathered[:-1], counts) + np.arange(gathered[-1]), gathered


@dataclass(frozen=True)
class Junctions:
    """Junction j joins the fibers `members[offsets[j]:offsets[j + 1]]`, given as positions in the network."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(z, y, x) voxel indices."""
    degrees: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    """Arms: two for a fiber that passes through, one for a fiber that ends."""
    is_crossing: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """At least two fibers pass through; any other junction is a branch."""
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    members: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    member_points: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """For each member, the row of the network's `points` at which that fiber meets the junction."""

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True)
class FiberNetwork:
    """Fiber i is the polyline `points[offsets[i]:offsets[i + 1]]`: two points or more; a ring repeats its first."""

    frame: Frame
    points: np.ndarray
    """float32 (z, y, x) in the input's own voxel indices; 0 is the centre of the first voxel."""
    offsets: np.ndarray
    ids: np.ndarray
    """The `fiber_id` of each fiber. They start at 1 and survive corrections."""
    widths: np.ndarray
    """For each fiber: full width at half maximum, in the frame's unit. NaN where unknown, here and below."""
    intensities: np.ndarray
    """For each fiber: mean raw value along it."""
    periods: np.ndarray
    """For each fiber: sarcomere length, in the frame's unit."""
    in_sheet: np.ndarray
    """For each fiber: whether most of it is one of the parallel lines that stand for a sheet."""
    junctions: Junctions = field(default_factory=Junctions)

    @classmethod
    def from_arrays(cls, frame: Frame, points: np.ndarray, offsets: np.ndarray) -> "FiberNetwork":
        """Bare centerlines. `tracing.connect` finds their junctions."""
        count = len(offsets) - 1
        widths, intensities, periods = np.full((3, count), np.nan, np.float32)
        return cls(
            frame,
            np.asarray(points, np.float32),
            offsets,
            np.arange(1, count + 1),
            widths,
            intensities,
            periods,
            np.zeros(count, bool),
        )

    @classmethod
    def from_polylines(cls, frame: Frame, polylines: Sequence[np.ndarray]) -> "FiberNetwork":
        points = np.concatenate([np.empty((0, 3)), *polylines])
        return cls.from_arrays(frame, points, offsets_from_counts([len(line) for line in polylines]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def polyline(self, index: int) -> np.ndarray:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def point_fibers(self) -> np.ndarray:
        """For each point, the position of its fiber."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def take(self, chosen: np.ndarray) -> "FiberNetwork":
        """The fibers chosen by position or by mask, without junctions."""
        rows, offsets = gather_runs(self.offsets, chosen)
        return replace(
            self,
            points=self.points[rows],
            offsets=offsets,
            ids=self.ids[chosen],
            widths=self.widths[chosen],
            intensities=self.intensities[chosen],
            periods=self.periods[chosen],
            in_sheet=self.in_sheet[chosen],
            junctions=Junctions(),
        )
