"""A project as a batch: its volumes are the samples, with their regions and corrections."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fiberstudio.core.design import Design
from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.export.tables import Dialect
from fiberstudio.project.blinding import review_of
from fiberstudio.project.relink import is_replaced
from fiberstudio.project.staleness import is_only_older, why_stale
from fiberstudio.project.store import Project
from fiberstudio.project.study import plan_of, samples_of_project
from fiberstudio.results.freshness import is_same_result
from fiberstudio.results.names import Image
from fiberstudio.results.record import SavedRun, record_of
from fiberstudio.workflows.batch import Options, Outcome, StudyResult, run_batch
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.measure import measure
from fiberstudio.workflows.projects import load_analysis, trace_entry
from fiberstudio.workflows.regions import with_regions
from fiberstudio.workflows.runners import Task, run_strictly
from fiberstudio.workflows.study.run import Files


class _Stored(Files):
    """The volumes in `usable` are written from their stored results. The others are traced first."""

    def __init__(self, project: Project, usable: set[str]) -> None:
        self.project, self.usable = project, usable

    def images(
        self, samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun], progress: Progress
    ) -> list[Image]:
        images = super().images(samples, recipes, earlier, progress)
        for place, sample in enumerate(samples):
            progress.check()
            entry = self.project.entry(sample.entry)
            if entry.id in self.usable and entry.result and (earlier or len(samples) > 1):
                with suppress(InputError):  # A damaged result fails when it is due, and alone.
                    parts = Image.of("", self.project.load_result(entry.result).run).parts
                    images[place] = replace(images[place], parts=parts, digest=entry.identity.digest)
        return images

    def is_finished(self, task: Task, image: Image, run: SavedRun) -> bool:
        with suppress(InputError):
            if task.sample.entry in self.usable and run.input and run.input.path == image.path:
                return is_same_result(run, record_of(load_analysis(self.project, task.sample.entry, task.recipe)))
        return False

    def work(self, task: Task, progress: Progress) -> None:
        entry_id = task.sample.entry
        if entry_id in self.usable:
            analysis = load_analysis(self.project, entry_id, task.recipe)
        else:
            analysis = trace_entry(
                self.project, entry_id, task.recipe, as_it_is_now=True, progress=progress.part(0, 0.9)
            )
            progress = progress.part(0.9, 1)
        result = with_regions(analysis, measure)
        save_result(result, task.folder, kinds=task.kinds, dialect=task.dialect, progress=progress)


def export_entries(
    project: Project,
    entry_ids: Sequence[str],
    folder: Path,
    *,
    kinds: Sequence[str] = (),
    dialect: Dialect = "comma",
    progress: Progress = SILENT,
) -> None:
    """Write the stored results as they are, out of date or not."""
    samples = [
        Sample(file=str(project.path_of(key)), entry=key, settings=project.entry(key).settings) for key in entry_ids
    ]
    source = _Stored(project, set(entry_ids))
    source.runner = run_strictly
    run_batch(source, samples, project.recipe, folder, Options(kinds=tuple(kinds), dialect=dialect), progress=progress)


def run_project(
    project: Project,
    out: Path,
    options: Options,
    changes: Mapping[str, object] | None = None,
    *,
    renew_older: bool = False,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Trace what is missing or out of date, keep it in the project, and write all results to `out`.

    `changes` to the settings hold for this run alone. Results that only an upgrade has outdated are written as they
    are, unless `renew_older` is set.
    """
    if not project.volumes:
        raise InputError(f"{project.path.name} has no volumes. Add some in the window.")
    changes = changes or {}
    recipe, samples, usable, older = project.recipe.changed(**changes), [], set(), 0
    for sample in samples_of_project(project):
        progress.check()
        own = {name: value for name, value in sample.settings.items() if name not in changes}
        samples.append(sample.model_copy(update={"settings": own}))
        if (result := project.entry(sample.entry).result) and not (options.redo or is_replaced(project, sample.entry)):
            reasons = why_stale(result, recipe.changed(**own))
            if not reasons or (is_only_older(reasons) and not renew_older):
                usable.add(sample.entry)
                older += bool(reasons)
    if older:
        progress.note(
            f"Results of an earlier FiberStudio are written as they were, for {older} of {len(samples)} volumes. "
            "Give --redo to trace them again."
        )
    title = options.title or plan_of(project).title or ("" if project.untitled else project.path.stem)
    options = replace(options, title=title, review=review_of(project), from_names=False)
    return run_batch(_Stored(project, usable), samples, recipe, out, options, on_outcome=on_outcome, progress=progress)


def analyze_project(
    path: Path,
    out: Path,
    options: Options,
    changes: Mapping[str, object],
    *,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Open and run a project, and save what was traced with its own settings."""
    with Project.open(path) as project:
        if options.design == Design() and any(sample.group for sample in samples_of_project(project)):
            options = replace(options, design=plan_of(project).design)
        before = project.document
        result = run_project(project, out, options, changes, on_outcome=on_outcome, progress=progress)
        if project.document is not before:
            project.save()
        return result
