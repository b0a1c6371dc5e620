"""What a file or folder stands for, through the command."""

import json

import numpy as np
import pytest
import roifile
import tifffile

from fiberstudio.cli.app import run
from fiberstudio.io.identity import identify
from fiberstudio.io.inputs import UnclearFolderError, find_inputs
from fiberstudio.project.store import Project
from fiberstudio.workflows.study.sample_files import gather_samples
from tests.io.samples import texture, voxels
from tests.io.samples_olympus import save_fluoview
from tests.io.test_ome_sets import save_set
from tests.workflows.study.study_helpers import names_in, rows_of


def bars(count):
    mask = np.zeros((80, 90), np.uint8)
    for bar in range(count):
        mask[10 + 20 * bar : 13 + 20 * bar, 10:80] = 255
    return mask


def trace(path, out, *options):
    return run([*map(str, ["analyze", path, "--from-mask", "--out", out, *options])])


def test_all_series_and_one(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for count in 1, 3:
            writer.write(bars(count))
    assert trace(tmp_path / "a.ome.tif", tmp_path / "all", "--series", "all") == 0
    assert [row["fiber_count"] for row in rows_of(tmp_path / "all" / "summary.csv")] == ["1", "3"]
    assert {"a_series1", "a_series2"} <= set(names_in(tmp_path / "all"))
    assert trace(tmp_path / "a.ome.tif", tmp_path / "one", "--series", 2) == 0
    assert [row["fiber_count"] for row in rows_of(tmp_path / "one" / "summary.csv")] == ["3"]
    assert trace(tmp_path / "a.ome.tif", tmp_path / "none", "--series", "every") == 2


def test_given_axes_reach_the_result_and_its_rois(tmp_path):
    pages = np.array([bars(0), bars(0), bars(1), bars(2)])
    tifffile.imwrite(tmp_path / "a.tif", pages, imagej=True, metadata={"axes": "ZYX"})
    options = "--axes", "tc2yx", "--time", 2, "--channel", 2, "--export", "rois"
    assert trace(tmp_path / "a.tif", tmp_path / "out", *options) == 0
    rois = roifile.roiread(tmp_path / "out" / "a" / "rois.zip")
    assert [(roi.c_position, roi.z_position, roi.t_position) for roi in rois] == [(2, 1, 2)] * 2
    assert trace(tmp_path / "a.tif", tmp_path / "out", "--axes", "zzz") == 2


def test_what_the_reader_assumed_is_in_the_record(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([bars(1)] * 2), imagej=True, metadata={"axes": "TYX"})
    assert trace(tmp_path / "a.tif", tmp_path / "out") == 0
    assert "If they are slices" in json.loads((tmp_path / "out" / "a" / "run.json").read_text())["notes"][0]


def test_each_image_of_a_folder_of_sets_is_found_once(tmp_path):
    files = save_set(tmp_path / "prairie", "companion")
    oif = save_fluoview(tmp_path / "a.oif", voxels(1, 1, 3, 8, 9))
    assert find_inputs([tmp_path]) == [oif, *(files[position, 0] for position in range(3))]
    assert find_inputs(files.values()) == [files[position, 0] for position in range(3)]


def test_an_unclear_folder_names_the_choice_unless_a_sheet_makes_it(tmp_path):
    for number in 1, 2, 3:
        plane = texture(96, 96, seed=number) + texture(96, 96) * 6 // 10
        tifffile.imwrite(tmp_path / f"Snap{number:04}.tif", plane)
    with pytest.raises(UnclearFolderError, match="--folders stack or --folders files"):
        find_inputs([tmp_path])
    (tmp_path / "s.csv").write_text("file\nSnap0001.tif\nSnap0003.tif\n")
    assert len(gather_samples([tmp_path], tmp_path / "s.csv")) == 2


def test_a_project_of_format_1_keeps_showing_its_tiles(real_data, tmp_path):
    identity = identify(real_data / "formats" / "PR2729_frameOrderCombinedScanTypes.lif").model_dump()
    volumes = [
        {"id": "a" * 12, "name": "first", "identity": identity},
        {"id": "b" * 12, "name": "last", "identity": identity, "settings": {"series": 4}},
    ]
    marks = {f"{'a' * 12}/1/2": {"strokes": []}, f"{'a' * 12}/2/2": {"regions": []}}
    content = {"format_version": 1, "recipe": {}, "volumes": volumes, "extras": {"annotations": marks}}
    (tmp_path / "old.fiberproj").write_text(json.dumps(content))
    with Project.open(tmp_path / "old.fiberproj") as project:
        assert [project.recipe_for(entry.id).series for entry in project.volumes] == [2, 5]
        assert project.extra("annotations") == {f"{'a' * 12}/2/2": {"strokes": []}, f"{'a' * 12}/3/2": {"regions": []}}
