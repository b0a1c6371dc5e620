"""`analyze` from file to CSV, beside the published pipeline and the peers: python -m benchmarks.speed FOLDER [PART ...]

The simulated volumes are kept in FOLDER. Every `analyze` is a whole process, start-up included; the slow
contenders are timed on a crop of the same volume, after a warm-up and without reading or writing.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import peers
from fiberstudio import open_volume
from fiberstudio.core.frame import Frame
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.simulate import simulate

FULL_SIZE = (48, 5400, 9300)
TENTH = (48, 1708, 2940)


def tissue_file(folder, shape, file_format="tif"):
    """Tissue that fills the frame, with fibers too thin to be shrunk."""
    place = folder / "x".join(map(str, shape))
    image = place / f"tissue.{file_format}"
    return image if image.exists() else simulate(Tissue(shape=shape, seed=7), place, file_format=file_format)


def run_analyze(source, out):
    """Seconds and peak gigabytes."""
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "fiberstudio", "analyze", str(source), "--out", str(out)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"analyze failed on {source}")
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(folder, shape, file_format="tif"):
    seconds, gigabytes = run_analyze(tissue_file(folder, shape, file_format), folder / "out")
    run = json.loads((folder / "out/tissue/run.json").read_text())
    stages = ", ".join(f"{stage} {spent:.1f}" for stage, spent in run["timings"].items())
    rate = math.prod(shape) / seconds / 1e6
    print(
        f"{shape} {file_format}: {seconds:.1f} s ({stages}), {gigabytes:.2f} GB, {rate:.1f} Mvox/s",
        flush=True,
    )
    return rate


def thesis_pipeline(image, _):
    """The published steps, written plainly. The weights are random, which costs the same."""
    import torch
    from skimage.measure import label
    from skimage.morphology import skeletonize

    from fiberstudio.nn.unet import UNet

    network = UNet(1, 1).eval()
    for plane in image.astype(np.float64):
        plane = np.clip(plane - np.median(plane[:, :8]), 0, None)
        radius = np.hypot(*np.meshgrid(*(np.fft.fftfreq(size, 1 / size) for size in plane.shape), indexing="ij"))
        plane = np.fft.ifft2(np.fft.fft2(plane / plane.max()) * (radius >= 2)).real.astype(np.float32)
        with torch.no_grad():
            for y, x in np.ndindex(plane.shape[0] // 256, plane.shape[1] // 256):
                network(torch.from_numpy(plane[None, None, y * 256 : y * 256 + 256, x * 256 : x * 256 + 256]))
        label(skeletonize(plane > np.quantile(plane, 0.9)))


def contenders(folder, ours):
    with open_volume(tissue_file(folder, FULL_SIZE)) as volume:
        crop = np.array(volume.read((slice(24, 26), slice(2048, 3072), slice(4096, 5120))))
    slicewise = {
        "Thesis": thesis_pipeline,
        "Sato + Otsu + skan": peers.sato_skan,
        "ridge-detector": peers.ridge_detector,
    }
    for name, pipeline in slicewise.items():
        pipeline(crop[:1, :256, :256], Frame(crop.shape))
        started = time.perf_counter()
        pipeline(crop, Frame(crop.shape))
        rate = crop.size / (time.perf_counter() - started) / 1e6
        print(f"{name}: {rate:.2f} Mvox/s on {crop.shape}; FiberStudio is {ours / rate:.0f} times as fast", flush=True)


def full(folder):
    rates = [report(folder, FULL_SIZE, file_format) for file_format in ("tif", "ims")]
    contenders(folder, min(rates))
    print(f"Ten times the voxels take {10 * report(folder, TENTH) / rates[0]:.1f} times as long")


def medium(folder):
    report(folder, (8, 4096, 4096))


def fibers(folder):
    seconds = []
    for density in (0.03, 0.3):
        image = simulate(Tissue(shape=(8, 2048, 2048), seed=7, density=density), folder / "fibers")
        seconds.append(run_analyze(image, folder / "out")[0])
    print(f"Ten times the fibers take {seconds[1] / seconds[0]:.1f} times as long")


def small(folder):
    image = tissue_file(folder, (1, 512, 512))
    print(f"512 x 512, whole process: {min(run_analyze(image, folder / 'out')[0] for _ in range(3)):.2f} s")
    many = folder / "many"
    many.mkdir(exist_ok=True)
    for first, second in np.ndindex(10, 20):
        shutil.copy(image, many / f"{chr(97 + first)}{chr(97 + second)}.tif")
    print(f"200 of them in one batch: {run_analyze(many, folder / 'out')[0]:.1f} s")


def main():
    parts = small, medium, fibers, full
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    options = parser.parse_args()
    for part in parts:
        if not options.parts or part.__name__ in options.parts:
            part(options.folder)


if __name__ == "__main__":
    main()
