"""Analysing a project's volumes: the same for the window and the command line."""

from collections.abc import Iterable
from dataclasses import replace

from fiberstudio.core.edits import Edit, PlacedEdit
from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import MEASURING_SETTINGS, Recipe, changed_settings
from fiberstudio.core.result import Tracing
from fiberstudio.io.identity import identify
from fiberstudio.project.relink import MissingVolumeError, locate
from fiberstudio.project.staleness import digest_of
from fiberstudio.project.store import Project
from fiberstudio.tracing.carry import carry_over, describe_lapsed, place_edits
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


def trace_entry(
    project: Project,
    entry_id: str,
    recipe: Recipe | None = None,
    *,
    as_it_is_now: bool = False,
    progress: Progress = SILENT,
) -> Analysis:
    """Analyse anew, and carry the corrections over. The result replaces the stored one.

    With a `recipe` that traces otherwise than the project's own, the project stays as it is. A file whose content has
    changed is refused, unless it is wanted `as_it_is_now`.
    """
    own = project.recipe_for(entry_id)
    recipe = recipe or own
    try:
        path = locate(project, entry_id)
    except MissingVolumeError:
        if not (as_it_is_now and project.path_of(entry_id).exists()):
            raise
        path = project.path_of(entry_id)
    identity = identify(path)
    analysis = analyze(path, recipe, progress=progress)
    if digest_of(path) != identity.digest:  # Such a result belongs to neither version of the file.
        raise MissingVolumeError(f"{path} was changed or removed while it was analysed. Analyse it again.")
    edits, lapsed = _carried(project, entry_id, analysis.tracing, progress)
    progress.check()
    if not changed_settings(own, recipe, "tracing"):
        project.store_result(entry_id, analysis.tracing, own, edits=edits, lapsed=lapsed, identity=identity)
        project.autosave()
    return remeasure(analysis.tracing, edits, recipe) if edits else analysis


def _carried(
    project: Project, entry_id: str, tracing: Tracing, progress: Progress
) -> tuple[list[Edit], list[PlacedEdit]]:
    entry = project.entry(entry_id)
    if not (entry.result and (entry.result.edits or entry.result.lapsed)):
        return [], []
    try:
        placed = place_edits(project.load_result(entry.result), entry.result.edits, entry.result.lapsed)
    except InputError:
        progress.warn(f"{entry.name}: its earlier result is damaged, so its corrections could not be carried over.")
        placed = list(entry.result.lapsed)
    edits, lapsed = carry_over(placed, tracing)
    if lapsed:
        progress.warn(f"{entry.name}: {describe_lapsed(lapsed, is_stack=tracing.network.frame.shape[0] > 1)}")
    return edits, lapsed
