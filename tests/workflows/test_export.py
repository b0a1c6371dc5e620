import csv
import errno
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fiberstudio import Recipe, analyze
from fiberstudio.core.errors import Cancelled, FiberStudioError, SettingError
from fiberstudio.core.frame import Frame
from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Estimates, Identity, RunRecord
from fiberstudio.export import tables
from fiberstudio.export.colors import angle_colors
from fiberstudio.export.kinds import check_kinds
from fiberstudio.results.ownership import Owner
from fiberstudio.results.record import saved_run
from fiberstudio.workflows.export import overlay_picture, save_result
from fiberstudio.workflows.measure import measure
from tests.drawn import FLAT, STACK, at_angle, lattice, measured, tracing_of

STANDARD = {"fibers.csv", "traces.csv", "junctions.csv", "slices.csv", "histograms.csv", "overview.png", "run.json"}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def result():
    return measure(tracing_of(lattice(STACK)))


@pytest.fixture
def earlier(tmp_path):
    """A folder with another result in it, and a file of the user's."""
    folder = measured([at_angle(10)]).save(tmp_path, kinds=["vtk"])
    (folder / "notes.csv").write_text("mine")
    return folder


def test_the_files_say_what_the_result_does(result, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BATCH_ROWS", 16)
    folder = result.save(tmp_path)
    assert set(contents(folder)) == STANDARD
    traces = np.loadtxt(folder / "traces.csv", delimiter=",", skiprows=1)
    for fiber in rows(folder / "fibers.csv"):
        points = traces[traces[:, 0] == int(fiber["fiber_id"]), 1:] * STACK.voxel[::-1]
        assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() == pytest.approx(float(fiber["length_um"]), 1e-4)
    (summary,) = rows(tmp_path / "summary.csv")
    assert (summary["name"], summary["fiber_count"], summary["axis_alignment"]) == ("drawn", "6", "")
    assert RunRecord.model_validate_json((folder / "run.json").read_text()) == result.tracing.run
    assert saved_run(folder).summary == result.summary


@pytest.mark.parametrize("frame", [FLAT, STACK, Frame((1, 1, 1)), Frame((3, 1, 5000), planar=False)])
def test_no_fibers_give_files_with_headers(tmp_path, frame):
    folder = measured([], frame).save(tmp_path, kinds=["xlsx", "graph", "graphml", "vtk", "tensors", "maps", "rois"])
    assert (folder / "traces.csv").read_text() == "fiber_id,x_px,y_px,z_px\n"
    assert (folder / "junctions.csv").read_text() == "junction_id,x_px,y_px,z_px,degree,kind\n"
    assert rows(folder / "fibers.csv") == rows(folder / "edges.csv") == []
    assert rows(tmp_path / "summary.csv")[0]["alignment"] == ""
    with Image.open(folder / "overview.png") as picture:
        assert picture.width > 1000


def test_fibers_are_drawn_in_place_in_the_color_of_their_angle():
    picture = np.asarray(overlay_picture(measured([at_angle(45, middle=(60, 140))]), 400), int)
    assert np.average(np.indices((400, 400)).reshape(2, -1), 1, picture.sum(2).ravel()) == pytest.approx(
        (120.5, 280.5), abs=0.3
    )
    assert np.abs(picture[120, 281] - angle_colors(45)).max() < 5


def test_a_rerun_leaves_no_stale_file_and_keeps_the_users(result, earlier):
    save_result(result, earlier)
    assert set(contents(earlier)) == STANDARD | {"notes.csv"}
    assert len(rows(earlier / "fibers.csv")) == 6
    Owner(earlier, is_nested=True).set_aside("it is a test")
    assert contents(earlier) == {"notes.csv": b"mine"}


def test_a_file_of_the_users_is_never_overwritten(result, earlier):
    (earlier / "nodes.csv").write_text("mine")
    before = contents(earlier)
    with pytest.raises(FiberStudioError, match=r"nodes\.csv is in the way"):
        save_result(result, earlier, kinds=("graph",))
    assert contents(earlier) == before


def test_saving_side_by_side_lists_every_volume(result, tmp_path):
    for path in ("monday/drawn.tif", "friday/drawn.tif", "monday/drawn.tif"):
        run = RunRecord(input=Identity(path=path, size=1, digest=path))
        replace(result, tracing=replace(result.tracing, run=run)).save(tmp_path)
    assert [row["name"] for row in rows(tmp_path / "summary.csv")] == ["drawn", "drawn_2"]


def test_time_points_and_series_of_one_file_are_saved_side_by_side(result, tmp_path):
    for series, time in [(1, 1), (1, 3), (2, 1), (2, 3), (1, 3), (1, 1)]:
        run = RunRecord(recipe=Recipe(series=series, time=time), input=Identity(path="drawn.tif", size=1, digest="a"))
        replace(result, tracing=replace(result.tracing, run=run)).save(tmp_path)
    names = {row["name"] for row in rows(tmp_path / "summary.csv")}
    assert names == {"drawn", "drawn_time3", "drawn_series2", "drawn_series2_time3"}


def test_another_channel_never_replaces_the_first(result, tmp_path):
    for channel in (2, 1, 2):
        run = RunRecord(estimates=Estimates(channel=channel), input=Identity(path="drawn.tif", size=1, digest="a"))
        replace(result, tracing=replace(result.tracing, run=run)).save(tmp_path)
    assert [row["name"] for row in rows(tmp_path / "summary.csv")] == ["drawn", "drawn_channel1"]


def test_another_array_gets_another_folder(tmp_path):
    def saved(length, **settings):
        mask = np.zeros((40, 80), bool)
        mask[20:23, 5 : 5 + length] = True
        return analyze(mask, Recipe(from_mask=True, **settings)).save(tmp_path).name

    assert [saved(40), saved(60), saved(60), saved(40, pixel_size=2)] == ["array", "array_2", "array_2", "array"]


def test_a_summary_of_the_users_is_never_overwritten(result, tmp_path):
    (tmp_path / "summary.csv").write_text("my,own\n")
    with pytest.raises(FiberStudioError, match=r"summary\.csv is in the way"):
        result.save(tmp_path)
    assert contents(tmp_path) == {"summary.csv": b"my,own\n"}


def test_a_csv_locked_by_excel_changes_nothing(result, earlier, monkeypatch):
    before, rename = contents(earlier), Path.replace

    def rename_as_on_windows(source, target):
        if source == earlier / "slices.csv":
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_as_on_windows)
    monkeypatch.setattr("fiberstudio.core.files.PAUSES", (0,))
    with pytest.raises(FiberStudioError, match=r"drawn.slices\.csv could not be written.*Close it in Excel"):
        save_result(result, earlier)
    assert contents(earlier) == before


