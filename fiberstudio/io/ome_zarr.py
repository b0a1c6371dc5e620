"""OME-Zarr stores, versions 0.1 to 0.5. The images of a collection, and the fields of a plate, are series."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape
from fiberstudio.core.volume import Spacing
from fiberstudio.io.cache import pieces_of
from fiberstudio.io.limits import check_piece
from fiberstudio.io.source import FileVolume
from fiberstudio.io.units import micrometres

_WATCHED_FOLDERS = 2000
_LETTER_OF_TYPE = {"time": "t", "channel": "c"}


def _ome(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images(group: zarr.Group, depth: int = 3) -> Iterator[zarr.Group]:
    if "multiscales" in _ome(group):
        yield group
    elif depth:
        for _, child in sorted(group.groups(), key=lambda pair: pair[0].zfill(12)):
            yield from _images(child, depth - 1)


def _scale(holder: dict[str, Any]) -> Any:
    steps = holder.get("coordinateTransformations", [])
    return next((np.array(step["scale"], float) for step in steps if step["type"] == "scale"), 1.0)


class ZarrVolume(FileVolume):
    def _open(self, series: int) -> None:
        images = list(_images(zarr.open_group(zarr.storage.LocalStore(self.path, read_only=True), mode="r")))
        if not images:
            raise InputError(f"{self.path}: this Zarr store has no OME image metadata. Export it as OME-Zarr.")
        image = images[self.choose_series([image.path for image in images], series)]
        pyramid = _ome(image)["multiscales"][0]
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
        self._letters = [_LETTER_OF_TYPE.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
        self._arrays: list[Any] = [image[dataset["path"]] for dataset in pyramid["datasets"]]
        if not {"y", "x"} <= set(self._letters) <= set("tczyx"):
            raise InputError(f"{self.path}: its axes are {', '.join(self._letters)}. Export it with t, c, z, y and x.")

        shapes = [self._spatial(array.shape) for array in self._arrays]
        self.shape, self.coarse_shapes = shapes[0], tuple(shapes[1:])
        sizes = dict(zip(self._letters, self._arrays[0].shape, strict=True))
        stored = self._arrays[0].dtype
        self.dtype, self.timepoints = (
            np.dtype(np.uint8 if stored.kind == "b" else stored).newbyteorder("="),
            sizes.get("t", 1),
        )
        labels = [channel.get("label") for channel in _ome(image).get("omero", {}).get("channels", [])]
        self.name_channels(labels, sizes.get("c", 1))

        if "coordinateTransformations" in pyramid["datasets"][0]:
            scales = np.broadcast_to(_scale(pyramid["datasets"][0]) * _scale(pyramid), len(axes))
            steps = [micrometres(scale, axis.get("unit")) for scale, axis in zip(scales, axes, strict=True)]
            self.spacing = Spacing(*map(dict(zip(self._letters, steps, strict=True)).get, "zyx"))
        for array in self._arrays:
            check_piece(self.path, array.chunks, self.dtype)
        # Zarr reads a missing chunk as empty. Removing or replacing one changes its folder, which we can see.
        for folder, _, _ in islice(os.walk(self.path / self._arrays[0].path), _WATCHED_FOLDERS):
            self.watch(Path(folder))

    def _spatial(self, values: tuple[int, ...]) -> Shape:
        by_letter = dict(zip(self._letters, values, strict=True))
        return by_letter.get("z", 1), by_letter["y"], by_letter["x"]

    def _decode(self, corner: Shape, channel: int, time: int, level: int) -> np.ndarray:
        array = self._arrays[level]
        z, y, x = box_between(corner, np.add(corner, self._spatial(array.chunks)))
        index = {"t": time, "c": channel, "z": z, "y": y, "x": x}
        chunk = array[tuple(index[letter] for letter in self._letters)]
        kept = [letter for letter in self._letters if letter in "zyx"]
        chunk = chunk.transpose([kept.index(letter) for letter in "zyx" if letter in kept])
        return chunk.reshape(-1, *chunk.shape[-2:])

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        size = self._spatial(self._arrays[level].chunks)
        voxels = np.empty(box_shape(box), self.dtype)
        for corner, in_chunk, in_box in pieces_of(box, size):
            place = corner, channel, time, level
            voxels[in_box] = self.cache.window(place, partial(self._decode, *place), in_chunk, spills=size[2] > 512)
        return voxels
