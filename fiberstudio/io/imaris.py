"""Imaris .ims files. Each image of a file is a series."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers LZ4 with HDF5)
import imagecodecs
import numpy as np
from imaris_ims_file_reader.ims import ims_reader

from fiberstudio.core.errors import InputError
from fiberstudio.core.memory import large_array
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, clip_box
from fiberstudio.core.volume import Color, Spacing
from fiberstudio.io.cache import pieces_of
from fiberstudio.io.limits import check_piece
from fiberstudio.io.source import FileVolume, Parts, damaged
from fiberstudio.io.units import micrometres, seconds, unless_placeholder

_IMAGE = "DataSetInfo/Image"
_GZIP, _SHUFFLED_GZIP = [h5py.h5z.FILTER_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
_UNCHUNKED_PIECE = (1, 256, 1024)


def _text(group: h5py.Group | None, name: str) -> str:
    value = "" if group is None else group.attrs.get(name, "")
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        value = value.tobytes()
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0].strip().replace("(name not specified)", "")


def _numbered(group: h5py.Group, word: str) -> list[h5py.Group]:
    """`Channel 0`, `Channel 1` and so on, up to the first that is not there."""
    names = set(group)
    return [group.get(name) for name in takewhile(names.__contains__, (f"{word} {number}" for number in count()))]


class _Array(h5py.Dataset):
    """The library takes chunks for granted."""

    @property
    def chunks(self) -> Shape:
        return super().chunks or _UNCHUNKED_PIECE


class _Reader(ims_reader):
    """The library's reader: silent, read-only, and patient with the attributes of real files.

    It knows only a file's first image, so it is shown the chosen one in that place. `levels` holds the groups of the
    channels, by level and time point.
    """

    def __init__(self, path: Path, levels: list[list[list[h5py.Group]]], image: h5py.Group | None) -> None:
        self.hf: dict[str, Any] = {_IMAGE: image}
        self.dataset: dict[str, Any] = {}
        for place in np.ndindex(len(levels), len(levels[0]), len(levels[0][0])):
            location, group = self.location_generator(*place, data="attrib"), levels[place[0]][place[1]][place[2]]
            array = _Array(group["Data"].id, readonly=True)
            self.hf |= {location: group, f"{location}/Data": array}
            _, level, timepoint, channel = location.split("/")
            self.dataset.setdefault(level, {}).setdefault(timepoint, {})[channel] = {"Data": array}
        super().__init__(str(path), squeeze_output=False, resolution_decimal_places=None)

    def open(self) -> None:
        """The file belongs to the volume."""

    close = open

    def read_attribute(self, location: str, attrib: str) -> str:
        if location == _IMAGE and attrib in ("X", "Y", "Z"):
            return _text(self.hf[self.location_generator(0, 0, 0, data="attrib")], f"ImageSize{attrib}")
        return _text(self.hf.get(location), attrib).replace(",", ".") or "0"


class _Chunks:
    """One channel of one time point at one level. Gzip is undone here, outside h5py's lock and twice as fast."""

    def __init__(self, reader: _Reader, place: tuple[int, int, int], shape: Shape) -> None:
        self._reader, self._place, self._shape = reader, place, shape
        self._data = reader.hf[reader.location_generator(*place)]
        self.size, self._dtype = self._data.chunks, self._data.dtype
        layout = self._data.id.get_create_plist()
        self._filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]

    def decode(self, corner: Shape) -> np.ndarray:
        if self._filters in (_GZIP, _SHUFFLED_GZIP) and (packed := self._packed(corner)):
            chunk = np.empty(self.size, self._dtype)
            unpacked = chunk.reshape(-1).view(np.uint8)
            if len(imagecodecs.deflate_decode(packed, out=unpacked.data)) != chunk.nbytes:
                raise EOFError("a chunk is too short")
            if self._filters == _SHUFFLED_GZIP:
                return np.stack(list(unpacked.reshape(chunk.itemsize, *self.size)), axis=-1).view(self._dtype)[..., 0]
            return chunk
        level, time, channel = self._place
        box = clip_box(box_between(corner, np.add(corner, self.size)), self._shape)
        return self._reader[level, slice(time, time + 1), slice(channel, channel + 1), *box][0, 0]

    def _packed(self, corner: Shape) -> bytes | None:
        """`None` for a chunk that is stored unfiltered or was never written: HDF5 knows what those hold."""
        try:
            skipped_filters, packed = self._data.id.read_direct_chunk(corner)
        except RuntimeError:
            return None
        return None if skipped_filters else packed


def _voxels(path: Path, channel: h5py.Group | None) -> h5py.Dataset:
    """They may lie in other files, which the .ims links to."""
    data = None if channel is None else channel.get("Data")
    if data is None:
        raise InputError(
            f"{path}: the voxels of a channel are missing or damaged. "
            "If .h5 files came with it, copy them again into the same folder."
        )
    return data


