from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fiberstudio.core.frame import Frame
from fiberstudio.metrics import steps
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.histograms import histogram, histogram_table
from fiberstudio.workflows.measure import measure
from tests.drawn import FLAT, STACK, at_angle, box, lattice, line, measured, ring, scattered, tracing_of


@given(st.floats(-180, 180))
def test_a_line_has_its_length_and_angle(degrees):
    result = measured([at_angle(degrees)])
    fiber = result.fibers.row(0, named=True)
    assert (fiber["length_px"], fiber["straightness"], result.summary["alignment"]) == pytest.approx((100, 1, 1), 1e-5)
    for angle in fiber["angle_deg"], result.summary["mean_angle_deg"]:
        assert -90 < angle <= 90
        assert abs(wrap_angle(angle - degrees)) < 1e-3


def test_a_slash_is_plus_45_and_upright_is_plus_90():
    fibers = measured([line((90, 10), (10, 90)), line((10, 50), (90, 50)), line((90, 50), (10, 50))]).fibers
    assert fibers["angle_deg"].to_list() == [45, 90, 90]


def test_angles_are_averaged_on_the_circle_and_by_length():
    assert abs(measured([at_angle(89), at_angle(-89)]).summary["mean_angle_deg"]) == pytest.approx(90, abs=1e-3)
    summary = measured([at_angle(0, 90), at_angle(90, 30)]).summary
    assert (summary["mean_angle_deg"], summary["alignment"]) == pytest.approx((0, 0.5), abs=1e-5)
    assert measured([at_angle(0), at_angle(90)]).summary["mean_angle_deg"] is None


def test_alignment_follows_local_angles_not_chords():
    zigzag = np.array([[0, 50, 10], [0, 10, 50], [0, 50, 90], [0, 10, 130], [0, 50, 170]])
    result = measured([zigzag])
    assert result.summary["alignment"] == pytest.approx(0, abs=1e-6)
    assert result.fibers["straightness"][0] == pytest.approx(0.5**0.5)


def test_unequal_voxels_shape_length_angle_and_elevation():
    fiber = measured([line((1, 112, 20), (7, 100, 28))], STACK).fibers.row(0, named=True)
    expected = 13, np.degrees(np.arctan2(3, 4)), np.degrees(np.arctan2(12, 5))
    assert (fiber["length_um"], fiber["angle_deg"], fiber["elevation_deg"]) == pytest.approx(expected, 1e-5)


def test_an_upright_fiber_has_no_angle_and_moves_none():
    upright = line((0, 50, 50), (9, 50, 50)) + np.random.default_rng(0).normal(0, (0, 0.05, 0.05), (11, 3))
    result = measured([upright, line((4, 20, 50), (4, 180, 50))], STACK)
    assert result.fibers["angle_deg"].to_list() == [None, 90]
    assert result.summary["alignment"] > 0.98


def test_junctions_clusters_and_rings():
    result = measure(tracing_of(lattice()))
    assert result.fibers["junction_count"].to_list() == [3, 2, 2, 2, 1, 0]
    assert result.fibers["cluster_id"].to_list() == [1, 1, 1, 1, 1, 2]
    assert result.fibers.select("closed", "straightness", "angle_deg", "width_px").row(5) == (True, 0, None, None)
    assert result.junctions.row(4) == (5, 100, 40, 0, 3, "branch")
    expected = {
        "junction_count": 5,
        "crossing_count": 4,
        "branch_count": 1,
        "connectivity": 10 / 6,
        "closed_count": 1,
        "cluster_count": 2,
        "largest_cluster_share": 450 / (450 + 40 * np.pi),
        "median_length_px": 100,
        "mean_width_px": 2.2,
        "junction_density_per_px2": 5 / 200**2,
    }
    assert {name: result.summary[name] for name in expected} == pytest.approx(expected, 1e-4)


def test_sarcomere_length_is_the_median_of_striated_fibers():
    network = replace(lattice(STACK), periods=np.array([1.8, 1.9, 3, *[np.nan] * 3], np.float32))
    summary = measure(tracing_of(network)).summary
    assert (summary["sarcomere_length_um"], summary["striated_share"]) == (1.9, 0.5)


