"""Fiber width and striation period, and the shrinking that brings them to the size a model knows."""

import math

import numpy as np

LARGEST = 64.0
"""The scale network gives sizes as powers of this."""


def encode_sizes(width: float, period: float) -> tuple[np.ndarray, np.ndarray]:
    """The scale network's target and its weight: width, period, "is striated" and "shows fibers"."""
    fibrous, striated = math.isfinite(width), math.isfinite(period)
    sizes = np.nan_to_num(np.log([width, period]) / math.log(LARGEST)).clip(0, 1)
    target = np.array([*sizes, striated, fibrous], np.float32)
    weight = np.array([30 * fibrous, 30 * striated, fibrous, 0.5], np.float32)
    return target[:, None, None], weight[:, None, None]
