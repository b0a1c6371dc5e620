"""Each rule of the tracer, on a map that is drawn to need it."""

from dataclasses import replace

import numpy as np
import pytest

from fiberstudio import Recipe, analyze
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT
from fiberstudio.simulate.targets import ridge_target
from fiberstudio.tracing import linking
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.lines import COLUMNS, INTENSITY, STRENGTH, WIDTH, Lines, Z, line_lengths, subdivide
from fiberstudio.tracing.pruning import prune
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.trace import trace_whole
from tests.tracing.drawing import trace_ridges

SETTINGS = TraceSettings(planar=True, drops_stubs=True)


def lines(*polylines, strengths=None, width=3.0):
    """From (y, x) corners, with a point every 3 pixels."""
    corners = np.float32([(0, *point) for line in polylines for point in line])
    points, offsets, _ = subdivide(corners, np.cumsum([0, *map(len, polylines)]), 3.01)
    rows = np.full((len(points), COLUMNS), np.nan, np.float32)
    rows[:, :3], rows[:, WIDTH] = points, width
    rows[:, STRENGTH] = np.repeat(strengths or [1.0] * len(polylines), np.diff(offsets))
    return Lines(rows, offsets)


def linked(*polylines):
    return len(linking.link(lines(*polylines), SETTINGS, SILENT).counts)


def pruned(*polylines, **look):
    return sorted(line_lengths(*prune(lines(*polylines, **look), SETTINGS)).round().tolist())


@pytest.mark.parametrize(
    ("second", "count"),
    [
        ([(0, 69), (0, 129)], 1),
        ([(0, 81), (0, 141)], 2),
        ([(7, 69), (7, 129)], 2),
        ([(1, 66), (16, 124)], 1),
        ([(3, 65), (55, 95)], 2),
    ],
    ids=["short gap", "long gap", "step aside", "gentle turn", "sharp turn"],
)
def test_ends_are_joined_across_short_gaps_along_a_straight_way(second, count):
    assert linked([(0, 0), (0, 60)], second) == count


@pytest.mark.parametrize(
    ("left_out", "first", "second"),
    [
        (1, [(0, 0), (0, 60)], [(1.5, 66), (28, 120)]),
        (2, [(0, 0), (0, 60), (4.5, 64)], [(-4.5, 62), (0, 66), (0, 126)]),
    ],
    ids=["a dearer join", "curled tips"],
)
def test_each_later_round_makes_joins_of_its_own(monkeypatch, left_out, first, second):
    assert linked(first, second) == 1
    monkeypatch.setattr(linking, "ROUNDS", linking.ROUNDS[:left_out])
    assert linked(first, second) == 2


def test_crossing_fibers_go_straight_through():
    arms = [np.array([(0, 50 - rise, 10), (0, 50 + rise, 110)], float) for rise in (-25, 25)]
    network = trace_ridges(ridge_target(arms, (1, 100, 120)), Frame((1, 100, 120)))
    assert sorted(np.ptp(network.polyline(index)[:, 1]).round(-1) for index in range(len(network))) == [50, 50]
    assert network.junctions.is_crossing.tolist() == [True]


RAILS = [(0, 0), (0, 60)], [(9, 0), (9, 60)]


def test_a_weak_line_and_a_short_one_go():
    assert pruned([(0, 0), (0, 60)], [(20, 0), (20, 45)], [(40, 0), (40, 6)], strengths=[1, 0.4, 1]) == [60]


def test_a_double_goes_and_a_neighbour_stays():
    assert pruned([(0, 0), (0, 60)], [(1.5, 9), (1.5, 39)], [(6, 9), (6, 54)]) == [45, 60]


@pytest.mark.parametrize(("strength", "count"), [(0.6, 2), (0.9, 3)])
def test_a_faint_rung_goes_and_a_strong_bridge_stays(strength, count):
    assert len(pruned(*RAILS, [(1.5, 30), (7.5, 30)], strengths=[1, 1, strength])) == count


def test_an_end_that_points_at_a_fiber_is_taken_up_to_it():
    assert pruned([(0, 0), (0, 60)], [(5, 30), (35, 30)]) == [34, 60]


def test_a_wide_stub_goes_unless_it_is_a_branch():
    assert pruned([(0, 0), (0, 90)], [(40, 0), (40, 30)], [(1, 60), (31, 60)], width=12) == [30, 90]


