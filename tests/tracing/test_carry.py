import numpy as np
import pytest

from fiberstudio import Progress
from fiberstudio.core.edits import Delete, Draw, Join, Split
from fiberstudio.io.identity import identify
from fiberstudio.project.store import Project
from fiberstudio.tracing.carry import carry_over, place_edits
from fiberstudio.workflows.projects import trace_entry
from tests.drawn import FLAT, STACK, line, network_of, tracing_of
from tests.workflows.study.study_helpers import write_mask

FALSE, LONG = line((20, 10), (20, 90), 81), line((60, 10), (60, 190), 181)
LEFT, RIGHT = line((100, 10), (100, 80), 71), line((100, 95), (100, 190), 96)
DRAWN = ((0, 150, 10), (0, 150, 90))
EDITS = [
    Delete(fibers=(1,)),
    Split(fiber=2, at=(0, 60, 100)),
    Delete(fibers=(5,)),
    Join(fibers=(3, 4)),
    Draw(points=DRAWN),
]


def traced(*lines, frame=FLAT, **settings):
    return tracing_of(network_of(list(lines), frame), **settings)


@pytest.fixture
def placed():
    return place_edits(traced(FALSE, LONG, LEFT, RIGHT), EDITS)


def test_corrections_follow_their_fibers_whatever_their_ids_and_direction(placed):
    across, beside = line((5, 50), (40, 50), 36), FALSE + np.array([0, 4, 0])
    moved = [one[::-1] + np.array([0, 0.8, 0.5]) for one in (RIGHT, across, LONG, beside, LEFT, FALSE[:40], FALSE[43:])]
    assert carry_over(placed, traced(*moved)) == (
        [Delete(fibers=(6, 7)), Split(fiber=3, at=(0, 60, 100)), Delete(fibers=(3,)), Join(fibers=(5, 1)), EDITS[-1]],
        [],
    )


def test_those_that_do_not_apply_come_back_with_their_fibers(placed):
    better = traced(LONG, line((100, 10), (100, 190), 181), line(*(point[1:] for point in DRAWN), 81))
    edits, lapsed = carry_over(placed, better)
    assert edits == [Split(fiber=1, at=(0, 60, 100)), Delete(fibers=(4,))]
    assert [one.action for one in lapsed] == ["delete", "join", "draw"]
    assert carry_over(place_edits(better, edits, lapsed), traced(FALSE, LONG, LEFT, RIGHT)) == (EDITS, [])


def test_a_longer_fiber_is_not_deleted_for_a_piece_of_it():
    edits, lapsed = carry_over(place_edits(traced(LONG[:40]), [Delete(fibers=(1,))]), traced(LONG))
    assert not edits and len(lapsed) == 1


def test_another_time_point_gets_none(placed):
    edits, lapsed = carry_over(placed, traced(FALSE, LONG, LEFT, RIGHT, time=2))
    assert not edits and len(lapsed) == len(EDITS)


def test_a_fiber_may_be_found_one_slice_deeper_but_not_three():
    placed = place_edits(traced(FALSE, frame=STACK), [Delete(fibers=(1,))])
    deeper = [FALSE + np.array([slices, 0, 0]) for slices in (3, 1)]
    assert carry_over(placed, traced(*deeper, frame=STACK)) == ([Delete(fibers=(2,))], [])


def test_a_project_keeps_corrections_through_new_settings_and_tells_of_those_that_lapse(tmp_path):
    with Project.new() as project:
        project.change_settings(None, from_mask=True)
        key, told = project.add_volume(identify(write_mask(tmp_path / "a.tif"))).id, []
        trace_entry(project, key)
        project.set_edits(key, [Delete(fibers=(2,))])

        def fiber_count(**settings):
            project.change_settings(key, **settings)
            return trace_entry(project, key, progress=Progress(on_warning=told.append)).summary["fiber_count"]

        assert fiber_count(pixel_size=2) == 2 and not told
        assert fiber_count(min_length=500) == 0 and "1 correction no longer applies: a deletion at x" in told[0]
        assert fiber_count(min_length=None) == 2 and len(told) == 1
