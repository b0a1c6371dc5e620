"""A folder of numbered slices, such as `heart_z001.tif` or `heart_z01_ch00.tif`."""

import re
from collections import defaultdict
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.io.axes import CHANNEL, TIME, Axes, Z
from fiberstudio.io.picture import PictureVolume
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import explained
from fiberstudio.io.tiff import TiffVolume

_READERS: dict[str, type[PlaneVolume]] = {
    **dict.fromkeys((".tif", ".tiff"), TiffVolume),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), PictureVolume),
}
_ROLE_OF_LABEL = {"c": CHANNEL, "ch": CHANNEL, "channel": CHANNEL, "t": TIME, "time": TIME}


class _Counter(NamedTuple):
    """A number that changes from name to name, and the word before it."""

    label: str
    values: list[int]

    @property
    def role(self) -> str:
        return _ROLE_OF_LABEL.get(self.label, Z)


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in _READERS and not file.name.startswith(".")


def _numbered_files(folder: Path) -> tuple[list[Path], list[_Counter]]:
    """The pictures that have a number in their name, in the order of those numbers."""
    families: dict[tuple[str, ...], list[tuple[tuple[int, ...], Path]]] = defaultdict(list)
    for file in sorted(folder.iterdir()):
        parts = re.split(r"(\d+)", file.stem.lower())
        if len(parts) > 1 and _is_picture(file):
            families[tuple(parts[::2])].append((tuple(map(int, parts[1::2])), file))
    if not families:
        raise InputError(f"{folder}: the folder holds no numbered TIFF, PNG or JPEG slices. Choose a file instead.")
    if len(families) > 1:
        first, second, *_ = (family[0][1].name for family in families.values())
        raise InputError(f"{folder}: {first} and {second} are not slices of one stack. Give each stack its own folder.")

    ((words, numbered),) = families.items()
    if len(numbered) == 1 and sum(map(_is_picture, folder.iterdir())) > 1:
        raise InputError(f"{folder}: its images are not numbered slices of one stack. Choose a file instead.")
    labels = (re.split(r"[^a-z]", word.rstrip("_-= "))[-1] for word in words)
    columns = zip(*(numbers for numbers, _ in numbered), strict=True)
    counters = [_Counter(label, sorted(set(column))) for label, column in zip(labels, columns, strict=False)]
    counters = [counter for counter in counters if len(counter.values) > 1]
    if sum(counter.role == Z for counter in counters) > 1 or len(dict(numbered)) < len(numbered):
        raise InputError(f"{folder}: the numbers in the names do not give one order. Give each stack its own folder.")
    return [file for _, file in sorted(numbered)], counters


def _check_complete(folder: Path, files: list[Path], counters: list[_Counter]) -> None:
    for values in (counter.values for counter in counters if counter.role == Z):
        step = min(after - before for before, after in pairwise(values))
        if gaps := [before + step for before, after in pairwise(values) if after - before != step]:
            raise InputError(f"{folder}: slice number {gaps[0]} is missing. Copy the folder again.")
    if (expected := prod(len(counter.values) for counter in counters)) != len(files):
        raise InputError(f"{folder}: it holds {len(files)} of {expected} slices. Copy the folder again.")


def is_slice_folder(folder: Path) -> bool:
    """Whether a folder's names are those of one stack, rather than of separate images that happen to be numbered.

    `heart_z1.tif`, `slice 1.png` and `1.tif` say so, as do the four digits that Fiji appends: `heart0001.tif`.
    `tissue1.tif` and `Image001.tif` do not.
    """
    try:
        files, counters = _numbered_files(folder)
    except InputError:
        return False
    is_labelled = any(counter.label in ("z", "slice", "plane") for counter in counters)
    return is_labelled or (len(files) > 1 and bool(re.search(r"^\d+$|000\d$", files[0].stem)))


class SliceFolder(PlaneVolume):
    def _open(self, series: int) -> None:
        self.choose_series([""], series)
        files, counters = _numbered_files(self.path)
        first = self._open_member(files[0])
        self.files |= first.files
        if set(map(Path.resolve, files)) <= set(
            map(Path.resolve, first.files)
        ):  # An OME set, which knows its own order.
            files, counters = files[:1], []
        _check_complete(self.path, files, counters)
        self._axes = Axes(self.path, [each.role for each in counters], [len(each.values) for each in counters])
        self._members = [first, *map(self._open_member, files[1:])]
        for member in self._members[1:]:
            self._check_alike(member, first)

        self.shape = self._axes.count(Z) * first.shape[0], first.shape[1], first.shape[2]
        self.dtype, self.spacing = first.dtype, first.spacing
        self.timepoints, groups = self._axes.count(TIME) * first.timepoints, self._axes.count(CHANNEL)
        self.name_channels(first.channels if groups == 1 else [], groups * len(first.channels))

    def _open_member(self, file: Path) -> PlaneVolume:
        self.watch(file)
        member = _READERS[file.suffix.lower()](file)
        member.cache = self.cache
        with explained(file):
            member._open(1)  # The header alone: no pixel is decoded yet.
        return member

    def _check_alike(self, member: PlaneVolume, first: PlaneVolume) -> None:
        if first.shape[0] > 1 and self._axes.count(Z) > 1:
            raise InputError(f"{first.path}: it is a stack, not one slice of {self.path.name}. Open it by itself.")
        kinds = {(each.shape, each.dtype, len(each.channels), each.timepoints) for each in (member, first)}
        if len(kinds) > 1:
            raise InputError(
                f"{member.path}: its size or pixel type differs from {first.path.name}. Move it out of the folder."
            )

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        first = self._members[0]
        sizes = first.shape[0], len(first.channels), first.timepoints
        (file_z, z), (file_channel, channel), (file_time, time) = map(divmod, (z, channel, time), sizes)
        member = self._members[self._axes.flat_position(file_z, file_channel, file_time, 0)]
        with explained(member.path):
            return member.window(z, rows, columns, channel, time, 0)
