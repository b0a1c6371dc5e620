"""Writing a simulated tissue with its truth."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import parallel_map
from fiberstudio.export.tables import write_csv
from fiberstudio.io.write_ims import write_ims
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.results.ownership import report_folder
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.tracing.connect import connect

SAMPLE = Tissue(
    shape=(12, 640, 896),
    seed=1,
    density=0.2,
    spread=16,
    fiber_length=220,
    fiber_width=5,
    striation_period=7,
    bundling=0.25,
    clearance=1.4,
    outline=True,
    mean_angle=12,
    debris=0.2,
)
"""What the demo and "Try a sample" show."""


def true_fibers(volume: SimulatedVolume) -> FiberNetwork:
    """The truth with its junctions, by the same rule as for traced fibers."""
    truth = volume.truth
    width = volume.tissue.apparent_width * truth.frame.voxel[2]
    return connect(replace(truth, widths=np.full(len(truth), width, np.float32)))


def simulate(
    tissue: Tissue, folder: Path, *, file_format: Literal["tif", "ims"] = "tif", progress: Progress = SILENT
) -> Path:
    """Writes tissue.tif or tissue.ims, truth_traces.csv and truth.json, and returns the image's path."""
    progress.update(0, "Growing fibers")
    volume = SimulatedVolume(tissue)

    def planes() -> Iterator[np.ndarray]:
        for z, plane in enumerate(parallel_map(volume.plane, range(tissue.shape[0]), 2)):
            progress.update(z / tissue.shape[0], "Imaging")
            yield plane

    image, truth = f"tissue.{file_format}", volume.truth
    z, y, x = truth.points.T
    traces = pl.DataFrame({"fiber_id": truth.ids[truth.point_fibers()], "x_px": x, "y_px": y, "z_px": z})
    write = write_ims if file_format == "ims" else write_tiff
    with report_folder(folder, "simulation", progress) as new:
        write(new / image, planes(), volume.shape, volume.dtype, volume.spacing)
        write_csv(traces, new / "truth_traces.csv")
        (new / "truth.json").write_text(tissue.model_dump_json(indent=2), encoding="utf-8")
    return folder / image


def sample_volume(folder: Path, *, progress: Progress = SILENT) -> Path:
    return simulate(SAMPLE, folder, progress=progress)
