"""The folder beside a project file, which one program at a time may hold."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from filelock import BaseFileLock

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path, exclusive

LOCK = "lock"
AUTOSAVE = "autosave.json"
RESULTS = "results"

_OWN_RESULT = re.compile(r"([0-9a-f]{12})\.npz|\.[0-9a-f]{12}\.partial\.npz")


def folder_of(project_file: Path) -> Path:
    return project_file.with_name(f"{project_file.stem}.files")


def lock_project(project_file: Path) -> BaseFileLock:
    try:
        folder_of(project_file).mkdir(exist_ok=True)
        return exclusive(
            folder_of(project_file) / LOCK, f"{project_file} is open in another FiberStudio. Close it there first."
        )
    except OSError as error:
        raise InputError(
            f"{project_file}: cannot write beside the project ({error.strerror}). Use a folder that you may write to."
        ) from None


def copy_content(source: Path, target: Path) -> None:
    for file in source.rglob("*"):
        inside = file.relative_to(source)
        if file.is_file() and str(inside) not in (LOCK, AUTOSAVE):
            (target / inside).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(target / inside) as draft:
                shutil.copyfile(file, draft)


def remove_unused_results(folder: Path, used: Collection[str]) -> None:
    """Only files that are named as we name them."""
    for file in (folder / RESULTS).glob("*.npz"):
        if (own := _OWN_RESULT.fullmatch(file.name)) and own[1] not in used:
            file.unlink()
