from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fiberstudio.core.edits import Delete, Draw, Join, Split
from fiberstudio.core.errors import InputError
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.corrections import apply_edits
from fiberstudio.workflows.measure import measure


def found(planar=False):
    """Two fibers in line with a gap of 5 um between them, and a third that crosses the first."""
    ends = [((1, 20, 10), (1, 20, 50)), ((1, 20, 80), (1, 20, 60)), ((1, 5, 30), (1, 45, 30))]
    frame = Frame((4, 64, 96), (2.0, 0.5, 0.5), "um", planar)
    network = FiberNetwork.from_polylines(frame, [np.linspace(*pair, 41) for pair in ends])
    network = connect(replace(network, widths=np.float32([0.5, 2, 1])))
    return Tracing("t", network, Thumbnail(np.ones(frame.shape, np.float32), (1, 1, 1)), RunRecord())


def after(*edits):
    result = measure(apply_edits(found(), edits))
    return dict(result.fibers.select("fiber_id", "length_um").iter_rows()), result


def test_deleting_keeps_the_other_ids_and_removes_the_junction():
    assert after()[1].summary["junction_count"] == 1
    lengths, result = after(Delete(fibers=(1,)))
    assert lengths == pytest.approx({2: 10, 3: 20}) and result.summary["junction_count"] == 0
    assert result.tracing.run.edits == ({"action": "delete", "fibers": [1]},)


def test_deleting_everything_leaves_well_formed_tables():
    lengths, result = after(Delete(fibers=(1, 2, 3)))
    assert not lengths and result.summary["fiber_count"] == 0 and result.summary["alignment"] is None


@given(st.floats(11, 49))
def test_splitting_cuts_where_asked_and_joining_mends_it(x):
    split = Split(fiber=1, at=(1, 22, x))
    assert after(split)[0] == pytest.approx({1: (x - 10) / 2, 2: 10, 3: 20, 4: (50 - x) / 2}, abs=1e-3)
    assert after(split, Join(fibers=(1, 4)))[0] == pytest.approx({1: 20, 2: 10, 3: 20}, abs=1e-3)


def test_joining_bridges_the_nearest_ends_and_weights_the_width_by_length():
    lengths, result = after(Join(fibers=(2, 1)))
    assert lengths == pytest.approx({2: 35, 3: 20})
    assert result.fibers.row(0, named=True)["width_um"] == pytest.approx(1)


def test_a_drawn_fiber_is_measured_in_3d_meets_others_and_has_no_invented_width():
    lengths, result = after(Delete(fibers=(3,)), Draw(points=((0, 14, 70), (2, 26, 70))))
    assert lengths[4] == pytest.approx(np.hypot(4, 6), rel=1e-3)
    drawn = result.fibers.row(-1, named=True)
    assert drawn["width_um"] is None and drawn["junction_count"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_junctions_found_around_the_edits_equal_those_found_everywhere(seed):
    def listed(network):
        junctions = network.junctions
        runs = zip(junctions.offsets, junctions.offsets[1:], strict=False)
        members = [sorted(network.ids[junctions.members[start:stop]].tolist()) for start, stop in runs]
        assert (network.point_fibers()[junctions.member_points] == junctions.members).all()
        return sorted(zip(members, junctions.points.round(1).tolist(), junctions.degrees.tolist(), strict=True))

    random = np.random.default_rng(seed)
    starts = random.uniform((0, 60, 60), (3, 540, 540), (300, 3))
    lines = [np.linspace(start, start + np.r_[0, random.uniform(-60, 60, 2)], 80) for start in starts]
    network = connect(FiberNetwork.from_polylines(Frame((4, 600, 600), planar=False), lines))
    edits = [
        Delete(fibers=(5, 300)),
        Split(fiber=9, at=tuple(lines[8][30])),
        Join(fibers=(301, 20)),
        Draw(points=starts[:2].tolist()),
    ]
    edited = apply_edits(replace(found(), network=network), edits).network
    assert len(edited.junctions) > 100 and listed(edited) == listed(connect(edited))


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ([Split(fiber=1, at=(1, 20, 3))], "fiber's end"),
        ([Join(fibers=(1, 1))], "itself"),
        ([Delete(fibers=(2,)), Join(fibers=(1, 2))], "fiber 2"),
        ([Draw(points=((0, -9, -9), (0, -5, -1)))], "no length"),
        ([Draw(points=((0, 1, 1), (2, 9, 9)))], "one slice"),
    ],
)
def test_an_impossible_edit_says_why(edits, reason):
    with pytest.raises(InputError, match=reason):
        apply_edits(found(planar=True), edits)
