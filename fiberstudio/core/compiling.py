"""Whether loops are being compiled, so that the first run can explain its wait. This module loads no numba."""

from collections.abc import Callable

NOTICE = "Compiling for this computer, only the first time after installing"


class Compiling:
    """numba calls it under its one lock, and a loop's compilation includes those of the loops that it calls."""

    def __init__(self) -> None:
        self.on_first: Callable[[], object] | None = None
        self._depth = 0

    @property
    def is_running(self) -> bool:
        return self._depth > 0

    def started(self) -> None:
        self._depth += 1
        tell, self.on_first = self.on_first, None
        if tell:
            tell()

    def ended(self) -> None:
        self._depth -= 1


COMPILING = Compiling()
