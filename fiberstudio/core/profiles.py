"""What the other channels show along the traced fibers."""

from dataclasses import dataclass

import numpy as np

from fiberstudio.core.network import FiberNetwork, gather_runs

_REACH = 1.0
"""In the steps between a fiber's points: a point further from all traced ones was drawn by hand."""


@dataclass(frozen=True)
class Profiles:
    network: FiberNetwork
    """As it was traced. Corrections and regions make other networks, and leave this one."""
    channels: dict[int, str]
    """The names by their numbers, from 1, in the order of the columns."""
    values: np.ndarray
    """float32 (points, channels): the raw value at each of the network's points."""

    def along(self, network: FiberNetwork) -> np.ndarray:
        """The same for the points of a network that was made from the traced one. NaN where it was drawn anew."""
        traced = self.network
        if network.points is traced.points:
            return self.values
        values = np.full((len(network.points), len(self.channels)), np.nan, np.float32)
        _, own, sources = np.intersect1d(network.ids, traced.ids, assume_unique=True, return_indices=True)
        is_same = (_ends(network)[own] == _ends(traced)[sources]).all(axis=1)
        own, sources = own[is_same], sources[is_same]
        values[gather_runs(network.offsets, own)[0]] = self.values[gather_runs(traced.offsets, sources)[0]]
        changed = gather_runs(network.offsets, np.setdiff1d(np.arange(len(network)), own))[0]
        if len(changed):
            gone = np.setdiff1d(np.arange(len(traced)), sources)
            values[changed] = self._nearest(network.points[changed], gone)
        return values

    def _nearest(self, points: np.ndarray, fibers: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        rows, offsets = gather_runs(self.network.offsets, fibers)
        if not len(rows):
            return np.full((len(points), len(self.channels)), np.nan)
        candidates = self.network.points[rows]
        step = np.median(np.delete(np.linalg.norm(np.diff(candidates, axis=0), axis=1), offsets[1:-1] - 1))
        away, nearest = KDTree(candidates, balanced_tree=False).query(points)
        return np.where((away <= _REACH * step)[:, None], self.values[rows[nearest]], np.nan)


def _ends(network: FiberNetwork) -> np.ndarray:
    offsets = network.offsets
    return np.column_stack([np.diff(offsets), network.points[offsets[:-1]], network.points[offsets[1:] - 1]])
