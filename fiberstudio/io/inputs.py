"""Which volumes the given files and folders stand for."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.io import is_volume_path, open_volume
from fiberstudio.io.sets import one_of_each_set, parts_of
from fiberstudio.io.slices import is_slice_folder

FolderReading = Literal["auto", "stack", "files"]
MAX_VOLUMES = 10_000
_MAX_FILES = 200_000
"""A set may have a file for every plane."""
_RECORDS = ("run.json", ".*.json", "UNFINISHED.txt")
_SLICE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp")


class UnclearFolderError(InputError):
    """The user must say whether a folder's numbered images are one stack."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder}: its numbered images may be slices or separate images. "
            "Give --folders stack or --folders files, or in the window open it from the Images page."
        )
        self.folder = folder


def find_inputs(paths: Iterable[Path], folders: FolderReading = "auto", *, progress: Progress = SILENT) -> list[Path]:
    """Absolute paths, each once. A folder is one stack of slices, or the volumes in it and in its subfolders.

    The files of a set count once. A path that holds no volume is kept, so that opening it says what is wrong.
    """
    found: dict[Path, None] = {}
    for path in paths:
        inside = list(islice(_volumes_at(path.resolve(), folders, progress), _MAX_FILES + 1))
        if len(inside) > MAX_VOLUMES and (len(inside) > _MAX_FILES or len(one_of_each_set(inside)) > MAX_VOLUMES):
            raise InputError(f"{path}: it holds more than {MAX_VOLUMES:,} volumes. Choose a folder inside it.")
        found |= dict.fromkeys(inside or [path.resolve()])
    return one_of_each_set(found, progress)


def natural_order(path: Path) -> list[str | int]:
    return natural_key(path.name)


def natural_key(text: str) -> list[str | int]:
    """tissue2 comes before tissue10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", text.casefold()))]


def _volumes_at(path: Path, folders: FolderReading, progress: Progress) -> Iterator[Path]:
    progress.check()
    if not path.is_dir() or is_volume_path(path) or _is_stack(path, folders, progress):
        yield path
        return
    for child in sorted(path.iterdir(), key=natural_order):
        if is_volume_path(child):
            yield child
        elif child.is_dir() and not (child.name.startswith(".") or child.is_symlink() or _holds_results(child)):
            yield from _volumes_at(child, folders, progress)


def _holds_results(folder: Path) -> bool:
    """A result, one whose saving was cut short, or what was set aside of earlier ones."""
    is_set_aside = folder.name == "superseded" and any(any(folder.parent.glob(mark)) for mark in _RECORDS)
    return is_set_aside or (folder / "run.json").exists() or (folder / ".unfinished.json").exists()


def _is_stack(folder: Path, reading: FolderReading, progress: Progress) -> bool:
    """Names alone cannot tell slices from numbered images, so the user hears which was assumed."""
    numbered = (file for file in folder.iterdir() if is_volume_path(file) and re.search(r"\d", file.stem))
    files = sorted(file for file in numbered if file.suffix.lower() in _SLICE_SUFFIXES)
    if len(files) < 2 or reading != "auto":
        return len(files) > 1 and reading == "stack"
    if not _is_one_plane(files[0]) or _is_described(folder, files[0]):
        return False
    if (is_stack := is_slice_folder(folder)) is None:
        raise UnclearFolderError(folder)
    if is_stack:
        progress.note(
            f"{folder.name}: its {len(files)} numbered images are taken as the slices of one volume. "
            "If they are separate images, choose the files themselves (on the command line: --folders files)."
        )
        return True
    progress.note(
        f"{folder.name}: its {len(files)} numbered images are taken as separate images. "
        "If they are the slices of one volume, name them z1, z2 and so on (on the command line: --folders stack)."
    )
    return False


def _is_described(folder: Path, file: Path) -> bool:
    """Whether a microscope's own file says what the images of this folder are."""
    indexes = chain(folder.glob("*.ome"), folder.glob("*.xlef"), folder.parent.glob("*.xlef"))
    return folder.name.lower().endswith(".oif.files") or any(file in parts_of(index).pixels for index in indexes)


def _is_one_plane(file: Path) -> bool:
    try:
        with open_volume(file, expects_slices=True) as volume:
            return volume.shape[0] == 1
    except InputError:
        return True  # A stack with a damaged slice must fail, not fall apart into images.
