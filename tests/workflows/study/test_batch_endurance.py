import errno
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fiberstudio.cli.app import run
from fiberstudio.core.errors import Cancelled
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.results.folder import UNFINISHED, hold_folder
from fiberstudio.results.record import saved_runs
from fiberstudio.workflows.study import run as batch
from fiberstudio.workflows.study.run import run_study
from tests.workflows.study.study_helpers import analyze, contents, names_in, write_mask, write_masks

KILLED_AT_A_MOVE = """
import os, sys
from fiberstudio.cli.app import run

moves = int(sys.argv[1])
def count(event, arguments):
    global moves
    if event == "os.rename" and (moves := moves - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
run(sys.argv[2:])
"""


@pytest.fixture
def done(tmp_path):
    """A finished batch: its inputs, its results and what they hold."""
    write_masks(tmp_path / "in")
    assert analyze(tmp_path / "in", "--out", tmp_path / "out") == 0
    return tmp_path / "in", tmp_path / "out", contents(tmp_path / "out")


def refuse_moves(monkeypatch, number, when):
    """Tests may run as root, whom permissions do not stop, and only Windows locks open files."""
    for name in "rename", "replace":
        real = getattr(Path, name)

        def move(source, target, real=real):
            if when(source) or when(Path(target)):
                raise OSError(number, os.strerror(number), str(source))
            return real(source, target)

        monkeypatch.setattr(Path, name, move)


def test_killed_at_random_moments_it_resumes_to_the_same_tables(done, tmp_path):
    inputs, out, _ = done
    options = ["--from-mask", "--pixel-size", "2"]
    assert analyze(inputs, "--out", tmp_path / "clean", *options) == 0
    for moves in random.Random(1).sample(range(2, 24), 2):
        command = [sys.executable, "-c", KILLED_AT_A_MOVE, str(moves), "analyze", inputs, "--out", out, *options]
        assert subprocess.run(command, capture_output=True).returncode in (-9, 9)
        assert (out / UNFINISHED).exists() and not (out / "summary.csv").exists()
        for name, saved in saved_runs(out).items():
            tables = contents(out / name, "*.csv")
            is_new = tables == contents(tmp_path / "clean" / name, "*.csv")
            assert is_new == (saved.recipe.pixel_size == 2)
    assert analyze(inputs, "--out", out, *options) == 0
    assert contents(out, "*.csv") == contents(tmp_path / "clean", "*.csv")
    assert {path.name for path in out.rglob("*")} == {path.name for path in (tmp_path / "clean").rglob("*")}


def test_a_cancelled_batch_keeps_what_it_finished_and_cannot_be_compared(tmp_path, capsys):
    samples, out = [Sample(file=str(file)) for file in write_masks(tmp_path / "in")], tmp_path / "out"
    progress = Progress()
    with pytest.raises(Cancelled):
        run_study(samples, Recipe(from_mask=True), out, on_outcome=lambda _: progress.cancel(), progress=progress)
    assert (out / UNFINISHED).exists() and not (out / "summary.csv").exists()
    (tmp_path / "s.csv").write_text("file,tissue,group\na,1,x\nb,2,y\n")
    assert run(["compare", str(out), "--samples", str(tmp_path / "s.csv")]) == 1
    assert "did not finish" in capsys.readouterr().err
    result = run_study(samples, Recipe(from_mask=True), out)
    assert [outcome.was_there for outcome in result.outcomes] == [True, False, False]
    assert not (out / UNFINISHED).exists()


@pytest.mark.parametrize(
    ("number", "when"),
    [
        (errno.ENOSPC, lambda path: path.name == "traces.csv"),
        (errno.EROFS, lambda path: True),
        (errno.EACCES, lambda path: True),
    ],
    ids=["full", "read-only drive", "read-only folder"],
)
def test_nowhere_to_write_stops_at_once_and_changes_nothing(done, monkeypatch, capsys, number, when):
    inputs, out, before = done
    refuse_moves(monkeypatch, number, when)
    assert analyze(inputs, "--out", out, "--pixel-size", 2) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert os.strerror(number) in line and str(out) in line
    assert contents(out) == before


def test_a_table_open_in_excel_keeps_its_volume_out_of_the_summary(done, monkeypatch, capsys):
    inputs, out, _ = done
    before = contents(out / "b")
    refuse_moves(monkeypatch, errno.EACCES, lambda path: path == out / "b" / "fibers.csv")
    assert analyze(inputs, "--out", out, "--pixel-size", 2) == 1
    assert "fibers.csv could not be written" in capsys.readouterr().err
    assert contents(out / "b") == before and names_in(out) == ["a", "c"]


def test_a_summary_open_in_excel_is_marked_and_written_by_the_next_run(done, monkeypatch, capsys):
    inputs, out, before = done
    with monkeypatch.context() as patch:
        refuse_moves(patch, errno.EACCES, lambda path: path.name == "summary.csv")
        assert analyze(inputs, "--out", out, "--pixel-size", 2) == 1
    error = capsys.readouterr().err
    assert "summary.csv" in error and "Excel" in error
    assert (out / "summary.csv").read_bytes() == before["summary.csv"] and (out / UNFINISHED).exists()
    assert analyze(inputs, "--out", out, "--pixel-size", 2) == 0
    assert capsys.readouterr().out.count("finished earlier") == 3 and not (out / UNFINISHED).exists()


def during_analysis_of(name, act, monkeypatch):
    real = batch.analyze

    def analyse(volume, recipe, progress):
        if volume.name == name:
            act(volume.path)
        return real(volume, recipe, progress=progress)

    monkeypatch.setattr(batch, "analyze", analyse)


def test_a_result_folder_that_vanishes_is_noticed(tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    during_analysis_of("b", lambda _: shutil.rmtree(out), monkeypatch)
    assert analyze(*write_masks(tmp_path), "--out", out) == 1
    assert "vanished" in capsys.readouterr().err and names_in(out) == ["b", "c"]


@pytest.mark.parametrize(
    ("act", "word"), [(lambda path: write_mask(path, lines=4), "changed"), (Path.unlink, "removed")]
)
def test_a_source_that_changes_midway_leaves_the_earlier_result(done, monkeypatch, capsys, act, word):
    inputs, out, before = done
    during_analysis_of("b", act, monkeypatch)
    assert analyze(inputs / "b.tif", "--out", out, "--redo") == 1
    assert word in capsys.readouterr().err and contents(out) == before


def test_a_disconnected_drive_loses_nothing(done):
    inputs, out, before = done
    shutil.rmtree(inputs)
    inputs.mkdir()
    assert analyze(inputs, "--out", out) == 1
    assert contents(out) == before


def test_two_programs_cannot_write_one_folder(done, capsys):
    inputs, out, before = done
    with hold_folder(out):
        assert analyze(inputs, "--out", out, "--redo") == 1
    assert "another FiberStudio" in capsys.readouterr().err and contents(out) == before


def test_a_graphics_card_that_runs_out_of_memory_leaves_the_earlier_result(done, monkeypatch, capsys, request):
    import torch

    from fiberstudio.nn import predict

    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    # A model that is loaded meanwhile would keep the fault.
    request.addfinalizer(predict._load.cache_clear)

    inputs, out, before = done
    monkeypatch.setattr("fiberstudio.nn.field_net.FieldNet.wiring", exhausted)
    assert run(["analyze", str(inputs / "a.tif"), "--out", str(out)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.tif" in line and "smaller block size" in line
    assert contents(out) == before
