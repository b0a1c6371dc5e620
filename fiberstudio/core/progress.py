"""How a workflow reports and is cancelled."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fiberstudio.core.errors import Cancelled


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Progress:
    """Through which a long job reports and is cancelled. Safe to call from any thread.

    Parameters
    ----------
    on_update : callable, optional
        Gets the share that is done, from 0 to 1, and the name of the stage.
    on_note : callable, optional
        Gets a sentence on each thing that was chosen or assumed.
    on_warning : callable, optional
        Gets a sentence on each thing that happened to the user's own work, such as a file that was moved to
        ``superseded/``. By default these are logged, which shows them on standard error.

    Examples
    --------
    >>> notes = []
    >>> result = fiberstudio.analyze("heart.tif", progress=fiberstudio.Progress(on_note=notes.append))
    >>> len(notes) == len(result.notes)
    True
    """

    on_update: Callable[[float, str], None] = _ignore
    on_note: Callable[[str], None] = _ignore
    stop: threading.Event = field(default_factory=threading.Event)
    start: float = 0.0
    end: float = 1.0
    on_warning: Callable[[str], None] = logging.getLogger("fiberstudio").warning

    def update(self, fraction: float, stage: str = "") -> None:
        """Report the share of this part that is done; raises `Cancelled` after `cancel`."""
        self.check()
        self.on_update(self._overall(fraction), stage)

    def note(self, text: str) -> None:
        """Tell the user something that was chosen or assumed for them."""
        self.on_note(text)

    def warn(self, text: str) -> None:
        """Tell the user what became of their own work. Unlike notes, this is never left unsaid."""
        self.on_warning(text)

    def part(self, start: float, end: float) -> "Progress":
        """A progress whose 0 to 1 fills this stretch of ours."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def parts(self, count: int) -> list["Progress"]:
        """Equal stretches, one after another."""
        return [self.part(place / count, (place + 1) / count) for place in range(count)]

    def check(self) -> None:
        """Raise `Cancelled` if `cancel` was called."""
        if self.stop.is_set():
            raise Cancelled

    def cancel(self) -> None:
        """Stop the job at its next report. Any thread may call this."""
        self.stop.set()

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress()
"""The default of workflows. Never cancel it: it is shared."""
