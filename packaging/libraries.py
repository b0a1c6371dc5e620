"""Corrections to the list of shared libraries that PyInstaller finds."""

import sys
from fnmatch import fnmatch
from pathlib import Path

_LEFT_OUT = [
    # Part of Windows 10 and later.
    "ucrtbase.dll",
    "api-ms-win-*",
    # The system's own are at least as new, and its graphics drivers need them.
    "libstdc++.so.6",
    "libgcc_s.so.1",
    # Nothing is drawn with OpenGL.
    "opengl32sw.dll",
]
_VISUAL_CPP = ["vcruntime140.dll", "vcruntime140_*.dll", "msvcp140.dll", "msvcp140_*.dll", "vcomp140.dll"]


def tidied(binaries):
    """Entries are PyInstaller's (place in the bundle, source, kind)."""
    kept = [entry for entry in binaries if not _matches(entry[0], _LEFT_OUT)]
    return _with_newest_runtime(kept) if sys.platform == "win32" else kept


def _with_newest_runtime(binaries):
    """A process uses the first copy of Microsoft's runtime that it loads, and with an old one torch fails to start.

    Python's own folder is searched too, because under Wine PyInstaller finds only Wine's imitations and drops them.
    """
    copies = [Path(source) for _, source, _ in binaries] + list(Path(sys.base_prefix).iterdir())
    runtime = sorted((file for file in copies if _matches(file, _VISUAL_CPP)), key=_linker_version)
    newest = {file.name.lower(): file for file in runtime}
    others = [entry for entry in binaries if not _matches(entry[0], _VISUAL_CPP)]
    return others + [(name, str(file), "BINARY") for name, file in newest.items()]


def _linker_version(library):
    import pefile

    with pefile.PE(library, fast_load=True) as image:
        return image.OPTIONAL_HEADER.MajorLinkerVersion, image.OPTIONAL_HEADER.MinorLinkerVersion


def _matches(path, patterns):
    return any(fnmatch(Path(path).name.lower(), pattern) for pattern in patterns)
