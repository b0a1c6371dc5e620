"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fiberstudio.core.compiling import COMPILING

Function = TypeVar("Function", bound=Callable[..., Any])


class _Listener(event.Listener):
    """A loop that comes from the cache raises no event."""

    def on_start(self, _: event.Event) -> None:
        COMPILING.started()

    def on_end(self, _: event.Event) -> None:
        COMPILING.ended()


event.register("numba:compile", _Listener())


def compiled(function: Function) -> Function:
    """Compiled on first use, cached on disk, and free of the interpreter lock so that threads run side by side."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
