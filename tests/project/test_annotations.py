import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fiberstudio.core.errors import InputError
from fiberstudio.core.result import Identity
from fiberstudio.project.annotations import (
    Annotations,
    CompleteRegion,
    Stroke,
    annotation_key,
    load_annotations,
    save_annotations,
)
from fiberstudio.project.store import Project

LINE = Annotations(strokes=[Stroke(z=1, points=((5, 0), (5, 40)))])


@given(st.lists(st.tuples(st.integers(0, 1), *[st.integers(0, 9)] * 2, *[st.integers(1, 9)] * 2), max_size=6))
def test_separate_regions_cover_the_same_pixels_once(sizes):
    regions = [CompleteRegion(z=z, top=y, left=x, bottom=y + h, right=x + w) for z, y, x, h, w in sizes]
    drawn, covered = np.zeros((2, 2, 20, 20), int)
    for region in regions:
        drawn[region.box] = 1
    for region in Annotations(regions=regions).separate_regions():
        covered[region.box] += 1
    assert np.array_equal(covered, drawn)


def test_the_eraser_cuts_a_stroke_in_its_own_slice_only():
    eraser = Stroke(z=1, points=((0, 20), (10, 20)), radius=3.5)
    assert [(part.points[0][1], part.points[-1][1]) for part in LINE.erased(eraser).strokes] == [(0, 16), (24, 40)]
    assert LINE.erased(eraser.model_copy(update={"z": 0})) == LINE


def test_annotations_are_saved_with_the_project_and_belong_to_one_time_point(tmp_path):
    with Project.new() as project:
        entry = project.add_volume(Identity(path=str(tmp_path / "a.tif"), size=1, digest="0"))
        save_annotations(project, annotation_key(project, entry.id), LINE)
        project.save(tmp_path / "study.fiberproj")
    with Project.open(tmp_path / "study.fiberproj") as project:
        assert load_annotations(project, annotation_key(project, entry.id)) == LINE
        project.change_settings(entry.id, time=2)
        assert load_annotations(project, annotation_key(project, entry.id)) == Annotations()


@pytest.mark.parametrize("stored", ["text", {"key": {"format_version": 2}}, {"key": {"strokes": [{"z": -1}]}}])
def test_damaged_annotations_are_reported(stored):
    with Project.new() as project, pytest.raises(InputError, match="annotations are damaged"):
        project.set_extra("annotations", stored)
        load_annotations(project, "key")