@pytest.mark.parametrize(("gap", "shortest"), [(4, 6), (4, 0.1), (10, None)])
def test_a_short_bridge_in_a_mask_connects_its_fibers_and_a_spur_is_no_fiber(gap, shortest):
    mask = np.zeros((100, 100), np.uint8)
    mask[10:90, 40] = mask[10:90, 41 + gap] = mask[50, 40 : 41 + gap] = mask[25, 36:40] = 255
    summary = analyze(mask, Recipe(from_mask=True, min_length=shortest)).summary
    assert summary["cluster_count"] == 1
    assert summary["fiber_count"] == (4 if shortest == 0.1 else 3), "the spur counts only if it is long enough"


def test_a_low_ridge_that_is_smeared_in_depth_is_one_fiber():
    z, y, x = np.indices((21, 24, 120))
    bumps = 1 + 0.25 * np.sin(2.4 * z + x / 6)
    ridge = 0.42 * bumps * np.exp(-(((z - 10) / 3.5) ** 2) - (y - 12) ** 2 / 2.9) * (np.abs(x - 60) < 50)
    network = trace_ridges(ridge, Frame(ridge.shape, (3.0, 1.0, 1.0), planar=False))
    assert len(network) == 1
    assert np.ptp(network.points[:, 2]) > 90
    assert np.abs(network.points[:, 0] - 10).max() < 1


@pytest.mark.parametrize(("dip", "depths"), [(1.0, [15]), (0.5, [12, 18])])
def test_two_crests_in_one_saturated_fiber_are_one_fiber_along_its_middle(dip, depths):
    shape = 31, 40, 120
    image = np.zeros(shape, np.float32)
    image[11:20, 17:24, 5:115] = 1
    image[15] *= dip
    ridges = ridge_target([np.array([[z, 20.0, 10], [z, 20, 110]]) for z in (12, 18)], shape)
    network = trace_whole(ridges, image, Frame(shape), TraceSettings(planar=False))
    found = sorted(network.polyline(index)[:, 0].mean() for index in range(len(network)))
    assert found == pytest.approx(depths, abs=0.1)


@pytest.mark.parametrize(("in_sheet", "last_row", "expected"), [(False, 48, 1), (True, 48, 0), (True, 90, 1)])
def test_a_line_of_a_sheet_may_cross_another_but_does_not_end_on_it(in_sheet, last_row, expected):
    level, upright = np.array([[0.0, 50, 10], [0, 50, 90]]), np.array([[0.0, 10, 50], [0, last_row, 50]])
    network = FiberNetwork.from_polylines(Frame((1, 100, 100)), [level, upright])
    assert len(connect(replace(network, in_sheet=np.array([True, in_sheet]))).junctions) == expected


@pytest.mark.parametrize(
    ("changes", "end", "count"),
    [
        ({}, 15, 1),
        ({STRENGTH: 1.2}, 15, 2),
        ({INTENSITY: 0.6}, 15, 2),
        ({WIDTH: 3}, 15, 2),
        ({Z: 0}, 15, 2),
        ({}, 50, 2),
    ],
    ids=["ring", "plain", "about as bright", "as sharp", "in the same slice", "at an angle"],
)
def test_a_doubtful_line_in_the_light_of_a_far_brighter_one_is_its_ring(changes, end, count):
    both = lines([(10, 0), (10, 90)], [(15, 10), (end, 70)])
    both.rows[:, INTENSITY] = 1
    for column, value in ({STRENGTH: 0.6, INTENSITY: 0.25, WIDTH: 5, Z: 9} | changes).items():
        both.rows[both.offsets[1] :, column] = value
    assert len(prune(both, TraceSettings(planar=False)).counts) == count


@pytest.mark.parametrize(("z_step", "count"), [(3.0, 2), (1.8, 1)])
def test_ridges_that_merge_in_depth_are_two_fibers_unless_the_slices_are_too_fine_for_that(z_step, count):
    ridges = np.zeros((11, 24, 80), np.float32)
    ridge = ridge_target([np.array([(0, 12, 8), (0, 12, 72)])], (1, 24, 80))[0]
    ridges[3:8] = np.multiply.outer([0.4, 1, 0.97, 1, 0.4], ridge)
    assert len(trace_ridges(ridges, Frame((11, 24, 80), (z_step, 1.0, 1.0), planar=False))) == count
