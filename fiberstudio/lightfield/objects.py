"""The separate objects of a mask: volume, centre and extent."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.volume import Spacing


@dataclass(frozen=True)
class Objects:
    """Voxels that touch, even at a corner, are one object. Row i is object i + 1."""

    voxels: np.ndarray
    centres: np.ndarray
    """(z, y, x) voxel indices, like `starts` and `stops`, the corners of each object's box."""
    starts: np.ndarray
    stops: np.ndarray
    touches_border: np.ndarray


def find_objects(mask: np.ndarray, min_voxels: int, inside: np.ndarray) -> tuple[np.ndarray, Objects]:
    """The mask without its specks, and its objects. `inside` is the (y, x) field of view."""
    labels, count = ndimage.label(mask, np.ones((3, 3, 3)))
    places = np.nonzero(labels)
    owners = labels[places] - 1
    boxes = ndimage.find_objects(labels)
    voxels = np.bincount(owners, minlength=count)
    sums = np.stack([np.bincount(owners, place, count) for place in places], axis=1)
    at_rim = ~ndimage.binary_erosion(inside)[places[1:]] | (places[0] == 0) | (places[0] == len(mask) - 1)
    corners = np.array([[(side.start, side.stop) for side in box] for box in boxes], int).reshape(-1, 3, 2)
    kept = voxels >= min_voxels
    cleaned = np.zeros_like(mask)
    cleaned[places] = kept[owners]
    touches = np.bincount(owners, at_rim, count) > 0
    return cleaned, Objects(
        voxels[kept], sums[kept] / voxels[kept, None], corners[kept, :, 0], corners[kept, :, 1], touches[kept]
    )


def object_columns(objects: Objects, disparities: np.ndarray | None, spacing: Spacing) -> dict[str, np.ndarray]:
    """The columns of objects.csv. Those in micrometres are there only where the scale is known."""
    centres = dict(zip("zyx", objects.centres.T, strict=True))
    extents = dict(zip("zyx", (objects.stops - objects.starts).T, strict=True))
    sizes = {axis: size for axis in "xyz" if (size := getattr(spacing, axis))}
    columns = {"object_id": np.arange(1, len(objects.voxels) + 1), "volume_voxels": objects.voxels}
    if len(sizes) == 3:
        columns["volume_um3"] = objects.voxels * np.prod(list(sizes.values()))
    columns |= {f"{axis}_px": centres[axis].round(3) for axis in "xyz"}
    if disparities is not None:
        columns["disparity"] = np.interp(centres["z"], np.arange(len(disparities)), disparities).round(4)
    columns |= {f"{axis}_um": (centres[axis] * size).round(4) for axis, size in sizes.items()}
    columns |= {f"extent_{axis}_px": extents[axis] for axis in "xyz"}
    columns |= {f"extent_{axis}_um": (extents[axis] * size).round(4) for axis, size in sizes.items()}
    return columns | {"touches_border": objects.touches_border}
