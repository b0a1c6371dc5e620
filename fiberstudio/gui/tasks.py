"""What the state has done off the GUI thread. Libraries are imported here on first use, so the window opens at once."""

from collections.abc import Callable
from dataclasses import dataclass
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
from fiberstudio.project.store import Project

if TYPE_CHECKING:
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


def add_volumes(project: Project, paths: list[Path], progress: Progress) -> tuple[list[VolumeEntry], list[str]]:
    """The entries of the files that open, and a line for each that does not."""
    from fiberstudio.io import open_volume
    from fiberstudio.io.identity import identify
    from fiberstudio.io.inputs import find_inputs

    entries, failures = [], []
    for path in find_inputs(paths, progress=progress):
        progress.check()
        try:
            open_volume(path).close()
            entries.append(project.add_volume(identify(path)))
        except (FiberStudioError, OSError) as error:
            failures.append(describe(error))
    return entries, failures


def open_entry(project: Project, entry_id: str, volume: Volume | None, _: Progress) -> Opened:
    """`volume` is the entry's, if it is open already. A setting that does not fit it leaves it on show."""
    from fiberstudio.filters.channels import likeliest_by_name
    from fiberstudio.io import open_volume
    from fiberstudio.io.masks import as_analysed
    from fiberstudio.project.relink import locate
    from fiberstudio.workflows.prepare import choose_channel, frame_of

    try:
        recipe = project.recipe_for(entry_id)
        if not volume:
            volume = open_volume(locate(project, entry_id), recipe.series)
            if recipe.channel is None and len(likely := likeliest_by_name(volume.channels)) > 1:
                return Opened(volume, frame_of(volume, recipe), likely[0], is_provisional=True)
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
