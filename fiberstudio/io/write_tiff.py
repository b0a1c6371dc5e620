"""Writing a volume as a calibrated TIFF, one plane at a time."""

from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import DTypeLike

from fiberstudio.core.files import atomic_path
from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Spacing

_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")


def checked_planes(planes: Iterable[np.ndarray], shape: Shape, dtype: np.dtype) -> Iterator[np.ndarray]:
    """Exactly the planes that `shape` promises, or an error: a short file must never look whole."""
    remaining = iter(planes)
    for z in range(shape[0]):
        plane = next(remaining, None)
        if plane is None or plane.shape != tuple(shape[1:]):
            raise ValueError(f"plane {z} is missing or does not fit a volume shaped {shape}")
        plane = np.ascontiguousarray(plane, dtype)
        if z == shape[0] - 1 and next(remaining, None) is not None:
            raise ValueError(f"there are more planes than a volume shaped {shape} holds")
        yield plane


def _ome_options(spacing: Spacing) -> dict[str, Any]:
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", spacing, strict=True) if size}
    return {"metadata": {"axes": "ZYX", **sizes}}


def _imagej_options(spacing: Spacing) -> dict[str, Any]:
    if spacing.x is None:
        return {"metadata": {"axes": "ZYXS"}}
    metadata = {"axes": "ZYXS", "unit": "micron", "spacing": spacing.z or 0}  # Left out, it would mean 1.
    return {"metadata": metadata, "resolution": (1 / spacing.x, 1 / (spacing.y or spacing.x))}


def write_tiff(
    path: Path,
    planes: Iterable[np.ndarray],
    shape: Shape,
    dtype: DTypeLike,
    spacing: Spacing,
    *,
    ome: bool = False,
    compression: str | None = None,
) -> None:
    """An ImageJ stack, or OME-TIFF if asked for or if ImageJ's format cannot hold the data.

    `compression` is a name that tifffile knows, such as "zlib".
    """
    dtype = np.dtype(np.uint8 if np.dtype(dtype) == bool else dtype)
    is_large = prod(shape) * dtype.itemsize > _CLASSIC_TIFF_BYTES
    ome = ome or dtype.name not in _IMAGEJ_TYPES or (is_large and compression is not None)
    with (
        atomic_path(Path(path)) as draft,
        tifffile.TiffWriter(draft, bigtiff=ome and is_large, ome=ome, imagej=not ome) as writer,
    ):
        writer.write(
            checked_planes(planes, shape, dtype),
            shape=shape if ome else (*shape, 1),  # Otherwise a width of 1 is taken for the number of samples.
            dtype=dtype,
            photometric="minisblack",
            compression=compression,
            truncate=is_large and not ome,
            **(_ome_options(spacing) if ome else _imagej_options(spacing)),
        )
