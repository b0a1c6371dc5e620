"""Leica's formats: LIF, LOF (one image), and XLEF (a project that points to LOF or picture files).

Each image is a series, with its tiles put together. The steps of a wavelength sweep are channels.
"""

import logging
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from liffile import LifFile, LifImage
from liffile.liffile import LifMemoryFrame, case_sensitive_path

from fiberstudio.core.tiles import WHOLE
from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.colors import RGB, named_color
from fiberstudio.io.limits import check_piece
from fiberstudio.io.mosaic import TiledVolume, tile_series
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import Parts, damaged
from fiberstudio.io.units import micrometres, seconds

logging.getLogger("liffile").addHandler(logging.NullHandler())

_X, _Y, _Z, _TIME, _EMISSION, _EXCITATION = 1, 2, 3, 4, 5, 9
_ROLES = {_Z: Z, _TIME: TIME, _EMISSION: CHANNEL, _EXCITATION: CHANNEL}
_DESCRIPTION = "Data/Image/ImageDescription"


class _Dimension(NamedTuple):
    size: int = 1
    stride: int = 0
    """In bytes."""
    origin: float = 0.0
    step: float = 0.0
    unit: str = ""

    @property
    def micrometres(self) -> float | None:
        return micrometres(self.step, self.unit)


class _Scan:
    """The axes of one image. The rows of a vertical section are its steps in z, and those of a line scan its times."""

    def __init__(self, path: Path, image: LifImage) -> None:
        self.image, self.outer = image, {}
        for element in image.xml_element.findall(f"{_DESCRIPTION}/Dimensions/DimensionDescription"):
            size, stride, kind = (int(element.attrib[name]) for name in ("NumberOfElements", "BytesInc", "DimID"))
            step = float(element.attrib["Length"]) / (size - 1) if size > 1 else 0.0
            self.outer[kind] = _Dimension(size, stride, float(element.attrib["Origin"]), step, element.attrib["Unit"])
        self.is_section = not {_X, _Y} <= self.outer.keys()
        in_plane = [kind for kind in (_X, _Y, _Z, _TIME) if kind in self.outer][:2]
        self.x, self.y, *_ = *map(self.outer.pop, in_plane), _Dimension(), _Dimension()
        roles = [_ROLES.get(kind, SERIES) for kind in self.outer]
        self.axes = Axes(path, roles, [dimension.size for dimension in self.outer.values()])

    def stage_positions(self) -> np.ndarray | None:
        """(y, x) of the tiles, in pixels along the image's axes."""
        tiles, pixel = self.image.tilescan, (self.y.micrometres, self.x.micrometres)
        if tiles is None or None in pixel or self.is_section:
            return None
        y, x = (tiles["pos_x"], tiles["pos_y"]) if tiles.swap_xy else (tiles["pos_y"], tiles["pos_x"])
        metres = np.column_stack([-y if tiles.flip_y else y, -x if tiles.flip_x else x])
        return np.asarray(metres * 1e6 / np.array(pixel))


class _Block(NamedTuple):
    """A stretch of an image's bytes, from `start` on: at `offset` in a file, or as the picture `frame`."""

    start: int
    size: int
    file: Path
    offset: int = 0
    frame: LifMemoryFrame | None = None


def _blocks(image: LifImage) -> Iterator[_Block]:
    memory, folder = image.memory_block, Path(image.parent.dirname)
    if not memory.frames:
        yield _Block(0, memory.size, Path(image.parent.filepath), memory.offset)
    for frame in sorted(memory.frames, key=lambda frame: frame.offset):
        file = Path(case_sensitive_path(str(folder / frame.file))).resolve()
        if file.suffix.lower() == ".lof":
            with LifFile(file) as lof:
                stored = lof.images[0].memory_block
            yield _Block(frame.offset, stored.size, file, stored.offset)
        else:
            yield _Block(frame.offset, frame.size, file, frame=frame)


def _images(file: LifFile) -> list[LifImage]:
    return [image for image in file.images if isinstance(image, LifImage) and image.memory_block.size]


