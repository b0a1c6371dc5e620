"""The tone curve between an image and a model, shared by analysis and by the making of training images."""

import numpy as np

CEILING = 4.0


def compress(scaled: np.ndarray) -> np.ndarray:
    """`scaled` has its background at 0 and its bright level at 1. The root evens out shot noise."""
    compressed = np.clip(scaled, 0, CEILING, dtype=np.float32)
    return np.sqrt(compressed, out=compressed)
