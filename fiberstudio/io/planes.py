"""Volumes that are stored plane by plane, and quick looks at single planes."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from fiberstudio.core.tiles import Box, box_shape, clip_box
from fiberstudio.core.volume import Volume
from fiberstudio.io.colors import RGB
from fiberstudio.io.source import FileVolume


class PlaneVolume(FileVolume):
    """A reader that supplies windows of single planes."""

    _is_grey = False

    @abstractmethod
    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        """(y, x) pixels as stored. The slices lie inside the plane and may have steps."""

    def open(self, series: int) -> None:
        super().open(series)
        if self.channels == RGB and self._looks_grey():
            self._is_grey = True
            self.name_channels([], 1)

    def _looks_grey(self) -> bool:
        """Judged on a few planes. Colour that they miss is not lost: a grey read takes the brightest of the three."""
        depth, height, width = self.shape
        step = max(height, width) // 2048 + 1
        for z in {0, depth // 2, depth - 1}:
            rows, columns = slice(0, height, step), slice(0, width, step)
            red, green, blue = (self.window(z, rows, columns, channel, 0, 0) for channel in range(3))
            if not (np.array_equal(red, green) and np.array_equal(red, blue)):
                return False
        return True

    def plane(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int = 0) -> np.ndarray:
        if self._is_grey:
            return np.maximum.reduce([self.window(z, rows, columns, colour, time, level) for colour in range(3)])
        return self.window(z, rows, columns, channel, time, level)

    def decoded_window(
        self, key: Hashable, decode: Callable[[], np.ndarray], sample: int, rows: slice, columns: slice
    ) -> np.ndarray:
        """A window of a plane that can only be decoded whole, as (samples, y, x)."""
        return self.cache.window(key, decode, (slice(sample, sample + 1), rows, columns), spills=True)[0]

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        voxels = np.empty(box_shape(box), self.dtype)
        for plane, z in zip(voxels, range(box[0].start, box[0].stop), strict=True):
            plane[:] = self.plane(z, box[1], box[2], channel, time, level)
        return voxels


def read_slices(volume: Volume, box: Box, channel: int = 0, time: int = 0) -> Iterator[np.ndarray]:
    """The slices of `volume.read(box)`, without holding them all where the format allows."""
    box = clip_box(box, volume.shape)
    if not isinstance(volume, PlaneVolume) or 0 in box_shape(box):
        yield from volume.read(box, channel, time)
        return
    with volume.reading(channel, time):
        for z in range(box[0].start, box[0].stop):
            yield np.asarray(volume.plane(z, box[1], box[2], channel, time), volume.dtype.newbyteorder("="))


def read_strided(volume: Volume, box: Box, step: int, channel: int = 0, time: int = 0) -> np.ndarray:
    """`volume.read(box)[:, ::step, ::step]`, without reading the skipped rows where the format allows."""
    box = clip_box(box, volume.shape)
    if not isinstance(volume, PlaneVolume) or 0 in box_shape(box):
        return volume.read(box, channel, time)[:, ::step, ::step]
    rows, columns = (slice(part.start, part.stop, step) for part in box[1:])
    with volume.reading(channel, time):
        planes = [volume.plane(z, rows, columns, channel, time) for z in range(box[0].start, box[0].stop)]
    return np.stack(planes, dtype=volume.dtype)
