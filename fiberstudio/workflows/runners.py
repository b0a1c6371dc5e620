"""Working through many volumes, so that one that fails costs only itself."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from fiberstudio.core.errors import Cancelled, SettingError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.export.tables import Dialect
from fiberstudio.io.source import volume_name


@dataclass(frozen=True)
class Task:
    """All that a computer needs to turn one sample into its result folder."""

    sample: Sample
    recipe: Recipe
    folder: Path
    kinds: tuple[str, ...] = ()
    dialect: Dialect = "comma"

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return Path(self.sample.file)


Answer = TypeVar("Answer")
Work = Callable[[Task, Progress], Answer]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Failure:
    message: str


class Runner(Protocol):
    """Does the work for each task, and yields each answer as it comes."""

    def __call__(
        self, work: Work[Answer], tasks: Sequence[Task], progress: Progress
    ) -> Iterator[tuple[Task, Answer | Failure]]: ...


def run_here(work: Work[Answer], tasks: Sequence[Task], progress: Progress) -> Iterator[tuple[Task, Answer | Failure]]:
    """One after the other: each uses all cores, and the model stays loaded between them."""
    for position, task in enumerate(tasks):
        part = progress.part(position / len(tasks), (position + 1) / len(tasks))
        if len(tasks) > 1:
            part = labelled(part, task, f"{position + 1} of {len(tasks)}")
        part.update(0.0, "Opening")
        yield task, attempt(work, task, part)


def run_strictly(work: Work[Answer], tasks: Sequence[Task], progress: Progress) -> Iterator[tuple[Task, Answer]]:
    """For saving results that are at hand, where a failure would befall the others too, and is raised."""
    for task, part in zip(tasks, progress.parts(len(tasks)), strict=True):
        yield task, work(task, part)


def labelled(progress: Progress, task: Task, place: str) -> Progress:
    name, own = task.name, f"{volume_name(task.path)}: "
    return replace(
        progress,
        on_update=lambda fraction, stage: progress.on_update(fraction, f"{name} ({place}): {stage}"),
        on_note=lambda text: progress.note(f"{name}: {text.removeprefix(own)}"),
    )


def attempt(work: Work[Answer], task: Task, progress: Progress) -> Answer | Failure:
    """Only what would fail every other volume too stops the batch: a wrong setting, or nowhere to write."""
    try:
        return work(task, progress)
    except (Cancelled, SettingError):
        raise
    except Exception as error:
        if getattr(error.__cause__ or error, "errno", None) in _NO_ROOM:
            raise
        logging.getLogger(__name__).debug("%s failed", task.path, exc_info=True)
        message = describe(error)
        if task.path.name not in message:
            message = f"{task.path}: {message.removeprefix(f'{volume_name(task.path)}: ')}"
        return Failure(message)
