import numpy as np
import pytest

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.metrics.agreement import centerline_scores, fiber_scores, pixel_scores

FLAT = Frame((4, 200, 200))


def rows(*spans, frame=FLAT):
    """A horizontal fiber for each (z, y, first x, last x)."""
    return FiberNetwork.from_polylines(frame, [np.array([[z, y, a], [z, y, b]]) for z, y, a, b in spans])


@pytest.mark.parametrize(("shift", "f1"), [(0, 1), (1.99, 1), (2.01, 0)])
@pytest.mark.parametrize("scores", [centerline_scores, fiber_scores])
def test_the_tolerance_is_two_pixels(scores, shift, f1):
    assert scores(rows((0, 50 + shift, 10.2, 110.2)), rows((0, 50, 10, 110))).f1 == pytest.approx(f1, abs=0.005)


def test_scores_are_shares_of_length():
    traced, truth = rows((0, 50, 0, 48), (0, 90, 0, 16)), rows((0, 50, 0, 100))
    assert centerline_scores(traced, truth) == pytest.approx((0.75, 0.5, 0.6))


def test_depth_is_scaled_to_x_and_planar_slices_never_meet():
    stack = Frame((9, 200, 200), (1.5, 0.5, 0.5), "um", planar=False)
    truth = rows((0, 50, 0, 100), frame=stack)
    assert centerline_scores(rows((1, 50, 0, 100), frame=stack), truth).f1 == 1
    assert centerline_scores(rows((2, 50, 0, 100), frame=stack), truth).f1 == 0
    assert centerline_scores(rows((1, 50, 0, 100)), rows((0, 50, 0, 100)), tolerance=10).f1 == 0


def test_fragments_match_centerlines_but_no_fiber():
    traced, truth = rows((0, 50, 0, 50), (0, 50, 51, 100), (0, 80, 0, 80)), rows((0, 50, 0, 100), (0, 80, 0, 100))
    assert centerline_scores(traced, truth).precision == 1
    assert fiber_scores(traced, truth)[:2] == pytest.approx((1 / 3, 1 / 2))


def test_a_fiber_traced_twice_matches_once():
    assert fiber_scores(rows((0, 49, 0, 100), (0, 51, 0, 100)), rows((0, 50, 0, 100)))[:2] == (0.5, 1)


@pytest.mark.parametrize("scores", [centerline_scores, fiber_scores])
def test_empty_sides(scores):
    some = rows((0, 5, 0, 9))
    assert (scores(rows(), rows()), scores(some, rows()), scores(rows(), some)) == ((1, 1, 1), (0, 0, 0), (0, 0, 0))


def test_pixel_scores():
    scores = pixel_scores(np.array([1, 0.8, 0.6, 0, 0, 0]), np.array([255, 255, 0, 255, 255, 0]))
    assert scores == pytest.approx((2, 1, 2, 1, 2 / 3, 1 / 2, 4 / 7, 2 / 5, 2.4 / 6))
    assert pixel_scores(np.zeros(4, bool), np.zeros(4, bool)).dice == 1
