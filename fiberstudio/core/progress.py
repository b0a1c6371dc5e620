"""How a workflow reports and is cancelled."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fiberstudio.core.errors import Cancelled


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Progress:
    """Safe to call from any thread. `Progress()` reports to nobody."""

    on_update: Callable[[float, str], None] = _ignore
    on_note: Callable[[str], None] = _ignore
    stop: threading.Event = field(default_factory=threading.Event)
    start: float = 0.0
    end: float = 1.0

    def update(self, fraction: float, stage: str = "") -> None:
        """Report the share of this part that is done; raises `Cancelled` after `cancel`."""
        self.check()
        self.on_update(self._overall(fraction), stage)

    def note(self, text: str) -> None:
        """Tell the user something that was chosen or assumed for them."""
        self.on_note(text)

    def part(self, start: float, end: float) -> "Progress":
        """A progress whose 0 to 1 fills this stretch of ours."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def parts(self, count: int) -> list["Progress"]:
        """Equal stretches, one after another."""
        return [self.part(place / count, (place + 1) / count) for place in range(count)]

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled

    def cancel(self) -> None:
        self.stop.set()

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress()
"""The default of workflows. Never cancel it: it is shared."""
