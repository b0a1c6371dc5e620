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
import tifffile

from benchmarks import peers
from benchmarks.muscle import simulated_muscle
from fiberstudio import open_volume
from fiberstudio.core.files import atomic_path
from fiberstudio.core.frame import Frame
from fiberstudio.core.volume import Spacing
from fiberstudio.io.write_ims import write_ims
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.simulate import simulate
from tests.stained import nucleus_labels, photographed

FULL_SIZE = (48, 5400, 9300)
TENTH = (48, 1708, 2940)
TILE = (48, 540, 775)
SPACING = Spacing(0.8, 0.24, 0.24)


def smooth_tile(shape):
    """Tissue that fills the frame, with fibers too thin to be shrunk."""
    return SimulatedVolume(Tissue(shape=tuple(map(min, shape, TILE)), seed=7, spacing=SPACING)).read()


def sheet_tile(_):
    return simulated_muscle(Muscle(period=8.5, thickness=4, cover=0.8), 512, 16, SPACING.z / SPACING.x)[0]


def nuclei_tile(_):
    return photographed(nucleus_labels((24, 400, 400), SPACING, 60, 0), SPACING, 0)


def mirrored(tile, shape):
    """The planes of a tile, continued by mirror images. Simulating them all would take longer than all the rest."""
    for z in np.pad(np.arange(len(tile)), (0, shape[0] - len(tile)), "symmetric"):
        yield np.pad(tile[z], [(0, extra) for extra in np.subtract(shape, tile.shape)[1:]], "symmetric")


def tissue_file(folder, shape, kind="smooth", file_format="tif"):
    path = folder / f"{kind}_{'x'.join(map(str, shape))}.{file_format}"
    if not path.exists():
        tile = {"smooth": smooth_tile, "sheets": sheet_tile}[kind](shape)
        (write_ims if file_format == "ims" else write_tiff)(path, mirrored(tile, shape), shape, tile.dtype, SPACING)
    return path


def stained_file(folder, shape):
    path, stains = folder / "stained.tif", {"Phalloidin": smooth_tile, "Actinin": sheet_tile, "DAPI": nuclei_tile}
    if not path.exists():
        sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", SPACING, strict=True)}
        with atomic_path(path) as partial:
            tifffile.imwrite(
                partial,
                (plane for tile in stains.values() for plane in mirrored(tile(shape), shape)),
                shape=(len(stains), *shape),
                dtype=np.uint16,
                bigtiff=True,
                ome=True,
                metadata={"axes": "CZYX", "Channel": {"Name": list(stains)}, **sizes},
            )
    return path


def run_analyze(source, out, *options):
    """Seconds, seconds of the processor, and peak gigabytes."""
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "fiberstudio", "analyze", str(source), "--out", str(out), *options]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"analyze failed on {source}")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, gigabytes


def report(path, *options):
    """Million voxels of one channel a second."""
    out = path.parent / "out"
    seconds, processor, gigabytes = run_analyze(path, out, *options)
    run = json.loads(next(out.glob("*/run.json")).read_text())
    stages = ", ".join(f"{stage} {spent:.1f}" for stage, spent in run["timings"].items())
    with open_volume(path) as volume:
        rate = math.prod(volume.shape) / seconds / 1e6
    print(
        f"{path.name}: {seconds:.1f} s ({stages}), {processor:.0f} CPU s, {gigabytes:.2f} GB, {rate:.1f} Mvox/s",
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


def side_by_side(path):
    ours = report(path)
    with open_volume(path) as volume:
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


def smooth(folder):
    side_by_side(tissue_file(folder, FULL_SIZE))


def sheets(folder):
    side_by_side(tissue_file(folder, FULL_SIZE, "sheets"))


def channels(folder):
    report(stained_file(folder, FULL_SIZE), "--channel", "1")


def imaris(folder):
    report(tissue_file(folder, FULL_SIZE, file_format="ims"))


def tenth(folder):
    report(tissue_file(folder, TENTH))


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
    parts = small, fibers, tenth, smooth, sheets, channels, imaris
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        if not options.parts or part.__name__ in options.parts:
            part(options.folder)


if __name__ == "__main__":
    main()
