"""Files that belong together: the members of an OME-TIFF set, an OIF with its folder, a Leica project."""

from collections.abc import Iterable
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.io.readers import reader_of
from fiberstudio.io.source import Parts, explained

_INDEXES = (".ome", ".xlef", ".oif")
"""Files without pixels of their own."""


def parts_of(path: Path) -> Parts:
    """A file that cannot be read is taken to stand alone: opening it says what is wrong."""
    try:
        with explained(path):
            return reader_of(path).parts(path)
    except InputError:
        return Parts([path])


def _stands_alone(file: Path, index: Path) -> bool:
    """Whether a file that an index points to opens as a whole image, with its calibration, by itself."""
    return file.suffix.lower() == ".lof" or index in parts_of(file).metadata


def one_of_each_set(paths: Iterable[Path], progress: Progress = SILENT) -> list[Path]:
    """The absolute `paths`, in their order, without those whose pixels another of them already stands for.

    The files of several stage positions each stay, for each is an image of its own. A folder goes if it holds the
    planes of a file that stays.
    """
    paths = list(paths)
    given, covered, dropped = set(paths), set[Path](), set[Path]()
    for path in sorted(paths, key=lambda path: path.suffix.lower() not in _INDEXES):
        progress.check()
        if path in covered:
            dropped.add(path)
        elif path.is_file():
            pixels = set(parts_of(path).pixels)
            is_index = path.suffix.lower() in _INDEXES and path not in pixels
            if is_index and pixels and pixels <= given and _stands_alone(min(pixels), path):
                dropped.add(path)
            else:
                covered |= pixels | {file.parent for file in pixels - {path}}
    return [path for path in paths if path not in dropped]
