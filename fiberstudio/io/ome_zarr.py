"""OME-Zarr stores, versions 0.1 to 0.6. The images of a collection, and the fields of a plate, are series."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape
from fiberstudio.core.volume import ALL_CHUNKS_WRITTEN, Spacing
from fiberstudio.io.cache import pieces_of
from fiberstudio.io.colors import hex_color
from fiberstudio.io.limits import check_limits, check_piece
from fiberstudio.io.source import FileVolume
from fiberstudio.io.units import micrometres, seconds
from fiberstudio.io.zarr_chunks import StoredChunks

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


def _name(system: Any) -> Any:
    """Drafts of 0.6 refer to a coordinate system by its name alone."""
    return system.get("name") if isinstance(system, dict) else system


def _scale(steps: list[dict[str, Any]]) -> Any:
    """The product of the scales in a list of transformations. From 0.6 on, they may be nested in a sequence."""
    scales = [np.array(step["scale"], float) for step in steps if step["type"] == "scale" and "scale" in step]
    return prod([*scales, *(_scale(step["transformations"]) for step in steps if step["type"] == "sequence")])


def _axes_and_scales(pyramid: dict[str, Any]) -> tuple[list[dict[str, Any]], Any]:
    """The axes, and the size of a full-size voxel along each in its unit; `None` if the store has no sizes."""
    own, shared = (each.get("coordinateTransformations", []) for each in (pyramid["datasets"][0], pyramid))
    if systems := {system["name"]: system["axes"] for system in pyramid.get("coordinateSystems", [])}:
        # The array's own system is the specimen's, unless it has no units and is scaled into one that has.
        name = _name(own[0].get("output")) if own else None
        axes = systems.get(name) or next(iter(systems.values()))
        onward = [step for step in shared if _name(step.get("input")) == name and _name(step.get("output")) in systems]
        shared = [] if any("unit" in axis for axis in axes) else onward[:1]
        axes = systems[_name(shared[0]["output"])] if shared else axes
    else:
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
    return axes, np.broadcast_to(_scale(own) * _scale(shared), len(axes)) if own else None


class ZarrVolume(FileVolume):
    def _open(self, series: int) -> None:
        images = list(_images(zarr.open_group(zarr.storage.LocalStore(self.path, read_only=True), mode="r")))
        if not images:
            raise InputError(f"{self.path}: this Zarr store has no OME image metadata. Export it as OME-Zarr.")
        image = images[self.choose_series([image.path for image in images], series)]
        pyramid = _ome(image)["multiscales"][0]
        axes, scales = _axes_and_scales(pyramid)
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
        self.axis_order = "".join(dict.fromkeys(letter for letter in [*self._letters, *"tcz"] if letter in "tcz"))
        shown = _ome(image).get("omero", {}).get("channels", [])
        colors = [hex_color(channel.get("color")) for channel in shown]
        self.name_channels([channel.get("label") for channel in shown], sizes.get("c", 1), colors)

        if scales is not None:
            steps = dict(zip(self._letters, zip(scales, (axis.get("unit") for axis in axes), strict=True), strict=True))
            self.spacing = Spacing(*(micrometres(*steps.get(letter, (None, None))) for letter in "zyx"))
            self.frame_interval = seconds(*steps.get("t", (None, None)))
        for array in self._arrays:
            check_piece(self.path, array.chunks, self.dtype)
        check_limits(self.path, self.shape, self.dtype, self.timepoints)
        self._check_chunks(is_complete=bool(image.attrs.get(ALL_CHUNKS_WRITTEN)))
        # Zarr reads a missing chunk as empty. Removing or replacing one changes its folder, which we can see.
        for folder, _, _ in islice(os.walk(self.path / self._arrays[0].path), _WATCHED_FOLDERS):
            self.watch(Path(folder))

    def _check_chunks(self, *, is_complete: bool) -> None:
        chunks = StoredChunks(self.path, self._arrays, self._letters)
        if not is_complete and chunks.ends_early():
            self.keep_whole_timepoints(chunks.is_whole_at)
        if chunks.is_partly_lost(self.timepoints, is_complete=is_complete):
            raise InputError(
                f"{self.path}: {chunks.missing} of its {chunks.written.size} chunks are not there, and they were "
                "not blank. Copy the whole folder again."
            )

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
