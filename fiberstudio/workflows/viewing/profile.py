"""The brightness of every channel along one fiber."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Result
from fiberstudio.core.tiles import box_between, box_start, clip_box
from fiberstudio.core.volume import Volume

_SAMPLES_A_READ = 256
"""A long, slanted fiber spans far more voxels than it touches."""


@dataclass(frozen=True)
class Profile:
    distances: np.ndarray
    """From the fiber's first point, in the frame's unit."""
    values: np.ndarray
    """(channel, distance): raw values on the centerline."""
    stripes: np.ndarray
    """The distances of the stripes that its sarcomeres were measured from."""


def fiber_profile(volume: Volume, result: Result, row: int, time: int = 0, progress: Progress = SILENT) -> Profile:
    """Sampled every pixel along the fiber of this row of the table."""
    frame, corners = result.network.frame, result.network.polyline(row)
    steps = np.linalg.norm(np.diff(frame.registered(corners), axis=0) * frame.voxel, axis=1)
    along = np.append(0, np.cumsum(steps))
    distances = np.linspace(0, along[-1], max(round(along[-1] / min(frame.voxel[1:])), 1) + 1)
    points = np.column_stack([np.interp(distances, along, axis) for axis in corners.T])
    points = points.clip(0, np.array(volume.shape) - 1)
    values = np.empty((len(volume.channels), len(points)))
    for start in range(0, len(points), _SAMPLES_A_READ):
        part = points[start : start + _SAMPLES_A_READ]
        box = clip_box(box_between(part.min(0).astype(int), np.ceil(part.max(0)).astype(int) + 1), volume.shape)
        for channel, line in enumerate(values):
            progress.check()
            block = volume.read(box, channel, time).astype(np.float32)
            line[start : start + len(part)] = ndimage.map_coordinates(
                block, (part - box_start(box)).T, order=1, mode="nearest"
            )
    own = result.sarcomeres.take(result.sarcomeres.fiber_ids == result.network.ids[row])
    nearest = [np.linalg.norm((points - middle) * frame.voxel, axis=1).argmin() for middle in own.middles]
    # From the nearest sample on to the middle itself, which lies between two.
    directions = np.gradient(points * frame.voxel, axis=0)[nearest] / max(distances[1], 1e-12)
    middles = distances[nearest] + ((own.middles - points[nearest]) * frame.voxel * directions).sum(axis=1)
    return Profile(distances, values, np.sort(np.append(middles - own.lengths / 2, middles + own.lengths / 2)))
