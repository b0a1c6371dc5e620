"""Install FiberStudio into .venv, once, and run it.

python3 run.py demo        analyse a simulated tissue
python3 run.py test        the checks and the tests; further arguments go to pytest
python3 run.py ARGUMENTS   the same as `fiberstudio ARGUMENTS`
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
CHECKS = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]
# Two processes, since each holds every library in memory.
# Stealing keeps neighbouring tests together, so few fixtures are made twice.
ALL_TESTS = ["pytest", "--numprocesses", "auto", "--maxprocesses", "2", "--dist", "worksteal", "--durations", "10"]

# What Qt's wheel expects of a Linux system, and the Debian package that has it.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def program(name, environment=VENV):
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


def set_up(*command):
    """Set-up speaks on standard error, so that `--json` still prints JSON alone."""
    return subprocess.call(command, stdout=sys.stderr, cwd=ROOT) == 0


def loads(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def provide_qt_libraries():
    missing = [library for library in QT_LIBRARIES if not loads(library)]
    if not missing:
        return
    if shutil.which("apt-get"):
        command = ["apt-get", "install", "-y", "--no-install-recommends", *map(QT_LIBRARIES.get, missing)]
        if os.geteuid() == 0 and set_up("apt-get", "update") and set_up(*command):
            return
    else:
        command = ["dnf", "install", *(f"'{library}()(64bit)'" for library in missing)]
    print("The window needs system libraries. Install them with: sudo", *command, file=sys.stderr)


def install():
    """Does nothing while the requirements and the checkout's place stay the same."""
    stamp = VENV / "installed"
    requirements = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    wanted = hashlib.sha256(b"".join([bytes(ROOT), *requirements])).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing FiberStudio into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    if not (
        (program("pip").exists() or set_up(sys.executable, "-m", "venv", VENV))
        and set_up(program("python"), "-m", "pip", "install", "-c", "constraints.txt", "-e", ".[dev]")
    ):
        sys.exit("The installation failed: see the message above, then run this command again.")
    stamp.write_text(wanted)


def forget_compiled_loops():
    """numba would keep a loop whose own file is unchanged, although an update changed what it calls."""
    stamp, package = VENV / "compiled", ROOT / "fiberstudio"
    newest = str(max(path.stat().st_mtime_ns for path in package.rglob("*.py")))
    if not stamp.exists() or stamp.read_text() != newest:
        for path in package.rglob("*.nb[ic]"):
            path.unlink(missing_ok=True)
        stamp.write_text(newest)


def test(arguments):
    """Runs every step, so that one run shows every failure. With arguments, only pytest runs."""
    steps = [["pytest", *arguments]] if arguments else [*CHECKS, ALL_TESTS]
    failed = [" ".join(step) for step in steps if subprocess.call([program(step[0]), *step[1:]], cwd=ROOT)]
    return f"Failed: {', '.join(failed)}" if failed else 0


def main(arguments):
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        versions = "{}.{} to {}.{}".format(*OLDEST_PYTHON, *NEWEST_PYTHON)
        return f"The tested libraries need Python {versions}, and this is {sys.version.split()[0]}."
    if sys.platform == "linux":
        provide_qt_libraries()
    install()
    forget_compiled_loops()
    if arguments[:1] == ["test"]:
        return test(arguments[1:])
    command = [str(program("fiberstudio")), *arguments]
    # Windows has no exec; elsewhere it lets Ctrl+C and a cluster's signals reach the program itself.
    return subprocess.call(command) if os.name == "nt" else os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
