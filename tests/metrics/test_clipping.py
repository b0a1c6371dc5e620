import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon

from fiberstudio.core.errors import InputError
from fiberstudio.core.recipe import Region
from fiberstudio.metrics.selection import in_regions
from fiberstudio.workflows.measure import measure
from tests.drawn import FLAT, STACK, box, lattice, line, measured, ring, scattered, tracing_of


def corners(seed):
    return np.random.default_rng(seed).uniform(0, 200, (7, 2))


@given(st.integers(0, 1000))
def test_points_in_polygons_agree_with_matplotlib(seed):
    points = np.random.default_rng(seed + 1).uniform(-10, 210, (500, 2))
    region = Region(points=corners(seed).tolist())
    assert np.array_equal(in_regions((region,), *points.T), Polygon(corners(seed)).contains_points(points))


@given(st.integers(0, 1000))
def test_a_region_and_its_complement_add_up(seed):
    network, points = scattered(FLAT, 9, seed=seed, length=150), corners(seed).tolist()
    whole, inside, outside = (
        measure(tracing_of(network, regions=regions)).summary
        for regions in ([], [Region(points=points)], [Region(points=points, exclude=True)])
    )
    for name in ("total_length_px", "tissue_area_px2"):
        assert inside[name] + outside[name] == pytest.approx(whole[name], 1e-4)


def test_a_sparse_fiber_is_cut_at_the_edges_of_regions():
    fibers = [line((150, 10), (150, 190)), line((50, 10), (50, 190), points=2), line((70, 30), (70, 50))]
    result = measured(fibers, regions=[box(19.5, 19.5, 99.5, 179.5), box(-0.5, 59.5, 59.5, 69.5, exclude=True)])
    assert result.fibers["length_px"].to_list() == pytest.approx([40, 110, 20], abs=1e-3)
    assert result.fibers.select("fiber_id", "traced_id", "touches_border").rows() == [
        (2, 2, True),
        (4, 2, True),
        (3, 3, False),
    ]
    assert result.summary["tissue_area_px2"] == 80 * 160 - 40 * 10


def test_a_cut_ring_is_one_arc_wherever_it_starts():
    for region in box(0, 100, 199, 199), box(0, 0, 199, 100):
        result = measured([ring()], regions=[region])
        assert result.fibers.select("length_px", "closed").rows() == [(pytest.approx(40 * np.pi, 1e-3), False)]


def test_junctions_outside_go_and_the_others_keep_their_points():
    result = measure(tracing_of(lattice(), regions=[box(0, 25, 60, 199)]))
    network, junctions = result.network, result.network.junctions
    assert result.junctions["kind"].to_list() == ["crossing", "crossing", "branch"]
    assert np.array_equal(network.points[junctions.member_points], junctions.points.repeat(2, axis=0))
    assert np.array_equal(network.point_fibers()[junctions.member_points], junctions.members)


def test_a_depth_range_cuts_at_the_faces_of_its_slices():
    result = measured(
        [line((0, 50, 50), (9, 50, 50), 2), line((8, 9, 9), (8, 9, 90))], STACK, first_slice=3, last_slice=5
    )
    assert result.fibers["length_um"].to_list() == pytest.approx([6], 1e-4)
    assert result.slices["slice"].to_list() == [3, 4, 5]
    assert result.summary["tissue_volume_um3"] == 6 * 50 * 100
    assert result.tissue.any(axis=(1, 2)).nonzero()[0].tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("settings", "words"), [({"first_slice": 11}, "has 10"), ({"regions": [box(300, 300, 400, 400)]}, "nothing")]
)
def test_a_selection_that_misses_the_image_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        measured([], STACK, **settings)
