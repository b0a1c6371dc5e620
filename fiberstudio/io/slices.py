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
from fiberstudio.io.ome_set import OmeSet, read_header
from fiberstudio.io.picture import PictureVolume
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.resemblance import ALIKE, UNRELATED, detail_of, is_mask, middle_planes, resemblances
from fiberstudio.io.source import explained
from fiberstudio.io.tiff import TiffVolume

_READERS: dict[str, type[PlaneVolume]] = {
    **dict.fromkeys((".tif", ".tiff"), TiffVolume),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), PictureVolume),
}
_JUDGED_SLICES = 5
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


def _is_labelled(counters: list[_Counter]) -> bool:
    return any(counter.label in ("z", "slice", "plane") for counter in counters)


def _belongs_to_a_set(file: Path) -> bool:
    """Its OME-XML, and not the names, then says what the files are."""
    if _READERS[file.suffix.lower()] is not TiffVolume or not (header := read_header(file)).xml:
        return False
    ome = OmeSet(file, header)
    return len({member for image in ome.all_images for member in image.members}) > 1


def _first_of_each_slice(files: list[Path], counters: list[_Counter]) -> list[Path]:
    """One channel at one time point."""
    sizes = [len(counter.values) for counter in counters]
    if prod(sizes) != len(files):
        return files
    axes = Axes(files[0].parent, [counter.role for counter in counters], sizes)
    return [files[axes.flat_position(z, 0, 0, 0)] for z in range(axes.count(Z))]


def _neighbour_resemblance(files: list[Path]) -> float | None:
    """The most that two neighbours around the middle share. `None` if they give no sign: noise, or masks."""
    planes = []
    for file in files[max(len(files) - _JUDGED_SLICES, 0) // 2 :][:_JUDGED_SLICES]:
        with explained(file), _READERS[file.suffix.lower()](file) as picture:
            picture.open(1)
            channels = (middle_planes(picture, 1, channel)[0] for channel in range(len(picture.channels)))
            planes.append(np.maximum.reduce(list(channels)))
    if len({plane.shape for plane in planes}) > 1:
        return 0
    return None if is_mask(np.stack(planes)) else max(resemblances(list(map(detail_of, planes))), default=None)


def is_slice_folder(folder: Path) -> bool | None:
    """Whether a folder holds one stack, rather than separate images that happen to be numbered. `None` if unclear.

    `heart_z1.tif` and `slice 1.png` say so, and `tissue1.tif` and `Image001.tif` do not. `1.tif` and `Snap0001.tif`
    may be either: they are slices if neighbours resemble each other.
    """
    try:
        files, counters = _numbered_files(folder)
    except InputError:
        return False
    is_labelled = _is_labelled(counters)
    if not (is_labelled or (len(files) > 1 and re.search(r"^\d+$|000\d$", files[0].stem))):
        return False
    try:
        with explained(folder):
            if _belongs_to_a_set(files[0]):
                return False
        alike = None if is_labelled else _neighbour_resemblance(_first_of_each_slice(files, counters))
    except InputError:
        return True  # A stack with a damaged slice must fail, not fall apart into images.
    return True if alike is None or alike >= ALIKE else False if alike < UNRELATED else None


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
        if groups == 1:
            self.name_channels(first.channels, len(first.channels), first.channel_colors)
        else:
            self.name_channels([], groups * len(first.channels))
        self.frame_interval, self.axis_order = first.frame_interval, self._axes.order if counters else first.axis_order
        if self._axes.count(Z) > 1 and not _is_labelled(counters):
            alike = _neighbour_resemblance(_first_of_each_slice(files, counters))
            if alike is not None and alike < UNRELATED:
                self.note("Its images look unalike, and are read as slices. If they are separate, open the files.")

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
