import shutil

import numpy as np
import polars as pl
import pytest
import tifffile

from fiberstudio.core.edits import Delete
from fiberstudio.core.errors import Cancelled, FiberStudioError
from fiberstudio.core.progress import Progress
from fiberstudio.io.identity import identify
from fiberstudio.project.relink import MissingVolumeError, locate, relink
from fiberstudio.project.store import Project
from fiberstudio.workflows import projects
from fiberstudio.workflows.projects import load_analysis, trace_entry
from fiberstudio.workflows.study.project import export_entries


def bars(count):
    mask = np.zeros((64, 96), np.uint8)
    for index in range(count):
        mask[8 + 12 * index : 11 + 12 * index, 8:88] = 255
    return mask


@pytest.fixture
def project():
    with Project.new() as made:
        made.change_settings(None, from_mask=True)
        yield made


def add(project, path, count):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, bars(count))
    return project.add_volume(identify(path)).id


def test_a_fresh_result_is_reused_with_its_corrections_even_without_the_file(project, tmp_path):
    key = add(project, tmp_path / "a.tif", 3)
    assert trace_entry(project, key).summary["fiber_count"] == 3
    project.set_edits(key, [Delete(fibers=(1,))])
    (tmp_path / "a.tif").unlink()
    assert load_analysis(project, key).summary["fiber_count"] == 2
    with pytest.raises(MissingVolumeError, match=r"a\.tif is missing"):
        trace_entry(project, key)


def test_volumes_are_relinked_by_content_not_by_name_or_place(project, tmp_path):
    first, second = add(project, tmp_path / "old" / "a.tif", 1), add(project, tmp_path / "old" / "b.tif", 2)
    third = add(project, tmp_path / "old" / "c.tif", 3)
    (tmp_path / "new" / "deeper").mkdir(parents=True)
    (tmp_path / "old" / "a.tif").rename(tmp_path / "new" / "deeper" / "b.tif")
    (tmp_path / "old" / "b.tif").rename(tmp_path / "new" / "a.tif")
    tifffile.imwrite(tmp_path / "old" / "c.tif", bars(4))
    shutil.copy(tmp_path / "old" / "c.tif", tmp_path / "new")
    assert relink(project, tmp_path / "new") == (2, 1)
    assert locate(project, first) == tmp_path / "new" / "deeper" / "b.tif"
    assert locate(project, second) == tmp_path / "new" / "a.tif"
    with pytest.raises(MissingVolumeError, match="has changed"):
        locate(project, third)


def test_a_moved_folder_of_slices_is_relinked(project, tmp_path):
    (tmp_path / "stack").mkdir()
    for z in range(3):
        tifffile.imwrite(tmp_path / "stack" / f"z{z}.tif", bars(z))
    key = project.add_volume(identify(tmp_path / "stack")).id
    (tmp_path / "stack").rename(tmp_path / "moved")
    assert relink(project, tmp_path) == (1, 0) and locate(project, key) == tmp_path / "moved"


@pytest.mark.parametrize("mishap", ["changed", "removed", "cancelled"])
def test_the_earlier_result_survives_a_mishap_during_a_run(project, tmp_path, monkeypatch, mishap):
    key, progress, analyze = add(project, tmp_path / "a.tif", 3), Progress(), projects.analyze
    trace_entry(project, key)
    before = project.document
    mishaps = {
        "changed": lambda: tifffile.imwrite(tmp_path / "a.tif", bars(1)),
        "removed": (tmp_path / "a.tif").unlink,
        "cancelled": progress.cancel,
    }
    monkeypatch.setattr(projects, "analyze", lambda *given, **more: (analyze(*given, **more), mishaps[mishap]())[0])
    with pytest.raises(Cancelled if mishap == "cancelled" else FiberStudioError):
        trace_entry(project, key, progress=progress)
    assert project.document is before and load_analysis(project, key).summary["fiber_count"] == 3


def test_equal_names_and_one_file_added_twice_export_to_distinct_folders(project, tmp_path):
    keys = [add(project, tmp_path / "x" / "a.tif", 1), add(project, tmp_path / "y" / "a.tif", 2)]
    keys.append(project.add_volume(project.entry(keys[0]).identity, again=True).id)
    for key in keys:
        trace_entry(project, key)
    for _ in range(2):
        export_entries(project, keys, tmp_path / "out")
        rows = pl.read_csv(tmp_path / "out" / "summary.csv").select("name", "fiber_count").rows()
        assert rows == [("x_a", 1), ("y_a", 2), ("x_a_2", 1)]
