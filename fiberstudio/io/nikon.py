"""Nikon ND2 files. Each stage position is a series."""

import io
import threading
from functools import partial

import numpy as np
from nd2 import ND2File

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import SERIES, TIME, Axes, Z
from fiberstudio.io.limits import check_piece
from fiberstudio.io.planes import RGB, PlaneVolume
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import damaged
from fiberstudio.io.units import micrometres, unless_placeholder

_ROLES = {"Z": Z, "T": TIME}


class _Unmappable(io.FileIO):
    """nd2 maps any file that has a descriptor, and a mapped file that shrinks kills the process."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


class Nd2Volume(PlaneVolume):
    _stream: _Unmappable | None = None

    def _open(self, series: int) -> None:
        self._lock = threading.Lock()
        self._stream = _Unmappable(self.path)
        file = self._file = ND2File(self._stream)
        loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        self._axes = Axes(self.path, [_ROLES.get(axis, SERIES) for axis in loops], list(loops.values()))
        self._position = self.choose_series(self._axes.series_names("", "position"), series)
        self.shape = self._axes.count(Z), file.attributes.heightPx, file.attributes.widthPx or 0
        self.dtype, self.timepoints = file.dtype, self._axes.count(TIME)

        channels, count = file.metadata.channels or [], file.attributes.componentCount
        is_colour = file.components_per_channel == 3
        self.name_channels(RGB if is_colour else [channel.channel.name for channel in channels], count)
        self._components = [2, 1, 0, *range(3, count)] if is_colour else list(range(count))  # Colour is blue first.
        if channels:
            sizes = zip(channels[0].volume.axesCalibration, channels[0].volume.axesCalibrated, strict=True)
            x, y, z = (micrometres(size, "um") if is_known else None for size, is_known in sizes)
            self.spacing = unless_placeholder(Spacing(z if self.shape[0] > 1 else None, y, x))

        # nd2 answers with zeros for a frame that is missing, so we look the frames up ourselves.
        self._offsets: dict[int, int] | None = None if file.is_legacy else file._rdr._frame_offsets  # type: ignore[attr-defined]
        self._is_raw = not file.is_legacy and file.attributes.compressionType != "lossless"
        self._row_bytes = file.attributes.widthBytes or self.shape[2] * count * self.dtype.itemsize
        frame_bytes = self.shape[1] * self._row_bytes if self._is_raw else 0
        if self._offsets and max(self._offsets.values()) + frame_bytes > self.path.stat().st_size:
            raise damaged(self.path, "pixel data lies past its end")

    def _decode(self, frame: int) -> np.ndarray:
        check_piece(self.path, (len(self.channels), *self.shape[1:]), self.dtype)
        with self._lock:
            pixels = self._file.read_frame(frame)
        samples = pixels.reshape(-1, *self.shape[1:], self._file.components_per_channel)
        return np.moveaxis(samples, -1, 1).reshape(-1, *self.shape[1:])

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        frame, component = self._axes.flat_position(z, 0, time, self._position), self._components[channel]
        if self._offsets is not None and frame not in self._offsets:
            raise InputError(
                f"{self.path}: slice {z + 1} at time point {time + 1} was never recorded. "
                "Choose an earlier time point or series."
            )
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
