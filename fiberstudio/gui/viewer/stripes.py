"""The stripes in view, found through the fibers in view: quick among ten million sarcomeres."""

import numpy as np

from fiberstudio.core.network import gather_runs
from fiberstudio.core.result import Result

_MOST_SARCOMERES = 40_000
_LEAST_PIXELS = 4.0
"""Marks that are closer than this on screen only hide the image."""


class StripeIndex:
    def __init__(self, result: Result) -> None:
        self._sarcomeres, frame = result.sarcomeres, result.network.frame
        self._order = np.argsort(self._sarcomeres.fiber_ids, kind="stable").astype(np.int32)
        ids = self._sarcomeres.fiber_ids[self._order]
        # Run 2i holds the sarcomeres of the fiber in row i.
        self._runs = np.searchsorted(ids, (result.network.ids[:, None] + (0, 1)).ravel().astype(ids.dtype))
        self._spacing = float(np.median(self._sarcomeres.lengths[:10_000])) / frame.voxel[2]

    def between(
        self, rows: np.ndarray, corners: tuple[np.ndarray, np.ndarray], voxels_per_pixel: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The place of each stripe of these fibers, and its sarcomere's span. None if they are too dense to mark."""
        if self._spacing < _LEAST_PIXELS * voxels_per_pixel:
            return None
        chosen = self._order[gather_runs(self._runs, 2 * rows)[0]]
        middles, margin = self._sarcomeres.middles[chosen], np.array([0, 1, 1]) * self._spacing
        chosen = chosen[((middles >= corners[0] - margin) & (middles <= corners[1] + margin)).all(axis=1)]
        if len(chosen) > _MOST_SARCOMERES:
            return None
        middles, spans = self._sarcomeres.middles[chosen], self._sarcomeres.spans[chosen].astype(np.float32)
        return np.concatenate([middles - spans / 2, middles + spans / 2]), np.concatenate([spans, spans])
