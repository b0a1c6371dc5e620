"""Install what was packed, as a user would, and prove that it works with no Python at hand."""

import csv
import math
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from product import CONSOLE, ROOT, WINDOWED, call, require

AWKWARD_NAME = "Zoë's lab é μ"


def check(build, installer, volume):
    with tempfile.TemporaryDirectory(dir=build.work) as scratch:
        folder = Path(scratch) / AWKWARD_NAME
        folder.mkdir()
        home = folder / "home"
        checkout = [build.python, "-m", "fiberstudio"]
        if not volume:
            call(*checkout, "simulate", "--out", folder / "tissue", "--shape", "8,256,256", "--seed", 1)
            volume = min((folder / "tissue").glob("*.tif"))
        expected = total_length(checkout, volume, folder / "checkout")

        bare = {**without_python(os.environ), "FIBERSTUDIO_HOME": str(home)}
        with installer.installed(build, folder / "program", bare) as programs:
            found = total_length([programs / CONSOLE], volume, folder / "installed", env=bare, cwd=folder)
            print(f"Total length on {volume.name}: {found} installed, {expected} from the checkout")
            require(math.isclose(found, expected, rel_tol=0.01), "the total lengths differ by more than 1%")
            export_older_project(programs / CONSOLE, folder / "older", bare)
            selftest = subprocess.run([programs / CONSOLE, "selftest"], env=bare, cwd=folder, stdout=subprocess.PIPE)
            print(report := selftest.stdout.decode(errors="replace"), flush=True)
            require(selftest.returncode == 0, "the self-test")
            require("Compiling" not in report, "something that numba cannot cache was compiled on the user's time")
            selftest_without_output(programs / WINDOWED, home, bare)

            shipped = {file.name for file in programs.parent.rglob("*.nbc")}
            used = {file.name for file in home.rglob("*.nbc")}
            require(shipped and used == shipped, f"loops were compiled on the user's time: {sorted(used - shipped)}")
    print("The installed program passed every check.")


def without_python(environment):
    """Only what a desktop session has, so that nothing missing from the bundle is found elsewhere."""
    dropped = ("PATH", "PYTHON", "LD_", "DYLD_", "CONDA", "VIRTUAL_ENV", "WINEPATH")
    kept = {name: value for name, value in environment.items() if not name.upper().startswith(dropped)}
    return {**kept, "PATH": str(Path(environment["SYSTEMROOT"], "System32")) if os.name == "nt" else os.devnull}


def total_length(program, volume, out, **options):
    call(*program, "analyze", volume, "--out", out, **options)
    with (out / "summary.csv").open(encoding="utf-8-sig") as table:
        summary = next(csv.DictReader(table))
    return float(summary.get("total_length_um") or summary["total_length_px"])


def export_older_project(program, lab, environment):
    """The tests' project of version 0.1.0, with its corrections, must give the traces that it gave then."""
    with zipfile.ZipFile(ROOT / "tests" / "stored" / "version1.zip") as archive:
        archive.extractall(lab)
    call(program, "analyze", lab / "study.fiberproj", "--out", lab / "again", env=environment, cwd=lab)
    then, now = (
        {file.parent.name: file.read_text("utf-8") for file in (lab / results).glob("*/traces.csv")}
        for results in ("results", "again")
    )
    require(then and now == then, "a project of version 0.1.0 gives other traces than it did")


def selftest_without_output(program, home, environment):
    """As after a double-click, when there is nowhere to print. The launcher then writes to output.log."""
    if os.name == "nt":
        no_streams = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESTDHANDLES)
        no_streams.hStdInput = no_streams.hStdOutput = no_streams.hStdError = 0
        call(program, "selftest", env=environment, startupinfo=no_streams)
    else:
        call("/bin/sh", "-c", 'exec "$0" selftest <&- >&- 2>&-', program, env=environment)
    require("checks passed" in (home / "output.log").read_text("utf-8"), "the windowed program left no report")
