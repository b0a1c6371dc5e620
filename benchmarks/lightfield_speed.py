"""Light-field speed and memory: python -m benchmarks.lightfield_speed [--paper]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from fiberstudio.core.sample import Sample
from fiberstudio.lightfield.refocus import focal_stack
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import LightField, grid_positions
from fiberstudio.workflows.lightfield.batch import segment_batch
from fiberstudio.workflows.lightfield.captures import find_lenslets, read_frame


def refocusing():
    positions, disparities = grid_positions("5x5"), np.linspace(-5, 5, 16)
    field = LightField.of(np.random.default_rng(0).random((25, 512, 512)), positions)
    focal_stack(field, disparities[:1])
    started = time.process_time()
    focal_stack(field, disparities)
    ours = time.process_time() - started
    for disparity in disparities:
        pairs = zip(field.views, positions, strict=True)
        np.mean([ndimage.shift(view, -disparity * position, order=1) for view, position in pairs], axis=0)
    print(f"Focal stack: {(time.process_time() - started - ours) / ours:.0f} times scipy.ndimage.shift and a mean")


def command(*arguments):
    """Wall time, processor time and peak memory of a whole process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fiberstudio", "lightfield", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, busy = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s ({busy:.1f} s of processor time), {usage.ru_maxrss / 1e6:.2f} GB"


def series(count=4):
    """Processor time for each frame of a series, in one process."""
    with tempfile.TemporaryDirectory() as scratch:
        command("simulate", "--out", scratch, "--size", 320, "--grid", "hex7", "--disparity", "-16:15.5:0.5")
        film = Path(scratch, "film.tif")
        frames = np.array([tifffile.imread(Path(scratch, "frame.tif"))] * count)
        tifffile.imwrite(film, frames, imagej=True, metadata={"axes": "TYX"})
        lenslets = find_lenslets(read_frame(Path(scratch, "white.tif")), "white")
        marks = [time.process_time()]
        batch = segment_batch(
            [Sample(file=str(film))],
            LightFieldSettings(),
            lenslets,
            Path(scratch, "result"),
            every_time=True,
            on_outcome=lambda _: marks.append(time.process_time()),
        )
        assert not batch.failures
        print("A series, seconds of processor time a frame:", ", ".join(f"{each:.1f}" for each in np.diff(marks)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", action="store_true", help="also time the paper's route, which takes minutes")
    routes = ["volume", "paper"] if parser.parse_args().paper else ["volume"]
    series()
    refocusing()
    for grid, size, disparity in [("hex7", 683, "-16:15.5:0.5"), ("5x5", 512, "-12:12:0.12")]:
        with tempfile.TemporaryDirectory() as scratch:
            shared = "--grid", grid, "--disparity", disparity
            command("simulate", "--out", scratch, "--size", size, *shared)
            for route in routes:
                views, out = Path(scratch, "views.tif"), Path(scratch, "result")
                cost = command("segment", views, "--out", out, "--route", route, "--binning", 1, *shared)
                print(f"{grid}, {size} px, disparity {disparity}, route {route}: {cost}", flush=True)


if __name__ == "__main__":
    main()
