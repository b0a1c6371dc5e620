import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.examples import training_examples
from fiberstudio.simulate.geometry import Strands
from fiberstudio.simulate.optics import focal_plane
from fiberstudio.simulate.targets import ridge_target
from fiberstudio.simulate.tissue import Tissue


def test_a_seed_fixes_the_image():
    first, again, other = (SimulatedVolume(Tissue(shape=(3, 64, 64), seed=seed)).read() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_truth_lies_on_the_brightest_line(axis):
    volume = SimulatedVolume(Tissue(shape=(16, 200, 200), density=0.04, spread=90, fading=1, debris=0, photons=2000))
    image, points = volume.read().astype(float), volume.truth.points
    shifted = [points + shift * np.eye(3)[axis] for shift in (-0.3, 0, 0.3)]
    assert np.argmax([ndimage.map_coordinates(image, each.T, mode="nearest").mean() for each in shifted]) == 1


def test_the_mean_angle_is_counter_clockwise_on_the_screen():
    truth = SimulatedVolume(Tissue(shape=(1, 300, 300), mean_angle=40, spread=0, bend=0, branching=0)).truth
    chords = truth.points[truth.offsets[1:] - 1] - truth.points[truth.offsets[:-1]]
    assert np.median(np.degrees(np.arctan2(-chords[:, 1], chords[:, 2])) % 180) == pytest.approx(40, abs=1)


def test_a_tissue_beyond_the_limit_is_refused():
    with pytest.raises(ValueError, match="at most"):
        Tissue(shape=(1, 10**6, 10**6))


def test_the_target_is_a_gaussian_of_the_distance():
    target = ridge_target([np.array([[2, 10, 2], [2, 10, 28]])], (5, 21, 31))
    np.testing.assert_allclose(target[2, 8:13, 15], np.exp(-0.5 * (np.arange(-2, 3) / 1.2) ** 2), rtol=1e-5)
    assert target[1, 10, 15] == pytest.approx(np.exp(-0.5 / 0.8**2))


def test_training_labels_lie_on_bright_pixels():
    examples = [training_examples(seed)[0] for seed in range(40)]
    assert all(
        np.isfinite(each.field).all() and 0 <= each.centerline.min() <= each.centerline.max() <= 1 for each in examples
    )
    brighter = [
        inputs[3][target > 0.8].mean() > inputs[3].mean() for inputs, target, *_ in examples if target.max() > 0.8
    ]
    assert len(brighter) > 20
    assert np.mean(brighter) > 0.9


def test_a_vertical_fiber_is_round():
    rows = np.array([[z, 24, 24 + z / 1000, 1, 12, np.nan] for z in range(-40, 41, 4)], np.float32)
    tissue = Tissue(shape=(1, 48, 48), haze=0, flatness=8)
    light = focal_plane(Strands(rows, np.array([0, len(rows)])), np.empty((0, 8)), tissue, 0)
    assert (light > light.max() / 2).sum() == pytest.approx(np.pi * 6**2, rel=0.1)
