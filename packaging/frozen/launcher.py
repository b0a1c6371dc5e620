"""Where the installed programs start, the console one and the windowed one."""

import faulthandler
import multiprocessing
import os
import sys
from pathlib import Path

from fiberstudio.core.files import user_folder

# Loops are compiled while the installer is built, for any processor of the last fifteen years: see numba_cache.py.
NUMBA_SETTINGS = {
    "NUMBA_CACHE_DIR": str(user_folder() / "compiled"),
    "NUMBA_CACHE_LOCATOR_CLASSES": "numba_cache.Locator",
    "NUMBA_CPU_NAME": "apple-m1" if sys.platform == "darwin" else "x86-64-v2",
    "NUMBA_CPU_FEATURES": "",
}


def was_double_clicked():
    """Windows then gives no streams at all. macOS and Linux give ones that nobody reads."""
    if sys.stdout is None or sys.stderr is None:
        return True
    return Path(sys.executable).stem.endswith("-window") and not sys.stderr.isatty()


def write_output_to(log):
    """Also that of Qt and other native code, which says why a window cannot open."""
    log.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout = sys.stderr = log.open("w", encoding="utf-8", buffering=1)
    for descriptor in 1, 2:
        os.dup2(sys.stderr.fileno(), descriptor)


def main():
    multiprocessing.freeze_support()
    os.environ.update(NUMBA_SETTINGS)
    # PyInstaller's libraries are loaded by now, and would break the browser or file manager that the window starts.
    os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
    if was_double_clicked():
        write_output_to(user_folder() / "output.log")
    faulthandler.enable()

    from fiberstudio.cli.app import main

    main()


if __name__ == "__main__":
    main()
