import numpy as np
import pytest

from fiberstudio.core.field import MODEL_PERIOD, RIDGE_SIGMA
from fiberstudio.metrics.doubt import doubtful_length, richest_windows

NO_MUSCLE = np.zeros((1, 16, 32))


def ridge(height, at=30.25):
    return np.tile(height * np.exp(-0.5 * ((np.arange(64)[:, None] - at) / RIDGE_SIGMA) ** 2), (1, 1, 128))


@pytest.mark.parametrize(("height", "length"), [(0.1, 0), (0.45, 128), (0.95, 0)])
def test_a_fiber_is_doubtful_near_the_threshold_and_the_flanks_of_a_sure_one_are_not(height, length):
    assert doubtful_length(ridge(height), NO_MUSCLE, 0.45, planar=True).sum() == pytest.approx(length, rel=0.3, abs=5)


def test_in_a_sheet_only_the_muscle_can_be_doubtful():
    sure, unsure = (doubtful_length(ridge(0.45), NO_MUSCLE + share, 0.45, planar=True).sum() for share in (1, 0.5))
    assert sure == 0 and unsure > 64 * 128 / MODEL_PERIOD


def test_windows_lie_on_what_they_hold_and_apart():
    cells = np.zeros((8, 60, 60))
    cells[2, 10, 50], cells[3, 11, 50], cells[7, 40, 5] = 5, 4, 3
    (first, at), (second, then) = richest_windows(cells, 9, 2)
    assert (first, second) == pytest.approx((5, 3)) and (at, then) == ((2, 10, 50), (7, 40, 5))
