"""Nikon ND2 files. Stage positions that touch are put together; every other position is a series."""

import io
import threading
from collections.abc import Iterable
from functools import partial

import numpy as np
from nd2 import ND2File
from nd2.structures import XYPosLoop

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import SERIES, TIME, Axes, Z
from fiberstudio.io.colors import RGB
from fiberstudio.io.limits import check_piece
from fiberstudio.io.mosaic import TiledVolume, tile_series
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import damaged
from fiberstudio.io.units import mean_step, micrometres, seconds, unless_placeholder

_ROLES = {"Z": Z, "T": TIME}


class _Unmappable(io.FileIO):
    """nd2 maps any file that has a descriptor, and a mapped file that shrinks kills the process."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


class Nd2Volume(TiledVolume):
    _stream: _Unmappable | None = None

    def _open(self, series: int) -> None:
        self._lock = threading.Lock()
        self._stream = _Unmappable(self.path)
        file = self._file = ND2File(self._stream)
        loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        self._axes = Axes(self.path, [_ROLES.get(axis, SERIES) for axis in loops], list(loops.values()))
        self._size = file.attributes.heightPx, file.attributes.widthPx or 0
        self.dtype, self.timepoints, self.axis_order = file.dtype, self._axes.count(TIME), self._axes.order
        self._read_metadata()
        self._find_frames()

        positions = self._stage_positions()
        found = tile_series("", self._axes.series_names("", "position"), positions, self._size)
        offered, self.tile_series = found.wholes + found.tiles, len(found.tiles)
        _, tiles = offered[self.choose_series([name for name, _ in offered], series)]
        if self._is_whole(tiles, 0):  # If not, its slices can still be seen, and a missing one is named when read.
            self.keep_whole_timepoints(partial(self._is_whole, tiles))
        self.place_tiles(tiles, positions, (self._axes.count(Z), *self._size))
        if self.timepoints > 1 and not file.is_legacy:
            stamps = file._rdr._cached_frame_times()  # type: ignore[attr-defined]
            frames = (self._axes.flat_position(0, 0, time, tiles[0]) for time in range(self.timepoints))
            self.frame_interval = seconds(mean_step([stamps[each] for each in frames if each < len(stamps)]), "ms")

    def _is_whole(self, tiles: Iterable[int], time: int) -> bool:
        frames = (frame for tile in tiles for frame in self._axes.planes_at(time, tile))
        return self._offsets is None or all(frame in self._offsets for frame in frames)

    def _read_metadata(self) -> None:
        channels, count = self._file.metadata.channels or [], self._file.attributes.componentCount
        is_colour = self._file.components_per_channel == 3
        colors = [(color.r, color.g, color.b) for color in (channel.channel.color for channel in channels)]
        self.name_channels(RGB if is_colour else [channel.channel.name for channel in channels], count, colors)
        self._components = [2, 1, 0, *range(3, count)] if is_colour else list(range(count))  # Colour is blue first.
        if channels:
            sizes = zip(channels[0].volume.axesCalibration, channels[0].volume.axesCalibrated, strict=True)
            x, y, z = (micrometres(size, "um") if is_known else None for size, is_known in sizes)
            self.spacing = unless_placeholder(Spacing(z if self._axes.count(Z) > 1 else None, y, x))

    def _find_frames(self) -> None:
        """nd2 answers with zeros for a frame that is missing, so we look the frames up ourselves."""
        file, (height, width) = self._file, self._size
        self._offsets: dict[int, int] | None = None if file.is_legacy else file._rdr._frame_offsets  # type: ignore[attr-defined]
        self._is_raw = not file.is_legacy and file.attributes.compressionType != "lossless"
        self._row_bytes = file.attributes.widthBytes or width * len(self._components) * self.dtype.itemsize
        frame_bytes = height * self._row_bytes if self._is_raw else 0
        if self._offsets and max(self._offsets.values()) + frame_bytes > self.path.stat().st_size:
            raise damaged(self.path, "pixel data lies past its end")

    def _stage_positions(self) -> np.ndarray | None:
        """(y, x) in pixels along the image's axes, which may be turned against the stage. NaN if never reached."""
        loops = [loop for loop in self._file.experiment if isinstance(loop, XYPosLoop)]
        channels = self._file.metadata.channels
        if not (loops and channels and self.spacing.x and self.spacing.y):
            return None
        stage = np.array([point.stagePositionUm[:2] for point in loops[0].parameters.points], float).reshape(-1, 2)
        stage[[not self._is_whole([tile], 0) for tile in range(len(stage))]] = np.nan
        to_image = np.linalg.pinv(np.reshape(channels[0].volume.cameraTransformationMatrix, (2, 2)))
        return np.asarray((stage @ to_image.T)[:, ::-1] / (self.spacing.y, self.spacing.x))

    def _decode(self, frame: int) -> np.ndarray:
        check_piece(self.path, (len(self.channels), *self._size), self.dtype)
        with self._lock:
            pixels = self._file.read_frame(frame)
        samples = pixels.reshape(-1, *self._size, self._file.components_per_channel)
        return np.moveaxis(samples, -1, 1).reshape(-1, *self._size)

    def tile_window(self, tile: int, z: int, channel: int, time: int, rows: slice, columns: slice) -> np.ndarray:
        frame, component = self._axes.flat_position(z, 0, time, tile), self._components[channel]
        if self._offsets is not None and frame not in self._offsets:
            raise self.never_recorded(z, channel, time)
        if self._offsets is None or not self._is_raw:
            return self.decoded_window(frame, partial(self._decode, frame), component, rows, columns)
        size = self.dtype.itemsize
        plane = RawPlane(
            self._offsets[frame] + component * size, self.dtype, self._row_bytes, len(self._components) * size
        )
        return plane.read(self.path, rows, columns)

    def close(self) -> None:
        super().close()
        if self._stream:
            self._stream.close()
