"""What the pages of a TIFF are, where nothing in the file says so: judged by how they resemble each other."""

from pathlib import Path
from statistics import median
from typing import NamedTuple

from fiberstudio.core.axes import PAGES_MAY_BE
from fiberstudio.core.errors import InputError
from fiberstudio.io.resemblance import ALIKE, UNLIKE, UNRELATED, detail_of, is_mask, middle_planes, resemblances
from fiberstudio.io.source import FileVolume

_USUAL_CHANNELS = 4
_JUDGED_PAGES = 9
_PAIR_ALIKE = 0.75
"""A file of two pages more often holds two stains than a stack, and stains can share much."""


class UnclearAxesError(InputError):
    """The user must say what a file's pages are. `choices` maps each order of axes to its meaning."""

    choices = PAGES_MAY_BE

    @classmethod
    def of(cls, path: Path, pages: int) -> "UnclearAxesError":
        listed = ", ".join(f"{axes} for {meaning}" for axes, meaning in PAGES_MAY_BE.items())
        return cls(f"{path}: it does not say what its {pages} pages are, and they look unalike. Give --axes {listed}.")


class Guess(NamedTuple):
    axes: str
    notes: tuple[str, ...] = ()


def guess_axes(volume: FileVolume, *, expects_slices: bool) -> Guess:
    """`volume` has the pages as its slices. They stay slices where they give no sign: noise, or a mask."""
    count = volume.shape[0]
    planes = middle_planes(volume, _JUDGED_PAGES)
    if is_mask(planes):
        return Guess("zyx")
    details = list(map(detail_of, planes))
    neighbours = resemblances(details)

    if len(volume.channels) == 1:
        for channels in range(2, _USUAL_CHANNELS + 1):
            further = resemblances(details, channels) if count % channels == 0 else []
            if further and median(further) > ALIKE and median(neighbours or [1]) < min(median(further) / 2, ALIKE):
                note = f"Its pages take turns between {channels} channels, and are read so. If not, give the axes."
                return Guess(f"zc{channels}yx", (note,))
        may_be_stains = count <= _USUAL_CHANNELS and all(plane.min() < plane.max() for plane in planes)
        if may_be_stains and any(details) and not expects_slices:
            if neighbours and max(neighbours) < UNLIKE:
                note = (
                    f"Its {count} pages look unalike and are read as channels. If they are slices, give the axes zyx."
                )
                return Guess("cyx", (note,))
            if not neighbours or min(neighbours) < (_PAIR_ALIKE if count == 2 else ALIKE):
                raise UnclearAxesError.of(volume.path, count)
    if len(neighbours) == len(planes) - 1 and max(neighbours) < UNRELATED and not expects_slices:
        raise UnclearAxesError.of(volume.path, count)
    return Guess("zyx")
