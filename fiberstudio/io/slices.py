"""A folder of numbered slices, such as `heart_z001.tif` or `heart_z01_ch00.tif`."""

import re
from collections import defaultdict
from itertools import pairwise
from math import prod
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.io.axes import CHANNEL, TIME, Axes, Z
from fiberstudio.io.picture import PictureVolume
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import channel_names, explained
from fiberstudio.io.tiff import TiffVolume

_READERS: dict[str, type[PlaneVolume]] = {
    **dict.fromkeys((".tif", ".tiff"), TiffVolume),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), PictureVolume),
}
_ROLE_OF_LABEL = {"c": CHANNEL, "ch": CHANNEL, "channel": CHANNEL, "t": TIME, "time": TIME}


def slice_files(folder: Path) -> list[Path]:
    """The pictures in a folder that have a number in their name."""
    files = (file for file in folder.iterdir() if file.suffix.lower() in _READERS and not file.name.startswith("."))
    return sorted(file for file in files if re.search(r"\d", file.stem))


def _arrange(folder: Path) -> tuple[list[Path], Axes]:
    """The files in the order of their numbers, and what each number that changes counts."""
    families: dict[tuple[str, ...], list[tuple[list[int], Path]]] = defaultdict(list)
    for file in slice_files(folder):
        parts = re.split(r"(\d+)", file.stem.lower())
        families[tuple(parts[::2])].append(([int(number) for number in parts[1::2]], file))
    if not families:
        raise InputError(f"{folder}: the folder holds no numbered TIFF, PNG or JPEG slices. Choose a file instead.")
    if len(families) > 1:
        first, second, *_ = (family[0][1].name for family in families.values())
        raise InputError(f"{folder}: {first} and {second} are not slices of one stack. Give each stack its own folder.")

    ((words, numbered),) = families.items()
    roles, sizes = [], []
    for place, word in enumerate(words[:-1]):
        values = sorted({numbers[place] for numbers, _ in numbered})
        if len(values) == 1:
            continue
        label = re.split(r"[^a-z]", word.rstrip("_-= "))[-1]
        roles.append(_ROLE_OF_LABEL.get(label, Z))
        sizes.append(len(values))
        step = min(after - before for before, after in pairwise(values))
        gaps = [before + step for before, after in pairwise(values) if after - before != step]
        if gaps and roles[-1] == Z:
            raise InputError(f"{folder}: slice number {gaps[0]} is missing. Copy the folder again.")
    if roles.count(Z) > 1 or len({tuple(numbers) for numbers, _ in numbered}) < len(numbered):
        raise InputError(f"{folder}: the numbers in the names do not give one order. Give each stack its own folder.")
    if prod(sizes) != len(numbered):
        raise InputError(f"{folder}: it holds {len(numbered)} of {prod(sizes)} slices. Copy the folder again.")
    return [file for _, file in sorted(numbered)], Axes(folder, roles, sizes)


class SliceFolder(PlaneVolume):
    def _open(self, series: int) -> None:
        self.choose_series([""], series)
        files, self._axes = _arrange(self.path)
        self._slices: list[PlaneVolume] = []
        for file in files:
            self._slices.append(self._open_slice(file))
        first = self._slices[0]
        self.shape, self.dtype, self.spacing = (self._axes.count(Z), *first.shape[1:]), first.dtype, first.spacing
        self.timepoints, groups = self._axes.count(TIME), self._axes.count(CHANNEL)
        self.channels = first.channels if groups == 1 else channel_names([], groups * len(first.channels))

    def _open_slice(self, file: Path) -> PlaneVolume:
        self.watch(file)
        image = _READERS[file.suffix.lower()](file)
        image.cache = self.cache
        with explained(file):
            image._open(1)  # The header alone: no pixel is decoded yet.
        if image.shape[0] * image.timepoints > 1:
            raise InputError(f"{file}: it is a stack, not one slice of {self.path.name}. Open it by itself.")
        first = self._slices[0] if self._slices else image
        if (image.shape, image.dtype, len(image.channels)) != (first.shape, first.dtype, len(first.channels)):
            raise InputError(
                f"{file}: its size or pixel type differs from {first.path.name}. Move it out of the folder."
            )
        return image

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        group, channel = divmod(channel, len(self._slices[0].channels))
        image = self._slices[self._axes.flat_position(z, group, time, 0)]
        with explained(image.path):
            return image.window(0, rows, columns, channel, 0, 0)
