"""The Linux archive: packing it, and unpacking it for the check."""

import os
import platform
import shutil
from contextlib import contextmanager
from pathlib import Path

from product import NAME, ROOT, WINDOWED, call, require

_HERE = Path(__file__).parent


def _archive(build):
    return build.output(f"linux-{platform.machine()}.tar.zst")


def pack(build):
    add_desktop_files(build.frozen)
    call(
        "tar", "--create", "--zstd", "--owner=0", "--group=0", "--file", _archive(build), NAME, cwd=build.frozen.parent
    )
    return [_archive(build)]


def add_desktop_files(folder):
    (folder / "desktop").mkdir(exist_ok=True)
    shutil.copy(_HERE / "add-to-menu.sh", folder)
    for file in (_HERE / "fiberstudio.desktop", _HERE / "fiberstudio.xml", ROOT / "resources/icons/fiberstudio.svg"):
        shutil.copy(file, folder / "desktop")


@contextmanager
def installed(build, folder, environment):
    folder.mkdir()
    call("tar", "--extract", "--file", _archive(build), cwd=folder)
    programs, data = folder / NAME, folder / "share"
    call(programs / "add-to-menu.sh", env={**os.environ, "XDG_DATA_HOME": str(data)})
    call("desktop-file-validate", data / "applications" / "fiberstudio.desktop")
    require(str(programs / WINDOWED) in (data / "applications" / "fiberstudio.desktop").read_text(), "no menu entry")
    call("chmod", "-R", "a-w", programs)
    before = set(programs.rglob("*"))
    yield programs
    require(set(programs.rglob("*")) == before, "the program wrote into its own folder")
