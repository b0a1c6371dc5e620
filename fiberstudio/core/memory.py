"""Handing freed memory back to the system, which glibc does not do for small pieces."""

import ctypes
import platform


def release_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
