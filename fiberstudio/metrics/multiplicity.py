"""Corrections of p values for the number of tests."""

from collections.abc import Hashable, Sequence

import numpy as np

from fiberstudio.metrics.statistics import Difference

_FINEST_INTEGRAL = 1e-4
"""Below this p the integral is no better than Bonferroni's bound."""
_INTEGRATION_POINTS = 4000


def dunnett(differences: Sequence[Difference]) -> list[float | None]:
    """The p values of several groups against one reference, adjusted for each other (Dunnett 1955).

    Each has its own degrees of freedom and correlations, so the groups' spreads may differ (Hasler and Hothorn 2008).
    Permutation tests get Bonferroni's bound.
    """
    tested = [found for found in differences if found.p_value is not None]
    loadings = np.sqrt([found.reference_share for found in tested]).clip(0, 0.999)
    correlations = np.outer(loadings, loadings)
    np.fill_diagonal(correlations, 1)

    def adjusted(p_value: float, freedom: float | None) -> float:
        bound = min(1.0, p_value * len(tested))
        if bound == p_value or not freedom or p_value < _FINEST_INTEGRAL:
            return bound
        from scipy.stats import multivariate_t, t

        limits = np.full(len(tested), t.isf(p_value / 2, freedom))
        inside = multivariate_t.cdf(
            limits, shape=correlations, df=freedom, lower_limit=-limits, maxpts=_INTEGRATION_POINTS, random_state=0
        )
        return float(np.clip(1 - inside, p_value, bound))

    return [None if found.p_value is None else adjusted(found.p_value, found.freedom) for found in differences]


def holm(p_values: np.ndarray, families: Sequence[Hashable] | None = None) -> np.ndarray:
    """Adjusted for all the tests (Holm 1979). NaN stays NaN and is not counted.

    Tests of one family are adjusted for each other already, so a family counts once while any of its tests is left.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    ordered = [place if families is None else families[place] for place in order]
    left = [len(set(ordered[rank:])) for rank in range(len(order))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * left), 1)
    return adjusted
