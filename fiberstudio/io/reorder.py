"""A volume whose axes are other than its file says: the `axes` setting."""

from math import prod

import numpy as np

from fiberstudio.core.axes import Order
from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Z
from fiberstudio.io.source import FileVolume


def _lengths(source: FileVolume, order: Order) -> dict[str, int]:
    """The length of each named axis. The file's own are renamed one for one, or its planes are counted out anew."""
    stored, letters = source.axis_sizes, list(order)
    if letters[-1] in (CHANNEL, SERIES) and CHANNEL in stored:  # The colours of a pixel, which are channels already.
        letters = [*letters[:-3], CHANNEL, *letters[-3:-1]]
        order = {letter: order.get(letter) for letter in letters}
    *leading, rows, columns = letters
    plane = {rows: source.shape[1], columns: source.shape[2]}
    count, sizes = prod(stored.values()), [order[letter] for letter in leading]
    if not any(sizes):
        if len(leading) == len(stored):
            return dict(zip(leading, stored.values(), strict=True)) | plane
        if [letter for letter in leading if letter in stored] == list(stored):
            return stored | plane
        if CHANNEL in stored and CHANNEL not in letters and len(leading) == len(stored) - 1:
            renamed = iter(leading)
            return {axis if axis == CHANNEL else next(renamed): size for axis, size in stored.items()} | plane
    given = prod(filter(None, sizes))
    if (sizes.count(None) == 1 and count % given == 0) or (None not in sizes and count == given):
        return {letter: size or count // given for letter, size in zip(leading, sizes, strict=True)} | plane
    held = " x ".join(f"{size} ({letter})" for letter, size in stored.items()) or "1"
    raise InputError(
        f"{source.path}: the axes {''.join(letters)} do not fit its {held} planes. "
        "Name as many axes as it has, or give the lengths of all but one, as in zc2yx."
    )


class Reordered(FileVolume):
    """It owns `source`, which is open."""

    def __init__(self, source: FileVolume, lengths: dict[str, int]) -> None:
        super().__init__(source.path)
        self._source, self._lengths = source, lengths
        self.name, self.dtype, self.files, self.notes = source.name, source.dtype, source.files, source.notes
        self.has_unnamed_pages = source.has_unnamed_pages

    def _open(self, series: int) -> None:
        source, lengths = self._source, self._lengths
        self.series_names, self.tile_series, self._series = source.series_names, source.tile_series, 0
        if SERIES in lengths:
            self.tile_series, self._series = 0, self.choose_series([""] * lengths[SERIES], series)
        self.shape, self.timepoints = (lengths.get(Z, 1), lengths["y"], lengths["x"]), lengths.get(TIME, 1)
        self.axis_order = "".join(dict.fromkeys(axis for axis in [*lengths, *"tzc"] if axis in "tzc"))

        *leading, rows, columns = lengths
        steps = {**dict.fromkeys(leading, source.spacing.z), rows: source.spacing.y, columns: source.spacing.x}
        self.spacing = Spacing(steps.get(Z), steps["y"], steps["x"])
        count = lengths.get(CHANNEL, 1)
        if count == len(source.channels):
            self.name_channels(source.channels, count, source.channel_colors)
        else:
            self.name_channels([], count)
        self.frame_interval = source.frame_interval if self.timepoints == source.timepoints else None

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        wanted = dict(zip("zyx", box, strict=True))
        wanted |= {axis: slice(at, at + 1) for axis, at in ((CHANNEL, channel), (TIME, time), (SERIES, self._series))}
        *leading, rows, columns = self._lengths
        stored = self._source.axis_sizes
        voxels = np.empty([wanted[axis].stop - wanted[axis].start for axis in self._lengths], self.dtype)
        for index in np.ndindex(voxels.shape[:-2]):
            position = [wanted[axis].start + step for axis, step in zip(leading, index, strict=True)]
            plane = np.ravel_multi_index([0, *position], [1, *(self._lengths[axis] for axis in leading)])
            at = dict(zip(stored, map(int, np.unravel_index(plane, [1, *stored.values()])[1:]), strict=True))
            z = slice(at.get(Z, 0), at.get(Z, 0) + 1)
            voxels[index] = self._source.read((z, wanted[rows], wanted[columns]), at.get(CHANNEL, 0), at.get(TIME, 0))[
                0
            ]
        letters = list(self._lengths)
        spatial = [letters.index(axis) for axis in "zyx" if axis in letters]
        last = np.moveaxis(voxels, spatial, range(-len(spatial), 0))
        return last.reshape(-1, *last.shape[-2:])

    def close(self) -> None:
        self._source.close()


def reordered(source: FileVolume, order: Order, series: int) -> FileVolume:
    """`source` itself, with its pyramid and its speed, where the order is its own."""
    lengths = _lengths(source, order)
    kept = [(axis, size) for axis, size in lengths.items() if size > 1 or axis in "yx"]
    if kept == [*source.axis_sizes.items(), ("y", source.shape[1]), ("x", source.shape[2])]:
        return source
    volume = Reordered(source, lengths)
    volume.open(series)
    return volume
