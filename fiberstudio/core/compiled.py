"""How loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fiberstudio.core.compiling import COMPILING

Function = TypeVar("Function", bound=Callable[..., Any])

_jit = partial(numba.njit, cache=True, nogil=True, error_model="numpy", fastmath=False, _nrt=True)
"""Options that are not given would come from whichever caller is compiled first."""


class _Listener(event.Listener):
    """A loop that comes from the cache raises no event."""

    def on_start(self, _: event.Event) -> None:
        COMPILING.started()

    def on_end(self, _: event.Event) -> None:
        COMPILING.ended()


event.register("numba:compile", _Listener())


def compiled(function: Function) -> Function:
    """Compiled on first use, cached on disk, and free of the interpreter lock so that threads run side by side."""
    return cast(Function, _jit()(function))


def uncounted(function: Function) -> Function:
    """As `compiled`, for a loop that makes and returns no array. Counting references can cost more than its work."""
    return cast(Function, _jit(_nrt=False)(function))


def vectorised(function: Function) -> Function:
    """As `compiled`, with leave to reorder sums. Only for numbers that are never NaN or infinite."""
    return cast(Function, _jit(fastmath=True)(function))
