"""Tests of the difference between two groups of tissues, each with its 95% confidence interval.

Every function takes one value a tissue, a mask of the tissues in the compared group (the rest are the reference),
and each tissue's block, such as its batch. Tissues are only ever compared within a block.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

ALPHA = 0.05
MAX_EXACT = 200_000
"""With more ways to relabel the tissues than this, a seeded sample of them is taken."""
SAMPLED = 50_000
_ANGLE_STEP = 0.25


@dataclass(frozen=True)
class Difference:
    """Group minus reference. What cannot be told from these tissues is None."""

    estimate: float
    test: str
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    smallest_p: float = 0.0
    """No outcome of this test with these tissues has a smaller p."""


def welch(values: np.ndarray, in_group: np.ndarray) -> Difference:
    group, reference = values[in_group], values[~in_group]
    estimate = float(group.mean() - reference.mean())
    if min(len(group), len(reference)) < 2:
        return Difference(estimate, "Welch")
    counts = np.array([len(group), len(reference)])
    variances = np.array([group.var(ddof=1), reference.var(ddof=1)]) / counts
    error = math.sqrt(variances.sum())
    if error <= _rounding(values):
        return Difference(estimate, "Welch")
    return _student(estimate, error, 1 / np.sum((variances / error**2) ** 2 / (counts - 1)), "Welch")


def blocked_t(values: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> Difference:
    """Least squares with a level for each block. With two tissues a block it is the paired t test."""
    contrast, centred = _centred(in_group.astype(float), blocks), _centred(values, blocks)
    estimate = float(contrast @ centred / (contrast @ contrast))
    freedom = len(values) - len(np.unique(blocks)) - 1
    spread = math.sqrt(np.sum((centred - estimate * contrast) ** 2) / max(freedom, 1))
    if freedom < 1 or spread <= _rounding(values):
        return Difference(estimate, "blocked t")
    return _student(estimate, spread / math.sqrt(contrast @ contrast), freedom, "blocked t")


def permutation(values: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> Difference:
    """The interval holds the shifts of the group that the same test would not reject."""
    centred = np.column_stack([_centred(values, blocks), _centred(in_group.astype(float), blocks)])
    observed = centred[in_group].sum(axis=0)
    sums, name = _relabelled_sums(centred, in_group, blocks)
    gains, moved = (observed - sums).T
    tolerance = _rounding(values) * len(values)
    p_value = min(1.0, 2 * min(np.mean(gains <= tolerance), np.mean(gains >= -tolerance)))

    # A relabelling overtakes the observed one at exactly one shift, so the limits are order statistics of those.
    is_other = moved > 1e-9
    shifts = np.sort(gains[is_other] / moved[is_other])
    rank = math.floor(ALPHA / 2 * len(sums)) - np.count_nonzero(~is_other)
    low, high = (float(shifts[rank]), float(shifts[-1 - rank])) if rank >= 0 else (None, None)
    return Difference(float(observed[0] / observed[1]), name, low, high, float(p_value), min(1.0, 2 / len(sums)))


def axial_permutation(angles: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> Difference:
    """For axes in degrees, where 89 and -89 lie 2 apart. It tests the distance between the groups' mean vectors.

    The interval holds the turns of the group that the test would not reject, and may reach past 90.
    """
    vectors = _doubled(angles)
    turn = sum(
        vectors[inside & in_group].sum() * vectors[inside & ~in_group].sum().conjugate() / inside.sum()
        for inside in _each(blocks)
    )
    estimate = math.degrees(np.angle(turn)) / 2
    centred = np.column_stack([_centred(vectors * ~in_group, blocks), _centred(vectors * in_group, blocks)])
    observed = centred[in_group].sum(axis=0)
    sums, name = _relabelled_sums(centred, in_group, blocks)

    def p_after(degrees: float) -> float:
        back = _doubled(-degrees)
        return float(np.mean(abs(sums[:, 0] + sums[:, 1] * back) >= abs(observed[0] + observed[1] * back) - 1e-9))

    def limit(sign: int) -> float | None:
        turns = estimate + sign * np.arange(0, 90, _ANGLE_STEP)
        return next((float(degrees) for degrees in turns if p_after(degrees) <= ALPHA), None)

    low, high = limit(-1), limit(1)
    if low is None or high is None or low == high:
        low = high = None
    mirrored = all(2 * in_group[inside].sum() == inside.sum() for inside in _each(blocks))
    return Difference(estimate, f"circular {name}", low, high, p_after(0), min(1.0, (1 + mirrored) / len(sums)))


def axial_mean(angles: np.ndarray) -> float:
    return math.degrees(np.angle(_doubled(angles).mean())) / 2


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted for the family of tests (Holm 1979). NaN stays NaN and is not counted."""
    count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:count]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1)), 1)
    return adjusted


def _student(estimate: float, error: float, freedom: float, name: str) -> Difference:
    from scipy.special import stdtr, stdtrit  # Slow to load, and most runs compare nothing.

    reach = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p_value = float(2 * stdtr(freedom, -abs(estimate) / error))
    return Difference(estimate, name, estimate - reach, estimate + reach, p_value)


def _rounding(values: np.ndarray) -> float:
    return 1e-13 * float(np.abs(values).max())


def _doubled(degrees: np.ndarray | float) -> np.ndarray:
    return np.exp(2j * np.radians(degrees))


def _each(blocks: np.ndarray) -> Iterator[np.ndarray]:
    return (blocks == block for block in np.unique(blocks))


def _centred(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    centred = values + 0.0
    for inside in _each(blocks):
        centred[inside] -= values[inside].mean()
    return centred


def _relabelled_sums(rows: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, str]:
    """The sum of the group's rows under each relabelling within blocks, the observed one included."""
    parts = [(rows[inside], int(in_group[inside].sum())) for inside in _each(blocks)]
    if math.prod(math.comb(len(part), count) for part, count in parts) <= MAX_EXACT:
        sums = np.zeros((1, rows.shape[1]), rows.dtype)
        for part, count in parts:
            choices = np.array(list(combinations(range(len(part)), count)), int)
            sums = (sums[:, None] + part[choices].sum(axis=1)).reshape(-1, rows.shape[1])
        return sums, "exact permutation"
    random = np.random.default_rng(0)
    sums = np.zeros((SAMPLED, rows.shape[1]), rows.dtype)
    for part, count in parts:
        chosen = random.permuted(np.tile(np.arange(len(part)) < count, (SAMPLED, 1)), axis=1)
        sums += chosen @ part
    sums[0] = rows[in_group].sum(axis=0)
    return sums, "sampled permutation"
