"""When glibc hands freed memory back to the system."""

import ctypes
import platform
from functools import cache


@cache
def keep_freed_memory() -> None:
    """glibc hands each layer's output back to the system and faults it in again, which doubles a network's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def release_freed_memory() -> None:
    """Small pieces would otherwise stay with the process."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
