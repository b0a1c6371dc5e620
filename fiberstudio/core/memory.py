"""When freed memory goes back to the system, which takes longer to hand it out again than a loop takes to fill it."""

import ctypes
import math
import mmap
import platform
import sys
import threading
import weakref
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

_LARGE_BYTES = 32 << 20
"""glibc keeps no larger piece, whatever it is told."""


class _Recycling(threading.local):
    spare: list[np.ndarray] | None = None


_recycling = _Recycling()


@cache
def keep_freed_memory() -> None:
    """glibc hands each layer's output back to the system and faults it in again, which doubles a network's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 256 << 20), (top_pad, 64 << 20), (mmap_threshold, _LARGE_BYTES)):
            ctypes.CDLL(None).mallopt(option, size)


def release_freed_memory() -> None:
    """Small pieces would otherwise stay with the process."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def sparse_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Takes memory only where it is written. numpy asks Linux for pages of 2 MB, of which a speck would claim one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if sys.platform != "linux" or size < _LARGE_BYTES:
        return np.zeros(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype).reshape(shape)


def recycle_in_this_thread() -> None:
    """Until the thread ends, its `large_array`s leave their memory to its next ones."""
    if _recycling.spare is None:
        _recycling.spare = []


def large_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """`np.empty`, for what may be as large as a block."""
    spare, size = _recycling.spare, math.prod(shape) * np.dtype(dtype).itemsize
    if spare is None or size < _LARGE_BYTES:
        return np.empty(shape, dtype)
    if fitting := [(len(memory), place) for place, memory in enumerate(spare) if len(memory) >= size]:
        memory = spare.pop(min(fitting)[1])
    else:
        spare.clear()
        memory = np.empty(size, np.uint8)
    # Through a memoryview, so that every view keeps `flat` alive, and not only `memory`.
    flat = np.frombuffer(memory.data[:size], dtype)
    weakref.finalize(flat, spare.append, memory)
    return flat.reshape(shape)
