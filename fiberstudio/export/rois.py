"""Traces as a set of ROIs for Fiji's ROI Manager."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from fiberstudio.core.files import atomic_path
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import RunRecord
from fiberstudio.export.colors import angle_colors

_LARGEST_WHOLE = 2**15 - 2
"""Whole coordinates have 16 bits. Fiji uses the sub-pixel ones."""


def write_rois(
    network: FiberNetwork, angles: np.ndarray, run: RunRecord, path: Path, progress: Progress = SILENT
) -> None:
    """A polyline a fiber, coloured by its angle, on the run's channel and time point and the slice of its middle.

    Fiji counts the points of lines from the centre of the first pixel, as we do.
    """
    colors = angle_colors(angles)
    with atomic_path(path) as draft, ZipFile(draft, "w") as archive:
        for index, fiber_id in enumerate(network.ids.tolist()):
            if index % 2000 == 0:
                progress.update(index / len(network), "Writing ROIs")
            line = network.polyline(index)
            points = line[:, :0:-1]
            whole = points.round().clip(0, _LARGEST_WHOLE).astype(np.int32)
            (left, top), (right, bottom) = whole.min(axis=0).tolist(), whole.max(axis=0).tolist()
            z = max(round(float(line[len(line) // 2, 0])), 0) + 1
            roi = ImagejRoi(
                roitype=ROI_TYPE.POLYLINE,
                options=ROI_OPTIONS.SUB_PIXEL_RESOLUTION,
                version=228,
                name=f"fiber-{fiber_id}",
                left=left,
                top=top,
                right=right + 1,
                bottom=bottom + 1,
                n_coordinates=len(points),
                integer_coordinates=whole - (left, top),
                subpixel_coordinates=points,
                position=z if network.frame.shape[0] > 1 else 0,
                c_position=run.estimates.channel,
                z_position=z,
                t_position=run.recipe.time,
                stroke_color=b"\xff" + colors[index].tobytes(),
            )
            archive.writestr(f"{roi.name}.roi", roi.tobytes())
