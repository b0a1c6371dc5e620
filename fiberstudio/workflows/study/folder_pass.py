"""One pass over a result folder: what to analyse, what to keep and what has gone stale."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from fiberstudio.core.files import user_folder
from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import Sample
from fiberstudio.export.folder import explained, remove_result
from fiberstudio.export.tables import Dialect
from fiberstudio.metrics.comparison import Design
from fiberstudio.workflows.export import SavedRun, saved_runs
from fiberstudio.workflows.study.batch import Failure, Runner, analyze_task, run_here
from fiberstudio.workflows.study.batch_plan import Task, image_of, is_finished, is_of_file
from fiberstudio.workflows.study.checks import shared_settings
from fiberstudio.workflows.study.files import Row
from fiberstudio.workflows.study.folder import SUMMARY, StudyFolder
from fiberstudio.workflows.study.scale import needs_scale, settle_scale


@dataclass(frozen=True)
class Options:
    is_study: bool = False
    """The samples belong together: they share one scale, and the summary lists them and no others.
    Otherwise each has its own scale, and the summary lists all results in the folder."""
    design: Design = field(default_factory=Design)
    kinds: tuple[str, ...] = ()
    """Exports for each volume."""
    workbook: bool = False
    report: bool = False
    dialect: Dialect = "comma"
    redo: bool = False
    scanned: tuple[Path, ...] = ()
    """Folders whose volumes are all among the samples. The results of files that have left them are removed."""


@dataclass(frozen=True)
class Outcome:
    """What became of one sample."""

    sample: Sample
    folder: Path
    failure: str = ""
    was_there: bool = False


class Analyst:
    """Turns tasks into result folders, from the files. A project has its own, which keeps the user's corrections."""

    def __init__(self, runner: Runner = run_here) -> None:
        self.runner = runner

    def at_scale(self, tasks: list[Task]) -> None:
        """Told the tasks once the study's scale is in their recipes."""

    def is_finished(self, task: Task, run: SavedRun | None) -> bool:
        return is_finished(task, run)

    @property
    def work(self) -> Callable[[Task, Progress], None]:
        return analyze_task


class Run:
    def __init__(
        self, folder: StudyFolder, options: Options, analyst: Analyst, on_outcome: Callable[[Outcome], None]
    ) -> None:
        self.folder, self.options, self.analyst, self.on_outcome = folder, options, analyst, on_outcome
        self.earlier = saved_runs(folder.path)
        self.outcomes: dict[str, Outcome] = {}
        self.outdated: set[str] = set()
        """Results whose file had other content when the run began. A file that is out of reach may come back."""

    def _end(self, task: Task, failure: str = "", *, was_there: bool = False) -> None:
        self.outcomes[task.name] = Outcome(task.sample, task.folder, failure, was_there)
        self.on_outcome(self.outcomes[task.name])

    def analyse(self, tasks: list[Task], caution: Callable[[str], None], progress: Progress) -> None:
        for task in tasks:
            progress.update(0.0, f"Checking {task.name}")
            if is_of_file(self.earlier.get(task.name), task.path) is False:
                self.outdated.add(task.name)
        if self.options.is_study and len(tasks) > 1 and needs_scale(tasks[0].recipe):
            tasks = settle_scale(tasks, self.folder, self.analyst.runner, self._end, caution, progress.part(0, 0.1))
            self.analyst.at_scale(tasks)
            progress = progress.part(0.1, 1)
        for task in tasks:
            progress.update(0.0, f"Checking {task.name}")
            if not self.options.redo and self.analyst.is_finished(task, self.earlier.get(task.name)):
                self._end(task, was_there=True)
        waiting = [task for task in tasks if task.name not in self.outcomes]
        for task, answer in self.analyst.runner(self.analyst.work, waiting, progress):
            self._end(task, answer.message if isinstance(answer, Failure) else "")

    def rows(self, tasks: list[Task], progress: Progress) -> list[Row] | None:
        """What the summary should list, once stale results are gone. None if the folder is to stay as it is."""
        present = saved_runs(self.folder.path)
        for task in tasks:
            if not self.outcomes[task.name].failure and task.name not in present:
                self._end(task, f"{task.folder} vanished during the run. Check its drive, and analyse again.")
        failed = [task for task in tasks if self.outcomes[task.name].failure]
        stale = [task.name for task in failed if task.name in self.outdated and task.name in present]
        others = {name: run for name, run in present.items() if name not in self.outcomes}
        if len(failed) < len(tasks):
            stale += [name for name, run in others.items() if self._is_replaced(name, run, tasks)]
        elif not stale:
            return None

        for name in stale:
            self._remove(name, present[name], progress)
        kept = [Row.of(name, run) for name, run in others.items() if name not in stale]
        if self.options.is_study:
            self.folder.record.members = list(self.outcomes)
            self.folder.save_record()
            if kept:
                progress.note(
                    f"Results of {len(kept)} other volumes stay in the folder, but are not part of the study."
                )
            kept = []
        elif kept:
            now = shared_settings(tasks[0].recipe)
            unlike = sum(shared_settings(others[row.name].recipe) != now for row in kept)
            caution = f", {unlike} of them with other settings" if unlike else ""
            progress.note(f"The summary also lists {len(kept)} analysed into this folder earlier{caution}.")
        done = [task for task in tasks if not self.outcomes[task.name].failure]
        if not kept and not done:
            with explained(self.folder.path):
                (self.folder.path / SUMMARY).unlink(missing_ok=True)
        return [*kept, *(replace(Row.of(task.name, present[task.name]), sample=task.sample) for task in done)]

    def _remove(self, name: str, run: SavedRun, progress: Progress) -> None:
        """Results that cannot be made again are copied first: corrected ones, and those of a lost or changed file."""
        self.folder.mark(unfinished=True)
        note = f"{name}: its earlier results are removed, since they belong to no file of this run."
        if run.edits or not (run.input and is_of_file(run, Path(run.input.path))):
            copy = user_folder() / "superseded" / f"{name} {time.strftime('%Y-%m-%d %H.%M.%S')}"
            note += f" A copy is in {shutil.make_archive(str(copy), 'zip', self.folder.path / name)}"
        remove_result(self.folder.path / name)
        progress.note(note)

    def _is_replaced(self, name: str, run: SavedRun, tasks: list[Task]) -> bool:
        """It has left the study, its image has another folder now, or its file has left a folder that was given."""
        if self.options.is_study and name in self.folder.record.members:
            return True
        if run.input is None:
            return False
        if images := [image_of(task.sample.file, task.recipe) for task in tasks if task.sample.file == run.input.path]:
            return image_of(run.input.path, run.recipe) in images
        source = Path(run.input.path)
        is_only_unlisted = self.options.is_study and source.exists()
        return any(map(source.is_relative_to, self.options.scanned)) and not is_only_unlisted
