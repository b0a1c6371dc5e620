"""Reading a large volume as the analysis and the viewer do, beside each format's stock reader.

python -m benchmarks.reading [--shape 48,5400,9300] [--formats ims,tif] [--folder DIR]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import prod
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import tifffile

from fiberstudio.core.tiles import blocks, parallel_map
from fiberstudio.core.volume import Spacing
from fiberstudio.io import open_volume
from fiberstudio.io.planes import read_strided
from fiberstudio.io.write_ims import write_ims
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue

BLOCK, MARGIN = 1024, 64
TILE = 509
STOCK_BLOCKS = 2


def planes(shape):
    """One simulated tile, its rows shifted at each repeat so that gzip finds nothing to copy."""
    tile = SimulatedVolume(Tissue(shape=(4, TILE, TILE), seed=1)).read()
    for z in range(shape[0]):
        row = np.hstack([np.roll(tile[z % 4], 53 * k + z, axis=0) for k in range(-(-shape[2] // TILE))])
        yield np.tile(row[:, : shape[2]], (-(-shape[1] // TILE), 1))[: shape[1]].astype(np.uint16)


def write_pngs(folder, images, *_):
    folder.mkdir()
    for z, plane in enumerate(images):
        (folder / f"z{z:03}.png").write_bytes(imagecodecs.png_encode(plane, level=1))


def stock_ims(path, box):
    with h5py.File(path) as file:
        return file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data"][box]


FORMATS = {
    "ims": ("gzip.ims", write_ims, stock_ims),
    "tif": ("imagej.tif", write_tiff, lambda path, box: np.array(tifffile.memmap(path, mode="r")[box])),
    "zlib": (
        "zlib.ome.tif",
        partial(write_tiff, ome=True, compression="zlib"),
        lambda path, box: tifffile.imread(path, selection=box),
    ),
    "png": (
        "slices",
        write_pngs,
        lambda path, box: [imagecodecs.png_decode(file.read_bytes())[box[1:]].copy() for file in path.iterdir()],
    ),
}


def write(kind, path, shape):
    FORMATS[kind][1](path, planes(shape), shape, np.uint16, Spacing(1, 0.3, 0.3))


def seconds(work, clock=time.process_time):
    start = clock()
    work()
    return clock() - start


def view(volume, z):
    """A whole plane, at most about 2,400 pixels wide."""
    step = -(-volume.shape[2] // 2400)
    if not volume.coarse_shapes:
        return read_strided(volume, np.s_[z : z + 1, :, :], step)
    return volume.read(np.s_[z : z + 1, :, :], level=min((step - 1).bit_length(), len(volume.coarse_shapes)))


def measure(kind, path):
    with open_volume(path) as volume:
        steps = [seconds(partial(view, volume, z), time.perf_counter) for z in range(min(volume.shape[0], 16))]
    with open_volume(path) as volume:
        depth, height, width = volume.shape
        corners = np.random.default_rng(0).integers(0, (height - 256, width - 256), (36, 2))
        columns = [np.s_[:, y : y + 256, x : x + 256] for y, x in corners]
        boxes = [block.padded for block in blocks(volume.shape, (depth, BLOCK, BLOCK), (0, MARGIN, MARGIN))]
        sampling, reading = (
            seconds(lambda parts=parts: sum(parallel_map(lambda box: volume.read(box).size, parts, 2)))
            for parts in (columns, boxes)
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    some = boxes[len(boxes) // 2 + 1 :][:STOCK_BLOCKS]
    stock = sum(seconds(partial(FORMATS[kind][2], path, box)) for box in some) / (len(some) * depth * BLOCK**2)
    ours = reading / prod(volume.shape)
    return (
        f"| {path.name} | {sampling:.1f} | {ours * 1e9:.1f} | {stock / ours:.1f} | {peak:.0f} "
        f"| {np.median(steps) * 1e3:.0f} / {max(steps) * 1e3:.0f} |"
    )


def in_own_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", default="48,2048,4096", type=lambda text: tuple(map(int, text.split(","))))
    parser.add_argument("--formats", default=",".join(FORMATS))
    parser.add_argument("--folder", type=Path, help="Keep the files here, and use them again.")
    options = parser.parse_args()
    print("| File | 36 columns, CPU s | Blocks, CPU ns a voxel | Times stock | Peak MB | z step, median / worst ms |")
    print("|---|---|---|---|---|---|")
    for kind in options.formats.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            path = (options.folder or Path(scratch)) / FORMATS[kind][0]
            if not path.exists():
                in_own_process(write, kind, path, options.shape)
            print(in_own_process(measure, kind, path), flush=True)


if __name__ == "__main__":
    main()
