import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.lightfield.views import grid_positions
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.simulate.lightfield import Camera, expose, render_views
from fiberstudio.simulate.lightfield_scenes import USUAL, Scene, Specimen, build_specimen

SHARP = {"blur": 0, "defocus": 0}


def specimen_of(*voxels):
    emission = np.zeros((5, 32, 32), np.float32)
    for *place, brightness in voxels:
        emission[tuple(place)] = brightness
    return Specimen(emission > 0, np.float32(emission > 0), emission)


@pytest.mark.parametrize("kind", USUAL)
def test_scenes_are_seeded_and_filled_as_the_papers_were(kind):
    scene = Scene(kind, (48, 128, 128), seed=3, radius=USUAL[kind][1] / 2)
    truth = build_specimen(scene).truth
    assert truth.mean() == pytest.approx(USUAL[kind][0], rel=0.25)
    assert np.array_equal(truth, build_specimen(scene).truth)


def test_views_shift_by_the_disparity_and_blur_with_it():
    positions, disparities = grid_positions("3x3"), np.arange(5.0) - 0.5
    views = render_views(specimen_of((3, 15, 12, 1)), positions, disparities, Camera(blur=0, defocus=0.6))
    np.testing.assert_allclose([ndimage.center_of_mass(view) for view in views], (15, 12) + 2.5 * positions, atol=1e-3)
    assert np.sqrt(np.sum(views[4] * (np.arange(32) - 12) ** 2)) == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize(("opacity", "seen"), [(0, 5), (0.5, 3), (1, 1)])
def test_a_near_object_hides_a_far_one(opacity, seen):
    specimen = specimen_of((0, 9, 9, 4), (4, 9, 9, 1))
    views = render_views(specimen, grid_positions("1x3"), np.arange(5.0), Camera(opacity=opacity, **SHARP))
    assert views[1].sum() == pytest.approx(seen)
    assert views[0].sum() == pytest.approx(5)


def test_the_sensor_adds_shot_noise_and_vignetting():
    counts = expose(np.ones((9, 64, 64)), grid_positions("3x3"), Camera(background=0, read_noise=0, vignetting=0.4))
    middle = counts[4, 26:38, 26:38] - 100.0
    assert middle.var() == pytest.approx(middle.mean(), rel=0.3)
    assert (counts[4, :2, :2].mean() - 100) / middle.mean() == pytest.approx(0.6, abs=0.06)
    assert counts[0].mean() < 0.9 * counts[4].mean()


def test_the_papers_measures():
    truth, mask = np.arange(10) < 4, np.isin(np.arange(10), [0, 1, 2, 8, 9])
    shares = {"tp": 0.3, "tn": 0.4, "fp": 0.2, "fn": 0.1, "true_pixels": 0.7, "false_pixels": 0.3}
    rates = {"precision": 0.6, "recall": 0.75, "tnr": 2 / 3, "fpr": 1 / 3, "fnr": 0.25, "dice": 2 / 3}
    assert mask_scores(mask, truth) == pytest.approx(shares | rates)
    assert mask_scores(mask & False, truth)["precision"] is None