def _is_written(channel: h5py.Group | None) -> bool:
    """Microscopes make the arrays of a time point before they fill them. A broken link is another fault."""
    if channel is None or "Data" not in set(channel):
        return channel is None
    return (data := channel.get("Data")) is None or data.id.get_storage_size() > 0


def _color(channel: h5py.Group | None) -> Color | None:
    shares = re.findall(r"\d+(?:\.\d*)?", _text(channel, "Color").replace(",", "."))
    if len(shares) != 3:
        return None
    red, green, blue = (min(round(float(share) * 255), 255) for share in shares)
    return red, green, blue


def _open_hdf5(path: Path) -> h5py.File:
    """The library's own way of opening (SWMR) reads a truncated file as zeros."""
    return h5py.File(path, "r", locking=False, rdcc_nbytes=0)


def _images(file: h5py.File) -> list[str]:
    """The first image is `DataSet`, and further ones are `DataSet1` and so on."""
    names = (name for name in file if re.fullmatch(r"DataSet\d*", name) and f"{name}/ResolutionLevel 0" in file)
    return sorted(names, key=lambda name: (len(name), name))


class ImarisVolume(FileVolume):
    _file: h5py.File | None = None

    @classmethod
    def parts(cls, path: Path) -> Parts:
        """Linked files are found through the full-size arrays."""
        with _open_hdf5(path) as file:
            timepoints = (each for image in _images(file) for each in file[f"{image}/ResolutionLevel 0"].values())
            arrays = (_voxels(path, timepoint.get(channel)) for timepoint in timepoints for channel in timepoint)
            return Parts([path, *(Path(array.file.filename).absolute() for array in arrays)])

    def _open(self, series: int) -> None:
        file = self._file = _open_hdf5(self.path)
        images = _images(file)
        if not images:
            raise InputError(
                f"{self.path}: this HDF5 file holds no Imaris image. Convert it with Imaris File Converter."
            )
        infos = [image.replace("DataSet", "DataSetInfo") for image in images]
        names = [_text(file.get(f"{info}/Image"), "Name") if len(images) > 1 else "" for info in infos]
        chosen = self.choose_series(names, series)
        image, info = images[chosen], infos[chosen]
        levels = self._whole_timepoints(file[image])
        reader = self._reader = _Reader(self.path, levels, file.get(f"{info}/Image"))
        self._chunks: dict[tuple[int, int, int], _Chunks] = {}

        self._shapes = [reader.metaData[level, 0, 0, "shape"][2:] for level in range(reader.ResolutionLevels)]
        for (level, _, _, key), stored in reader.metaData.items():
            if key == "shapeH5Array" and np.any(np.less(stored, self._shapes[level])):
                raise damaged(self.path, "it holds fewer voxels than its header says")
        self.shape, self.coarse_shapes = self._shapes[0], tuple(self._shapes[1:])
        self.dtype = reader.dtype.newbyteorder("=")
        self._describe(lambda name: file.get(f"{info}/{name}"))

    def _whole_timepoints(self, image: h5py.Group) -> list[list[list[h5py.Group]]]:
        """The groups of the channels, by level and time point."""
        levels = [
            [_numbered(timepoint, "Channel") for timepoint in _numbered(level, "TimePoint")]
            for level in _numbered(image, "ResolutionLevel")
        ]
        self.timepoints, channels = len(levels[0]), len(levels[0][0])
        self.keep_whole_timepoints(
            lambda time: (
                time == 0 or all(time < len(each) and sum(map(_is_written, each[time])) >= channels for each in levels)
            )
        )
        levels = [level[: self.timepoints] for level in levels]
        for channel in (channel for level in levels for timepoint in level for channel in timepoint):
            data = _voxels(self.path, channel)
            check_piece(self.path, data.chunks or _UNCHUNKED_PIECE, data.dtype)
            self.watch(Path(data.file.filename).absolute())
        return levels

    def _describe(self, section: Callable[[str], h5py.Group | None]) -> None:
        unit = _text(section("Image"), "Unit") or "um"
        self.spacing = unless_placeholder(Spacing(*(micrometres(size, unit) for size in self._reader.resolution)))
        channels = [section(f"Channel {index}") for index in range(self._reader.Channels)]
        self.name_channels([_text(each, "Name") for each in channels], len(channels), list(map(_color, channels)))
        with suppress(ValueError):
            first, last = (_text(section("TimeInfo"), f"TimePoint{number}") for number in (1, self.timepoints))
            span = datetime.fromisoformat(last) - datetime.fromisoformat(first)
            self.frame_interval = seconds(span.total_seconds() / max(self.timepoints - 1, 1), "s")

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        place = level, time, channel
        if place not in self._chunks:
            self._chunks[place] = _Chunks(self._reader, place, self._shapes[level])
        chunks = self._chunks[place]
        voxels = large_array(box_shape(box), self.dtype)
        for corner, in_chunk, in_box in pieces_of(box, chunks.size):
            voxels[in_box] = self.cache.window((place, corner), partial(chunks.decode, corner), in_chunk)
        return voxels

    def close(self) -> None:
        super().close()
        if self._file:
            self._chunks = {}
            self._file.close()
