"""Volumes as OME-Zarr 0.4, the version that Fiji, napari and QuPath all read."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import zarr
from numcodecs import Blosc

from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import ALL_CHUNKS_WRITTEN, Spacing

_CHUNK_SIDE = 1024


def _halved(plane: np.ndarray) -> np.ndarray:
    """By the maximum, which keeps thin fibers visible and a mask a mask."""
    even = np.pad(plane, [(0, size % 2) for size in plane.shape])
    rows = np.maximum(even[::2], even[1::2])
    return np.asarray(np.maximum(rows[:, ::2], rows[:, 1::2]))


def _metadata(name: str, levels: int, spacing: Spacing) -> dict[str, object]:
    axes = [
        {"name": axis, "type": "space"} | ({"unit": "micrometer"} if size else {})
        for axis, size in spacing._asdict().items()
    ]
    voxel = np.array([size or 1.0 for size in spacing])
    scales = [voxel * (1, 2**level, 2**level) for level in range(levels)]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": scale.tolist()},
                {"type": "translation", "translation": ((scale - voxel) / 2).tolist()},
            ],
        }
        for level, scale in enumerate(scales)
    ]
    return {"version": "0.4", "name": name, "axes": axes, "datasets": datasets}


def write_ome_zarr(path: Path, planes: Iterable[np.ndarray], shape: Shape, spacing: Spacing) -> None:
    """uint8 planes, with a pyramid. The metadata comes last, so that an unfinished store is not an image."""
    group = zarr.create_group(str(path), zarr_format=2)
    levels = [
        group.create_array(
            str(level),
            shape=(shape[0], -(-shape[1] >> level), -(-shape[2] >> level)),
            chunks=(1, min(shape[1], _CHUNK_SIDE), min(shape[2], _CHUNK_SIDE)),
            dtype=np.uint8,
            fill_value=0,
            compressors=Blosc("zstd", 1),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            config={"write_empty_chunks": True},
        )
        for level in range(1 + ((max(shape[1:]) - 1) // _CHUNK_SIDE).bit_length())
    ]
    for z, plane in enumerate(planes):
        levels[0][z] = plane
        for level in levels[1:]:
            level[z] = plane = _halved(plane)
    pyramid = _metadata(path.name.partition(".")[0], len(levels), spacing)
    group.update_attributes({"multiscales": [pyramid], ALL_CHUNKS_WRITTEN: True})
