"""MetaMorph's two kinds of TIFF: STK, with tags of its own, and MetaSeries, with XML on each page."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile
from tifffile.tifffile import metaseries_description_metadata

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, TIME, Axes, Z
from fiberstudio.io.limits import MAX_PAGES, check_count
from fiberstudio.io.tiff_pages import page_of, raw_page
from fiberstudio.io.tiff_stack import Description, Stack
from fiberstudio.io.units import mean_step, micrometres, seconds

_DAY_MS = 86_400_000
_PLANE_TAG = 33629


def _plane_table(tiff: TiffFile, count: int) -> np.ndarray:
    """For each plane: the z distance as a fraction, and its day and time. tifffile reads a step downwards as huge."""
    if (tag := tiff.pages.first.tags.get(_PLANE_TAG)) is None:
        return np.zeros((4, count))
    tiff.filehandle.seek(tag.valueoffset)
    return np.frombuffer(tiff.filehandle.read(24 * count), "<i4").reshape(count, 6).T[:4].astype(float)


def stk_stack(tiff: TiffFile, path: Path) -> Stack:
    """One page describes the first plane, and the others follow it."""
    first, tags = tiff.pages.first, tiff.stk_metadata or {}
    count = tags["NumberPlanes"]
    check_count(path, count, MAX_PAGES, "planes")
    unit = tags.get("CalibrationUnits") if tags.get("SpatialCalibration", 1) else None
    x, y = (micrometres(tags.get(f"{axis}Calibration"), unit) for axis in "XY")
    steps, divisors, days, milliseconds = _plane_table(tiff, count)
    z = micrometres(float(np.median(steps / np.maximum(divisors, 1))), "um") if count > 1 else None
    times = days * _DAY_MS + milliseconds
    is_timed = z is None and count > 1 and bool(np.all(np.diff(times) > 0))
    description = Description(Spacing(z, y, x), frame_interval=seconds(mean_step(times.tolist()), "ms"))

    offsets = (first.dataoffsets[0] + plane * first.nbytes for plane in range(count))
    pages = [raw_page(path, first, each, tiff.filehandle.size) for each in offsets] if count > 1 else [page_of(first)]
    axes = Axes(path, [TIME if is_timed else Z], [count])
    return Stack(axes, lambda: [pages], description, has_unnamed_pages=z is None and not is_timed)


def _distinct(planes: list[dict[str, Any]], key: str) -> list[Any]:
    return [plane[key] for plane in planes] if len({plane.get(key) for plane in planes} - {None}) == len(planes) else []


def metaseries_stack(tiff: TiffFile, path: Path) -> Stack:
    """The pages are what changes from one to the next: the focus, else the illumination, else the time."""
    stored = [page.aspage() for page in tiff.pages]
    texts = (page.description for page in stored)
    planes: list[dict[str, Any]] = [
        metaseries_description_metadata(text).get("PlaneInfo", {}) if text else {} for text in texts
    ]
    first = planes[0]
    unit = first.get("spatial-calibration-units") if first.get("spatial-calibration-state") else None
    x, y = (micrometres(first.get(f"spatial-calibration-{axis}"), unit) for axis in "xy")

    depths, lights = _distinct(planes, "z-position"), _distinct(planes, "_IllumSetting_")
    stamps = [each.timestamp() for each in _distinct(planes, "acquisition-time-local") if isinstance(each, datetime)]
    steps = np.diff(np.array(depths, float))
    role: str | None
    if len(planes) > 1 and lights:
        role = CHANNEL
    elif len(steps) and (np.all(steps > 0) or np.all(steps < 0)):  # An autofocus moves both ways.
        role = Z
    else:
        role = TIME if stamps and "z-position" in first else None
    description = Description(
        Spacing(micrometres(mean_step(depths), "um") if role == Z else None, y, x),
        lights or [first.get("_IllumSetting_")],
        frame_interval=seconds(mean_step(stamps), "s"),
    )
    pages = list(map(page_of, stored))
    return Stack(Axes(path, [role or Z], [len(pages)]), lambda: [pages], description, has_unnamed_pages=role is None)
