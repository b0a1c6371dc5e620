"""The largest input that is opened. A header that claims more is refused before anything is allocated."""

from math import prod
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Shape

MAX_SIDE = 100_000
MAX_SLICES = 10_000
MAX_VOXELS = 100_000_000_000
MAX_CHANNELS = 1_000
MAX_TIMEPOINTS = 100_000
MAX_SERIES = 100_000
MAX_PAGES = 1_000_000
MAX_PIECE_BYTES = 2**30
"""The most that must be decoded in one go: a PNG, a TIFF strip, a chunk."""


def check_count(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{path}: the header claims {count:,} {what}, and the limit is {limit:,}. "
            "If that is true, split the image; if not, the file is damaged."
        )


def check_limits(path: Path, shape: Shape, dtype: np.dtype, timepoints: int = 1) -> None:
    if min(*shape, timepoints) < 1:
        raise InputError(f"{path}: the image has no pixels. Export it again.")
    if dtype.kind not in "uif":
        raise InputError(f"{path}: pixels of type {dtype} cannot be analysed. Save it with integer or float pixels.")
    check_count(path, max(shape[1:]), MAX_SIDE, "pixels a side")
    check_count(path, shape[0], MAX_SLICES, "slices")
    check_count(path, prod(shape), MAX_VOXELS, "voxels")
    check_count(path, timepoints, MAX_TIMEPOINTS, "time points")


def check_piece(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
    check_count(path, prod(shape) * dtype.itemsize, MAX_PIECE_BYTES, "bytes in one compressed piece")
