import os
import shutil

import polars as pl
import pytest

from fiberstudio.cli.app import run
from fiberstudio.core.recipe import Recipe
from fiberstudio.workflows.study import run as batch
from tests.workflows.study.study_helpers import analyze, contents, cut_short, names_in, rows_of, write_mask, write_masks


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def analysed(monkeypatch):
    """The names of the volumes that were really analysed."""
    names, real = [], batch.analyze

    def counting(volume, recipe, progress):
        names.append(volume.name)
        return real(volume, recipe, progress=progress)

    monkeypatch.setattr(batch, "analyze", counting)
    return names


def test_a_bad_file_costs_only_itself(tmp_path, out, capsys):
    cut_short(write_masks(tmp_path / "in")[1])
    assert analyze(tmp_path / "in", tmp_path / "absent.tif", "--out", out) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "b.tif" in first and "cut short" in first and "absent.tif" in second
    assert names_in(out) == ["a", "c"]
    assert sorted(path.name for path in out.glob("[!.]*")) == ["a", "c", "summary.csv"]
    assert len(rows_of(out / "a" / "fibers.csv")) == 3


def test_only_what_changed_is_redone(tmp_path, out, analysed):
    a, b, _ = write_masks(tmp_path / "in", "abc")

    def redone(*options):
        analysed.clear()
        assert analyze(tmp_path / "in", "--out", out, *options) == 0
        return "".join(analysed)

    assert (redone(), redone(), redone("--block-size", 512)) == ("abc", "", "")
    stamp = a.stat()
    write_mask(a, spread=30)
    os.utime(a, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (out / "b" / "traces.csv").unlink()
    assert redone() == "ab"
    b.touch()
    assert redone() == "b"
    assert redone("--min-length", 3) == "abc"
    assert names_in(out) == ["a", "b", "c"]


def test_equal_and_awkward_names_get_their_own_folders_and_keep_them(tmp_path, out, analysed):
    names = ["x/heart", "y/heart", "y/HEART.v2 (1)", "心臓 1", "=1+1", "con"]
    files = [write_mask(tmp_path / f"{name}.tif", seed=seed, lines=1 + seed % 2) for seed, name in enumerate(names)]
    assert analyze(*files, "--out", out) == 0
    assert names_in(out) == ["x_heart", "y_heart", "HEART.v2 (1)", "心臓 1", "'=1+1", "_con"]
    analysed.clear()
    assert analyze(files[1], files[0], "--out", out) == 0
    assert not analysed and len(rows_of(out / "y_heart" / "fibers.csv")) == 2


def test_a_rerun_removes_what_is_stale_and_nothing_else(tmp_path, out):
    _, b, c = write_masks(tmp_path / "in")
    assert analyze(tmp_path / "in", "--out", out, "--export", "graphml", "xlsx") == 0
    assert (out / "results.xlsx").exists() and list(out.glob("a/*.graphml"))
    mine = {"notes.txt", "a/notes.csv", "c/sketch.png"}
    for name in mine:
        (out / name).write_text("mine")
    cut_short(b)
    c.unlink()
    assert analyze(tmp_path / "in", "--out", out) == 1
    assert analyze(tmp_path / "in" / "a.tif", "--out", tmp_path / "fresh") == 0
    present = {name for name in contents(out) if not name.startswith("superseded/")}
    assert present == set(contents(tmp_path / "fresh")) | mine | {"results.xlsx"}
    assert sorted(path.parent.name[-1] for path in out.glob("superseded/*/graph.graphml")) == ["b", "c"]
    assert names_in(out) == ["a"]


def test_a_failure_names_its_file_once_and_has_a_remedy(tmp_path, out, capsys):
    file = write_mask(tmp_path / "a.tif")
    assert analyze(file, "--out", out, "--time", 3) == analyze(file, "--out", out, "--samples", "absent.csv") == 1
    time, sheet = capsys.readouterr().err.splitlines()
    assert "a.tif: there is no time point 3" in time and "absent.csv: no such file. Give" in sheet


def test_files_analysed_one_by_one_add_up(tmp_path, out):
    for file in write_masks(tmp_path, "ab"):
        assert analyze(file, "--out", out) == 0
    assert names_in(out) == ["a", "b"]


@pytest.mark.parametrize("name", ["summary.csv", "results.xlsx"])
def test_a_file_of_the_user_is_not_overwritten(tmp_path, name, capsys, analysed):
    (tmp_path / name).write_text("my,own\n")
    assert analyze(write_mask(tmp_path / "a.tif"), "--out", tmp_path, "--export", "xlsx") == 1
    assert name in capsys.readouterr().err and (tmp_path / name).read_text() == "my,own\n" and not analysed


def test_results_inside_the_input_folder_are_not_inputs(tmp_path):
    write_masks(tmp_path, "ab")
    for _ in range(2):
        assert analyze(tmp_path, "--out", tmp_path / "results") == 0
    assert names_in(tmp_path / "results") == ["a", "b"]


@pytest.mark.parametrize(
    ("stem", "options", "names", "said"),
    [
        ("z", [], ["in"], "slices of one volume"),
        ("tissue", [], ["tissue1", "tissue2"], "separate images"),
        ("z", ["--folders", "files"], ["z1", "z2"], ""),
        ("tissue", ["--folders", "stack"], ["in"], ""),
    ],
)
def test_numbered_images_are_slices_or_volumes_and_the_user_is_told(tmp_path, out, capsys, stem, options, names, said):
    write_masks(tmp_path / "in", [f"{stem}1", f"{stem}2"])
    assert analyze(tmp_path / "in", "--out", out, *options) == 0
    assert names_in(out) == names and said in capsys.readouterr().out


def test_a_multi_file_ome_set_counts_once(real_data, tmp_path):
    from fiberstudio.io.inputs import find_inputs

    shutil.copytree(real_data / "formats" / "ome-multifile", tmp_path / "in")
    assert len(find_inputs([tmp_path / "in"], "files")) == 1


def test_a_fiji_roi_limits_the_fibers(tmp_path, out):
    from roifile import ImagejRoi

    ImagejRoi.frompoints([[0, 0], [64, 0], [64, 40], [0, 40]]).tofile(tmp_path / "top.roi")
    mask = write_mask(tmp_path / "a.tif")
    for option, count in ("--roi", "1"), ("--exclude-roi", "2"):
        assert analyze(mask, "--out", out, option, tmp_path / "top.roi") == 0
        assert rows_of(out / "summary.csv")[0]["fiber_count"] == count


@pytest.mark.parametrize(
    ("options", "code", "word"),
    [(["--export", "pdf"], 2, "pdf"), (["--reference", "x"], 2, "groups"), (["--model", "nope"], 1, "no such model")],
)
def test_a_mistake_is_told_once_and_before_any_work(tmp_path, out, capsys, options, code, word):
    assert run(["analyze", *map(str, write_masks(tmp_path)), "--out", str(out), *options]) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert word in line and not out.exists()


def test_files_of_one_name_are_told_apart(tmp_path, out, capsys):
    names = "control/raw/a.tif", "treated/raw/a.tif", "treated/raw/b.tif", "treated/raw/b.tiff"
    first, *_, twin = (write_mask(tmp_path / "in" / name) for name in names)
    assert analyze(tmp_path / "in", "--out", out) == 0
    assert names_in(out) == ["control_a", "treated_a", "b", "b_2"]
    said = capsys.readouterr().out
    assert f"b_2 stands for {twin}" in said and str(first) not in said


def test_a_wildcard_that_the_shell_left_is_expanded(tmp_path, out):
    write_masks(tmp_path / "day [1]", ["a1", "a2", "b1"])
    assert analyze(tmp_path / "day [1]" / "a*.tif", "--out", out) == 0
    assert names_in(out) == ["a1", "a2"]
    assert analyze(tmp_path / "c*.tif", "--out", out) == 1


def test_a_file_is_no_result_folder(tmp_path, capsys):
    file = write_mask(tmp_path / "a.tif")
    assert analyze(file, "--out", file) == 2
    assert "is a file" in capsys.readouterr().err


@pytest.mark.parametrize(("option", "is_said"), [("--min-length", True), ("--pixel-size", False)])
def test_a_summary_that_mixes_settings_is_pointed_out(tmp_path, out, capsys, option, is_said):
    a, b = write_masks(tmp_path, "ab")
    assert analyze(a, "--out", out) == analyze(b, "--out", out, option, 3) == 0
    assert ("1 of them with other settings" in capsys.readouterr().out) == is_said


def test_a_workbook_follows_numbers_that_python_replaces(tmp_path, out):
    file = write_mask(tmp_path / "a.tif")
    assert analyze(file, "--out", out, "--export", "xlsx") == 0
    result = batch.analyze(file, Recipe(from_mask=True, pixel_size=2))
    result.save(out)
    summary = pl.read_excel(out / "results.xlsx", sheet_name="summary")
    assert summary["total_length_um"].to_list() == pytest.approx([result.summary["total_length_um"]])
