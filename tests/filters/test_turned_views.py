import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.core.contrast import OUTSIDE
from fiberstudio.core.field import COS, FIELD_CELL, FIELD_CHANNELS, SIN
from fiberstudio.filters.turned_views import TurnedViews

SHAPE = 150, 211
WHOLE = slice(0, SHAPE[0]), slice(0, SHAPE[1])
VIEWS = TurnedViews(SHAPE, multiple=16, margin=16)


def network(plane):
    """The image itself, and the direction of its gradient."""
    down, right = np.gradient(plane.astype(np.float32))
    doubled = ndimage.uniform_filter((right + 1j * down) ** 2, 9)[2::FIELD_CELL, 2::FIELD_CELL]
    field = np.zeros((FIELD_CHANNELS, *doubled.shape), np.float32)
    field[COS], field[SIN] = doubled.real, doubled.imag
    return plane / np.float32(255), field


def waves(degrees):
    y, x = np.indices(SHAPE)
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return np.rint(128 + 100 * np.sin(along / 3)).astype(np.uint8)


@pytest.mark.parametrize("degrees", [0, 20, 75, -40])
def test_maps_and_directions_come_back_to_the_image(degrees):
    ridge, field = VIEWS.answer(network, waves(degrees), WHOLE, WHOLE)
    np.testing.assert_allclose(255 * ridge[4:-4, 4:-4], waves(degrees)[4:-4, 4:-4], atol=6)
    doubled = (field[COS] + 1j * field[SIN])[4:-4, 4:-4].sum()
    assert np.degrees(np.angle(doubled)) / 2 == pytest.approx(degrees, abs=0.3)


def test_a_part_has_the_answer_of_the_whole():
    image = np.random.default_rng(0).integers(1, 255, SHAPE, dtype=np.uint8)
    area, seen = np.s_[72:88, 120:160], np.s_[16:144, 64:211]
    whole, _ = VIEWS.answer(network, image, WHOLE, WHOLE)
    part, _ = VIEWS.answer(network, np.ascontiguousarray(image[seen]), seen, area)
    np.testing.assert_allclose(part[56:72, 56:96], whole[area], atol=1e-5)


def test_fill_is_seen_like_the_edge_of_the_frame():
    margin = (SHAPE[0] + 64, SHAPE[1] + 64)
    views, whole = TurnedViews(margin, multiple=16, margin=16), tuple(slice(0, size) for size in margin)
    image = np.full(SHAPE, 200, np.uint8)
    shown = []
    views.answer(lambda plane: shown.append(plane) or network(plane), np.pad(image, 32), whole, whole)
    VIEWS.answer(lambda plane: shown.append(plane) or network(plane), image, WHOLE, WHOLE)
    assert set(np.concatenate([plane.ravel() for plane in shown])) == {OUTSIDE, 200}


@pytest.mark.parametrize(("side", "count"), [(100, 24), (300, 12), (512, 4), (5000, 3)])
def test_a_smaller_image_gets_more_views_and_their_mirror_images_are_among_them(side, count):
    turns = TurnedViews((side, side), multiple=16, margin=16).turns
    assert len(turns) == count
    np.testing.assert_allclose(np.sort(-turns % (np.pi / 2)), turns)
