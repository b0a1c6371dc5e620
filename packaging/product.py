"""What is being built, and where. Only the standard library: this runs before anything is installed."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
NAME = "FiberStudio"
CONSOLE, WINDOWED = "fiberstudio", "fiberstudio-window"
"""The two programs. Their names must differ by more than case."""


def call(*command, **options):
    print("+", shlex.join(map(str, command)), flush=True)
    return subprocess.run(list(map(str, command)), check=True, **options)


def require(condition, failure):
    if not condition:
        raise SystemExit(f"Failed: {failure}")


@dataclass(frozen=True)
class Build:
    system: str
    cuda: bool = False
    base: Path = ROOT

    @property
    def work(self):
        return self.base / "build" / (self.system + "-cuda" * self.cuda)

    @property
    def python(self):
        return self.work / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def frozen(self):
        return self.work / "frozen" / (f"{NAME}.app" if self.system == "macos" else NAME)

    @property
    def facts(self):
        """What the spec learnt from the package: its version, and the suffixes of its files."""
        return json.loads((self.work / "facts.json").read_text())

    def output(self, ending):
        (self.base / "dist").mkdir(exist_ok=True)
        return self.base / "dist" / f"{NAME}-{self.facts['version']}{'-cuda' * self.cuda}-{ending}"
