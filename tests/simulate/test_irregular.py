import numpy as np
import pytest

from fiberstudio.simulate.geometry import BRIGHTNESS, WIDTH, Z, grow
from fiberstudio.simulate.irregular import beaded, frayed, kinked, projected, tapered
from fiberstudio.simulate.optics import focal_plane
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.simulate.variety import Dice

TISSUE = Tissue(shape=(1, 128, 128), haze=0)
STRANDS = grow(TISSUE)


@pytest.mark.parametrize("seed", range(3))
def test_kinks_move_points_sideways_by_about_a_pixel(seed):
    moved = kinked(STRANDS, Dice(seed), 1).rows[:, :3] - STRANDS.rows[:, :3]
    assert 0.1 < np.linalg.norm(moved, axis=1).mean() < 1
    np.testing.assert_allclose((moved * STRANDS.course()).sum(axis=1), 0, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_tapers_dim_the_ends_and_beads_only_swell(seed):
    dimming = tapered(STRANDS, Dice(seed)).rows[:, BRIGHTNESS] / STRANDS.rows[:, BRIGHTNESS]
    assert dimming[STRANDS.offsets[:-1]].mean() < 0.9 and np.median(dimming) == pytest.approx(1)
    swelling = beaded(STRANDS, Dice(seed)).rows[:, WIDTH] / STRANDS.rows[:, WIDTH]
    assert swelling.min() >= 1 and swelling.max() > 1.1


@pytest.mark.parametrize("seed", range(3))
def test_a_frayed_fiber_shines_where_its_label_is(seed):
    plain, rough = (
        focal_plane(each, np.empty((0, 8)), TISSUE, 0) for each in (STRANDS, frayed(STRANDS, Dice(seed), 1))
    )
    assert 0.9 < np.corrcoef(plain.ravel(), rough.ravel())[0, 1] < 0.999


@pytest.mark.parametrize("seed", range(3))
def test_projected_fibers_lie_in_the_image_and_their_steep_stretches_are_foreshortened(seed):
    strands = projected(TISSUE, Dice(seed))
    assert not strands.rows[:, Z].any()
    steps = np.delete(np.linalg.norm(np.diff(strands.rows[:, :3], axis=0), axis=1), strands.offsets[1:-1] - 1)
    assert steps.max() < 2.001 and steps.min() < 1.8
