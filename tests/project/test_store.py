import json
import shutil
from dataclasses import fields, replace

import numpy as np
import pytest

from fiberstudio.core.edits import Delete, Draw
from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, Junctions
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.io.identity import identify
from fiberstudio.project.store import Project


def tracing(**record):
    lines = [np.array([[0, 1, 1], [0, 5, 9.5]]), np.array([[0, 5, 1], [0, 3, 5], [0, 1, 9]])]
    network = FiberNetwork.from_polylines(Frame((1, 8, 12), (1.0, 0.2, 0.2), "um"), lines)
    crossing = Junctions(
        np.float32([[0, 3, 5]]), np.int32([4]), np.array([True]), np.array([0, 2]), np.array([0, 1]), np.array([0, 3])
    )
    thumbnail = Thumbnail(np.ones((1, 8, 12), np.float32), (1.0, 1.0, 1.0))
    return Tracing("ткань", replace(network, junctions=crossing), thumbnail, RunRecord(**record))


def add(project, file, content=b"voxels"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return project.add_volume(identify(file)).id


@pytest.fixture
def saved(tmp_path):
    """A closed project with one analysed volume, in a folder with its data."""
    with Project.new() as project:
        project.store_result(add(project, tmp_path / "lab" / "data" / "a.tif"), tracing())
        project.save(tmp_path / "lab" / "study µ.fiberproj")
    return project.path


def test_everything_comes_back(tmp_path):
    made = replace(tracing(notes=("a note",)), components=np.zeros(2, [("pixels", "i4")]))
    edits = (Delete(fibers=(1,)), Draw(points=((0, 1, 1), (0, 2.5, 2))))
    with Project.new() as project:
        key = add(project, tmp_path / "a.tif")
        project.change_settings(key, threshold=0.3, channel=2, regions=(Region(points=((0, 0), (0, 5), (5, 5))),))
        project.store_result(key, made)
        project.set_edits(key, edits)
        project.set_extra("study", {"groups": ["=1+1"]})
        (project.folder / "annotations").mkdir()
        (project.folder / "annotations" / "a.json").write_text("{}")
        untitled, recipe = project.path.parent, project.recipe_for(key)
        project.save(tmp_path / "p.fiberproj")
        assert not project.modified and not project.untitled and not untitled.exists()
    with Project.open(tmp_path / "p.fiberproj") as project:
        assert project.recipe_for(key) == recipe and project.entry(key).result.edits == edits
        assert project.extra("study") == {"groups": ["=1+1"]} and not project.modified
        assert (project.folder / "annotations" / "a.json").exists()
        loaded = project.load_result(project.entry(key).result)
    assert (loaded.name, loaded.run, loaded.network.frame) == (made.name, made.run, made.network.frame)
    np.testing.assert_array_equal(loaded.components, made.components)
    for got, wanted in ((loaded.network, made.network), (loaded.network.junctions, made.network.junctions)):
        for field in fields(got):
            if isinstance(getattr(got, field.name), np.ndarray):
                np.testing.assert_array_equal(getattr(got, field.name), getattr(wanted, field.name), strict=True)


def test_calibration_and_regions_belong_to_one_volume_and_the_rest_is_shared(tmp_path):
    with Project.new() as project:
        first, second = add(project, tmp_path / "a.tif", b"a"), add(project, tmp_path / "b.tif", b"b")
        project.change_settings(first, pixel_size=0.3, threshold=0.7)
        assert (project.recipe_for(second).pixel_size, project.recipe_for(second).threshold) == (None, 0.7)
        assert project.recipe_for(first).pixel_size == 0.3
        before = project.document
        with pytest.raises(SettingError):
            project.change_settings(first, threshold=0.2, first_slice=5, last_slice=2)
        assert project.document is before


def test_only_settings_that_tracing_depends_on_make_a_result_stale(saved):
    with Project.open(saved) as project:
        key = project.volumes[0].id
        project.change_settings(key, rim_margin=3, axis_angle=20, device="cpu", block_size=256)
        assert not project.is_stale(key)
        project.change_settings(key, threshold=0.9, z_step=2)
        assert project.stale_settings(key) == ["Z step", "Threshold"]
        project.change_settings(key, threshold=Recipe().threshold, z_step=None)
        assert not project.is_stale(key)
        project.store_result(key, tracing(model_hash="of an earlier model of that name"))
        assert project.stale_settings(key) == ["Model"]


def test_a_copy_uses_its_own_data_and_results(saved, tmp_path):
    shutil.copytree(saved.parent, tmp_path / "copy")
    with Project.open(saved) as original, Project.open(tmp_path / "copy" / saved.name) as copy:
        entry = copy.volumes[0]
        assert copy.path_of(entry.id) == tmp_path / "copy" / "data" / "a.tif"
        copy.remove_volume(entry.id)
        copy.save()
        assert len(original.load_result(entry.result).network) == 2


def test_a_project_moved_without_its_data_still_finds_them(saved, tmp_path):
    for part in (saved, saved.with_suffix(".files")):
        shutil.move(part, tmp_path)
    with Project.open(tmp_path / saved.name) as project:
        assert project.path_of(project.volumes[0].id) == tmp_path / "lab" / "data" / "a.tif"


def test_a_renamed_file_keeps_its_results(saved):
    with Project.open(saved.rename(saved.with_name("final.fiberproj"))) as project:
        assert len(project.load_result(project.volumes[0].result).network) == 2


def test_adding_a_moved_file_relinks_it_and_another_content_loses_the_result(saved, tmp_path):
    moved = (saved.parent / "data" / "a.tif").rename(tmp_path / "renamed.tif")
    with Project.open(saved) as project:
        entry = project.add_volume(identify(moved))
        assert project.volumes == (entry,) and entry.result and project.path_of(entry.id) == moved
        moved.write_bytes(b"other")
        project.relink(entry.id, identify(moved))
        assert project.volumes[0].result is None


def test_not_saving_keeps_the_saved_result_and_tidies_only_our_own_files(saved):
    foreign = saved.with_suffix(".files") / "results" / "mine.npz"
    foreign.write_text("not ours")
    project = Project.open(saved)
    before = project.volumes[0]
    for _ in range(3):
        project.store_result(before.id, tracing())
        project.autosave()
    assert len(list(foreign.parent.iterdir())) == 3
    project.close()
    with Project.open(saved) as project:
        assert project.volumes == (before,) and not project.modified
    assert {file.name for file in foreign.parent.iterdir()} == {"mine.npz", f"{before.result.token}.npz"}


def test_a_newer_project_is_refused_with_the_reason(saved):
    saved.write_text(json.dumps({"format_version": 99, "version": "9.1", "volumes": "reshaped"}))
    with pytest.raises(InputError, match=r"newer FiberStudio \(9.1\)"):
        Project.open(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: [],
        lambda content: content | {"format_version": "one"},
        lambda content: content | {"recipe": {"threshold": 7}},
        lambda content: content | {"volumes": content["volumes"] * 2},
        lambda content: content | {"volumes": [content["volumes"][0] | {"settings": {"time": 0}}]},
        lambda content: content | {"volumes": [content["volumes"][0] | {"result": {"token": "../../x", "recipe": {}}}]},
    ],
)
def test_a_project_with_wrong_content_is_refused_in_one_line(saved, damage):
    saved.write_text(json.dumps(damage(json.loads(saved.read_bytes()))))
    with pytest.raises(InputError, match=r"^.*study µ.fiberproj is damaged.*$"):
        Project.open(saved)


def test_a_project_cut_at_any_length_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            Project.open(saved)


def test_a_damaged_result_is_reported_and_never_read_wrongly(saved):
    (file,) = saved.with_suffix(".files").glob("results/*")
    whole, random, refused = file.read_bytes(), np.random.default_rng(0), 0
    with Project.open(saved) as project:
        for place in random.integers(len(whole), size=60):
            for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
                file.write_bytes(damaged)
                try:
                    loaded = project.load_result(project.volumes[0].result)
                except InputError as error:
                    assert "Analyse the volume again" in str(error)
                    refused += 1
                else:
                    np.testing.assert_array_equal(loaded.network.points, tracing().network.points)
    assert refused > 90
