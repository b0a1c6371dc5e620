import numpy as np
import pytest

from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, index_points, near


@pytest.mark.parametrize("room", [3, MOST_NEIGHBOURS])
def test_near_finds_the_points_within_the_radius_as_far_as_there_is_room(room):
    points = np.random.default_rng(0).uniform(-40, 40, (3000, 3)).astype(np.float32)
    index, found = index_points(points), np.empty(room, np.int32)
    for place in points[:300].astype(float):
        within = set(np.flatnonzero(np.linalg.norm(points - place, axis=1) <= 7))
        count = near(index, *place, 7.0, found)
        assert count == len(set(found[:count]) & within) == min(len(within), room)
