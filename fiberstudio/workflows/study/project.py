"""A project as a study: its volumes are the samples, with their regions and corrections."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import VOLUME_SETTINGS, Recipe
from fiberstudio.io.identity import identify
from fiberstudio.metrics.comparison import Design
from fiberstudio.project.document import VolumeEntry
from fiberstudio.project.store import Project
from fiberstudio.project.study import change_plan, plan_of, samples_of_project
from fiberstudio.workflows.export import SavedRun, save_result
from fiberstudio.workflows.projects import load_analysis, trace_entry
from fiberstudio.workflows.study.batch_plan import Task
from fiberstudio.workflows.study.folder import Scale
from fiberstudio.workflows.study.run import Analyst, Options, Outcome, StudyResult, run_study
from fiberstudio.workflows.study.scale import automatic, needs_scale


class _ProjectAnalyst(Analyst):
    def __init__(self, project: Project, options: Options) -> None:
        super().__init__()
        self.project, self.redo = project, options.redo
        self.given_up = {entry.id for entry in corrections_at_risk(project, is_study=options.is_study)}

    def at_scale(self, tasks: list[Task]) -> None:
        """The scale becomes the project's own, so that the window shows it and what it traces later matches."""
        scales = {tuple(getattr(task.recipe, name) for name in Scale.model_fields) for task in tasks}
        if len(scales) > 1:
            raise InputError(
                "Only some volumes have a pixel size, so they cannot share a scale. Enter the missing ones."
            )
        if tasks:
            settled = {name: getattr(tasks[0].recipe, name) for name in automatic(_shared_recipe(self.project))}
            self.project.change_settings(None, **settled)
            change_plan(self.project, scale=settled)

    def is_finished(self, task: Task, run: SavedRun | None) -> bool:
        result = self.project.entry(task.sample.entry).result
        return bool(result and not result.edits and _is_fresh(self.project, task.sample.entry)) and super().is_finished(
            task, run
        )

    @property
    def work(self) -> Callable[[Task, Progress], None]:
        return self._save

    def _save(self, task: Task, progress: Progress) -> None:
        project, entry = self.project, self.project.entry(task.sample.entry)
        if task.path.exists() and not (entry.result and entry.result.edits):
            identity = identify(task.path)
            if identity.digest != entry.identity.digest:  # Such as a damaged file that was copied again.
                project.relink(entry.id, identity)
        analysis = load_analysis(project, entry.id) if _is_fresh(project, entry.id) and not self.redo else None
        run = analysis.tracing.run if analysis else None
        if not (analysis and run and run.input and run.input.digest == project.entry(entry.id).identity.digest):
            if entry.id in _corrected(project) and not (self.redo or entry.id in self.given_up):
                raise InputError(f"{task.path}: tracing it anew would discard its corrections. Run again to decide.")
            analysis = trace_entry(project, entry.id, progress=progress.part(0, 0.9))
        elif run.input.path != task.sample.file:
            moved = run.model_copy(update={"input": run.input.model_copy(update={"path": task.sample.file})})
            analysis = replace(analysis, tracing=replace(analysis.tracing, run=moved))
        save_result(analysis, task.folder, kinds=task.kinds, dialect=task.dialect, progress=progress.part(0.9, 1))


def _is_fresh(project: Project, entry_id: str) -> bool:
    return project.entry(entry_id).result is not None and not project.is_stale(entry_id)


def _corrected(project: Project) -> list[str]:
    return [entry.id for entry in project.volumes if entry.result and entry.result.edits]


def _shared_recipe(project: Project) -> Recipe:
    """A scale that a study settled is automatic again at the next run, unless corrections rest on it."""
    recipe, settled = project.recipe, plan_of(project).scale
    if not settled or _corrected(project):
        return recipe
    return recipe.changed(**{name: None for name, value in settled.items() if value == getattr(recipe, name)})


def corrections_at_risk(project: Project, *, is_study: bool = True) -> list[VolumeEntry]:
    """The corrected volumes that a run would trace anew, which discards their corrections."""
    is_settled = plan_of(project).scale and project.recipe.fiber_width
    rescaled = is_study and len(project.volumes) > 1 and needs_scale(project.recipe) and not is_settled
    return [project.entry(key) for key in _corrected(project) if rescaled or not _is_fresh(project, key)]


def run_project(
    project: Project,
    out: Path,
    options: Options,
    *,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Trace what is missing or stale, keep it in the project, and write all results to `out`."""
    if not project.volumes:
        raise InputError(f"{project.path.name} has no volumes. Add some in the window.")
    analyst = _ProjectAnalyst(project, options)
    samples, recipe = samples_of_project(project), _shared_recipe(project)
    return run_study(samples, recipe, out, options, analyst=analyst, on_outcome=on_outcome, progress=progress)


def analyze_project(
    path: Path,
    out: Path,
    options: Options,
    changes: Mapping[str, object],
    *,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Open, run and save a project. `changes` become its settings. It is a study if its volumes have groups."""
    with Project.open(path) as project:
        before = project.document
        project.change_settings(None, **changes)
        for entry in project.volumes:
            project.change_settings(
                entry.id, **{k: changes[k] for k in VOLUME_SETTINGS & changes.keys() & entry.settings.keys()}
            )
        is_study = any(sample.group for sample in samples_of_project(project))
        if not options.redo and (names := [one.name for one in corrections_at_risk(project, is_study=is_study)]):
            project.document = before
            raise InputError(
                f"{path}: tracing {', '.join(names)} with these settings would discard the corrections made to it. "
                "Give --redo to do so."
            )
        design = plan_of(project).design if is_study and options.design == Design() else options.design
        options = replace(options, is_study=is_study, design=design)
        result = run_project(project, out, options, on_outcome=on_outcome, progress=progress)
        project.save()
        return result
