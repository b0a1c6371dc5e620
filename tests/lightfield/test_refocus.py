import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator

from fiberstudio.core.errors import SettingError
from fiberstudio.lightfield.deconvolve import richardson_lucy
from fiberstudio.lightfield.densify import dense_positions, densify
from fiberstudio.lightfield.refocus import focal_stack, streamed_focal_stack
from fiberstudio.lightfield.settings import parse_disparities
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.survey import object_radius, occupied_disparities, without_round_stop
from fiberstudio.lightfield.views import LightField, disc, grid_positions
from fiberstudio.lightfield.working_grid import WorkingGrid, places_among, plane_at

BALLS = [(6, 20, 22, 4), (16, 40, 30, 5), (25, 25, 44, 3)]
DISPARITIES = np.arange(-4, 4, 0.25)


@given(st.integers(0, 1000))
def test_focal_stack_equals_scipy_for_any_arrangement(seed):
    rng = np.random.default_rng(seed)
    views, positions, disparities = rng.random((4, 21, 26)), rng.uniform(-2, 2, (4, 2)), rng.uniform(-2, 2, 3)
    expected = [
        np.mean([ndimage.shift(view, -d * place, order=1) for view, place in zip(views, positions, strict=True)], 0)
        for d in disparities
    ]
    ours = focal_stack(LightField.of(views, positions), disparities)
    np.testing.assert_allclose(ours[:, 5:-5, 5:-5], np.array(expected)[:, 5:-5, 5:-5], atol=1e-5)


def test_a_point_further_right_in_the_next_view_has_positive_disparity():
    views = np.zeros((3, 3, 20, 20))
    for row, column in np.ndindex(3, 3):
        views[row, column, 8 + 2 * (row - 1), 11 + 2 * (column - 1)] = 1
    stack = focal_stack(LightField.of(views.reshape(9, 20, 20), grid_positions("3x3")), np.arange(-3, 4))
    assert np.unravel_index(stack.argmax(), stack.shape) == (5, 8, 11)
    assert stack.max() == pytest.approx(1)


def test_unseen_pixels_and_the_rim_do_not_darken_the_stack():
    views = np.full((7, 20, 20), 5.0)
    views[0, 8:12] = np.nan
    stack = focal_stack(LightField.of(views, grid_positions("hex7")), np.array([-3.3, 0, 500]))
    np.testing.assert_allclose(stack, 5, rtol=1e-5)


@given(st.integers(0, 1000))
def test_projection_is_the_adjoint_of_summing(seed):
    rng = np.random.default_rng(seed)
    shifts = Shifts(rng.uniform(-2, 2, (3, 2)), rng.uniform(-9, 9, 4), (11, 14))
    volume, views = rng.random((4, 11, 14), np.float32), rng.random((3, 11, 14), np.float32)
    forward = shifts.projected(np.pad(volume, [(0, 0), (1, 1), (1, 1)]))
    assert np.sum(forward * views) == pytest.approx(
        np.sum(volume * shifts.summed(shifts.pad(views), slice(0, 11))), 1e-4
    )


def test_richardson_lucy_gathers_the_light_inside_the_spheres(spheres):
    positions = grid_positions("5x5")
    views, truth = spheres(BALLS, positions, DISPARITIES, 64)
    views *= np.linspace(0.7, 1.3, 25)[:, None, None] / 10
    field = LightField.of(views, positions)
    light, stack = richardson_lucy(field, DISPARITIES), focal_stack(field, DISPARITIES)
    assert light[truth].sum() / light.sum() > 0.8 > 0.2 > stack[truth].sum() / stack.sum()
    assert light.sum() == pytest.approx(views.sum() / 25, rel=0.05)


def test_dense_views_beat_linear_blending_and_stream(spheres):
    positions, wanted = grid_positions("3x3"), np.array([[0.5, 0.5], [-0.25, 0.75], [0, -0.5]])
    views, truth = (spheres(BALLS, places, 2 * DISPARITIES, 64)[0] for places in (positions, wanted))
    dense = densify(LightField.of(views, positions), -8, 8)
    blended = RegularGridInterpolator([[-1, 0, 1]] * 2, views.reshape(3, 3, 64, 64))(wanted)
    assert 10 * np.log10(np.mean((blended - truth) ** 2) / np.mean((dense.views(wanted).views - truth) ** 2)) > 3
    np.testing.assert_allclose(dense.views(positions).views, views, atol=1e-3)
    planes = np.array([-5.0, 0])
    whole = focal_stack(dense.views(dense.positions), planes)
    np.testing.assert_allclose(streamed_focal_stack(dense.stream(), (64, 64), planes), whole, atol=1e-3)


def test_five_by_five_views_become_51_by_51_at_the_papers_disparity():
    positions = dense_positions(grid_positions("5x5"), 12)
    assert len(positions) == 51 * 51
    assert 12 * (positions[1, 1] - positions[0, 1]) < 1
    assert np.hypot(*dense_positions(grid_positions("hex7"), 12).T).max() <= 1 + 1e-6


def test_hexagonal_views_are_in_rows_of_two_three_and_two():
    h = np.sqrt(3) / 2
    expected = [(-h, -0.5), (-h, 0.5), (0, -1), (0, 0), (0, 1), (h, -0.5), (h, 0.5)]
    np.testing.assert_allclose(grid_positions("HEX7"), expected)


def test_the_range_includes_its_end():
    np.testing.assert_allclose(parse_disparities("-10:10:0.1")[[0, 100, -1]], [-10, 0, 10], atol=1e-9)
    assert len(parse_disparities("0:0.3:0.1")) == 4
    assert len(parse_disparities("2:2:1")) == 1


@pytest.mark.parametrize("text", ["1:2", "a:b:c", "3:1:1", "0:1:0", "0:1:-1", "nan:1:1", "0:9000:0.001"])
def test_bad_ranges_are_refused(text):
    with pytest.raises(SettingError):
        parse_disparities(text)


def test_the_survey_finds_range_size_and_round_stop(spheres):
    positions = grid_positions("hex7")
    views = spheres([(4, 30, 30, 8), (28, 60, 64, 8)], positions, 2 * DISPARITIES, 96)[0]
    field = LightField.of(views, positions)
    np.testing.assert_allclose(occupied_disparities(field), (-6, 6), atol=2.5)
    assert object_radius(field) == pytest.approx(8, abs=2.5)
    assert without_round_stop(field).seen.all()
    lit = LightField.of((views + 9) * disc((96, 96), 48), positions)
    assert not without_round_stop(lit).seen[:, 5, 5].any()


@pytest.mark.parametrize(("step", "binning"), [(0.01, 1), (0.25, 1), (3, 1), (0.5, 2)])
def test_the_working_grid_keeps_depths_in_place(step, binning):
    disparities = 1 + step * np.arange(40)
    grid = WorkingGrid.covering(disparities, LightField.of(np.zeros((25, 4, 4)), grid_positions("5x5")), binning)
    seen = grid.binned_disparities * binning
    ramp = np.linspace(0, 255, len(seen)).round().astype(np.uint8)[:, None, None] * np.ones((4, 4), np.uint8)
    own = grid.unbinned(ramp, (4, 4))
    back = [plane_at(own, place)[1, 1] for place in places_among(grid.disparities, disparities)]
    np.testing.assert_allclose(back, (disparities - seen[0]) / np.ptp(seen) * 255, atol=1.1)
    assert grid.step == 0.25 * binning
