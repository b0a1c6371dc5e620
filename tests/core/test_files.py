import errno
import os
import subprocess
import sys

import pytest

from fiberstudio.core import files
from fiberstudio.core.errors import InputError
from fiberstudio.results.ownership import Owner


@pytest.fixture
def scanner(monkeypatch):
    """Holds every file for its first two moves."""
    replace, tries = os.replace, {}

    def held(source, target):
        tries[source] = tries.get(source, 0) + 1
        if tries[source] < 3:
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(files, "PAUSES", (0, 0))
    return tries


def test_a_brief_hold_on_new_files_loses_nothing(tmp_path, scanner):
    with Owner(tmp_path / "out").replacing() as new:
        (new / "run.json").write_text("{}")
        with files.atomic_path(new / "fibers.csv") as draft:
            draft.write_text("finished")
    assert (tmp_path / "out" / "fibers.csv").read_text() == "finished" and set(scanner.values()) == {3}


def test_a_lasting_hold_names_the_file(tmp_path, scanner, monkeypatch):
    monkeypatch.setattr(files, "PAUSES", (0,))
    with pytest.raises(PermissionError, match=r"a\.csv"), files.atomic_path(tmp_path / "a.csv") as draft:
        draft.touch()
    assert not list(tmp_path.iterdir())


def test_the_form_of_windows_paths_that_has_no_limit():
    assert files.extended(r"C:\data\a") == files.extended(r"\\?\C:\data\a") == r"\\?\C:\data\a"
    assert files.extended(r"\\server\share\a") == r"\\?\UNC\server\share\a"


CRASH = """
import errno, fcntl, os, pathlib, sys
from fiberstudio.core.files import exclusive
def flock(*_): raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = flock
lock = exclusive(pathlib.Path(sys.argv[1]), "")
os._exit(0)
"""


@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.ENOLCK])
def test_a_share_without_locks_still_admits_one_program_at_a_time(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    subprocess.run([sys.executable, "-c", CRASH, tmp_path / "lock"], check=True)
    assert (tmp_path / "lock").exists()
    for _ in range(2):
        with files.holding(tmp_path / "lock", "Busy."), pytest.raises(InputError, match="Busy"):
            files.exclusive(tmp_path / "lock", "Busy.")
