"""Windows of uncompressed planes. They are read, not mapped: a mapped file that shrinks kills the process."""

from io import RawIOBase
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

_BUFFER_BYTES = 2**20
_SEEK_BYTES = 24_000
"""Skipping less than this between rows costs more, in calls, than reading it."""


class RawPlane(NamedTuple):
    """Pixel (y, x) lies at byte `offset + y * row_bytes + x * pixel_bytes`."""

    offset: int
    dtype: np.dtype
    row_bytes: int
    pixel_bytes: int

    def read(self, path: Path, rows: slice, columns: slice) -> np.ndarray:
        """Each call opens the file anew, so threads share nothing and no handle outlives a read."""
        with path.open("rb", buffering=0) as file:
            return self.window(file, rows, columns)

    def window(self, file: IO[bytes] | RawIOBase, rows: slice, columns: slice) -> np.ndarray:
        """The slices have bounds inside the plane, and may have steps."""
        ys, xs = (range(part.start, part.stop, part.step or 1) for part in (rows, columns))
        strides = self.row_bytes * ys.step, self.pixel_bytes * xs.step
        span = (len(xs) - 1) * strides[1] + self.dtype.itemsize
        first = self.offset + ys.start * self.row_bytes + xs.start * self.pixel_bytes
        together = max(_BUFFER_BYTES // strides[0], 1) if strides[0] - span < _SEEK_BYTES else 1
        together = min(together, len(ys))

        buffer = memoryview(np.empty((together - 1) * strides[0] + span, np.uint8).data)
        pixels: np.ndarray = np.ndarray((together, len(xs)), self.dtype, buffer, strides=strides)
        window = np.empty((len(ys), len(xs)), self.dtype.newbyteorder("="))
        for row in range(0, len(ys), together):
            count = min(together, len(ys) - row)
            read_into(file, first + row * strides[0], buffer[: (count - 1) * strides[0] + span])
            window[row : row + count] = pixels[:count]
        return window


def read_into(file: IO[bytes] | RawIOBase, offset: int, buffer: memoryview | bytearray) -> None:
    file.seek(offset)
    if file.readinto(buffer) != len(buffer):  # type: ignore[union-attr]
        raise EOFError("pixel data is missing")
