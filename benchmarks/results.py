"""Time and memory of measuring, saving and each export: python -m benchmarks.results [--fibers N] [--only JOB ...]"""

import argparse
import shutil
import tempfile
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, Junctions
from fiberstudio.core.progress import SILENT
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.core.volume import ArrayVolume
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.analyze import analyze
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.export_kinds import write_kinds
from fiberstudio.workflows.measure import measure

FRAME = Frame((48, 5400, 9300), (1.0, 0.3, 0.3), "um", planar=False)
POINTS = 20


def crossed_pairs(count):
    """Bent fibers of 20 points, in pairs that cross."""
    random = np.random.default_rng(0)
    middles = random.uniform((8, 600, 40), (40, 4800, 9260), (count // 2, 1, 3)).repeat(2, axis=0).astype(np.float32)
    along = np.arange(POINTS, dtype=np.float32) - POINTS // 2
    points = np.empty((len(middles), POINTS, 3), np.float32)
    for axis, (speed, spread) in enumerate([(0, 0.08), (0, 1.2), (2.6, 0.1)]):
        pace, bend = random.normal([speed, 0], [spread, spread / 40], (len(middles), 2)).astype(np.float32).T[..., None]
        points[..., axis] = middles[..., axis] + pace * along + bend * along**2
    fibers, pairs = np.arange(len(middles)), len(middles) // 2
    junctions = Junctions(
        middles[::2, 0],
        np.full(pairs, 4, np.int32),
        np.ones(pairs, bool),
        np.arange(pairs + 1) * 2,
        fibers,
        fibers * POINTS + POINTS // 2,
    )
    widths, intensities, periods = random.lognormal([0, 6, 0.6], 0.2, (len(fibers), 3)).astype(np.float32).T.copy()
    offsets = np.arange(len(fibers) + 1) * POINTS
    bare = FiberNetwork.from_arrays(FRAME, points.reshape(-1, 3), offsets)
    return replace(bare, widths=widths, intensities=intensities, periods=periods, junctions=junctions)


def timed(name, work, folder=None):
    """Memory is the process's peak above what it held before."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    answer = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    done.set()
    written = sum(path.stat().st_size for path in folder.rglob("*")) if folder else 0
    print(
        f"| {name} | {wall:.1f} | {cpu:.1f} | {(max(sizes) - sizes[0]) / 1e6:.0f} | {written / 1e6:.0f} |", flush=True
    )
    return answer


def time_masks(folder):
    """Their cost follows the voxels, not the fibers, so it is given beside that of analysing the same volume."""
    tile = SimulatedVolume(Tissue(shape=(8, 512, 512))).read()
    analyze(tile)
    volume = ArrayVolume(np.tile(tile, (1, 4, 4)))
    result = timed("analyze 8 x 2048 x 2048", partial(analyze, volume))
    for kind in ("ome-tiff", "ome-zarr"):
        (folder / kind).mkdir()
        work = partial(write_kinds, result, folder / kind, (kind,), "comma", volume, SILENT)
        timed(f"--export {kind} of that", work, folder / kind)


def main():
    jobs = ["regions", "save", *(kind for kind in EXPORT_KINDS if not kind.startswith("ome")), "masks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fibers", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="*", choices=jobs, default=jobs)
    options = parser.parse_args()

    cells = np.full((48, 675, 1163), 0.01, np.float32)
    cells[8:40, 75:600] = 0.3
    tracing = Tracing("benchmark", crossed_pairs(options.fibers), Thumbnail(cells, (1, 8, 8)), RunRecord())
    print(f"{len(tracing.network):,} fibers, {len(tracing.network.points):,} points\n")
    print("| Job | Seconds | CPU seconds | Extra memory, MB | Files, MB |\n|---|---|---|---|---|")
    result = timed("measure", partial(measure, tracing))
    for job in options.only:
        folder = Path(tempfile.mkdtemp())
        if job == "regions":
            turns = np.linspace(0, 2 * np.pi, 500, endpoint=False)
            oval = Region(points=np.column_stack([2700 + 2500 * np.sin(turns), 4650 + 4000 * np.cos(turns)]).tolist())
            run = RunRecord(recipe=Recipe(regions=(oval,), rim_margin=30, first_slice=12))
            timed("measure, with a region, a rim and a depth range", partial(measure, replace(tracing, run=run)))
        elif job == "save":
            timed("save", partial(save_result, result, folder), folder)
        elif job == "masks":
            time_masks(folder)
        else:
            timed(f"--export {job}", partial(write_kinds, result, folder, (job,), "comma", None, SILENT), folder)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
