"""The licences of what the installers bundle, in one text."""

import os
import sys
from importlib.metadata import distributions
from pathlib import Path

from product import HERE

_BUILD_TOOLS = {"altgraph", "fiberstudio", "macholib", "pefile", "pip", "pywin32-ctypes"}
_LICENCE_NAMES = ("licen", "copying", "notice", "eula")
_INTRODUCTION = """FiberStudio is distributed with the software below, each part under its own licence.

Qt and PySide6 are used unchanged, under the GNU Lesser General Public License, version 3. They are separate shared
libraries in the program's folder, which you may replace. Their source is at https://download.qt.io/official_releases/.
"""


def notices(system_libraries):
    """For the packages of this environment, which holds nothing but the product and PyInstaller."""
    sections = {
        "Third-party notices": _INTRODUCTION,
        f"Python {sys.version.split()[0]}": _python_licence(),
        "Unchanged libraries of the system that built this program": "\n".join(sorted(system_libraries)),
        **{file.stem: _text(file) for file in sorted((HERE / "licences").iterdir())},
    }
    for package in sorted(distributions(), key=lambda package: package.name.lower()):
        if package.name not in _BUILD_TOOLS:
            sections[f"{package.name} {package.version}"] = _terms(package)
    return "".join(f"{'=' * 79}\n{title}\n{'=' * 79}\n\n{text.strip()}\n\n" for title, text in sections.items())


def _python_licence():
    places = [Path(sys.base_prefix), Path(os.__file__).parent]
    return _text(next(file for place in places for file in place.glob("LICENSE*.txt")))


def _terms(package):
    stated = [package.metadata.get("License-Expression") or package.metadata.get("License") or ""]
    stated += [line for line in package.metadata.get_all("Classifier", []) if line.startswith("License")]
    texts = [_text(file.locate()) for file in package.files if _is_licence(file)]
    return "\n\n".join(dict.fromkeys([*stated, *texts]))


def _is_licence(file):
    named = any(part.lower().startswith(_LICENCE_NAMES) for part in file.parts)
    return named and file.suffix not in {".py", ".pyc", ".pyi"}


def _text(file):
    return Path(file).read_text("utf-8", errors="replace")
