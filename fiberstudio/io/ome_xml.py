"""What OME-XML says of each image: its axes, its calibration, and in which file and page each plane lies."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.colors import packed_color
from fiberstudio.io.limits import MAX_PAGES, check_count
from fiberstudio.io.tiff_stack import Description
from fiberstudio.io.units import mean_step, micrometres, seconds

_ROLES = {"Z": Z, "C": CHANNEL, "T": TIME}


class Member(NamedTuple):
    """A file of a set, as the XML names it."""

    name: str = ""
    uuid: str = ""


SAME_FILE = Member()


class Run(NamedTuple):
    """Consecutive planes in consecutive pages: one `TiffData`."""

    member: Member
    first_plane: int
    first_page: int
    length: int | None
    """`None` for all pages of the file."""


@dataclass(frozen=True)
class OmeImage:
    name: str
    axes: Axes
    plane_count: int
    runs: tuple[Run, ...]
    description: Description

    @property
    def members(self) -> list[Member]:
        return list(dict.fromkeys(run.member for run in self.runs))


def _member(data: Element) -> Member:
    uuid = data.find("{*}UUID")
    if uuid is None:
        return SAME_FILE
    return Member(uuid.get("FileName", "").replace("\\", "/"), (uuid.text or "").strip())


def _runs(pixels: Element, sizes: dict[str, int]) -> tuple[Run, ...]:
    listed = pixels.findall("{*}TiffData")
    firsts = np.array([[int(data.get(f"First{axis}", 0)) for axis in sizes] for data in listed], int).reshape(-1, 3)
    if listed:  # Some programs count from 1.
        firsts -= (firsts.min(axis=0) == 1) & (firsts.max(axis=0) == list(sizes.values()))
    runs = []
    for data, first in zip(listed, firsts.tolist(), strict=True):
        length = int(data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else 0)))
        if all(0 <= index < size for index, size in zip(first, sizes.values(), strict=True)):
            plane = int(np.ravel_multi_index(first, list(sizes.values())))
            runs.append(Run(_member(data), plane, int(data.get("IFD", 0)), length or None))
    return tuple(runs)


def _axes(path: Path, root: Element, image: Element, sizes: dict[str, int]) -> Axes:
    """A modulo annotation folds a further axis, such as angle or phase, into z, channel or time."""
    linked = {reference.get("ID") for reference in image.findall("{*}AnnotationRef")}
    annotations = [
        each for each in root.findall("{*}StructuredAnnotations/{*}XMLAnnotation") if each.get("ID") in linked
    ]
    roles, lengths = [], []
    for axis, size in sizes.items():
        folded, role = 1, SERIES
        for along in (found for each in annotations for found in each.findall(f".//{{*}}ModuloAlong{axis}")):
            span = float(along.get("End", 0)) - float(along.get("Start", 0))
            folded = len(along.findall("{*}Label")) or round(span / float(along.get("Step", 1))) + 1
            role = CHANNEL if along.get("Type") == "lambda" else SERIES
        folded = folded if folded > 0 and size % folded == 0 else 1
        roles += [_ROLES[axis], role]
        lengths += [size // folded, folded]
    return Axes(path, roles, lengths)


def _frame_interval(pixels: Element) -> float | None:
    """The time stamps say what happened; the increment may only be what was asked for."""
    stamped = [plane for plane in pixels.findall("{*}Plane[@DeltaT]") if plane.get("TheZ") == plane.get("TheC") == "0"]
    stamped.sort(key=lambda plane: int(plane.get("TheT", 0)))
    if len(stamped) > 1 and int(stamped[-1].get("TheT", 0)) == len(stamped) - 1:
        step = mean_step([float(plane.attrib["DeltaT"]) for plane in stamped])
        if interval := seconds(step, stamped[0].get("DeltaTUnit", "s")):
            return interval
    return seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))


def _describe(pixels: Element) -> Description:
    sizes = ((pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX")
    channels = pixels.findall("{*}Channel")
    return Description(
        Spacing(*(micrometres(*size) for size in sizes)),
        [channel.get("Name") or channel.get("Fluor") for channel in channels],
        [packed_color(int(rgba) >> 8) if (rgba := channel.get("Color")) else None for channel in channels],
        _frame_interval(pixels),
    )


def images_in(path: Path, root: Element) -> list[OmeImage]:
    """The images that have planes in a TIFF."""
    images = []
    for image in root.findall("{*}Image"):
        for pixels in image.findall("{*}Pixels"):
            order = pixels.get("DimensionOrder", "XYZCT")[:1:-1]
            sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in order}
            check_count(path, prod(sizes.values()), MAX_PAGES, "planes")
            samples = next((int(each.get("SamplesPerPixel", 1)) for each in pixels.findall("{*}Channel")), 1)
            sizes["C"] = max(sizes["C"] // samples, 1)
            if runs := _runs(pixels, sizes):
                axes = _axes(path, root, image, sizes)
                images.append(OmeImage(image.get("Name", ""), axes, prod(sizes.values()), runs, _describe(pixels)))
    return images
