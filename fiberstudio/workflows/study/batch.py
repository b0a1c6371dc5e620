"""Working through many volumes, so that one that fails costs only itself."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from fiberstudio.core.errors import Cancelled, SettingError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.io import open_volume
from fiberstudio.io.source import volume_name
from fiberstudio.workflows.analyze import analyze
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.study.batch_plan import Task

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


def analyze_task(task: Task, progress: Progress) -> None:
    with open_volume(task.path, task.recipe.series) as volume:
        analysis = analyze(volume, task.recipe, progress=progress.part(0, 0.9))
        saving = progress.part(0.9, 1)
        save_result(analysis, task.folder, kinds=task.kinds, dialect=task.dialect, source=volume, progress=saving)
