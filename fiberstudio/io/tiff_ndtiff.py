"""NDTiff, the format of Micro-Manager 2 and Pycro-Manager: TIFFs beside an index that names each plane's axes."""

import json
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import TiffFile, read_ndtiff_index

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.limits import MAX_PAGES, check_count
from fiberstudio.io.tiff_pages import Page, raw_page
from fiberstudio.io.tiff_stack import Description, Stack
from fiberstudio.io.units import micrometres, seconds

INDEX = "NDTiff.index"
_ROLES = {"z": Z, "channel": CHANNEL, "time": TIME}


class _Plane(NamedTuple):
    axes: dict[str, Any]
    file: Path
    offset: int
    metadata_offset: int
    metadata_bytes: int

    def metadata(self) -> dict[str, Any]:
        with self.file.open("rb") as file:
            file.seek(self.metadata_offset)
            return dict(json.loads(file.read(self.metadata_bytes).rstrip(b"\0").decode(errors="replace") or "{}"))


def _planes(path: Path) -> list[_Plane]:
    """The one file of a small set may have been renamed."""
    entries = list(read_ndtiff_index(path.with_name(INDEX)))
    is_alone = len({entry[1] for entry in entries}) == 1
    return [
        _Plane(axes, path if is_alone else path.with_name(name), offset, *more[4:6])
        for axes, name, offset, *more in entries
    ]


def ndtiff_files(path: Path) -> list[Path]:
    return list(dict.fromkeys(plane.file for plane in _planes(path)))


def _entries(planes: list[_Plane], axis: str) -> dict[Any, int]:
    """The place of each label along an axis: numbers in their order, names as they were first recorded."""
    labels = list(dict.fromkeys(plane.axes[axis] for plane in planes if axis in plane.axes))
    labels = sorted(labels) if all(isinstance(label, int) for label in labels) else labels
    return {label: place for place, label in enumerate(labels)}


def _step(planes: list[_Plane], axis: str, key: str) -> float | None:
    """How far a value of the planes' own metadata moves in one step along an axis."""
    start = planes[0].axes
    run = [plane for plane in planes if {**plane.axes, axis: None} == {**start, axis: None}]
    first, last = (plane.metadata().get(key) for plane in (run[0], run[-1]))
    return None if len(run) < 2 or first is None or last is None else (float(last) - float(first)) / (len(run) - 1)


def ndtiff_stack(tiff: TiffFile, path: Path) -> Stack:
    planes, summary = _planes(path), (tiff.micromanager_metadata or {}).get("Summary", {})
    names = {axis for plane in planes for axis in plane.axes}
    order = [*sorted(names - _ROLES.keys()), *(axis for axis in ("time", "channel", "z") if axis in names)]
    entries = {axis: _entries(planes, axis) for axis in order}
    sizes = [len(labels) for labels in entries.values()]
    check_count(path, prod(sizes), MAX_PAGES, "planes")

    file_sizes = {file: file.stat().st_size for file in {plane.file for plane in planes}}
    pages: list[Page | None] = [None] * prod(sizes)
    for plane in planes:
        place = [labels.get(plane.axes.get(axis), 0) for axis, labels in entries.items()]
        page = raw_page(plane.file, tiff.pages.first, plane.offset, file_sizes[plane.file])
        pages[int(np.ravel_multi_index([0, *place], [1, *sizes]))] = page

    pixel = micrometres(summary.get("PixelSize_um") or planes[0].metadata().get("PixelSizeUm"), "um")
    z = _step(planes, "z", "ZPosition_um_Intended") or _step(planes, "z", "ZPositionUm") or summary.get("z-step_um")
    channels = [label if isinstance(label, str) else None for label in entries.get("channel", ())]
    description = Description(
        Spacing(micrometres(z, "um") if len(entries.get("z", ())) > 1 else None, pixel, pixel),
        channels if any(channels) else summary.get("ChNames", ()),
        frame_interval=seconds(_step(planes, "time", "ElapsedTime-ms") or summary.get("Interval_ms"), "ms"),
    )
    axes = Axes(path, [_ROLES.get(axis, SERIES) for axis in order], sizes)
    return Stack(axes, lambda: [pages], description, part="position")
