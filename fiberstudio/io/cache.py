"""Decoded pieces of a compressed file, kept so that neighbouring blocks do not decode them again."""

import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.tiles import Box, Shape, box_between, box_within
from fiberstudio.io.raw import RawPlane

MEMORY_BYTES = 256 * 2**20
DISK_BYTES = 64 * 2**30
"""Past this the temporary file starts afresh."""


def pieces_of(box: Box, piece: Shape) -> Iterator[tuple[Shape, Box, Box]]:
    """For each cell of a grid that `box` touches: its corner, and the overlap within the cell and within the box.

    x changes slowest, so what the next block to the right needs is what was decoded last.
    """
    zs, ys, xs = (range(part.start // size * size, part.stop, size) for part, size in zip(box, piece, strict=True))
    for corner in ((z, y, x) for x in xs for y in ys for z in zs):
        cell = box_between(corner, map(sum, zip(corner, piece, strict=True)))
        pairs = list(zip(cell, box, strict=True))
        overlap = box_between((max(a.start, b.start) for a, b in pairs), (min(a.stop, b.stop) for a, b in pairs))
        yield corner, box_within(overlap, cell), box_within(overlap, box)


@dataclass
class _Piece:
    spills: bool
    lock: threading.Lock = field(default_factory=threading.Lock)
    array: np.ndarray | None = None


class PieceCache:
    """The most recently used pieces, shared between threads. Two threads never decode one piece at once.

    A piece as wide as the image (a strip, a PNG) is wanted again by every block beside it, and a row of blocks
    outgrows memory. Such pieces `spill`: they move to a nameless temporary file, and are read from there by window.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pieces: OrderedDict[Hashable, _Piece] = OrderedDict()
        self._held = 0
        self._file: IO[bytes] | None = None
        self._spilled: dict[Hashable, list[RawPlane]] = {}

    def window(self, key: Hashable, decode: Callable[[], np.ndarray], box: Box, *, spills: bool = False) -> np.ndarray:
        """`decode()[box]`, where `decode` gives three dimensions and `box` lies inside them."""
        with self._lock:
            if self._file and key in self._spilled:
                return np.stack([plane.window(self._file, *box[1:]) for plane in self._spilled[key][box[0]]])
            piece = self._pieces.setdefault(key, _Piece(spills))
            self._pieces.move_to_end(key)
        with piece.lock:
            if piece.array is None:
                self._admit(key, piece, decode())
        assert piece.array is not None
        return piece.array[box]

    def _admit(self, key: Hashable, piece: _Piece, array: np.ndarray) -> None:
        with self._lock:
            piece.array = array
            if self._pieces.get(key) is piece:
                self._held += array.nbytes
            while self._held > MEMORY_BYTES and len(self._pieces) > 1:
                oldest, evicted = self._pieces.popitem(last=False)
                if evicted.array is not None:
                    self._held -= evicted.array.nbytes
                    if evicted.spills:
                        self._spill(oldest, evicted.array)

    def _spill(self, key: Hashable, array: np.ndarray) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="fiberstudio")  # noqa: SIM115
            if self._file.seek(0, 2) > DISK_BYTES:
                self._spilled.clear()
                self._file.truncate(0)
            start = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise FiberStudioError(
                f"{tempfile.gettempdir()}: no room to unpack a compressed image ({error.strerror}). "
                "Free some space there, or save the image uncompressed."
            ) from error
        offsets = range(start, start + array.nbytes, array[0].nbytes)
        self._spilled[key] = [RawPlane(offset, array.dtype, array[0, 0].nbytes, array.itemsize) for offset in offsets]

    def clear(self) -> None:
        with self._lock:
            self._pieces.clear()
            self._spilled.clear()
            self._held = 0
            if self._file:
                self._file.close()
            self._file = None
