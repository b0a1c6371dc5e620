"""What all readers share: faults told in the user's words, and a watch on the files being read."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fiberstudio.core.errors import FiberStudioError, InputError
from fiberstudio.core.tiles import WHOLE, Box
from fiberstudio.core.volume import Color, Volume
from fiberstudio.io.cache import PieceCache
from fiberstudio.io.colors import RGB, named_color
from fiberstudio.io.limits import MAX_CHANNELS, MAX_TIMEPOINTS, check_count, check_limits


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: the file is cut short or damaged ({cause}). Copy or export it again.")


def missing(path: Path, part: str | Path) -> InputError:
    return InputError(f"{path}: a file that belongs to it is missing ({part}). Copy all its files, with their names.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Libraries meet a damaged file with exceptions of every kind; all become one line."""
    try:
        yield
    except (FiberStudioError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(
            f"{path}: permission denied. Close the program that has it open, or ask for access."
        ) from error
    except FileNotFoundError as error:
        raise missing(path, error.filename or str(error)) from error
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{path}: the file is cut short, damaged or not what its name says ({cause}). Copy or export it again."
        ) from error


def volume_name(path: Path) -> str:
    """The file's name without its format: `heart.v2.ome.tif` is `heart.v2`."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    ending = r"(\.ome)?\.zarr$" if path.is_dir() else r"(\.ome|\.companion)?\.[^.]+$"
    return re.sub(ending, "", name, flags=re.IGNORECASE) or name


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Parts(NamedTuple):
    """The files that make up what one file stands for."""

    pixels: Sequence[Path]
    metadata: Sequence[Path] = ()
    """Files that describe the pixels. They may hold other images."""


class FileVolume(Volume):
    """A volume on disk. Every read ends with a check that its files are still those that were opened."""

    path: Path

    def __init__(self, path: Path) -> None:
        self.path, self.name = path.absolute(), volume_name(path)
        self.files: dict[Path, tuple[int, int]] = {}
        self.cache = PieceCache()

    @classmethod
    def parts(cls, path: Path) -> Parts:
        return Parts([path])

    def open(self, series: int) -> None:
        if self.path.is_file():
            self.watch(self.path)
        self._open(series)
        check_limits(self.path, self.shape, self.dtype, self.timepoints)
        if self.timepoints == 1:
            self.frame_interval = None

    @abstractmethod
    def _open(self, series: int) -> None:
        """Read the header and set the attributes of `Volume`."""

    def watch(self, file: Path) -> None:
        if file not in self.files:
            self.files[file] = _stamp(file)

    def choose_series(self, names: Sequence[str], series: int) -> int:
        """Set `series_names`, and return the position of the series that the user counts as `series`."""
        if not names:
            raise InputError(f"{self.path}: the file holds no image. Export it again.")
        if not 1 <= series <= len(names):
            raise InputError(f"{self.path}: there is no series {series}. Choose one from 1 to {len(names)}.")
        self.series_names = tuple(name or f"Series {number}" for number, name in enumerate(names, 1))
        return series - 1

    def name_channels(self, given: Sequence[str | None], count: int, colors: Sequence[Color | None] = ()) -> None:
        """Set `channels` to `count` distinct names, so that each can be chosen by name, and set their colours."""
        check_count(self.path, count, MAX_CHANNELS, "channels")
        padded = [*given, *[None] * count][:count]
        names = [(name or "").strip() or f"Channel {number}" for number, name in enumerate(padded, 1)]
        self.channels = tuple(
            name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)
        )
        colors = [named_color(name) for name in RGB] if tuple(names[:3]) == RGB else colors
        self.channel_colors = (*colors, *[None] * count)[:count]

    def note(self, text: str) -> None:
        self.notes += (text,)

    def keep_whole_timepoints(self, is_whole: Callable[[int], bool]) -> None:
        """An acquisition that stopped early ends with its last whole time point."""
        check_count(self.path, self.timepoints, MAX_TIMEPOINTS, "time points")
        whole = next((time + 1 for time in reversed(range(self.timepoints)) if is_whole(time)), 0)
        if not whole:
            raise damaged(self.path, "it holds fewer planes than its header says")
        if whole < self.timepoints:
            self.note(f"The acquisition stopped early: {whole} of its {self.timepoints} time points are whole.")
            self.timepoints = whole

    def never_recorded(self, z: int, channel: int, time: int) -> InputError:
        return InputError(
            f"{self.path}: slice {z + 1} of channel {channel + 1} at time point {time + 1} was never recorded. "
            "Choose another channel, time point or series."
        )

    def read(self, box: Box = WHOLE, channel: int = 0, time: int = 0, level: int = 0) -> np.ndarray:
        with self.reading(channel, time):
            return super().read(box, channel, time, level)

    @contextmanager
    def reading(self, channel: int, time: int) -> Iterator[None]:
        for kind, index, count in ("channel", channel, len(self.channels)), ("time point", time, self.timepoints):
            if not 0 <= index < count:
                raise InputError(f"{self.path}: there is no {kind} {index + 1}. Choose one from 1 to {count}.")
        try:
            with explained(self.path):
                yield
        finally:
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        for file, stamp in self.files.items():
            try:
                changed = _stamp(file) != stamp
            except OSError as error:
                raise InputError(
                    f"{file}: it was removed, or its drive was lost, while it was being read. "
                    "Put it back and open it again."
                ) from error
            if changed:
                raise InputError(
                    f"{file}: it changed while it was being read. Open it again once nothing writes to it."
                )

    def close(self) -> None:
        self.cache.clear()
