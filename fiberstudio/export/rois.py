"""Traces as a set of ROIs for Fiji's ROI Manager.

The bytes are those that `roifile` writes. It takes 20 seconds for a million ROIs, so they are packed here in batches.
"""

from collections.abc import Iterator
from pathlib import Path
from struct import Struct

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import RunRecord
from fiberstudio.export.colors import angle_colors
from fiberstudio.export.many_files import write_zip

_BATCH = 20_000
_LARGEST_WHOLE = 2**15 - 2
"""Whole coordinates have 16 bits. Fiji uses the sub-pixel ones."""
_OPAQUE = 255

# As ImageJ's RoiDecoder lays them out: a header, the coordinates, a second header, the name.
_HEADER = Struct(">4shBx4hHi18x4B6xh4xii")
_SECOND_HEADER = Struct(">4x5i40x")
_VERSION, _POLYLINE, _SUB_PIXEL = 228, 5, 128
_POINT_BYTES = 12


def write_rois(
    network: FiberNetwork, angles: np.ndarray, run: RunRecord, path: Path, progress: Progress = SILENT
) -> None:
    """A polyline a fiber, coloured by its angle, on the run's channel and time point and the slice of its middle.

    Fiji counts the points of lines from the centre of the first pixel, as we do.
    """

    def files() -> Iterator[tuple[bytes, bytes]]:
        for first in range(0, len(network), _BATCH):
            progress.update(first / len(network), "Writing ROIs")
            yield from _rois(network, slice(first, first + _BATCH), angles, run)

    write_zip(path, files())


def _rois(network: FiberNetwork, batch: slice, angles: np.ndarray, run: RunRecord) -> Iterator[tuple[bytes, bytes]]:
    offsets = network.offsets[batch.start : batch.stop + 1]
    points, starts, counts = network.points[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0], np.diff(offsets)
    whole = points[:, 1:].round().clip(0, _LARGEST_WHOLE).astype(np.int32)
    top_left, bottom_right = np.minimum.reduceat(whole, starts), np.maximum.reduceat(whole, starts) + 1
    whole_y, whole_x = (axis.tobytes() for axis in (whole - top_left.repeat(counts, axis=0)).astype(">i2").T)
    exact_y, exact_x = (axis.tobytes() for axis in points[:, 1:].astype(">f4").T)
    slices = points[starts + counts // 2, 0].round().clip(0).astype(int) + 1
    bounds, colors = np.hstack([top_left, bottom_right]), angle_colors(angles[batch])
    is_stack, channel, time = network.frame.shape[0] > 1, run.estimates.channel, run.recipe.time
    columns = network.ids[batch], starts, counts, bounds, colors, slices
    for fiber_id, start, count, box, color, z in zip(*(column.tolist() for column in columns), strict=True):
        name, stop, second_at = f"fiber-{fiber_id}", start + count, _HEADER.size + _POINT_BYTES * count
        sizes = (count, 0) if count < 2**16 else (0, count)
        parts = (
            _HEADER.pack(
                b"Iout", _VERSION, _POLYLINE, *box, *sizes, _OPAQUE, *color, _SUB_PIXEL, z * is_stack, second_at
            ),
            whole_x[2 * start : 2 * stop],
            whole_y[2 * start : 2 * stop],
            exact_x[4 * start : 4 * stop],
            exact_y[4 * start : 4 * stop],
            _SECOND_HEADER.pack(channel, z, time, second_at + _SECOND_HEADER.size, len(name)),
            name.encode("utf-16-be"),
        )
        yield f"{name}.roi".encode(), b"".join(parts)
