import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.lightfield.bodies import Bodies
from fiberstudio.lightfield.capture import Capture
from fiberstudio.lightfield.resizing import resize_round_objects
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import LightField, grid_positions
from fiberstudio.workflows.lightfield.reconstruct import reconstruct

PLANES = np.arange(-16, 16) / 2
SIDE, LEVEL = 72, 102
BALLS = [(10.3, 16.2, 18.6, 3), (20.5, 18.7, 50.1, 4), (14.8, 52.4, 20.3, 5), (17.1, 50.6, 51.8, 7)]
CORNERS = np.ones((3, 3, 3))


def volumes(balls):
    return [4 / 3 * np.pi * ball[3] ** 3 for ball in balls]


def exposed(views, blur=0.8):
    light = 100 + 60 * ndimage.gaussian_filter(views, (0, blur, blur))
    return np.random.default_rng(0).poisson(light).astype(np.float32)


def drawn(balls, stretch=(1, 1, 1)):
    """The bytes of a network that is wrong by this stretch in depth, height and width."""
    places = np.indices((len(PLANES), SIDE, SIDE)).T
    below = np.max([radius - np.linalg.norm((places - centre) / stretch, axis=-1) for *centre, radius in balls], axis=0)
    return np.ascontiguousarray(np.clip(LEVEL + 100 * below.T, 0, 255).astype(np.uint8))


def resized(probability, views, grid="hex7"):
    probability = probability.copy()
    resize_round_objects(probability, LightField.of(views, grid_positions(grid)), PLANES, LEVEL)
    return probability


def sizes(probability, balls):
    labels = ndimage.label(probability > LEVEL, CORNERS)[0]
    return [np.sum(labels == labels[tuple(np.rint(ball[:3]).astype(int))]) for ball in balls]


@pytest.mark.parametrize("fill", [0, 0.03, 0.12, 1])
def test_bodies_agree_with_scipy(fill):
    mask = np.random.default_rng(0).random((9, 14, 11)) < fill
    bodies, expected = Bodies.of(mask), ndimage.label(mask, CORNERS)[0]
    assert np.array_equal(bodies.labels(mask.shape), expected)
    assert bodies.boxes() == ndimage.find_objects(expected)


@pytest.mark.parametrize("blur", [0, 0.8])
@pytest.mark.parametrize("grid", ["5x5", "hex7"])
def test_spheres_have_their_volume_within_a_tenth(spheres, grid, blur):
    step = 0.25 if grid == "5x5" else 0.5
    views = exposed(spheres(BALLS, grid_positions(grid), 2 * step * PLANES, SIDE)[0], blur)
    objects = reconstruct(
        Capture("spheres", views), LightFieldSettings(disparity=f"{-16 * step}:{15 * step}:1")
    ).objects
    assert np.sort(objects.volumes) / step == pytest.approx(volumes(BALLS), rel=0.1)


def test_a_wide_sphere_has_its_volume_too(spheres):
    ball = (32, 48, 48, 24)
    views = exposed(spheres([ball], grid_positions("hex7"), np.arange(-32, 32) / 2, 96)[0] / 6)
    objects = reconstruct(Capture("sphere", views), LightFieldSettings()).objects
    assert 2 * objects.volumes == pytest.approx(volumes([ball]), rel=0.05)


@pytest.mark.parametrize("stretch", [(0.85, 0.85, 0.85), (1.15, 1.15, 1.15), (1.5, 1, 1), (1, 0.85, 1.15)])
@pytest.mark.parametrize("grid", ["hex7", "7x7"])
def test_the_views_correct_a_wrong_size(spheres, grid, stretch):
    views, truth = spheres(BALLS, grid_positions(grid), PLANES, SIDE)
    probability = resized(drawn(BALLS, stretch), exposed(views), grid)
    assert sizes(probability, BALLS) == pytest.approx(volumes(BALLS), rel=0.1)
    assert np.sum((probability > LEVEL) ^ truth) < 0.12 * truth.sum()


def test_a_threshold_still_changes_the_size(spheres):
    probability = resized(drawn(BALLS), exposed(spheres(BALLS, grid_positions("hex7"), PLANES, SIDE)[0]))
    low, usual, high = (np.sum(probability > level) for level in (LEVEL - 50, LEVEL, LEVEL + 50))
    assert low > 1.1 * usual and high < 0.9 * usual


@pytest.mark.parametrize("distance", [8, 9])
def test_neighbours_that_both_grow_stay_apart(spheres, distance):
    pair = [(16, 30, 30, distance / 2), (16, 30, 30 + distance, distance / 2), *BALLS[2:]]
    before = drawn([(*ball[:3], 3.3) for ball in pair[:2]] + pair[2:])
    after = resized(before, exposed(spheres(pair, grid_positions("hex7"), PLANES, SIDE)[0]))
    assert ndimage.label(after > LEVEL, CORNERS)[1] == 4
    assert min(sizes(after, pair[:2])) > max(sizes(before, pair[:2]))


def test_a_fiber_beside_a_cell_keeps_every_byte(spheres):
    fiber, cell = [(16, 14 + 3 * np.sin(x / 9), x, 3) for x in range(8, 64)], BALLS[-1]
    before = drawn([*fiber, cell], (0.85,) * 3)
    after = resized(before, exposed(spheres([*fiber, cell], grid_positions("hex7"), PLANES, SIDE)[0]))
    assert np.array_equal(after[:, :30], before[:, :30])
    assert sizes(after, [cell]) == pytest.approx(volumes([cell]), rel=0.1)


@pytest.mark.parametrize("noise", [0, 5])
def test_views_that_show_nothing_change_sizes_little(noise):
    before = drawn(BALLS)
    after = resized(before, np.random.default_rng(0).normal(100, noise, (7, SIDE, SIDE)))
    assert sizes(after, BALLS) == pytest.approx(sizes(before, BALLS), rel=0.1)