def test_what_touches_the_border():
    fibers = {
        "at the edge": (line((4, 50, 2.5), (4, 50, 90)), True),
        "near the edge": (line((4, 50, 100), (4, 50, 194)), False),
        "as near, but wide": (line((4, 50, 100), (4, 50, 194)), True),
        "out of the top": (line((0, 50, 50), (4, 50, 90)), True),
        "out of the bottom": (line((4, 50, 50), (9, 50, 90)), True),
        "flat in the first slice": (line((0, 50, 50), (0, 50, 90)), False),
        "a ring at the edge": (ring(20, (100, 179)), False),
    }
    tracing = measured([points for points, _ in fibers.values()], STACK).tracing
    tracing.network.widths[2] = 3
    result = measure(tracing)
    assert result.fibers["touches_border"].to_list() == [touches for _, touches in fibers.values()]
    assert result.summary["border_share"] == pytest.approx(4 / 7)


def test_slices_share_a_fiber_exactly():
    result = measured([line((1, 50, 50), (5, 50, 62), points=2), line((5, 20, 20), (5, 100, 20))], STACK)
    assert result.slices["total_length_um"].to_list() == pytest.approx([0, 1.25, 2.5, 2.5, 2.5, 21.25, 0, 0, 0, 0])
    assert result.slices["fiber_count"].to_list() == [0, 1, 1, 1, 1, 2, 0, 0, 0, 0]
    assert result.slices.select("slice", "depth_um", "mean_angle_deg", "mean_length_um").row(5) == (6, 10, 90, 15)
    assert result.slices["alignment"][0] is None
    assert result.summary["length_density_um_per_um3"] == pytest.approx(30 / (20 * 50 * 100))


def test_slices_traced_alone_have_densities_per_area():
    summary = measured([line((1, 50, 50), (1, 50, 150))], Frame((4, 200, 200))).summary
    assert (summary["length_density_px_per_px2"], summary["tissue_volume_px3"]) == (100 / (4 * 200**2), None)


@pytest.mark.parametrize("frame", [FLAT, STACK, Frame((1, 1, 1))])
def test_no_fibers_give_well_formed_tables(frame):
    empty, full = measured([], frame, regions=[box(-5, -5, 50, 50)]), measure(tracing_of(lattice(frame)))
    for table in ("fibers", "junctions", "slices"):
        assert getattr(empty, table).schema == getattr(full, table).schema
    assert empty.summary.keys() == full.summary.keys()
    assert (empty.summary["fiber_count"], empty.summary[f"total_length_{frame.unit}"]) == (0, 0)
    assert {empty.summary[name] for name in ("alignment", "mean_angle_deg", f"median_length_{frame.unit}")} == {None}


@given(st.integers(0, 1000))
def test_flips_and_quarter_turns_move_angles_and_nothing_else(seed):
    network = scattered(FLAT, 5, seed=seed)
    (z, y, x), before = network.points.T, measure(tracing_of(network)).summary
    angle = before["mean_angle_deg"]
    for points, expected in [((z, y, 199 - x), -angle), ((z, 199 - x, y), angle + 90)]:
        after = measure(tracing_of(replace(network, points=np.column_stack(points)))).summary
        assert abs(wrap_angle(after["mean_angle_deg"] - expected)) < 0.01
        for name in ("alignment", "total_length_px", "border_share"):
            assert after[name] == pytest.approx(before[name], abs=1e-3)


def test_the_batch_size_changes_nothing(monkeypatch):
    tracing = tracing_of(scattered(STACK, 60), regions=[box(20, 20, 150, 150)])
    whole = measure(tracing)
    monkeypatch.setattr(steps, "BATCH_POINTS", 20)
    batched = measure(tracing)
    assert_frame_equal(batched.fibers, whole.fibers)
    assert_frame_equal(batched.slices, whole.slices)


def test_angles_relative_to_a_given_axis():
    result = measured([at_angle(80)], axis_angle=-160)
    summary = [result.summary[name] for name in ("axis_angle_deg", "mean_angle_to_axis_deg", "axis_alignment")]
    assert [*summary, result.fibers["angle_to_axis_deg"][0]] == pytest.approx([20, 60, -0.5, 60], abs=1e-3)
    assert measured([at_angle(80)]).summary["axis_alignment"] is None


def test_histograms_hold_every_fiber_and_all_length():
    result = measure(tracing_of(lattice()))
    lengths = histogram(result.fibers, "length_px")
    assert np.array_equal(lengths.counts, np.histogram(result.fibers["length_px"], lengths.edges)[0])
    assert (lengths.counts.sum(), lengths.lengths.sum()) == pytest.approx((6, result.summary["total_length_px"]))
    assert histogram(result.fibers, "junction_count").counts.tolist() == [1, 1, 3, 1]
    rose = histogram_table(measured([at_angle(32, 90), at_angle(-88, 30)])).filter(measure="local_angle_deg")
    assert rose.filter(rose["length_share"] > 0).select("bin_start", "length_share").rows() == [(-90, 0.25), (30, 0.75)]
