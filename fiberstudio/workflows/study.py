"""From samples to a folder of results: each volume's own, the summary, and for a study its comparison and report."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fiberstudio.core.errors import SettingError
from fiberstudio.core.files import user_folder
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.folder import explained, remove_result
from fiberstudio.export.tables import Dialect
from fiberstudio.metrics.definitions import define
from fiberstudio.workflows.batch import Failure, Runner, analyze_task, run_here
from fiberstudio.workflows.batch_plan import Task, folder_names, image_of, is_finished, is_of_file, model_hashes
from fiberstudio.workflows.compare import Comparison, Design, ordered_groups
from fiberstudio.workflows.export import SavedRun, saved_runs
from fiberstudio.workflows.samples import Sample, checked_design
from fiberstudio.workflows.study_checks import header_differences
from fiberstudio.workflows.study_files import Findings, Outputs, Row, findings_of, write_study_files
from fiberstudio.workflows.study_folder import SUMMARY, StudyFolder, hold_folder
from fiberstudio.workflows.study_scale import needs_scale, settle_scale


@dataclass(frozen=True)
class Options:
    is_study: bool = False
    """The samples belong together: they share one scale, and the folder holds their results and no others.
    Otherwise each has its own scale, and the results of other files in the folder stay."""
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


@dataclass(frozen=True)
class StudyResult:
    outcomes: list[Outcome]
    findings: Findings | None = None
    """None if no volume could be analysed."""

    @property
    def failures(self) -> list[str]:
        return [outcome.failure for outcome in self.outcomes if outcome.failure]

    @property
    def comparison(self) -> Comparison | None:
        return self.findings.comparison if self.findings else None


class Analyst:
    """Turns tasks into result folders, from the files. A project has its own, which keeps the user's corrections."""

    def __init__(self, runner: Runner = run_here) -> None:
        self.runner = runner

    def at_scale(self, tasks: list[Task]) -> None:
        """Told the tasks once the study's scale is in their recipes."""

    def is_finished(self, task: Task, run: SavedRun | None) -> bool:
        return is_finished(task, run, model_hashes(task.recipe))

    @property
    def work(self) -> Callable[[Task, Progress], None]:
        return analyze_task


def run_study(
    samples: Sequence[Sample],
    recipe: Recipe,
    out: Path,
    options: Options = Options(),
    *,
    analyst: Analyst | None = None,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Analyse what is not in `out` already. A volume that fails is reported, and the others still finish."""
    cautions: list[str] = []

    def caution(text: str) -> None:
        cautions.append(text)
        progress.note(text)

    samples = checked_design(samples, progress=replace(progress, on_note=caution))
    groups = [sample.group for sample in samples if sample.group]
    groups = ordered_groups(groups, options.design.reference) if groups else []
    if options.design != Design() and len(groups) < 2:
        raise SettingError("There are no two groups to compare. Give a sample sheet with a group column.")
    if unknown := [metric for metric in options.design.metrics if not define(metric)]:
        raise SettingError(f'There is no measure "{unknown[0]}". Name a column of summary.csv, such as alignment.')
    recipes = [recipe.changed(**sample.settings) if sample.settings else recipe for sample in samples]
    model_hashes(recipe)  # A missing model is one mistake, not a failure of each volume.
    outputs = Outputs(options.dialect, options.workbook or len(groups) > 1, options.report or len(groups) > 1)

    with hold_folder(out.resolve()) as folder:
        folder.refuse_foreign(outputs.names(compared=len(groups) > 1))
        run = _Run(folder, options, analyst or Analyst(), on_outcome)
        names = folder_names(samples, recipes, run.earlier)
        tasks = [
            Task(sample, own, folder.path / name, options.kinds, options.dialect)
            for sample, own, name in zip(samples, recipes, names, strict=True)
        ]
        if options.is_study:
            for text in header_differences(dict(zip(names, samples, strict=True)), recipes, progress=progress):
                caution(text)
        was_unfinished = folder.unfinished
        folder.mark(unfinished=True)
        try:
            run.analyse(tasks, caution, progress.part(0, 0.95))
            rows = run.rows(tasks, progress)
        finally:
            if not was_unfinished and saved_runs(folder.path) == run.earlier:
                folder.mark(unfinished=False)
        outcomes = [run.outcomes[task.name] for task in tasks]
        if rows is None:
            return StudyResult(outcomes)
        missing = [outcome.failure for outcome in outcomes if outcome.failure]
        findings = findings_of(rows, groups, options.design, missing, is_study=options.is_study, progress=progress)
        findings = replace(findings, cautions=[*cautions, *findings.cautions])
        write_study_files(folder, findings, outputs, progress.part(0.95, 1))
        folder.mark(unfinished=False)
        return StudyResult(outcomes, findings if rows else None)


class _Run:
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
            stale += [name for name, run in others.items() if self.options.is_study or self._is_replaced(run, tasks)]
        elif not stale:
            return None

        for name in stale:
            self._remove(name, present[name], progress)
        kept = [Row.of(name, run) for name, run in others.items() if name not in stale]
        if kept:
            progress.note(f"The summary also lists {len(kept)} analysed into this folder earlier.")
        done = [task for task in tasks if not self.outcomes[task.name].failure]
        if not kept and not done:
            with explained(self.folder.path):
                (self.folder.path / SUMMARY).unlink(missing_ok=True)
        return [*kept, *(replace(Row.of(task.name, present[task.name]), sample=task.sample) for task in done)]

    def _remove(self, name: str, run: SavedRun, progress: Progress) -> None:
        """Results that cannot be made again, since their file is gone or changed, are first copied out of the way."""
        self.folder.mark(unfinished=True)
        note = f"{name}: its earlier results are removed, since they belong to no file of this run."
        if not (run.input and is_of_file(run, Path(run.input.path))):
            copy = user_folder() / "superseded" / f"{name} {time.strftime('%Y-%m-%d %H.%M.%S')}"
            note += f" A copy is in {shutil.make_archive(str(copy), 'zip', self.folder.path / name)}"
        remove_result(self.folder.path / name)
        progress.note(note)

    def _is_replaced(self, run: SavedRun, tasks: list[Task]) -> bool:
        """Its image now has another folder, or its file has left a folder that was analysed again."""
        if run.input is None:
            return False
        if images := [image_of(task.sample.file, task.recipe) for task in tasks if task.sample.file == run.input.path]:
            return image_of(run.input.path, run.recipe) in images
        return any(Path(run.input.path).is_relative_to(folder) for folder in self.options.scanned)
