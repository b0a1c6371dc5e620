"""Zeiss CZI files. Each scene is a series, with its tiles put together; after the scenes, each tile is one too."""

import threading
import warnings
from collections import Counter, defaultdict
from functools import partial, reduce
from typing import Any, NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from czifile.czifile import CziFile, Segment

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Spacing
from fiberstudio.io.colors import RGB, hex_color
from fiberstudio.io.limits import check_piece
from fiberstudio.io.mosaic import Placed, assembled
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import damaged
from fiberstudio.io.units import mean_step, micrometres, seconds

warnings.filterwarnings("ignore", module="czifile")  # What it warns of is checked here, and reported once.

_UNCOMPRESSED, _JPEG_XR, _ZSTD, _ZSTD_WITH_HEADER = 0, 4, 5, 6
_SEGMENT_HEADER_BYTES = 32


class _Tile(NamedTuple):
    """One subblock: a rectangle of one plane."""

    entry: Any
    start: dict[str, int]
    height: int
    width: int

    @classmethod
    def of(cls, entry: Any) -> "_Tile":
        start = {axis.dimension: axis.start for axis in entry.dimension_entries}
        return cls(entry, start, *(entry.shape[entry.axes.index(axis)] for axis in "YX"))


def _series(tiles: list[_Tile]) -> tuple[dict[str, list[_Tile]], dict[str, list[_Tile]]]:
    """The scenes, and the tiles of those that are mosaics. A view, a rotation or an illumination is a scene too."""
    scenes: dict[tuple[int, ...], list[_Tile]] = defaultdict(list)
    for tile in sorted(tiles, key=lambda tile: tile.start.get("M", 0)):
        scenes[tuple(index for axis, index in sorted(tile.start.items()) if axis not in "XYZCTMH")].append(tile)
    whole = {f"Scene {number}": scenes[key] for number, key in enumerate(sorted(scenes), 1)}
    single: dict[str, list[_Tile]] = defaultdict(list)
    for name, scene in whole.items():
        if scene[0].start.get("M") != scene[-1].start.get("M"):
            for tile in scene:
                single[f"{name} tile {tile.start['M'] - scene[0].start['M'] + 1}"].append(tile)
    return whole, single


def _unpack_zstd(packed: bytes, has_header: bool) -> np.ndarray:
    """The header may say that all low bytes come first, and then all high bytes."""
    header = packed[: packed[0]] if has_header else b""
    data = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :]), np.uint8)
    return np.stack(np.split(data, 2), axis=-1).ravel() if len(header) == 3 and header[2] & 1 else data


