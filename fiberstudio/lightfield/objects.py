"""Measuring numbered objects: volume, centre, extent and intensity, and the map of their depths."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.lightfield.optics import Scale
from fiberstudio.lightfield.working_grid import places_among


@dataclass(frozen=True)
class Objects:
    """Row i is object i + 1. Places are (disparity, y, x), in pixels."""

    volumes: np.ndarray
    """In square pixels times pixels of disparity."""
    centres: np.ndarray
    extents: np.ndarray
    anchors: np.ndarray
    """The object's voxel nearest to its centre, by which a correction finds it again."""
    touches_border: np.ndarray

    def __len__(self) -> int:
        return len(self.volumes)


class _Voxels:
    """Those of all objects, sorted by object."""

    def __init__(self, labels: np.ndarray, count: int) -> None:
        flat = np.flatnonzero(labels > 0)  # Several times as fast as on integers.
        flat = flat[labels.ravel()[flat].argsort(kind="stable")]
        self.owners, self.places = labels.ravel()[flat].astype(int) - 1, np.unravel_index(flat, labels.shape)
        self.counts = np.bincount(self.owners, minlength=count)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, len(self.counts)) / np.maximum(self.counts, 1)

    def largest(self, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(self.counts), values.dtype)
        found[self.counts > 0] = np.maximum.reduceat(values, np.flatnonzero(np.diff(self.owners, prepend=-1)))
        return found

    def extent(self, axis: int) -> np.ndarray:
        return self.largest(self.places[axis]) + self.largest(-self.places[axis]) + 1


def measure_objects(labels: np.ndarray, disparities: np.ndarray, step: float, inside: np.ndarray) -> Objects:
    """`labels` has a plane for each disparity, `step` apart. `inside` is the (y, x) field of view."""
    voxels = _Voxels(labels, int(labels.max()))
    z, y, x = voxels.places
    places, size = np.column_stack(voxels.places), np.array([step, 1, 1])
    centres = np.column_stack([voxels.mean(along) for along in voxels.places])
    by_distance = np.lexsort([np.square(places - centres[voxels.owners]).sum(axis=1), voxels.owners])
    anchors = places[by_distance[np.cumsum(voxels.counts) - voxels.counts]]
    at_rim = ~ndimage.binary_erosion(inside)[y, x] | (z == 0) | (z == len(labels) - 1)
    origin = np.array([disparities[0], 0, 0])
    extents = np.column_stack([voxels.extent(axis) for axis in range(3)])
    return Objects(
        voxels.counts * step, origin + centres * size, extents * size, origin + anchors * size, voxels.mean(at_rim) > 0
    )


def object_columns(
    objects: Objects, labels: np.ndarray, stack: np.ndarray, planes: np.ndarray, scale: Scale, *, has_disparity: bool
) -> dict[str, np.ndarray]:
    """The columns of objects.csv. Those in micrometres are there only where the scale is known.

    Voxels and intensities are those of `labels` and the focal `stack`, whose disparities are `planes`.
    """
    voxels = _Voxels(labels, len(objects))
    centres, extents = (dict(zip("zyx", values.T, strict=True)) for values in (objects.centres, objects.extents))
    sizes = {axis: size for axis, size in zip("xyz", (scale.pixel, scale.pixel, scale.depth), strict=True) if size}
    columns = {"object_id": np.arange(1, len(objects) + 1), "volume_voxels": voxels.counts}
    if len(sizes) == 3:
        columns["volume_um3"] = objects.volumes * np.prod(list(sizes.values()))
    columns |= {f"{axis}_px": centres[axis].round(3) for axis in "xy"}
    columns["z_px"] = places_among(planes, centres["z"]).round(3)
    if has_disparity:
        columns["disparity"] = centres["z"].round(4)
    columns |= {f"{axis}_um": (centres[axis] * size).round(4) for axis, size in sizes.items()}
    columns |= {f"extent_{axis}_px": extents[axis].astype(int) for axis in "xy"} | {"extent_z_px": voxels.extent(0)}
    columns |= {f"extent_{axis}_um": (extents[axis] * size).round(4) for axis, size in sizes.items()}
    light = stack[voxels.places].astype(float)
    intensities = {"mean_intensity": voxels.mean(light).round(4), "max_intensity": voxels.largest(light).round(4)}
    return columns | {"touches_border": objects.touches_border} | intensities


def object_summary(objects: Objects, scale: Scale) -> dict[str, float | None]:
    """A capture's row of summary.csv. Without a scale, a volume is square pixels times pixels of disparity."""
    voxel = scale.pixel**2 * scale.depth if scale.pixel and scale.depth else None
    unit, volumes = "um3" if voxel else "px3", objects.volumes * (voxel or 1)
    summary: dict[str, float | None] = {"object_count": len(objects), f"total_object_volume_{unit}": volumes.sum()}
    for name, average in ("mean", np.mean), ("median", np.median):
        summary[f"{name}_object_volume_{unit}"] = float(average(volumes)) if len(volumes) else None
    return summary


def depth_map(labels: np.ndarray, probability: np.ndarray, disparities: np.ndarray) -> np.ndarray:
    """float32 (y, x): the disparity of the middle of the surest object behind each pixel; NaN where there is none."""
    covered = labels.any(axis=0)
    behind = labels[:, covered]
    surest = np.take_along_axis(behind, (probability[:, covered] * (behind > 0)).argmax(axis=0)[None], axis=0)
    own = behind == surest
    depths = np.full(covered.shape, np.nan, np.float32)
    depths[covered] = np.einsum("z,zp->p", disparities, own) / own.sum(axis=0)
    return depths