class LifVolume(TiledVolume):
    @classmethod
    def parts(cls, path: Path) -> Parts:
        if path.suffix.lower() != ".xlef":
            return super().parts(path)
        with LifFile(path) as file:
            images = _images(file)
            pixels = [block.file for image in images for block in _blocks(image)]
            return Parts(pixels, [Path(image.parent.filepath) for image in images])

    def _open(self, series: int) -> None:
        with LifFile(self.path) as file:
            wholes, singles = [], []
            for scan in (_Scan(self.path, image) for image in _images(file)):
                if not scan.image.memory_block.frames:
                    self._check_inside(scan.image, list(_blocks(scan.image)))
                name, size = scan.image.path, (scan.y.size, scan.x.size)
                found = tile_series(name, scan.axes.series_names(name), scan.stage_positions(), size)
                wholes += [(name, scan, tiles) for name, tiles in found.wholes]
                singles += [(name, scan, tiles) for name, tiles in found.tiles]
            offered, self.tile_series = wholes + singles, len(singles)
            _, scan, tiles = offered[self.choose_series([name for name, _, _ in offered], series)]
            self._scan, self._blocks = scan, list(_blocks(scan.image))
            self._check_inside(scan.image, self._blocks)
            self._describe(scan)
            held = self._blocks[-1].start + self._blocks[-1].size
            self.keep_whole_timepoints(lambda time: self._last_byte(max(tiles), time) < held)
            self.place_tiles(tiles, scan.stage_positions(), (scan.axes.count(Z), scan.y.size, scan.x.size))

    def _check_inside(self, image: LifImage, blocks: list[_Block]) -> None:
        for block in blocks:
            self.watch(block.file)
            if not block.frame and block.offset + block.size > self.files[block.file][0]:
                raise damaged(block.file, f"the pixels of {image.name} lie past its end")

    def _describe(self, scan: _Scan) -> None:
        self.dtype, self.timepoints = scan.image.dtype, scan.axes.count(TIME)
        z, time = (scan.outer.get(kind, _Dimension()) for kind in (_Z, _TIME))
        if scan.y.micrometres or not scan.is_section:
            self.spacing = Spacing(z.micrometres, scan.y.micrometres, scan.x.micrometres)
        self.frame_interval = seconds(time.step, time.unit)
        if scan.is_section:
            self.note(f"{scan.image.name} is not an x-y scan: the rows of its picture are steps in depth or in time.")

        detectors = scan.image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
        if is_colour := sorted(detector.get("ChannelTag", "0") for detector in detectors) == ["1", "2", "3"]:
            detectors.sort(key=lambda detector: detector.attrib["ChannelTag"])
        self._starts = [int(detector.attrib["BytesInc"]) for detector in detectors]
        if is_colour and self._blocks[0].frame:
            self._starts.sort()  # A LIF has blue first, and a decoded picture red.
        tables = RGB if is_colour else [detector.get("LUTName", "") for detector in detectors]
        sweeps = range(scan.axes.count(CHANNEL))
        names = [f"{table if len(tables) > 1 else ''} {self._wavelengths(each)}" for each in sweeps for table in tables]
        self.name_channels(names, len(names), list(map(named_color, tables)) * len(sweeps))

    def _wavelengths(self, sweep: int) -> str:
        steps = zip(self._scan.outer.items(), self._scan.axes.position(0, sweep, 0, 0), strict=True)
        metres = [axis.origin + index * axis.step for (kind, axis), index in steps if _ROLES.get(kind) == CHANNEL]
        return ", ".join(f"{wavelength * 1e9:.0f} nm" for wavelength in metres)

    def _first_byte(self, tile: int, z: int, sweep: int, time: int) -> int:
        position = zip(self._scan.axes.position(z, sweep, time, tile), self._scan.outer.values(), strict=True)
        return sum(index * dimension.stride for index, dimension in position)

    def _last_byte(self, tile: int, time: int) -> int:
        scan = self._scan
        last_plane = self._first_byte(tile, scan.axes.count(Z) - 1, scan.axes.count(CHANNEL) - 1, time)
        return max(self._starts) + last_plane + sum((side.size - 1) * side.stride for side in (scan.y, scan.x))

    def tile_window(self, tile: int, z: int, channel: int, time: int, rows: slice, columns: slice) -> np.ndarray:
        sweep, detector = divmod(channel, len(self._starts))
        y, x, offset = self._scan.y, self._scan.x, self._starts[detector] + self._first_byte(tile, z, sweep, time)
        block = self._blocks[bisect_right(self._blocks, offset, key=lambda block: block.start) - 1]
        if block.frame is None:
            plane = RawPlane(block.offset + offset - block.start, self.dtype, y.stride or x.stride, x.stride)
            return plane.read(block.file, rows, columns)
        picture = self.cache.window(block.file, partial(self._decode, block), WHOLE).data
        return np.ndarray((y.size, x.size), self.dtype, picture, offset - block.start, (y.stride, x.stride))[
            rows, columns
        ]

    def _decode(self, block: _Block) -> np.ndarray:
        """The bytes of a picture file, as they would lie in a LIF."""
        assert block.frame
        check_piece(block.file, (block.size,), np.dtype(np.uint8))
        return np.frombuffer(block.frame.imread(self._scan.image.parent.dirname).tobytes(), np.uint8)[None, None]
