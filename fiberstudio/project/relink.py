"""Finding a project's volumes and light-field captures by what they hold, wherever they are now."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError, InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.io import is_volume_path
from fiberstudio.io.identity import identify, is_same_input
from fiberstudio.project.store import Project


class MissingVolumeError(InputError):
    """The file is gone, or is no longer the one that was added."""


def locate(project: Project, entry_id: str) -> Path:
    entry = project.input_of(entry_id)
    present = [place for place in project.places_of(entry_id) if place.exists()]
    for place in present:
        if is_same_input(place, entry.identity):
            return place
    cause = "has changed since it was added" if present else "is missing"
    raise MissingVolumeError(
        f"{project.path_of(entry_id)} {cause}. In the window, choose File > Find Missing Files, or add it again."
    )


def is_replaced(project: Project, entry_id: str) -> bool:
    """Whether a file with other content stands where the volume was, and the volume is nowhere else."""
    try:
        locate(project, entry_id)
    except (FiberStudioError, OSError):
        return project.path_of(entry_id).exists()
    return False


def _missing(project: Project, progress: Progress) -> list[str]:
    missing = []
    for entry_id in [one.id for one in project.volumes] + [one.id for one in project.captures]:
        progress.check()
        try:
            locate(project, entry_id)
        except (FiberStudioError, OSError):
            missing.append(entry_id)
    return missing


def _candidates(place: Path, sizes: set[int]) -> Iterator[Path]:
    """Files of a wanted size, stores such as OME-Zarr, and folders of slices that add up to about such a size."""
    if place.is_file():
        yield place
    for folder, subfolders, names in os.walk(place):
        files = {file: file.stat().st_size for name in names if (file := Path(folder, name)).is_file()}
        if is_volume_path(folder):
            subfolders.clear()
        if is_volume_path(folder) or any(0.9 * size <= sum(files.values()) <= 1.1 * size for size in sizes):
            yield Path(folder)
        yield from (file for file, size in files.items() if size in sizes)


def relink(project: Project, place: Path, *, progress: Progress = SILENT) -> tuple[int, int]:
    """Look for the missing files at or under `place`. Gives how many were found, and how many are still missing."""
    wanted = {entry_id: project.input_of(entry_id).identity for entry_id in _missing(project, progress)}
    missing = len(wanted)
    for candidate in _candidates(place, {known.size for known in wanted.values()}):
        if not wanted:
            break
        progress.update(1 - len(wanted) / missing, candidate.name)
        with suppress(FiberStudioError, OSError):
            identity = identify(candidate)
            for entry_id, known in list(wanted.items()):
                if known.size == identity.size and (known.digest == identity.digest or is_same_input(candidate, known)):
                    project.relink(entry_id, known.model_copy(update={"path": identity.path}))
                    del wanted[entry_id]
    return missing - len(wanted), len(wanted)
