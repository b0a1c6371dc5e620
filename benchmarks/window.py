"""How quickly the window answers on a large volume: python -m benchmarks.window FILE [FILE ...] [--full]

Each file gets a fresh process and real drop, key and mouse events. A time ends when the answer has been painted.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def report(what, values, target=None, unit="s"):
    """The worst case is what meets or misses the target."""
    values = values if isinstance(values, list) else [values]
    usual = f"  (median of {len(values)}: {statistics.median(values):.3f})" if len(values) > 1 else ""
    verdict = "" if target is None else f"{'meets' if max(values) <= target else 'MISSES'} {target:g} {unit}"
    print(f"  {what:<48}{max(values):8.3f} {unit:<3}{verdict:<14}{usual}", flush=True)


def in_this_process(path, launched, full):
    import fiberstudio.cli.app  # noqa: F401  (the command pays for it)
    from fiberstudio.gui.app import start

    window = start()
    window.repaint()
    sys.excepthook = sys.__excepthook__
    up = time.time() - launched
    from benchmarks.window_driver import Driver

    report("window up", up, 1.5)
    driver = Driver(window, report)
    try:
        driver.view(path)
        driver.spectrum()
        driver.memory()
        driver.preview()
        driver.analyse(to_the_end=False)
        if full:
            driver.analyse(to_the_end=True)
            driver.explore_result()
    finally:
        window.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--full", action="store_true", help="also run a whole analysis, and work with its result")
    parser.add_argument("--launched", type=float, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.launched:
        in_this_process(given.files[0], given.launched, given.full)
        return
    for path in given.files:
        print(path.name, flush=True)
        with tempfile.TemporaryDirectory() as home:
            command = [sys.executable, "-m", "benchmarks.window", path, "--launched", str(time.time())]
            subprocess.run(command + ["--full"] * given.full, env=os.environ | {"FIBERSTUDIO_HOME": home}, check=True)


if __name__ == "__main__":
    main()
