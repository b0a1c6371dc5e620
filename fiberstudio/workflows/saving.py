"""Saving a result that is at hand, as a batch of one."""

from collections.abc import Sequence
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Result
from fiberstudio.core.sample import Sample
from fiberstudio.core.volume import Volume
from fiberstudio.results.names import Image
from fiberstudio.results.record import SavedRun, record_of
from fiberstudio.workflows.batch import Options, Source, run_batch
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.runners import Task, run_strictly


class _AtHand(Source):
    runner = staticmethod(run_strictly)

    def __init__(self, result: Result, volume: Volume | None) -> None:
        self._result, self._volume = result, volume

    def images(
        self, samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun], progress: Progress
    ) -> list[Image]:
        return [Image.of(self._result.tracing.name, record_of(self._result))]

    def work(self, task: Task, progress: Progress) -> None:
        result, volume = self._result, self._volume
        save_result(result, task.folder, kinds=task.kinds, dialect=task.dialect, source=volume, progress=progress)


def save_one(result: Result, out: Path, options: Options, volume: Volume | None, progress: Progress) -> Path:
    run = result.tracing.run
    sample = Sample(file=run.input.path if run.input else result.tracing.name)
    saved = run_batch(_AtHand(result, volume), [sample], run.recipe, out, options, progress=progress)
    if saved.failures:
        raise FiberStudioError(saved.failures[0])
    return out / saved.outcomes[0].folder.name
