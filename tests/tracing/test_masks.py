import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fiberstudio import FiberStudioError, Recipe, analyze
from fiberstudio.metrics.angles import wrap_angle
from tests.tracing.drawing import line, star, tube

MASK = Recipe(from_mask=True)


def counts(mask, **settings):
    summary = analyze(mask, MASK.changed(**settings)).summary
    return summary["fiber_count"], summary["crossing_count"], summary["branch_count"]


@given(st.floats(-90, 90), st.sampled_from([0.6, 1, 1.5, 2.5]))
def test_a_line_has_its_length_angle_and_width(angle, radius):
    (fiber,) = analyze(line(angle, 260, radius, 300), MASK).fibers.iter_rows(named=True)
    assert fiber["length_px"] == pytest.approx(260, rel=0.01)
    assert abs(wrap_angle(fiber["angle_deg"] - angle)) < 0.5
    assert fiber["width_px"] == pytest.approx(2 * radius, abs=1)
    assert fiber["straightness"] > 0.99


@pytest.mark.parametrize("radius", [0.6, 1.5, 4])
@pytest.mark.parametrize("first", [0, 17, 45])
@pytest.mark.parametrize("between", [30, 60, 90])
def test_two_lines_cross_once(between, first, radius):
    result = analyze(line(first, radius=radius) | line(first + between, radius=radius), MASK)
    assert result.junctions.select("degree", "kind").rows() == [(4, "crossing")]
    errors = wrap_angle(result.fibers["angle_deg"].to_numpy()[:, None] - [first, first + between])
    assert len(errors) == 2
    assert np.abs(errors).min(axis=0).max() < 1


@pytest.mark.parametrize("first", [0, 17, 45])
def test_three_lines_through_a_point(first):
    result = analyze(line(first) | line(first + 60) | line(first + 120), MASK)
    assert result.fibers["length_px"].to_list() == pytest.approx([200] * 3, rel=0.015)
    assert result.junctions["degree"].to_list() == [6]


@pytest.mark.parametrize("radius", [0.6, 1.5, 3])
@pytest.mark.parametrize("angles", [(90, 210, 330), (17, 137, 257), (-90, 60, 120), (0, 90, 180)])
def test_a_y_is_one_branch(angles, radius):
    result = analyze(star(angles, radius=radius), MASK)
    assert result.junctions.select("degree", "kind").rows() == [(3, "branch")]
    assert result.fibers["cluster_id"].n_unique() == 1
    assert result.summary["total_length_px"] == pytest.approx(240, rel=0.03)


@pytest.mark.parametrize("radius", [0.5, 2])
def test_a_ring_is_one_closed_fiber(radius):
    y, x = np.indices((160, 160))
    summary = analyze(np.abs(np.hypot(y - 80, x - 79.6) - 60) <= radius, MASK).summary
    assert (summary["fiber_count"], summary["closed_count"], summary["junction_count"]) == (1, 1, 0)
    assert summary["total_length_px"] == pytest.approx(120 * np.pi, rel=0.01)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("thickness", [2, 4, 6])
def test_a_bar_of_even_thickness_survives(thickness, axis):
    bar = np.zeros((30, 30, 80), bool)
    bar[12 : 12 + thickness, 12 : 12 + thickness, 5:75] = True
    (length,) = analyze(np.moveaxis(bar, 2, axis), MASK.changed(z_step=1)).fibers["length_px"]
    assert 70 - 3 * (thickness + 1) <= length <= 70


@pytest.mark.parametrize("z_step", [1, 3])
@pytest.mark.parametrize("stop", [(7.5, 10, 90), (7.5, 90, 90), (13, 60, 90)])
def test_a_tube_between_slices_is_one_fiber(stop, z_step):
    start = (7.5, 10, 10)
    (length,) = analyze(tube((18, 100, 100), start, stop, 3, z_step), MASK.changed(z_step=z_step)).fibers["length_px"]
    assert length == pytest.approx(np.linalg.norm(np.subtract(stop, start) * (z_step, 1, 1)), rel=0.03)


@pytest.mark.parametrize(("z_step", "depth", "crossings"), [(1, 5, 1), (1, 15, 0), (3, 9, 0), (10, 7, 0)])
def test_fibers_meet_only_at_the_same_depth(z_step, depth, crossings):
    shape = (20, 80, 80)
    mask = tube(shape, (5, 40, 5), (5, 40, 75), 2, z_step) | tube(shape, (depth, 5, 40), (depth, 75, 40), 2, z_step)
    assert counts(mask, z_step=z_step) == (2, crossings, 0)


def test_slice_by_slice_counts_a_fiber_in_each_slice():
    stack = np.repeat(line(20), 5, axis=0)
    assert counts(stack, mode="2d")[0] == 5
    assert counts(stack)[0] == 1


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    def broken(gap):
        mask = line(0)
        mask[..., 110 : 110 + gap] = False
        return mask

    assert counts(broken(5))[0] == 1
    assert counts(broken(5), max_gap=0)[0] == 2
    assert counts(broken(25))[0] == 2
    assert counts(broken(25), max_gap=40)[0] == 1


@pytest.mark.parametrize(
    "stored",
    [lambda m: m.astype(np.uint8), lambda m: m * np.uint8(255), lambda m: ~m * np.uint8(255), lambda m: m * 0.9],
    ids=["ones", "white", "dark on white", "probability"],
)
def test_masks_as_people_store_them(stored):
    mask = line(10) | line(70)
    assert analyze(stored(mask), MASK).fibers.equals(analyze(mask, MASK).fibers)


def test_every_label_of_a_label_image_is_a_fiber():
    assert counts(np.maximum(line(10) * np.uint16(1), line(70) * np.uint16(900))) == (2, 1, 0)


def test_a_soft_mask_is_cut_at_half_height():
    soft = ndimage.gaussian_filter(line(10, radius=2.5) * 40000.0, 1).astype(np.uint16)
    assert analyze(soft, MASK).fibers["width_px"].to_list() == pytest.approx([5], abs=0.5)


def test_a_grey_image_is_refused_as_a_mask():
    with pytest.raises(FiberStudioError, match="not a mask"):
        analyze(np.random.default_rng(0).poisson(110 + 100 * line(10)), MASK)


@pytest.mark.parametrize("radii", [(2, 3), (3, 2), (3, 4), (1, 2, 3)])
@pytest.mark.parametrize("angle", [15, 45, 90])
def test_a_flat_fiber_whose_slices_differ_in_width_is_one(angle, radii):
    mask = np.pad([line(angle, 64, radius, 90)[0] for radius in radii], [(3, 3), (0, 0), (0, 0)])
    assert counts(mask, pixel_size=1, z_step=2, mode="3d", merge_slices=1) == (1, 0, 0)
