"""Damage for a refiner to learn to mend: gaps in fibers, and scraps that are none."""

import numpy as np

from fiberstudio.core.fitting import Batch

_FIBER_PIXELS_PER_GAP = 150


def broken(batch: Batch, random: np.random.Generator, truth_share: float) -> Batch:
    """Channel 0 of the inputs holds a model's predictions. In `truth_share` of the examples it becomes broken truth."""
    inputs, target, weight = batch[0].copy(), batch[1], batch[2]
    for index, truth in enumerate(target[:, 0]):
        if random.random() < truth_share:
            other = target[index - 1, 0, ::-1, ::-1]
            scraps = random.uniform(0.3, 0.8) * other * (1 - _gaps(other, random))
            inputs[index, 0] = np.maximum(random.uniform(0.7, 1) * truth * _gaps(truth, random), scraps)
    return inputs, target, weight


def _gaps(ridges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """1, but for round dips on the ridges that are 4 to 16 pixels wide."""
    crest = np.argwhere(ridges > 0.8)
    kept = np.ones_like(ridges)
    for y, x in random.permutation(crest)[: random.poisson(len(crest) / _FIBER_PIXELS_PER_GAP)]:
        radius = random.uniform(2, 8)
        near = slice(max(y - 12, 0), min(y + 13, len(kept))), slice(max(x - 12, 0), min(x + 13, kept.shape[1]))
        rows, columns = np.ogrid[near]
        kept[near] *= 1 - random.uniform(0.7, 1) * np.exp(-((np.hypot(rows - y, columns - x) / radius) ** 4))
    return kept
