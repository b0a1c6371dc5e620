"""Analysing and exporting a project's volumes: the same for the window and the command line."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fiberstudio.core.edits import Edit
from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import MEASURING_SETTINGS, Recipe
from fiberstudio.core.result import Tracing
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.tables import Dialect
from fiberstudio.project.relink import locate
from fiberstudio.project.store import Project
from fiberstudio.tracing.corrections import apply_edits
from fiberstudio.workflows.analyze import analyze
from fiberstudio.workflows.measure import Analysis, measure


def remeasure(tracing: Tracing, edits: Iterable[Edit], recipe: Recipe) -> Analysis:
    """With the corrections, and with the regions, slices and axis of `recipe`."""
    measured = tracing.run.recipe.changed(**{name: getattr(recipe, name) for name in MEASURING_SETTINGS})
    tracing = replace(tracing, run=tracing.run.model_copy(update={"recipe": measured}))
    return measure(apply_edits(tracing, tuple(edits)))


def load_analysis(project: Project, entry_id: str, recipe: Recipe | None = None) -> Analysis:
    """The stored result, stale or not. It does not need the volume's file."""
    entry = project.entry(entry_id)
    if not entry.result:
        raise InputError(f"{entry.name} has not been analysed. Analyse it first.")
    tracing = project.load_result(entry.result)
    moved = entry.identity.model_copy(update={"path": str(project.path_of(entry_id))})
    tracing = replace(tracing, run=tracing.run.model_copy(update={"input": moved}))
    return remeasure(tracing, entry.result.edits, recipe or project.recipe_for(entry_id))


def trace_entry(project: Project, entry_id: str, *, progress: Progress = SILENT) -> Analysis:
    """Analyse anew. The new result replaces the stored one and its corrections."""
    recipe = project.recipe_for(entry_id)
    analysis = analyze(locate(project, entry_id), recipe, progress=progress)
    locate(project, entry_id)  # A file that changed meanwhile gives a result that belongs to neither version.
    progress.check()
    project.store_result(entry_id, analysis.tracing, recipe)
    project.autosave()
    return analysis


def export_entries(
    project: Project,
    entry_ids: Sequence[str],
    folder: Path,
    *,
    kinds: Sequence[str] = (),
    dialect: Dialect = "comma",
    progress: Progress = SILENT,
) -> None:
    """Write the stored results. Two series of one file get a folder each."""
    taken: list[str] = []
    for done, entry_id in enumerate(entry_ids):
        part = progress.part(done / len(entry_ids), (done + 1) / len(entry_ids))
        part.update(0, project.entry(entry_id).name)
        analysis = load_analysis(project, entry_id)
        name = safe_folder_names([analysis.tracing.name], taken)[0]
        if name != safe_folder_names([analysis.tracing.name])[0]:
            named = replace(analysis.tracing, name=name)
            analysis = replace(analysis, tracing=named, summary=analysis.summary | {"name": name})
        taken += [name, analysis.save(folder, kinds=kinds, dialect=dialect, progress=part).name]
