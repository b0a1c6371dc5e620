import json

import numpy as np
import pytest

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.lightfield.calibrate import calibrate, shows_views
from fiberstudio.lightfield.calibration import Calibration, extract_views, load_calibration, write_calibration
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.views import disc, grid_positions
from fiberstudio.simulate.lightfield import camera_frame
from fiberstudio.workflows.lightfield.captures import read_frame


def centers_of(grid, pitch, degrees, middle):
    points = grid_positions(grid) @ [1j, 1] * pitch * np.exp(-1j * np.radians(degrees))
    return np.column_stack([points.imag, points.real]) + middle


@pytest.mark.parametrize(("grid", "degrees", "count"), [("hex37", 2.0, 7), ("5x5", -1.5, 9)])
def test_a_white_frame_gives_its_whole_views_in_row_order(grid, degrees, count):
    centers = centers_of(grid, 50.4, degrees, (88.3, 91.7))
    white = camera_frame(np.ones((len(centers), 52, 52)), centers, (178, 182), 24.8)
    found = calibrate(np.random.default_rng(0).poisson(500 * white + 20))
    expected = centers_of("hex7" if count == 7 else "3x3", 50.4, degrees, (88.3, 91.7))
    np.testing.assert_allclose(found.calibration.centers_px, expected, atol=0.15)
    assert found.calibration.rotation_deg == pytest.approx(degrees, abs=0.1)
    assert found.is_white


def test_the_specimens_disparity_does_not_lengthen_the_pitch(spheres):
    balls = [(1, 20, 22, 5), (1, 38, 30, 4), (1, 28, 42, 3)]
    views = spheres(balls, grid_positions("hex7"), np.array([2.5, 3.0]), 60)[0]
    centers = centers_of("hex7", 60, 1, (97, 104))
    frame = np.random.default_rng(0).poisson(40 * camera_frame(views + 1, centers, (200, 210), 29) + 10)
    found = calibrate(frame)
    np.testing.assert_allclose(found.calibration.centers_px, centers, atol=0.5)
    assert not found.is_white
    assert shows_views(frame)


def test_views_that_the_pupil_cuts_are_not_counted_and_the_doubt_covers_the_error(spheres):
    rng = np.random.default_rng(1)
    balls = [(1, *rng.uniform(10, 54, 2), 3) for _ in range(14)]
    views = spheres(balls, grid_positions("hex19"), np.array([2, 2.5]), 64)[0]
    frame = camera_frame(views, centers_of("hex19", 64, 0, (150, 150)), (300, 300), 31) * disc((300, 300), 122)
    found = calibrate(rng.poisson(40 * frame + 10)).calibration
    assert len(found.centers_px) == 7
    assert abs(found.pitch_px - 64) <= found.uncertainty_px
    assert f"up to {found.uncertainty_px:g} px" in found.doubt


def test_a_bright_field_capture_is_no_white_frame(spheres):
    views = spheres([(1, 24, 22, 5), (1, 36, 38, 4)], grid_positions("hex7"), np.array([1, 1.5]), 60)[0]
    frame = camera_frame(np.exp(-views / 15), centers_of("hex7", 60, 1, (97, 104)), (200, 210), 29)
    found = calibrate(np.random.default_rng(0).poisson(2000 * frame + 10))
    assert (len(found.calibration.centers_px), found.is_white, found.doubt) == (7, False, "")


def test_tiled_views_without_edges_are_cut_evenly_and_the_user_is_told(spheres):
    views = spheres([(1, 20, 22, 4), (0, 30, 14, 3), (1, 33, 35, 2)], grid_positions("4x4"), np.array([1, 1.5]), 48)[0]
    frame = views.reshape(4, 4, 48, 48).swapaxes(1, 2).reshape(192, 192).astype(np.float32)
    found = calibrate(frame)
    field = extract_views(frame, found.calibration)
    np.testing.assert_allclose(field.views, views, atol=1e-3)
    np.testing.assert_allclose(field.positions, grid_positions("4x4"), atol=1e-6)
    assert "guess" in found.doubt


@pytest.mark.parametrize("frame", [np.zeros((90, 90)), np.random.default_rng(0).random((200, 200)), np.ones((1, 1))])
def test_a_frame_without_views_is_refused(frame):
    assert not shows_views(frame)
    with pytest.raises(InputError, match=r"odd\.png: no grid"):
        calibrate(frame, "odd.png")


def test_views_are_cut_between_pixels_and_flat_fielded():
    centers = centers_of("hex7", 41, 3, (70.4, 68.7))
    y, x = np.indices((41, 41))
    scene = 100 + 2.0 * x + y
    gains = np.linspace(0.6, 1.4, 7)[:, None, None] * (1 - 0.2 * np.hypot(y - 20, x - 20) ** 2 / 400)
    frame, white = (camera_frame(light, centers, (140, 140), 20) + 50 for light in (gains * scene, gains * 900))
    field = extract_views(frame, Calibration(pitch_px=41, centers_px=centers.tolist()), white)
    ratios = (field.views / scene)[:, 10:31, 10:31]
    assert np.ptp(ratios) < 0.01 * ratios.mean()
    assert not field.seen[:, 0, 0].any()


def test_adjusting_moves_scales_and_turns_about_the_middle(tmp_path):
    grid = Calibration(pitch_px=40, centers_px=centers_of("3x3", 40, 0, (70, 70)).tolist()).adjusted((72, 69), 41, 2)
    write_calibration(grid, tmp_path / "grid.json")
    np.testing.assert_allclose(load_calibration(tmp_path / "grid.json").centers_px, centers_of("3x3", 41, 2, (72, 69)))


@pytest.mark.parametrize(
    "text", ["", "{", "[]", json.dumps({"pitch_px": 9}), json.dumps({"pitch_px": 9, "centers_px": [[5, 5], [5, 99]]})]
)
def test_a_damaged_calibration_is_named(tmp_path, text):
    (tmp_path / "grid.json").write_text(text)
    with pytest.raises(InputError, match=r"grid\.json: not a calibration"):
        load_calibration(tmp_path / "grid.json")


def test_optics_agree_with_a_ray_through_the_next_lenslet():
    optics = Optics(objective_focal=10, relay=0.5, lenslet_focal=6.5, lenslet_pitch=1, camera_pixel=2.2)
    pixel, depth = optics.scales()
    assert pixel == pytest.approx(2.2 / (6.5 / 10 / 0.5))
    # The next lenslet is 2 mm off the axis in the objective's stop, so its rays rise 2 in 10.
    assert depth * 2 / 10 == pytest.approx(pixel)
    with pytest.raises(SettingError, match="need all"):
        Optics(objective_focal=10).scales()


@pytest.mark.parametrize(("name", "tolerance"), [("white", 1), ("frame", 3)])
def test_zebrafish_off_centre(real_data, name, tolerance):
    found = calibrate(read_frame(real_data / "lightfield" / "zebrafish" / f"{name}.png")[90:, 40:]).calibration
    assert len(found.centers_px) == 7
    assert found.pitch_px == pytest.approx(461, abs=tolerance)
    assert np.linalg.norm(found.middle - (925.2 - 90, 926.0 - 40)) < tolerance
