"""The lazy volume that every file format, and every array, is read through."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import WHOLE, Box, Shape, box_shape, clip_box


class Spacing(NamedTuple):
    """Voxel size in micrometres; `None` where the file does not say."""

    z: float | None = None
    y: float | None = None
    x: float | None = None


UNKNOWN_SPACING = Spacing()
ALL_CHUNKS_WRITTEN = "all_chunks_written"
"""An attribute of the Zarr stores that we write: blank chunks are stored too, so a missing one was lost."""
Color = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""


class Volume(ABC):
    """One series of a file. Indices count from 0 here; only recipes and the user count from 1."""

    name: str
    shape: Shape
    dtype: np.dtype
    path: Path | None = None
    spacing: Spacing = UNKNOWN_SPACING
    channels: tuple[str, ...] = ("Channel 1",)
    channel_colors: tuple[Color | None, ...] = (None,)
    """The colour in which the file shows each channel; `None` where it does not say."""
    timepoints: int = 1
    frame_interval: float | None = None
    """Seconds from one time point to the next; `None` where the file does not say."""
    series_names: tuple[str, ...] = ("Series 1",)
    tile_series: int = 0
    """How many of the last series are single tiles of a mosaic that an earlier series shows whole."""
    axis_order: str = "tcz"
    """Time, channel and z in the order in which the file stores them, slowest first."""
    has_unnamed_pages: bool = False
    """Whether nothing in the file says what its pages are."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out on opening, which the user should be told."""
    coarse_shapes: tuple[Shape, ...] = ()
    """Shapes of the smaller copies that the file holds: level 1, level 2 and so on."""

    @property
    def axis_sizes(self) -> dict[str, int]:
        """The axes before y and x that have more than one entry, in the file's order."""
        sizes = {"t": self.timepoints, "c": len(self.channels), "z": self.shape[0]}
        return {letter: sizes[letter] for letter in self.axis_order if sizes[letter] > 1}

    @property
    def distinct_series(self) -> range:
        """The numbers of the series that together hold everything once."""
        return range(1, len(self.series_names) - self.tile_series + 1)

    def read(self, box: Box = WHOLE, channel: int = 0, time: int = 0, level: int = 0) -> np.ndarray:
        """The (z, y, x) voxels of the part of `box` inside the volume, in native byte order.

        Any thread may call it. Callers do not write to the answer: it may be a view.
        """
        box = clip_box(box, (self.shape, *self.coarse_shapes)[level])
        native = self.dtype.newbyteorder("=")
        if 0 in box_shape(box):
            return np.empty(box_shape(box), native)
        return self._read(box, channel, time, level).astype(native, copy=False)

    @abstractmethod
    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        """`box` is not empty, lies inside the level and has plain int bounds."""

    def close(self) -> None:  # noqa: B027
        """Release the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayVolume(Volume):
    """A (y, x) or (z, y, x) array as a volume."""

    def __init__(self, array: np.ndarray, spacing: Spacing = UNKNOWN_SPACING, name: str = "array") -> None:
        if array.ndim not in (2, 3) or array.size == 0 or array.dtype.kind not in "buif":
            raise InputError(
                f"{name}: expected real numbers shaped (y, x) or (z, y, x), not {array.dtype} shaped {array.shape}."
            )
        if array.ndim == 3 and array.shape[2] in (3, 4) and min(array.shape[:2]) > 16:
            raise InputError(f"{name}: {array.shape} looks like a colour image. Pass one channel: image[..., 0].")
        self._array = array[None] if array.ndim == 2 else array
        if array.dtype == bool:
            self._array = self._array.view(np.uint8)
        depth, height, width = self._array.shape
        self.name, self.shape, self.dtype, self.spacing = name, (depth, height, width), self._array.dtype, spacing

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        return self._array[box]
