import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.simulate.targets import ridge_target
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, index_points, near
from tests.tracing.drawing import trace_ridges

SEEDS = st.integers(0, 2**31)


@given(SEEDS)
def test_the_index_finds_what_a_k_d_tree_finds(seed):
    random = np.random.default_rng(seed)
    points = random.uniform(-40, 40, (2000, 3)).astype(np.float32)
    place, radius, found = random.uniform(-40, 40, 3), random.uniform(1, 15), np.empty(MOST_NEIGHBOURS, np.int32)
    count = near(index_points(points, 8.0), *place, radius, found)
    assert sorted(found[:count]) == sorted(KDTree(points).query_ball_point(place, radius))


@given(SEEDS)
def test_a_ridge_in_any_direction_is_traced_to_a_fraction_of_a_voxel(seed):
    direction = np.random.default_rng(seed).normal(size=3)
    direction /= np.linalg.norm(direction)
    centre, frame = np.array([23.7, 24.2, 23.9]), Frame((48, 48, 48), (2, 1, 1), planar=False)
    network = trace_ridges(ridge_target([centre + np.outer([-20, 20], direction)], frame.shape), frame)
    assert len(network) == 1
    along = (network.points - centre) @ direction
    assert np.linalg.norm(network.points - centre - np.outer(along, direction), axis=1)[1:-1].max() < 0.5
    assert np.ptp(along) == pytest.approx(40, abs=3.5)


def test_a_lattice_drawn_with_few_points_has_every_crossing():
    rails = [np.array([[0, at, 0], [0, at, 100]]) for at in (20, 40, 60, 80)]
    network = connect(FiberNetwork.from_polylines(Frame((1, 101, 101)), rails + [rail[:, [0, 2, 1]] for rail in rails]))
    junctions = network.junctions
    assert sorted(map(tuple, junctions.points.round(2))) == [
        (0, y, x) for y in range(20, 81, 20) for x in range(20, 81, 20)
    ]
    assert junctions.is_crossing.all()
    assert (junctions.degrees == 4).all()
    assert (np.bincount(junctions.members) == 4).all()


def test_fibers_that_only_run_side_by_side_or_end_to_end_have_no_junction():
    lines = [[[0, 10, 0], [0, 10, 50]], [[0, 10, 52], [0, 10, 100]], [[0, 17, 0], [0, 17, 100]]]
    assert len(connect(FiberNetwork.from_polylines(Frame((1, 30, 101)), np.array(lines, float))).junctions) == 0


def test_a_fiber_meets_itself_only_where_it_loops():
    turn = np.linspace(-2, 2, 800)
    lasso = np.column_stack([0 * turn, 20 * turn**2, 60 + 15 * (turn**3 - 2 * turn)])
    straight = np.linspace((0, 95, 0), (0, 95, 100), 800)
    junctions = connect(FiberNetwork.from_polylines(Frame((1, 100, 121)), [lasso, straight])).junctions
    np.testing.assert_allclose(junctions.points, [[0, 40, 60]], atol=0.1)
    assert junctions.members.tolist() == [0, 0]
