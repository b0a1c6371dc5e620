import errno
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.result import Identity
from fiberstudio.project.store import Project

KEEPS_SAVING = """
import itertools, sys
from pathlib import Path
import numpy as np
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Identity, RunRecord, Thumbnail, Tracing
from fiberstudio.project.store import Project

project = Project.open(Path(sys.argv[1])) if sys.argv[1:] else Project.new()
key = project.add_volume(Identity(path=str(Path("a.tif").absolute()), size=1, digest="d")).id
for turn in itertools.count(1):
    network = FiberNetwork.from_polylines(Frame((1, 9, 9)), [np.full((20_000, 3), turn)])
    thumbnail = Thumbnail(np.ones((1, 9, 9), np.float32), (1, 1, 1))
    project.store_result(key, Tracing(str(turn), network, thumbnail, RunRecord()))
    project.autosave()
    if sys.argv[1:] and turn % 2:
        project.save()
    print(turn, flush=True)
"""


@contextmanager
def other_program(*arguments):
    """Saves over and over until it is killed, on leaving."""
    with subprocess.Popen([sys.executable, "-c", KEEPS_SAVING, *arguments], stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout.readline()
            yield program
        finally:
            program.kill()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "lab").mkdir()
    with Project.new() as project:
        project.change_settings(None, threshold=0.3)
        project.save(tmp_path / "lab" / "p.fiberproj")
    return project.path


@pytest.mark.parametrize("seed", range(4))
def test_a_second_program_is_refused_and_a_kill_during_a_save_loses_nothing(path, seed):
    with other_program(path) as program:
        with pytest.raises(InputError, match="open in another FiberStudio"):
            Project.open(path)
        time.sleep(random.Random(seed).uniform(0, 0.1))
        program.kill()
        finished = int([b"1", *program.stdout.read().split()][-1])
    with Project.open(path) as project:
        tracing = project.load_result(project.volumes[0].result)
        assert int(tracing.name) >= finished and (tracing.network.points == int(tracing.name)).all()
        assert project.recipe.threshold == 0.3
        project.save()
        assert len(list(project.folder.glob("results/*"))) == 1


def test_an_untitled_project_is_recovered_once_its_program_is_gone():
    with other_program():
        assert Project.abandoned() is None
    project = Project.abandoned()
    assert project.untitled and project.modified and len(project.load_result(project.volumes[0].result).network) == 1
    project.close()
    assert Project.abandoned() is None


def test_a_damaged_autosave_leaves_the_saved_state(path):
    with Project.open(path) as project:
        project.change_settings(None, threshold=0.9)
    autosave = project.folder / "autosave.json"
    autosave.write_bytes(autosave.read_bytes()[:-20])
    with Project.open(path) as project:
        assert project.recipe.threshold == 0.3


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_keeps_the_file_and_the_changes(path, tmp_path, monkeypatch, code):
    def refuse(_):
        raise OSError(code, os.strerror(code))

    before = path.read_bytes()
    with Project.open(path) as project:
        project.add_volume(Identity(path="a.tif", size=1, digest="d"))
        with monkeypatch.context() as disk:
            disk.setattr(os, "fsync", refuse)
            for target in (path, tmp_path / "other.fiberproj"):
                with pytest.raises(OSError) as failure:
                    project.save(target)
                assert describe(failure.value) == f"{target}: {os.strerror(code)}."
        assert path.read_bytes() == before and project.path == path and project.modified
        assert not list(tmp_path.rglob("*.partial*")) and not (tmp_path / "other.fiberproj").exists()
        project.save(tmp_path / "other.fiberproj")
        assert not project.modified


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let a folder with a held lock be removed")
def test_work_can_be_saved_elsewhere_when_the_folder_vanishes(path, tmp_path):
    with Project.open(path) as project:
        project.change_settings(None, threshold=0.8)
        shutil.rmtree(path.parent)
        with pytest.raises(OSError, match=r"p\.fiberproj"):
            project.save()
        project.save(tmp_path / "rescued.fiberproj")
    with Project.open(tmp_path / "rescued.fiberproj") as project:
        assert project.recipe.threshold == 0.8


def test_saving_over_a_project_that_is_open_elsewhere_is_refused(path):
    with Project.open(path), Project.new() as other, pytest.raises(InputError, match="open in another"):
        other.save(path)
