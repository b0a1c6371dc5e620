"""Tests of one term of a linear model, with equal spread in all groups or with each group's own."""

from dataclasses import dataclass

import numpy as np

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Term:
    """What a term explains, and what chance alone would, as sums of squares."""

    explained: float
    expected: float
    freedom: float
    error_freedom: float
    variances: np.ndarray
    """For each value, that of its group."""

    @property
    def statistic(self) -> float:
        return self.explained / self.expected

    @property
    def p_value(self) -> float:
        from scipy.special import fdtrc  # Slow to load, and most runs compare nothing.

        return float(fdtrc(self.freedom, self.error_freedom, self.statistic))


def indicators(labels: np.ndarray) -> np.ndarray:
    """A column for each level."""
    return np.asarray(labels[:, None] == np.unique(labels), float)


def projection(columns: np.ndarray) -> np.ndarray:
    return np.asarray(columns @ np.linalg.pinv(columns, _NEGLIGIBLE))


def rounding(values: np.ndarray) -> float:
    return 1e-13 * float(np.abs(values).max())


def beyond_rounding(amount: float, values: np.ndarray) -> float:
    """Zero where an amount computed from these values is only their rounding error."""
    return amount if abs(amount) > rounding(values) else 0.0


def assess_term(values: np.ndarray, term: np.ndarray, others: np.ndarray, spreads: np.ndarray) -> Term | None:
    """The F test of the columns `term`, given `others`. None if the design or the values leave nothing to test.

    Values with the same label in `spreads` share a variance. With one label this is the ordinary F test. With one for
    each group, the degrees of freedom follow Box (1954) and Satterthwaite (1946): two groups then give Welch's t
    test, pairs the paired t test, and several groups the Brown-Forsythe ANOVA as Mehrotra (1997) corrected it.
    """
    from scipy.optimize import nnls

    fitted = projection(np.column_stack([term, others]))
    hypothesis, residual = fitted - projection(others), np.eye(len(values)) - fitted
    members = indicators(spreads)
    freedoms, errors = residual.diagonal() @ members, residual @ (values - values.mean())
    if hypothesis.trace() < 0.5 or freedoms.min() < _NEGLIGIBLE or np.abs(errors).max() <= 100 * rounding(values):
        return None
    variances = members @ (errors**2 @ members / freedoms)
    # Blocks mix the groups' errors. These weights on the squared errors undo that, whatever each group's variance is.
    mixing, wanted = members.T @ residual**2 @ members, hypothesis.diagonal() @ members
    weights = members @ nnls(mixing + _NEGLIGIBLE * np.eye(len(mixing)), wanted)[0]
    expected = float(weights @ errors**2)
    if expected <= rounding(values) ** 2:
        return None
    error_form = residual * weights @ residual
    explained = float(np.sum((hypothesis @ (values - values.mean())) ** 2))
    return Term(explained, expected, _freedom(hypothesis * variances), _freedom(error_form * variances), variances)


def _freedom(form: np.ndarray) -> float:
    return float(form.trace() ** 2 / np.sum(form * form.T))
