"""What is installed, and on what: the part of the self-test that goes into a bug report."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import fiberstudio
from fiberstudio.core.files import shipped
from fiberstudio.core.tiles import core_count
from fiberstudio.nn.device import choose_device
from fiberstudio.selftest import expect

_LIBRARIES = ("torch", "torchvision", "numpy", "scipy", "numba", "polars", "h5py", "tifffile", "zarr", "PySide6")
_READERS = ("czifile", "liffile", "nd2")
"""Of formats that cannot be written, so that loading them is all that can be checked."""
_NEEDS_NEWER_PYTHON = {"fiberstudio.io.olympus_oir"} if sys.version_info < (3, 12) else set()


def load_everything(_: Path) -> str:
    for module in pkgutil.walk_packages(fiberstudio.__path__, "fiberstudio."):
        if module.name not in _NEEDS_NEWER_PYTHON:
            import_module(module.name)
    expect((shipped("docs") / "install.md").is_file(), "the manual is missing")
    return ", ".join(f"{name} {import_module(name).__version__}" for name in (*_LIBRARIES, *_READERS))


def name_device(_: Path) -> str:
    device = choose_device()
    return f"{device.name} ({device.reason}), {core_count()} cores"
