"""The straight steps between a network's points, a batch at a time so that memory stays small."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, offsets_from_counts
from fiberstudio.core.tiles import parallel_map

BATCH_POINTS = 1 << 16

Answer = TypeVar("Answer")


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For items with `counts` parts each: the item of every part, and its rank within that item."""
    items = np.repeat(np.arange(len(counts)), counts)
    return items, np.arange(len(items)) - offsets_from_counts(counts)[items]


@dataclass(frozen=True)
class Steps:
    """The steps of whole fibers. A fiber has as many as points: its last step has no length."""

    frame: Frame
    fibers: slice
    rows: slice
    offsets: np.ndarray
    """Of the fibers among these steps."""
    starts: np.ndarray
    """(3, n): z, y and x in voxel indices."""
    moves: np.ndarray
    """(3, n), in voxels."""

    @classmethod
    def of(cls, network: FiberNetwork, fibers: slice) -> "Steps":
        offsets = network.offsets[fibers.start : fibers.stop + 1]
        rows = slice(int(offsets[0]), int(offsets[-1]))
        starts = np.ascontiguousarray(network.points[rows].T)
        moves = np.empty_like(starts)
        np.subtract(starts[:, 1:], starts[:, :-1], out=moves[:, :-1])
        moves[:, offsets[1:] - rows.start - 1] = 0
        return cls(network.frame, fibers, rows, offsets - rows.start, starts, moves)

    @cached_property
    def vectors(self) -> np.ndarray:
        """(3, n), in the frame's unit."""
        moves = self.moves
        if self.frame.shifts:
            moves = moves - (self.frame.shifts_at(self.starts[0] + moves[0]) - self.frame.shifts_at(self.starts[0])).T
        return moves * np.array(self.frame.voxel, np.float32)[:, None]

    @cached_property
    def flat_lengths(self) -> np.ndarray:
        """Lengths as seen from above. They weigh angles, so a step along z has no say in them."""
        return np.sqrt(self.vectors[1] ** 2 + self.vectors[2] ** 2)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.sqrt(self.flat_lengths**2 + self.vectors[0] ** 2)

    @cached_property
    def angles(self) -> np.ndarray:
        """Degrees in [0, 180]; rows grow downwards, hence the sign."""
        degrees = np.degrees(np.arctan2(-self.vectors[1], self.vectors[2]))
        return degrees + np.float32(180) * (degrees < 0)

    @cached_property
    def amounts(self) -> np.ndarray:
        """(4, n): what adds up to length and alignment. Length, flat length, and the two parts of the resultant."""
        _, down, right = self.vectors
        flat = np.maximum(self.flat_lengths, np.float32(1e-20))
        return np.stack([self.lengths, self.flat_lengths, (right**2 - down**2) / flat, -2 * right * down / flat])

    def by_fiber(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.offsets[:-1], axis=-1, dtype=np.float64)

    def pieces(self, longest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cut the steps into pieces no longer than `longest`: their (3, n) middles, their step and share of it."""
        counts = np.ceil(self.lengths / np.float32(longest)).astype(np.int64)
        if counts.max(initial=0) <= 1:
            steps = np.flatnonzero(counts)
            return (self.starts + self.moves / 2).take(steps, axis=1), steps, np.ones(len(steps), np.float32)
        steps, ranks = spread(counts)
        shares = 1 / counts[steps].astype(np.float32)
        along = (ranks.astype(np.float32) + 0.5) * shares
        return self.starts.take(steps, axis=1) + along * self.moves.take(steps, axis=1), steps, shares


def map_steps(work: Callable[[Steps], Answer], network: FiberNetwork) -> Iterator[Answer]:
    """`work` on batches of fibers, in order and on all cores. An empty network is one empty batch."""
    firsts = np.unique(np.searchsorted(network.offsets[:-1], np.arange(0, len(network.points), BATCH_POINTS)))
    bounds = [0, *firsts[(firsts > 0) & (firsts < len(network))].tolist(), len(network)]
    return parallel_map(lambda span: work(Steps.of(network, slice(*span))), pairwise(bounds))


def nearest_slice(z: np.ndarray, frame: Frame) -> np.ndarray:
    return np.floor(z + 0.5).astype(np.int64).clip(0, frame.shape[0] - 1)


def closed_fibers(network: FiberNetwork) -> np.ndarray:
    starts, ends = network.points[network.offsets[:-1]], network.points[network.offsets[1:] - 1]
    return np.asarray((starts == ends).all(axis=1) & (np.diff(network.offsets) > 3))
