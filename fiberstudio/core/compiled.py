"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiled on first use, cached on disk, and free of the interpreter lock so that threads run side by side."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
