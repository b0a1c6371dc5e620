"""Tells muscle from its ghosts in depth.

Beyond the focus, stripes vanish and then come back faintly with reversed contrast (spurious resolution). The model
takes each such return for a layer of its own. Local levels make up for much of a real layer's dimness, so its
stripes stay far stronger than those.
"""

import math

import numpy as np
from scipy import ndimage

from fiberstudio.core.compiled import uncounted
from fiberstudio.core.field import MODEL_PERIOD
from fiberstudio.tracing.waves import POWER, WAVE_CELL, WAVE_SMOOTHING, WINDOWS

GHOST = 0.2, 0.35
"""The stripes' amplitude against the strongest above or below, from a ghost to a layer."""
REACH = 4.0
"""In periods: how far from a layer its ghosts are looked for."""
_FEW_WINDOWS = 0.2
"""In a cell. A layer with fewer outshines nothing."""


def in_focus_shares(evidence: np.ndarray, z_step: float) -> np.ndarray:
    """(z, rows, columns) on the cells of a stack's `tracing.waves` evidence: 0 for a ghost, and 1 for all else."""
    power, windows = (
        ndimage.gaussian_filter(evidence[..., channel], WAVE_SMOOTHING, truncate=2.5, axes=(1, 2))
        for channel in (POWER, WINDOWS)
    )
    reach = math.ceil(REACH * MODEL_PERIOD / z_step)
    strongest = ndimage.maximum_filter1d(power / np.maximum(windows, _FEW_WINDOWS), 2 * reach + 1, axis=0)
    expected = strongest * windows
    amplitudes = np.sqrt(np.divide(power, expected, out=np.ones_like(power), where=expected > 0))
    return ((amplitudes - GHOST[0]) / (GHOST[1] - GHOST[0])).clip(0, 1)


@uncounted
def drop_ghosts(muscle: np.ndarray, side: int, shares: np.ndarray) -> None:
    """Scales uint8 (z, y, x) cells of `side` pixels by the `in_focus_shares` that start where they do."""
    for z in range(len(shares)):
        for j in range(muscle.shape[1]):
            row = shares[z, min((j * side + side // 2) // WAVE_CELL, shares.shape[1] - 1)]
            for i in range(muscle.shape[2]):
                if muscle[z, j, i]:
                    muscle[z, j, i] = round(
                        muscle[z, j, i] * row[min((i * side + side // 2) // WAVE_CELL, len(row) - 1)]
                    )
