"""The one way into an output folder, for the window, the command and Python. Groups make a batch a study."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from fiberstudio.core.design import Design, Review
from fiberstudio.core.errors import FiberStudioError, SettingError
from fiberstudio.core.group_names import is_control
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.export.kinds import check_kinds
from fiberstudio.export.tables import Dialect
from fiberstudio.metrics.comparison import Comparison
from fiberstudio.metrics.study_layout import checked_groups
from fiberstudio.project.design import checked_design, labelled_by_names, settled_design
from fiberstudio.project.staleness import wanted_now
from fiberstudio.results.checks import header_differences
from fiberstudio.results.design_text import design_lines
from fiberstudio.results.folder import REPORT, WORKBOOK, ResultFolder, StudyRecord, hold_folder
from fiberstudio.results.freshness import INPUT, why_out_of_date
from fiberstudio.results.ledger import RECORD, is_as_written
from fiberstudio.results.membership import about_others, departed, updated_record
from fiberstudio.results.names import Image, folder_names
from fiberstudio.results.overview import Findings
from fiberstudio.results.record import SavedRun
from fiberstudio.results.study_files import update_study_files, wanted_files
from fiberstudio.workflows.runners import Failure, Runner, Task, run_here


@dataclass(frozen=True)
class Options:
    """What `run_study` compares and writes.

    Parameters
    ----------
    is_study : bool
        Has no effect: samples with groups are a study.
    design : Design
        The reference group, the test and the measures.
    kinds : tuple of str
        Exports for each volume, as for ``--export``.
    workbook, report : bool
        Write these though there are no two groups to compare.
    dialect : {"comma", "semicolon"}
        `semicolon` also writes a decimal comma.
    redo : bool
        Analyse finished volumes again too.
    scanned : tuple of Path
        Folders in which the samples were found. The results of files that have left them are set aside.
    from_names : bool
        Where no sample has a group, take groups and tissues from the names, if one is named like a control.
    title : str
        Of the report. Default: the name of the folder that holds the images.
    review : Review, optional
        That the volumes were checked in the window's blind mode, for the methods.

    Examples
    --------
    >>> options = fiberstudio.Options(design=fiberstudio.Design(test="permutation"), kinds=("graphml",))
    """

    is_study: bool = False
    design: Design = field(default_factory=Design)
    kinds: tuple[str, ...] = ()
    workbook: bool = False
    report: bool = False
    dialect: Dialect = "comma"
    redo: bool = False
    scanned: tuple[Path, ...] = ()
    from_names: bool = False
    title: str = ""
    review: Review | None = None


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


class Source(ABC):
    """Where a batch's results come from: files, a project, or an analysis that is at hand."""

    runner: Runner = staticmethod(run_here)

    @abstractmethod
    def images(
        self, samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun], progress: Progress
    ) -> list[Image]:
        """What each sample's result will be of."""

    def is_finished(self, task: Task, image: Image, run: SavedRun) -> bool:
        """Whether the task's folder, whose record is `run`, holds what `work` would write."""
        return False

    @abstractmethod
    def work(self, task: Task, progress: Progress) -> None:
        """Write the task's folder."""


