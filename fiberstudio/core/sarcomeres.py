"""Sarcomeres as flat arrays: each reaches from one stripe to the next along a fiber."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from fiberstudio.core.network import FiberNetwork

LENGTHS_UM = 1.0, 4.2
"""From a fully shortened sarcomere to one stretched beyond any overlap of its filaments."""

AGREEMENT, LONG_PERIOD, POWER = range(3)
"""The columns of `Sarcomeres.regularity`. Each compares a fiber's left half with its right, whose noise cancels.

AGREEMENT    the product of the stripes' waves one sarcomere before and one after this one
LONG_PERIOD  the period over that stretch, against this sarcomere's length
POWER        the same product with no distance between them
"""


@dataclass(frozen=True)
class Sarcomeres:
    fiber_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    middles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(z, y, x) in the input's own voxel indices."""
    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float16))
    """From the first stripe to the second, in voxels of the registered stack."""
    lengths: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """Along the fiber, in the frame's unit."""
    regularity: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float16))

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, chosen: np.ndarray) -> "Sarcomeres":
        return Sarcomeres(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def on_fibers(self, network: FiberNetwork, changed: np.ndarray, heirs: np.ndarray) -> "Sarcomeres":
        """After the fibers with the ids `changed` became those with the ids `heirs`.

        Their sarcomeres go to the heir that they lie on, or with the part that was removed.
        """
        moved = np.isin(self.fiber_ids, changed)
        ids, candidates = self.fiber_ids.copy(), network.take(np.isin(network.ids, heirs))
        ids[moved] = 0
        if moved.any() and len(candidates):
            from scipy.spatial import KDTree

            scale = np.array(network.frame.voxel) / network.frame.voxel[2]
            scale[0] = 1e4 if network.frame.planar else scale[0]
            away, rows = KDTree(candidates.points * scale).query(self.middles[moved] * scale)
            reach = 0.3 * self.lengths[moved] / network.frame.voxel[2]
            ids[moved] = np.where(away <= reach, candidates.ids[candidates.point_fibers()[rows]], 0)
        return replace(self, fiber_ids=ids).take(np.isin(ids, network.ids))


def concatenated(parts: list[Sarcomeres]) -> Sarcomeres:
    """By fiber, and within one by position, so that the order does not show how the volume was cut into blocks."""
    whole = Sarcomeres(
        *(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Sarcomeres))
    )
    return whole.take(np.lexsort((whole.middles[:, 1], whole.middles[:, 2], whole.fiber_ids)))
