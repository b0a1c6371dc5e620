"""Distances to polylines, and the overlap of boxes."""

import numpy as np

from fiberstudio.core.tiles import Box, box_between


def nearest_places(starts: np.ndarray, ends: np.ndarray, point: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """On each straight piece, the place nearest to the point when each axis counts by `scale`."""
    steps = (ends - starts) * scale
    along = ((point - starts) * scale * steps).sum(1) / np.maximum((steps**2).sum(1), 1e-12)
    return np.asarray(starts + along.clip(0, 1)[:, None] * (ends - starts))


def overlap(first: Box, second: Box) -> Box:
    """What two boxes with plain bounds share; it may be empty."""
    start = [max(a.start, b.start) for a, b in zip(first, second, strict=True)]
    return box_between(start, map(max, start, (min(a.stop, b.stop) for a, b in zip(first, second, strict=True))))
