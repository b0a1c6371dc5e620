"""Tests across all groups at once: one-way and two-way ANOVA, and a trend.

Each takes one value a tissue with its labels and its block. With `pooled`, all groups are taken to have one spread.
"""

import numpy as np

from fiberstudio.metrics.linear_model import Term, assess_term, beyond_rounding, indicators


def one_way(values: np.ndarray, groups: np.ndarray, blocks: np.ndarray, *, pooled: bool = False) -> Term | None:
    return assess_term(values, _effects(groups), indicators(blocks), _spreads(groups, pooled=pooled))


def trend(
    values: np.ndarray, doses: np.ndarray, blocks: np.ndarray, *, pooled: bool = False
) -> tuple[float, Term] | None:
    """The straight line through the means of the doses, taken in order and equally spaced: its slope, and its test."""
    members = indicators(doses)
    steps = np.arange(members.shape[1]) - (members.shape[1] - 1) / 2
    bends = np.linalg.svd(np.stack([np.ones_like(steps), steps]))[2][2:].T
    line, others = members @ steps, np.column_stack([indicators(blocks), members @ bends])
    if not (term := assess_term(values, line, others, _spreads(doses, pooled=pooled))):
        return None
    return beyond_rounding(float(np.linalg.lstsq(np.column_stack([line, others]), values)[0][0]), values), term


def two_way(
    values: np.ndarray, first: np.ndarray, second: np.ndarray, blocks: np.ndarray, *, pooled: bool = False
) -> list[Term | None]:
    """The first factor, the second and their interaction, each given the others (type III).

    Where the blocks are tissues measured at every level of one factor, the other is tested between their means.
    """
    cells = np.unique(np.stack([first, second]), axis=1, return_inverse=True)[1]
    a, b = _effects(first), _effects(second)
    if cells.max() + 1 < (a.shape[1] + 1) * (b.shape[1] + 1):
        return [None, None, None]
    columns = [a, b, (a[:, :, None] * b[:, None]).reshape(len(values), -1)]
    levels, spreads = indicators(blocks), _spreads(cells, pooled=pooled)
    terms = [
        assess_term(values, own, np.column_stack([levels, *columns[:place], *columns[place + 1 :]]), spreads)
        for place, own in enumerate(columns)
    ]
    for place, (between, within) in enumerate([(first, second), (second, first)]):
        is_nested = ((indicators(between).T @ levels > 0).sum(axis=0) == 1).all()
        whole = levels[:, (indicators(within).T @ levels == 1).all(axis=0)]
        if is_nested and whole.size:
            labels = between[whole.argmax(axis=0)]
            terms[place] = one_way(values @ whole / whole.sum(axis=0), labels, np.zeros(len(labels)), pooled=pooled)
    return terms


def _effects(labels: np.ndarray) -> np.ndarray:
    """Sum-to-zero coding."""
    members = indicators(labels)
    return np.asarray(members[:, 1:] - members[:, :1])


def _spreads(groups: np.ndarray, *, pooled: bool) -> np.ndarray:
    return np.zeros(len(groups)) if pooled else groups
