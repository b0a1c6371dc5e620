import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

from fiberstudio.io.identity import identify
from fiberstudio.project.captures import stale_reasons
from fiberstudio.project.store import Project
from fiberstudio.results.freshness import VERSION
from fiberstudio.workflows.lightfield.projects import add_result, measure_entry


@pytest.fixture
def lab(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "version1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_a_result_of_the_first_version_reopens_with_its_objects(lab):
    with Project.new() as project:
        entry = add_result(project, lab / "lightfield")
        found, then = measure_entry(project, entry).columns, pl.read_csv(lab / "lightfield" / "objects.csv")
        for name in "volume_voxels", "x_px", "z_px", "disparity":
            assert found[name] == pytest.approx(then[name].to_numpy(), abs=1e-3)
        assert VERSION in stale_reasons(project, entry)


def test_fibers_that_were_stored_with_a_focal_stack_go_with_its_mask(lab):
    path = lab / "study.fiberproj"
    content, stack = json.loads(path.read_bytes()), identify(lab / "lightfield" / "focal_stack.tif")
    entry = content["volumes"][0]
    entry |= {"name": "focal_stack.tif", "identity": stack.model_dump(), "relative_path": "lightfield/focal_stack.tif"}
    entry["result"]["model_hash"], entry["result"]["recipe"]["from_mask"] = None, False
    path.write_text(json.dumps(content))
    with Project.open(path) as project:
        assert project.path_of(entry["id"]) == lab / "lightfield" / "mask.tif"
        assert project.recipe_for(entry["id"]).from_mask
        assert len(project.entry(entry["id"]).result.edits) == 4