@pytest.mark.parametrize("room", [100, 3000, 20_000])
def test_a_disk_that_takes_no_more_changes_nothing(result, earlier, room):
    resource = pytest.importorskip("resource")
    before, limits = contents(earlier), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(FiberStudioError, match=r"could not be written: File too large.*has room"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            save_result(result, earlier)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(earlier) == before


def test_a_folder_that_vanishes_is_named(result, tmp_path):
    def unplug(fraction, _):
        if fraction == 0.8:
            (tmp_path / "drive").rename(tmp_path / "gone")

    with pytest.raises(FiberStudioError, match="drive is connected"):
        save_result(result, tmp_path / "drive", progress=Progress(unplug))
    assert saved_run(tmp_path / "gone") is None


def test_a_cancelled_save_changes_nothing(result, earlier):
    before, progress = contents(earlier), Progress(lambda fraction, _: fraction > 0.5 and progress.cancel())
    for folder in (earlier, earlier.with_name("first")):
        with pytest.raises(Cancelled):
            save_result(result, folder, progress=progress)
    assert contents(earlier) == before
    assert not earlier.with_name("first").exists()


def test_two_programs_do_not_write_one_folder_at_once(result, tmp_path):
    with Owner(tmp_path / "a").replacing(), pytest.raises(FiberStudioError, match="another FiberStudio"):
        save_result(result, tmp_path / "a")


KILLED_SAVE = """
import itertools, json, os, pathlib, sys
from fiberstudio.results.ownership import Owner
moves, rename = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(9) if next(moves) == int(sys.argv[2]) else rename(*paths)
with Owner(pathlib.Path(sys.argv[1])).replacing() as new:
    (new / "nodes.csv").write_text("new")
    (new / "run.json").write_text(json.dumps({"files": ["nodes.csv"]}))
"""


@pytest.mark.parametrize("moves", [2, 5, 11])
def test_a_killed_save_never_looks_whole_and_the_next_one_tidies_up(result, earlier, moves):
    before = json.loads((earlier / "run.json").read_text())
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, earlier, str(moves)]).returncode == 9
    if moves > 2:  # The first two only draft the record and the claims.
        assert not (earlier / "run.json").exists()
    else:
        assert saved_run(earlier).summary == before["summary"]
    save_result(result, earlier)
    assert set(contents(earlier)) == STANDARD | {"notes.csv"}


def test_kinds_are_read_as_people_type_them():
    assert check_kinds(["VTK, Excel", "ome_tiff", "vtk"]) == ("xlsx", "vtk", "ome-tiff")
    with pytest.raises(SettingError, match=r"'stl'.*graphml"):
        check_kinds(["stl"])
