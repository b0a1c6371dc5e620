"""Progress and messages in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fiberstudio.core.progress import Progress


def complain(text: str) -> None:
    print(f"Error: {text}", file=sys.stderr)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar where a person is watching. Notes go to standard output."""
    if not sys.stdout.isatty():
        yield Progress(on_note=print, on_warning=print)
        return

    from rich import progress as bars

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, transient=True) as bar:
        task = bar.add_task("", total=1.0)
        yield Progress(
            lambda fraction, stage: bar.update(task, completed=fraction, description=stage), print, on_warning=print
        )
