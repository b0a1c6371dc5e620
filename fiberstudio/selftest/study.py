"""The statistics and the figures of a study's report."""

import math
from pathlib import Path

import numpy as np

from fiberstudio.export.figures import Dots, dot_plot
from fiberstudio.metrics.statistics import welch
from fiberstudio.selftest import expect

_P_VALUE = 0.021312
"""Of 1, 2, 3 against 4, 5, 6: t = 3.674 with 4 degrees of freedom."""


def compare_groups(_: Path) -> str:
    values = np.arange(1.0, 7.0)
    p_value = welch(values, values > 3).p_value or math.nan
    expect(math.isclose(p_value, _P_VALUE, rel_tol=1e-3), f"p is {p_value:.4f} instead of {_P_VALUE:.4f}")
    figure = dot_plot("Length", [Dots("control", values, [""] * len(values), values.mean())])
    expect("<svg" in figure and "control" in figure, "the figure was not drawn")
    return f"p = {p_value:.4f}, and its figure"
