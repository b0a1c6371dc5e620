"""What the state has done off the GUI thread. Libraries are imported here on first use, so the window opens at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.frame import Frame
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Tracing
from fiberstudio.core.volume import Volume
from fiberstudio.project.document import StoredResult, VolumeEntry
from fiberstudio.project.models import filters_learned, model_for_new_projects
from fiberstudio.project.store import Project

if TYPE_CHECKING:
    from fiberstudio.io.inputs import FolderReading
    from fiberstudio.workflows.measure import Analysis


@dataclass(frozen=True)
class Opened:
    volume: Volume | None = None
    frame: Frame | None = None
    channel: int = 0
    problem: str = ""
    is_provisional: bool = False
    """The channel is yet to be chosen by looking at the image, which takes the model."""


def load_libraries(progress: Progress) -> None:
    for module in ("gui.workspace", "workflows.prepare", "io.inputs", "io.imaris"):
        progress.check()
        import_module(f"fiberstudio.{module}")


def new_project() -> Project:
    """With the model that the user chose for new projects."""
    project, model = Project.new(), model_for_new_projects()
    if model != project.recipe.model:
        project.change_settings(None, model=model, **filters_learned(model))
        project.save()  # Or closing it untouched would ask whether to save.
    return project


@dataclass
class Added:
    given: list[Path]
    entries: list[VolumeEntry] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unclear: list[Path] = field(default_factory=list)
    """Files of which the user must say what their pages are."""
    unclear_folder: Path | None = None
    several: dict[Path, int] = field(default_factory=dict)
    """Files of which only the first series was added, with the number that they hold."""


def add_volumes(
    project: Project,
    paths: list[Path],
    progress: Progress,
    *,
    folders: "FolderReading" = "auto",
    axes: str | None = None,
    all_series: bool = False,
) -> Added:
    from fiberstudio.io import UnclearAxesError, open_input
    from fiberstudio.io.identity import identify
    from fiberstudio.io.inputs import UnclearFolderError, find_inputs

    added, own = Added(paths), {"axes": axes} if axes else {}
    try:
        found = find_inputs(paths, folders, progress=progress)
    except UnclearFolderError as error:
        return Added(paths, unclear_folder=error.folder)
    for path in found:
        progress.check()
        try:
            with open_input(path, project.recipe.changed(series=1, **own)) as volume:
                numbers = volume.distinct_series
            known = len(project.volumes)
            entry = project.add_volume(identify(path))
            if own:
                project.change_settings(entry.id, **own)
            added.entries += _with_other_series(project, entry, numbers, own) if all_series else [entry]
            if len(numbers) > 1 and len(project.volumes) > known and not all_series:
                added.several[path] = len(numbers)
        except UnclearAxesError:
            added.unclear.append(path)
        except (FiberStudioError, OSError) as error:
            added.failures.append(describe(error))
    return added


def doubts_about_new(project: Project, known: set[str], progress: Progress) -> Added:
    """Of the volumes that came after the `known` ones, unless a sample sheet has chosen their series."""
    from fiberstudio.io import UnclearAxesError, open_input

    added = Added([])
    for entry in (entry for entry in project.volumes if entry.id not in known and "series" not in entry.settings):
        progress.check()
        path = project.path_of(entry.id)
        try:
            with open_input(path, project.recipe_for(entry.id)) as volume:
                if len(volume.distinct_series) > 1:
                    added.several[path] = len(volume.distinct_series)
        except UnclearAxesError:
            added.unclear.append(path)
        except FiberStudioError:
            continue  # The table shows it.
    return added


def _with_other_series(project: Project, first: VolumeEntry, numbers: range, own: dict[str, str]) -> list[VolumeEntry]:
    """They are of the same group and tissue as the first."""
    from fiberstudio.project.study import plan_of, set_labels

    labels = {str(name): text for name, text in plan_of(project).labels.get(first.id, {}).items()}
    listed = {project.recipe_for(each.id).series: each for each in project.volumes if each.identity == first.identity}
    for number in (number for number in numbers if number not in listed):
        listed[number] = project.add_volume(first.identity, again=True)
        project.change_settings(listed[number].id, series=number, **own)
        if labels:
            set_labels(project, {listed[number].id: labels})
    return list(listed.values())


def open_entry(project: Project, entry_id: str, volume: Volume | None, _: Progress) -> Opened:
    """`volume` is the entry's, if it is open already. A setting that does not fit it leaves it on show."""
    from fiberstudio.filters.channels import likeliest_by_name
    from fiberstudio.io import open_input
    from fiberstudio.io.masks import as_analysed
    from fiberstudio.project.relink import locate
    from fiberstudio.workflows.prepare import choose_channel, frame_of

    try:
        recipe = project.recipe_for(entry_id)
        if not volume:
            volume = open_input(locate(project, entry_id), recipe)
            if recipe.channel is None and len(likely := likeliest_by_name(volume.channels)) > 1:
                return Opened(volume, frame_of(volume, recipe), likely[0], is_provisional=True)
        elif volume.has_unnamed_pages:  # A z step may have told that they are slices.
            anew = open_input(locate(project, entry_id), recipe)
            if volume.axis_sizes == anew.axis_sizes:
                anew.close()
            else:
                volume = anew
        return Opened(volume, frame_of(volume, recipe), choose_channel(as_analysed(volume, recipe), recipe))
    except (FiberStudioError, OSError) as error:
        return Opened(volume, Frame.of(volume.shape, volume.spacing) if volume else None, problem=describe(error))


def measure_stored(
    project: Project, result: StoredResult, recipe: Recipe, found: tuple[str, Tracing] | None, _: Progress
) -> tuple[tuple[str, Tracing], "Analysis"]:
    """`found` is the token and tracing that were loaded last."""
    from fiberstudio.workflows.projects import remeasure

    if not found or found[0] != result.token:
        found = result.token, project.load_result(result)
    return found, remeasure(found[1], result.edits, recipe)


def report_device(recipe: Recipe, report: Callable[[str, str], None], progress: Progress) -> None:
    if not recipe.from_mask:
        progress.update(0, "Loading the model")
        from fiberstudio.nn.device import choose_device

        device = choose_device(recipe.device)
        report(device.name, device.reason)