def run_batch(
    source: Source,
    samples: Sequence[Sample],
    recipe: Recipe,
    out: Path,
    options: Options,
    *,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Bring each sample's folder up to date, and then the files that are about all volumes in `out`."""
    if options.dialect not in get_args(Dialect):
        raise SettingError(f"There is no CSV dialect called {options.dialect!r}. Choose comma or semicolon.")
    kinds, cautions = check_kinds(options.kinds), list[str]()
    named = _named_study(samples, out, options, progress) if options.from_names else None
    samples = checked_design(
        named or samples, options.design.group_case, progress=replace(progress, on_note=cautions.append)
    )
    groups = checked_groups([sample.group for sample in samples if sample.group], options.design)
    design = settled_design(samples, options.design) if groups else options.design
    if groups:
        progress.note("\n".join(design_lines(samples, design)))
    recipes = [recipe.changed(**sample.settings) if sample.settings else recipe for sample in samples]
    is_compared = len({(sample.group, sample.factor) for sample in samples}) > 1
    asked = [WORKBOOK] * options.workbook + [REPORT] * options.report

    with hold_folder(out.resolve()) as folder:
        files = wanted_files(folder, asked, compared=is_compared if groups else folder.record.is_compared)
        folder.refuse_foreign(files)
        images = source.images(samples, recipes, folder.runs, progress)
        names = folder_names(images, folder.runs, folder.reserved_names())
        tasks = [
            Task(sample, own, folder.path / name, kinds, options.dialect)
            for sample, own, name in zip(samples, recipes, names, strict=True)
        ]
        if groups:
            cautions += header_differences(dict(zip(names, samples, strict=True)), recipes, progress=progress)
        for note in *cautions, *_namesakes(names, images):
            progress.note(note)

        with folder.changing():
            outcomes = _work_through(source, tasks, images, folder, options.redo, on_outcome, progress.part(0, 0.95))
            done = {outcome.folder.name: outcome.sample for outcome in outcomes if not outcome.failure}
            leaving = departed(folder, names, images, options.scanned, is_study=bool(groups)) if done else {}
            leaving |= _outdated_failures(folder, tasks, images, done)
            for name, reason in leaving.items():
                _set_aside(folder, name, reason, progress, may_fail=name in names)
        if not (done or leaving):
            return StudyResult(outcomes)

        missing = [outcome.failure for outcome in outcomes if outcome.failure]
        asked_for = StudyRecord(
            samples=done,
            groups=groups,
            design=design,
            dialect=options.dialect,
            missing=missing,
            absent=[outcome.sample for outcome in outcomes if outcome.failure],
            title=options.title,
            review=options.review,
            from_names=bool(named),
            cautions=cautions,
        )
        record = updated_record(folder, asked_for, without=leaving)
        findings = update_study_files(folder, record, files, progress=progress.part(0.95, 1))
        told = findings.cautions[len(record.cautions) :] if record.members else []
        for note in *about_others(folder, done, recipe), *told:
            progress.note(note)
        return StudyResult(outcomes, findings if done else None)


def _named_study(samples: Sequence[Sample], out: Path, options: Options, progress: Progress) -> list[Sample] | None:
    """A guess never takes the place of another study in the folder."""
    if any(sample.group for sample in samples) or not (named := labelled_by_names(samples)):
        return None
    earlier, inputs = ResultFolder(out.resolve()).record, {sample.file for sample in samples}
    former = (Path(earlier.samples[name].file) for name in earlier.members)
    is_same = all(str(file) in inputs or any(map(file.is_relative_to, options.scanned)) for file in former)
    if earlier.members and not (earlier.from_names and is_same):
        return None
    groups = list(dict.fromkeys(sample.group for sample in named))
    if earlier.members or options.design != Design() or any(map(is_control, groups)):
        progress.note("Groups and tissues are read from the names. To correct them, give --samples.")
        return named
    progress.note(f"The names suggest the groups {', '.join(groups)}. To compare them, name one with --reference.")
    return None


def _work_through(
    source: Source,
    tasks: list[Task],
    images: list[Image],
    folder: ResultFolder,
    redo: bool,
    on_outcome: Callable[[Outcome], None],
    progress: Progress,
) -> list[Outcome]:
    outcomes: dict[str, Outcome] = {}

    def end(task: Task, failure: str = "", *, was_there: bool = False) -> None:
        outcomes[task.name] = Outcome(task.sample, task.folder, failure, was_there)
        on_outcome(outcomes[task.name])

    for task, image in zip(tasks, images, strict=True):
        progress.update(0.0, f"Checking {task.name}")
        run = folder.runs.get(task.name)
        is_as_asked = run and (set(run.kinds), run.dialect) == (set(task.kinds), task.dialect)
        if run and is_as_asked and not redo and source.is_finished(task, image, run) and is_as_written(task.folder):
            end(task, was_there=True)
    for task, answer in source.runner(source.work, [task for task in tasks if task.name not in outcomes], progress):
        end(task, answer.message if isinstance(answer, Failure) else "")
    for task in tasks:
        if not outcomes[task.name].failure and not (task.folder / RECORD).exists():
            end(task, f"{task.folder} vanished during the run. Check its drive, and analyse again.")
    return [outcomes[task.name] for task in tasks]


def _outdated_failures(
    folder: ResultFolder, tasks: list[Task], images: list[Image], done: dict[str, Sample]
) -> dict[str, str]:
    """The earlier result of a volume that failed must not pass for a new one.

    Where nothing worked, the cause may be a lost drive, so only those go whose file is known to have changed.
    """
    leaving = {}
    for task, image in zip(tasks, images, strict=True):
        if task.name not in done and (run := folder.runs.get(task.name)):
            changes = why_out_of_date(run, wanted_now(task.recipe, image.digest))
            if INPUT in changes or (changes and done):
                leaving[task.name] = "they are out of date, and the new analysis failed"
    return leaving


def _set_aside(folder: ResultFolder, name: str, reason: str, progress: Progress, *, may_fail: bool) -> None:
    """A file that is open in Excel has failed its volume already, and must not stop the others."""
    try:
        folder.volume(name).set_aside(reason, progress)
    except FiberStudioError:
        if not may_fail:
            raise
        progress.warn(f"{name}: its earlier results are out of date, and are left out of the summary.")


def _namesakes(names: list[str], images: list[Image]) -> list[str]:
    """`heart` and `heart_2` do not show which is heart.tif and which heart.czi."""
    files = Counter(name.casefold() for name, _ in {(image.name, image.path) for image in images})
    pairs = zip(names, images, strict=True)
    unclear = ((name, image) for name, image in pairs if name.startswith(image.name))
    return [f"{name} stands for {image.path}" for name, image in unclear if files[image.name.casefold()] > 1]
