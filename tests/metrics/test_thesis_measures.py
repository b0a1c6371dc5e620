import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fiberstudio.metrics import thesis


def components(picture, merge_distance=0):
    skeleton = np.array([[mark == "#" for mark in row] for row in picture.split()])
    found = thesis.measure_components(skeleton, 0, merge_distance)[0]
    return [(each["pixels"], None if np.isnan(each["angle"]) else each["angle"], each["junctions"]) for each in found]


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        ("....", []),
        ("####", [(4, 0, 0)]),
        ("# # #", [(3, 90, 0)]),
        ("..# .#. #..", [(3, 45, 0)]),
        ("#.. .#. ..#", [(3, -45, 0)]),
        (".#. #.# .#.", [(4, None, 0)]),
        ("#..", [(1, None, 0)]),
        ("...#... ...#... ####### ...#...", [(10, 0, 1)]),
        ("..#.....#.. ..#.....#.. ###########", [(15, 0, 2)]),
    ],
)
def test_drawn_skeletons(picture, expected):
    assert components(picture) == expected


def test_pieces_merge_only_when_closer_than_the_distance():
    assert components("###....##", 5) == [(3, 0, 0), (2, 0, 0)]
    assert components("###....##", 5.1) == [(5, 0, 0)]


@given(seed=st.integers(0, 999), distance=st.sampled_from([0, 2, 3.5, 5, 12]))
def test_grouping_equals_comparing_all_pairs(seed, distance):
    points = np.argwhere(np.random.default_rng(seed).random((40, 50)) < 0.04)
    expected = connected_components(cdist(points, points) < max(distance, 1.5))[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thesis, "_PAIRS_AT_ONCE", 1000)
        found = thesis.group_points(points, distance)
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)