class CziVolume(PlaneVolume):
    _file: Any = None

    def _open(self, series: int) -> None:
        self._lock = threading.Lock()
        self._file = CziFile(str(self.path), multifile=False)
        tiles = self._tiles()
        scenes, singles = _series(tiles)
        found, self.tile_series = scenes | singles, len(singles)
        chosen = list(found.values())[self.choose_series(list(found), series)]

        self._origin = {axis: min(tile.start.get(axis, 0) for tile in chosen) for axis in "ZCTYX"}
        self._planes: dict[tuple[int, ...], list[_Tile]] = defaultdict(list)
        for tile in chosen:
            self._planes[tuple(tile.start.get(axis, 0) - self._origin[axis] for axis in "ZCT")].append(tile)
        depth, groups, self.timepoints = (max(indices) + 1 for indices in zip(*self._planes, strict=True))
        height = max(tile.start["Y"] + tile.height for tile in chosen) - self._origin["Y"]
        width = max(tile.start["X"] + tile.width for tile in chosen) - self._origin["X"]
        self.shape = depth, height, width
        self.dtype = np.result_type(*{np.dtype(tile.entry.dtype).base for tile in chosen})
        self._samples = min(3, *(tile.entry.shape[-1] for tile in chosen))
        self._read_metadata(groups)
        if (phases := len({tile.start.get("H", 0) for tile in chosen})) > 1:
            self.dtype = np.dtype(np.uint32 if self.dtype.kind == "u" else np.float32)
            self.note(
                f"The file is raw: its {phases} Airyscan elements or illumination phases are summed into one image. "
                "Process it in ZEN first for their full resolution."
            )
        tile_counts = Counter(tile.start.get("T", 0) - self._origin["T"] for tile in chosen)
        # A channel may be recorded at the first time point only, so the last is measured against the one before it.
        self.keep_whole_timepoints(lambda time: tile_counts[time] >= max(tile_counts[time - 1], 1))

    def _tiles(self) -> list[_Tile]:
        """The subblocks at full resolution. Without its directory, czifile would make do with those it finds."""
        header, handle = self._file.header, self._file._fh
        if header.update_pending or not header.directory_position:
            raise damaged(self.path, "the microscope did not finish writing it")
        self._check_segment(handle, header.directory_position)
        self._check_segment(handle, header.metadata_position)
        entries = self._file.subblock_directory
        if header.file_part or any(entry.file_part for entry in entries):
            raise InputError(f"{self.path}: this CZI is split over several files. Save it from ZEN as one file.")
        self._check_segment(handle, max((entry.file_position for entry in entries), default=0))
        tiles = [_Tile.of(entry) for entry in entries if entry.stored_shape == entry.shape]
        if any(np.prod(tile.entry.shape[:-1]) != tile.height * tile.width for tile in tiles):
            raise InputError(f"{self.path}: this layout of CZI is not supported. Export it from ZEN as OME-TIFF.")
        return tiles

    def _check_segment(self, handle: Any, position: int) -> None:
        if position + _SEGMENT_HEADER_BYTES + Segment(handle, position).used_size > handle.size:
            raise damaged(self.path, "part of it lies past its end")

    def _read_metadata(self, groups: int) -> None:
        metadata = ElementTree.fromstring(self._file.metadata() or "<none/>")
        sizes = (metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX")
        self.spacing = Spacing(*(micrometres(size or None, "m") for size in sizes))
        listed = metadata.findall("Metadata/Information/Image/Dimensions/Channels/Channel")[self._origin["C"] :]
        names = [channel.get("Name") for channel in listed] if self._samples == 1 else RGB * groups
        shown = metadata.findall("Metadata/DisplaySetting/Channels/Channel")[self._origin["C"] :] or listed
        self.name_channels(names, groups * self._samples, [hex_color(each.findtext("Color")) for each in shown])
        if self.timepoints > 1:
            self.frame_interval = seconds(self._time_step(metadata), "s")

    def _time_step(self, metadata: ElementTree.Element) -> float | str | None:
        attachments = self._file.attachment_directory if self._file.header.attachment_directory_position else ()
        stamps = [entry for entry in attachments if entry.content_file_type == "CZTIMS"]
        positions = "Metadata/Information/Image/Dimensions/T/Positions"
        offsets = [float(offset) for offset in metadata.findtext(f"{positions}/List/Offsets", "").split()]
        recorded = stamps[0].data_segment().data() if stamps else []
        return mean_step(recorded if len(recorded) == self.timepoints else offsets) or metadata.findtext(
            f"{positions}/Interval/Increment"
        )

    def _decode(self, tile: _Tile, segment: Any) -> np.ndarray:
        compression, pixel = tile.entry.compression, np.dtype(tile.entry.dtype)
        check_piece(self.path, (tile.height, tile.width), pixel)
        if compression not in (_JPEG_XR, _ZSTD, _ZSTD_WITH_HEADER):
            raise InputError(f"{self.path}: its compression is not supported. Save it from ZEN uncompressed.")
        with self._lock:
            packed = segment.data(raw=True)
        if compression == _JPEG_XR:
            return np.moveaxis(imagecodecs.jpegxr_decode(packed).reshape(tile.height, tile.width, -1), -1, 0)
        pixels = _unpack_zstd(packed, compression == _ZSTD_WITH_HEADER).view(pixel.base)
        return np.moveaxis(pixels.reshape(tile.height, tile.width, -1), -1, 0)[self._samples - 1 :: -1]

    def _tile_window(self, tile: _Tile, sample: int, rows: slice, columns: slice) -> np.ndarray:
        with self._lock:
            segment = tile.entry.data_segment()
        if tile.entry.compression != _UNCOMPRESSED:
            key = tile.entry.file_position
            return self.decoded_window(key, partial(self._decode, tile, segment), sample, rows, columns)
        pixel = np.dtype(tile.entry.dtype)
        offset = segment.data_offset + (self._samples - 1 - sample) * pixel.base.itemsize  # Colour is blue first.
        return RawPlane(offset, pixel.base, tile.width * pixel.itemsize, pixel.itemsize).read(self.path, rows, columns)

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        """The phases of a raw file, each a mosaic of its own, are summed."""
        group, sample = divmod(channel, self._samples)
        if (z, group, time) not in self._planes:
            raise self.never_recorded(z, channel, time)
        phases = defaultdict(list)
        for tile in self._planes[z, group, time]:
            top, left = (tile.start[axis] - self._origin[axis] for axis in "YX")
            window = partial(self._tile_window, tile, sample)
            phases[tile.start.get("H", 0)].append(Placed(top, left, tile.height, tile.width, window))
        return reduce(np.add, (assembled(tiles, rows, columns, self.dtype) for tiles in phases.values()))

    def close(self) -> None:
        super().close()
        if self._file:
            self._file.close()
