"""From samples to a folder of results: each volume's own, the summary, and for a study its comparison and report."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.io.source import volume_name
from fiberstudio.metrics.comparison import Comparison, Design, ordered_groups
from fiberstudio.metrics.definitions import define
from fiberstudio.project.samples import checked_design
from fiberstudio.workflows.export import saved_runs
from fiberstudio.workflows.study.batch_plan import Task, folder_names, model_hashes
from fiberstudio.workflows.study.checks import header_differences
from fiberstudio.workflows.study.files import Findings, Outputs, findings_of, write_study_files
from fiberstudio.workflows.study.folder import hold_folder
from fiberstudio.workflows.study.folder_pass import Analyst, Options, Outcome, Run

__all__ = ["Analyst", "Options", "Outcome", "StudyResult", "run_study"]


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


def run_study(
    samples: Sequence[Sample],
    recipe: Recipe,
    out: Path,
    options: Options = Options(),  # noqa: B008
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
        run = Run(folder, options, analyst or Analyst(), on_outcome)
        names = folder_names(samples, recipes, run.earlier)
        tasks = [
            Task(sample, own, folder.path / name, options.kinds, options.dialect)
            for sample, own, name in zip(samples, recipes, names, strict=True)
        ]
        _tell_namesakes(tasks, progress)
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


def _tell_namesakes(tasks: list[Task], progress: Progress) -> None:
    """`heart` and `heart_2` do not show which is control/heart.tif and which treated/heart.tif."""
    files = Counter(volume_name(path).casefold() for path in {task.path for task in tasks})
    for task in tasks:
        if files[volume_name(task.path).casefold()] > 1:
            progress.note(f"{task.name} stands for {task.path}")
