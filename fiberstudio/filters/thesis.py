"""Preparing a slice as published by Vilakathara (2025)."""

import numpy as np
from scipy import fft

_EDGE = 10
"""Pixels along the border that are taken to be empty."""


def slice_range(plane: np.ndarray) -> tuple[float, float]:
    """The values of one slice that become black and white: the level of its edges, and its brightest pixel."""
    edges = [plane[:_EDGE], plane[-_EDGE:], plane[_EDGE:-_EDGE, :_EDGE], plane[_EDGE:-_EDGE, -_EDGE:]]
    return float(np.median(np.concatenate([edge.ravel() for edge in edges]))), float(plane.max())


def hard_ring(plane: np.ndarray, low: float, high: float | None) -> np.ndarray:
    """Keep low <= radius <= high of the 2D FFT, with the radius in spectrum pixels. It rings, and wraps around."""
    spectrum = fft.rfft2(plane)
    columns = np.arange(spectrum.shape[1])
    for row, frequencies in enumerate(spectrum):
        squared = min(row, len(spectrum) - row) ** 2 + columns**2
        frequencies[(squared < low**2) | (squared > (high or np.inf) ** 2)] = 0
    return fft.irfft2(spectrum, plane.shape, overwrite_x=True)
