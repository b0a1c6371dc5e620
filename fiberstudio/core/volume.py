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


class Volume(ABC):
    """One series of a file. Indices count from 0 here; only recipes and the user count from 1."""

    name: str
    shape: Shape
    dtype: np.dtype
    path: Path | None = None
    spacing: Spacing = UNKNOWN_SPACING
    channels: tuple[str, ...] = ("Channel 1",)
    timepoints: int = 1
    series_names: tuple[str, ...] = ("Series 1",)
    coarse_shapes: tuple[Shape, ...] = ()
    """Shapes of the smaller copies that the file holds: level 1, level 2 and so on."""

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
