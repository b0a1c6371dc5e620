"""The Windows installer: packing it with NSIS, and installing it for the check."""

import os
import shutil
from itertools import groupby
from pathlib import Path, PureWindowsPath

from product import CONSOLE, WINDOWED, call
from windows.trial import installed

__all__ = ["installed", "pack"]

PART_BYTES = 1_900_000_000
"""Before compression. NSIS stops at 2 GB, and so do a GitHub release's files."""


def pack(build):
    _pack_older_version(build)
    return make_setup(build.frozen, build.output("setup.exe"), build.facts, build.work)


def make_setup(folder, setup, facts, work, part_bytes=PART_BYTES):
    """Returns setup.exe and the further parts, if any, that must lie beside it."""
    first, *others = split(folder, part_bytes)
    parts = [setup.with_name(f"{setup.stem}-part{number}.bin") for number in range(2, len(others) + 2)]
    for part, files in zip(parts, others, strict=True):
        _compile("part.nsi", part, _files_macro(folder, files), work)
    names = {
        "VERSION": facts["version"],
        "PROJECT_SUFFIX": facts["project_suffix"],
        "ICON": work / "icon.ico",
        "CONSOLE": CONSOLE,
        "WINDOWED": WINDOWED,
    }
    definitions = [
        *(f'!define {name} "{value}"' for name, value in names.items()),
        *_files_macro(folder, first),
        *_each_macro("EachPart", [part.name for part in parts]),
        *_each_macro("EachVolumeSuffix", facts["volume_suffixes"]),
    ]
    _compile("setup.nsi", setup, definitions, work)
    return [setup, *parts]


def split(folder, part_bytes):
    """The programs come first: they mark the folder as ours, so that an interrupted installation can be repeated."""
    parts, room = [[]], part_bytes
    for file in sorted(filter(Path.is_file, folder.rglob("*")), key=lambda file: (file.parent.parts, file.name)):
        size = file.stat().st_size
        if size > room and parts[-1]:
            parts.append([])
            room = part_bytes
        parts[-1].append(file)
        room -= size
    return parts


def _files_macro(folder, files):
    yield "!macro Files"
    for parent, siblings in groupby(files, lambda file: file.parent):
        yield f'SetOutPath "{PureWindowsPath("$INSTDIR", parent.relative_to(folder))}"'
        yield from (f'File "{file}"' for file in siblings)
    yield "!macroend"


def _each_macro(name, values):
    return [f"!macro {name} action", *(f'!insertmacro ${{action}} "{value}"' for value in values), "!macroend"]


def _compile(script, target, definitions, work):
    # Debian's NSIS can make 64-bit installers, which run under Wine without its 32-bit half.
    processor = "x86" if os.name == "nt" else "amd64"
    body = Path(__file__).with_name(script)
    settings = [f"Target {processor}-unicode", "SetCompressor lzma", f'OutFile "{target}"']
    lines = [*settings, *definitions, f'!include "{body}"']
    (work / script).write_text("\n".join(lines), "utf-8-sig")
    call("makensis", "-V2", "-WX", work / script)


def _pack_older_version(build):
    """A stand-in for the check to upgrade from. It is in parts, so that every build tries those too."""
    folder = build.work / "older" / "files"
    shutil.rmtree(folder.parent, ignore_errors=True)
    (folder / "_internal").mkdir(parents=True)
    for name in (f"{WINDOWED}.exe", "_internal/outdated.dll"):
        (folder / name).write_text("old")
    make_setup(
        folder, folder.with_name("older-setup.exe"), {**build.facts, "version": "0.0.1"}, build.work, part_bytes=3
    )
