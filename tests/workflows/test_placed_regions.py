"""Regions that are for some slices, or for another image."""

import numpy as np
import pytest

from fiberstudio.core.errors import InputError
from tests.drawn import FLAT, STACK, box, measured

LINES = [np.linspace((z, 100, 10), (z, 100, 190), 19) for z in (2, 3, 6)]
LEFT, RIGHT = box(-0.5, -0.5, 199.5, 49.5), box(-0.5, 99.5, 199.5, 199.5)


def on(region, number, **more):
    return region.model_copy(update={"first_slice": number, "last_slice": number, **more})


@pytest.mark.parametrize("layers", [10, 5])
def test_a_region_acts_on_its_own_slice(layers):
    def summary(*regions):
        return measured(LINES, STACK, image=np.zeros((layers, 200, 200), np.float32), regions=regions).summary

    whole, parts, rest = summary(), summary(on(LEFT, 3), on(RIGHT, 4)), summary(on(RIGHT, 4, exclude=True))
    assert parts["total_length_um"] == pytest.approx((39.5 + 90.5) * 0.5, abs=0.1)
    assert parts["tissue_volume_um3"] == pytest.approx(whole["tissue_volume_um3"] * (0.25 + 0.5) / 10)
    assert rest["total_length_um"] == pytest.approx(whole["total_length_um"] - 90.5 * 0.5, abs=0.1)
    assert rest["tissue_volume_um3"] == pytest.approx(whole["tissue_volume_um3"] * (1 - 0.5 / 10))


def test_a_slice_that_is_not_there_is_refused_but_a_single_plane_has_none():
    with pytest.raises(InputError, match="slice 11 of its 10"):
        measured(LINES, STACK, regions=[on(LEFT, 11)])
    assert measured([LINES[0] * (0, 1, 1)], FLAT, regions=[on(LEFT, 11)]).summary["fiber_count"] == 1


@pytest.mark.parametrize("exclude", [False, True])
def test_a_roi_from_a_larger_image_is_refused(exclude):
    with pytest.raises(InputError, match="94% of a region lies outside"):
        measured(LINES, STACK, regions=[LEFT, on(box(100, 100, 500, 500, exclude), None, is_imported=True)])


@pytest.mark.parametrize("corners", [(-500, -500, 700, 700), (-20, -20, 150, 150)])
def test_a_roi_may_reach_over_the_edge(corners):
    assert measured(LINES, STACK, regions=[on(box(*corners), None, is_imported=True)]).summary["fiber_count"] == 3
