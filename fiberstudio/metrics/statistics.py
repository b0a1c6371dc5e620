"""Tests of the difference between two groups of tissues, each with its 95% confidence interval.

Every function takes one value a tissue, a mask of the tissues in the compared group (the rest are the reference),
and each tissue's block, such as its batch. Tissues are only ever compared within a block.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fiberstudio.metrics.linear_model import assess_term, beyond_rounding, indicators, projection, rounding

ALPHA = 0.05
MAX_EXACT = 200_000
"""With more ways to relabel the tissues than this, a seeded sample of them is taken."""
SAMPLED = 50_000
_RIGHT_ANGLE = np.array(90.0)
"""Directions are computed as unit vectors, so small angles carry the rounding error of large ones."""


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
    error: float | None = None
    freedom: float | None = None
    reference_share: float = 0.0
    """The part of the estimate's variance that comes from the reference, which other groups' estimates share."""


def welch(values: np.ndarray, in_group: np.ndarray, blocks: np.ndarray | None = None) -> Difference:
    """Each group has its own spread. With two tissues a block it is the paired t test."""
    levels = indicators(np.zeros(len(values)) if blocks is None else blocks)
    is_paired = levels.shape[1] > 1 and levels.sum(axis=0).max() <= 2 and (in_group @ levels).max() == 1
    name = "paired t" if is_paired else "blocked Welch" if levels.shape[1] > 1 else "Welch"
    return _contrast(values, in_group, ~in_group, levels, in_group, name)


def pooled_t(
    values: np.ndarray, groups: np.ndarray, group: object, reference: object, blocks: np.ndarray
) -> Difference:
    """One spread, estimated from all the `groups`, as after an ordinary ANOVA."""
    thirds = indicators(groups)[:, ~np.isin(np.unique(groups), np.array([group, reference]))]
    others = np.column_stack([indicators(blocks), thirds])
    return _contrast(values, groups == group, groups == reference, others, np.zeros(len(values)), "pooled t")


def _contrast(
    values: np.ndarray,
    in_group: np.ndarray,
    in_reference: np.ndarray,
    others: np.ndarray,
    spreads: np.ndarray,
    name: str,
) -> Difference:
    weights = _weights(in_group, others)
    estimate = beyond_rounding(float(weights @ (values - values.mean())), values)
    if not (term := assess_term(values, in_group, others, spreads)):
        return Difference(estimate, name)
    error, parts = math.sqrt(term.expected * weights @ weights), weights**2 * term.variances
    reach, share = _critical_t(term.error_freedom) * error, float(parts[in_reference].sum() / parts.sum())
    return Difference(
        estimate, name, estimate - reach, estimate + reach, term.p_value, 0.0, error, term.error_freedom, share
    )


def _weights(column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those on the values that give the least-squares coefficient of `column`."""
    centred = column - projection(others) @ column
    return np.asarray(centred / (centred @ centred))


def _critical_t(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - ALPHA / 2))


def axial_welch(angles: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> Difference:
    """The difference in mean direction of axes in degrees, where 89 and -89 lie 2 apart.

    It is Welch's test on the doubled angles, with Fisher's (1993) standard error and arcsine interval for a mean
    direction. Axes that scatter too widely to have one give no interval. An interval may reach past 90.
    """
    from scipy.special import stdtr

    vectors, levels = np.exp(2j * np.radians(angles)), indicators(blocks)
    turn = np.angle(np.sum((vectors * in_group) @ levels * ((vectors.conj() * ~in_group) @ levels) / levels.sum(0)))
    turned = vectors * np.exp(-1j * turn * in_group)
    deviations = np.angle(turned * (levels @ (turned @ levels)).conj())
    # Deviations from a fit to the other tissues: a fit to few angles makes even random ones look concentrated.
    unfitted = np.maximum(1 - projection(np.column_stack([in_group, levels])).diagonal(), 1e-9)
    left_out, sides = deviations / unfitted, indicators(in_group)
    concentrations = sides @ (np.cos(left_out) * unfitted @ sides / (unfitted @ sides))
    linear = unfitted * np.sin(left_out) / np.maximum(concentrations, 1e-3)
    found = welch(linear * (np.abs(linear) > 1e-9), in_group, blocks)
    estimate, name = beyond_rounding(math.degrees(turn) / 2, _RIGHT_ANGLE), f"circular {found.test}"
    if not (found.error and found.freedom):
        return Difference(estimate, name)
    p_value = float(2 * stdtr(found.freedom, -math.sin(min(abs(turn), math.pi / 2)) / found.error))
    sine = _critical_t(found.freedom) * found.error
    reach = math.degrees(math.asin(sine)) / 2 if sine < 1 else None
    low, high = (None, None) if reach is None else (estimate - reach, estimate + reach)
    return replace(found, estimate=estimate, test=name, ci_low=low, ci_high=high, p_value=p_value, error=None)


def axial_mean(angles: np.ndarray) -> float:
    return beyond_rounding(math.degrees(np.angle(np.exp(2j * np.radians(angles)).mean())) / 2, _RIGHT_ANGLE)


def axial_sd(angles: np.ndarray) -> float:
    """The root mean square of the turns from the mean direction, over n - 1."""
    turns = (angles - axial_mean(angles) + 90) % 180 - 90
    return beyond_rounding(math.sqrt(turns @ turns / (len(angles) - 1)), _RIGHT_ANGLE)


def sd(values: np.ndarray) -> float:
    return beyond_rounding(float(values.std(ddof=1)), values)


def permutation(values: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> Difference:
    """Relabels the tissues within blocks. The interval holds the shifts of the group that the test would not reject.

    Between groups of unequal size, relabelling takes a difference in spread for a shift, even when studentised. There
    the p value and the interval are the more cautious of its own and Welch's.
    """
    levels = indicators(blocks)
    columns = np.column_stack([values - values.mean(), in_group])
    centred = columns - projection(levels) @ columns
    observed = centred[in_group].sum(axis=0)
    sums, name = _relabelled_sums(centred, in_group, blocks)
    gains, moved = (observed - sums).T
    tolerance = rounding(values) * len(values)
    p_value = float(min(1.0, 2 * min(np.mean(gains <= tolerance), np.mean(gains >= -tolerance))))

    # A relabelling overtakes the observed one at exactly one shift, so the limits are order statistics of those.
    is_other = moved > 1e-9
    shifts = np.sort(gains[is_other] / moved[is_other])
    rank = math.floor(ALPHA / 2 * len(sums)) - np.count_nonzero(~is_other)
    low, high = (beyond_rounding(float(shifts[at]), values) for at in (rank, -1 - rank)) if rank >= 0 else (None, None)
    sizes = np.stack([in_group @ levels, ~in_group @ levels])
    if np.diff(sizes[:, sizes.all(axis=0)], axis=0).any() and (bound := welch(values, in_group, blocks)).p_value:
        name, p_value = f"bounded {name}", max(p_value, bound.p_value)
        if not (low is None or high is None or bound.ci_low is None or bound.ci_high is None):
            low, high = min(low, bound.ci_low), max(high, bound.ci_high)
    estimate = beyond_rounding(float(observed[0] / observed[1]), values)
    return Difference(estimate, name, low, high, p_value, min(1.0, 2 / len(sums)))


def _relabelled_sums(rows: np.ndarray, in_group: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, str]:
    """The sum of the group's rows under each relabelling within blocks, the observed one included."""
    parts = [(rows[inside], int(in_group[inside].sum())) for inside in indicators(blocks).T > 0]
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
