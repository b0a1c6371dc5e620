"""Distances to polylines."""

import numpy as np


def nearest_places(starts: np.ndarray, ends: np.ndarray, point: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """On each straight piece, the place nearest to the point when each axis counts by `scale`."""
    steps = (ends - starts) * scale
    along = ((point - starts) * scale * steps).sum(1) / np.maximum((steps**2).sum(1), 1e-12)
    return np.asarray(starts + along.clip(0, 1)[:, None] * (ends - starts))
