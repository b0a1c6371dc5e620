"""run.py, with its child processes recorded instead of started."""

import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import run

ROOT = run.ROOT


@pytest.fixture
def commands(tmp_path, monkeypatch):
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv").mkdir()
    monkeypatch.setattr(run, "ROOT", tmp_path)
    monkeypatch.setattr(run, "VENV", tmp_path / ".venv")
    started = []
    monkeypatch.setattr(run.subprocess, "call", lambda command, **_: started.append(list(map(str, command))) or 0)
    return started


def test_it_installs_once_and_again_when_a_version_changes(commands, tmp_path):
    run.install()
    assert commands[-1][-4:] == ["-c", "constraints.txt", "-e", ".[dev]"]
    commands.clear()
    run.install()
    assert not commands
    (tmp_path / "constraints.txt").write_text("numpy==3")
    run.install()
    assert commands


def test_a_failed_installation_is_tried_again(commands, monkeypatch):
    with monkeypatch.context() as failing, pytest.raises(SystemExit, match="installation failed"):
        failing.setattr(run.subprocess, "call", lambda *_, **__: 1)
        run.install()
    run.install()
    assert commands


def test_an_update_of_any_file_forgets_every_compiled_loop(commands, tmp_path):
    source, loop = tmp_path / "fiberstudio/callee.py", tmp_path / "fiberstudio/__pycache__/caller.walk-9.py311.nbi"
    loop.parent.mkdir(parents=True)
    source.touch()
    run.forget_compiled_loops()
    loop.touch()
    run.forget_compiled_loops()
    assert loop.exists()
    os.utime(source, (0, source.stat().st_mtime + 60))
    run.forget_compiled_loops()
    assert not loop.exists()


def test_one_failing_check_fails_the_run_and_the_others_still_run(monkeypatch):
    started = []

    def call(command, **_):
        started.append(Path(command[0]).stem)
        return int(started[-1] == "mypy")

    monkeypatch.setattr(run.subprocess, "call", call)
    assert run.test([]) == "Failed: mypy"
    assert set(started) == {"ruff", "mypy", "lint-imports", "pytest"}


@pytest.mark.parametrize("user", [0, 1000])
def test_root_gets_qts_libraries_and_others_the_line_that_installs_them(user, commands, monkeypatch, capsys):
    monkeypatch.setattr(run, "loads", lambda library: library != "libEGL.so.1")
    monkeypatch.setattr(run.shutil, "which", lambda name: name)
    monkeypatch.setattr(run.os, "geteuid", lambda: user, raising=False)
    run.provide_qt_libraries()
    line = "apt-get install -y --no-install-recommends libegl1"
    assert (line.split() in commands) == (user == 0)
    assert (f"sudo {line}\n" in capsys.readouterr().err) == (user != 0)


def test_every_requirement_has_a_tested_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    required = [*project["dependencies"], *extras["dev"], *extras["cluster"], *extras["installer"]]
    names = {
        re.match(r"[\w-]+", requirement)[0].lower()
        for requirement in required
        if not re.match(r"[\w-]+==", requirement)
    }
    pinned = set(re.findall(r"^([\w-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    assert names <= pinned
    assert not any(name.startswith("opencv") for name in pinned)
