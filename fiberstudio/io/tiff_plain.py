"""TIFFs whose axes tifffile knows or nobody named: plain, ImageJ, LSM and others."""

import json
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

from tifffile import TiffFile, TiffPageSeries

from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.limits import MAX_PAGES, check_count
from fiberstudio.io.source import damaged
from fiberstudio.io.tiff_metadata import describe
from fiberstudio.io.tiff_pages import Page, alike_pages, page_of, pages_of
from fiberstudio.io.tiff_stack import LEFTOVER_HEADER, Levels, Stack

_MOST_UNNAMED_CHANNELS = 8
_ROLES = {"Z": Z, "C": CHANNEL, "S": CHANNEL, "E": CHANNEL, "T": TIME}
_UNNAMED = "IQYX"
_FRAMES = "Its {} planes are marked as time points, without an interval. If they are slices, give the axes zyx."
_IMAGEJ_AXES = {CHANNEL: "channels", Z: "slices", TIME: "frames"}


def _declared_pages(tiff: TiffFile, path: Path) -> int:
    """How many pages the description promises. tifffile falls back on those that it finds."""
    first = tiff.pages.first
    planes = 1
    if imagej := tiff.imagej_metadata:
        planes = max(imagej.get("images", 1), prod(imagej.get(key, 1) for key in _IMAGEJ_AXES.values()))
        if imagej.get("channels", 1) == first.samplesperpixel:  # Bio-Formats counts colours as channels.
            planes = max(planes // first.samplesperpixel, 1)
    elif (first.shaped_description or "").startswith("{"):
        planes = prod(json.loads(first.shaped_description or "")["shape"]) // first.size
    check_count(path, planes, MAX_PAGES, "planes")
    return planes


def _has_further_planes(tiff: TiffFile) -> bool:
    """Whether pixels follow the only page, as in ImageJ's files past 4 GB."""
    first = tiff.pages.first
    if len(tiff.pages) > 1 or not first.is_final:
        return False
    end = first.dataoffsets[0] + first.nbytes
    return tiff.filehandle.size > end + 1 and max(first.offset, *(tag.valueoffset for tag in first.tags)) < end


def _shorter_than_its_header(tiff: TiffFile, path: Path, declared: int) -> Stack:
    """A whole file with too few pages: an acquisition that stopped, or slices that kept their stack's header."""
    count, imagej = len(tiff.pages), tiff.imagej_metadata or {}
    pages: list[Page | None] = list(map(page_of, alike_pages(tiff, range(count))))
    description = describe(tiff, tiff.pages.first)
    if count > 1 and imagej.get("frames", 1) > 1:
        roles = imagej.get("order", "czt").lower().replace("default", "czt")[::-1]
        axes = Axes(path, roles, [imagej.get(_IMAGEJ_AXES[role], 1) for role in roles])
        return Stack(axes, lambda: [pages + [None] * (declared - count)], description)
    if count > 1 and imagej.get("channels", 1) > 1:
        raise damaged(path, f"it holds {count} of {declared} planes")
    if count == 1:
        description = replace(description, channels=(), colors=())
    return Stack(Axes(path, [Z], [count]), lambda: [pages], description, note=LEFTOVER_HEADER)


def _page_axes(series: TiffPageSeries, path: Path) -> tuple[Axes, bool]:
    """The axes that run over pages, and whether they are one without a name.

    Of unnamed axes, the longest is z and a short one is the channel.
    """
    count = series.size // series.keyframe.size
    leading = next((n for n in range(series.ndim + 1) if prod(series.shape[:n]) == count), None)
    if leading is None:
        return Axes(path, [Z], [count]), True
    letters, sizes = series.axes[:leading], series.shape[:leading]
    roles = [_ROLES.get(letter, SERIES) for letter in letters]
    unnamed = [axis for axis, letter in enumerate(letters) if letter in _UNNAMED and sizes[axis] > 1]
    for axis in sorted(unnamed, key=lambda axis: -sizes[axis]):
        if Z not in roles:
            roles[axis] = Z
        elif CHANNEL not in roles and sizes[axis] <= _MOST_UNNAMED_CHANNELS:
            roles[axis] = CHANNEL
    return Axes(path, roles, sizes), [sizes[axis] for axis in unnamed] == [count]


def _levels(series: TiffPageSeries) -> Levels:
    count = series.size // series.keyframe.size
    return [pages_of(level) for level in series.levels if level.size // level.keyframe.size == count]


def _is_one_write_a_plane(found: list[TiffPageSeries]) -> bool:
    first = found[0].keyframe
    return len(found) > 1 and all(
        (series.kind, series.size, series.keyframe.shape, series.dtype)
        == ("shaped", first.size, first.shape, first.dtype)
        for series in found
    )


def plain_stacks(tiff: TiffFile, path: Path) -> list[Stack]:
    declared = _declared_pages(tiff, path)
    if len(tiff.pages) < declared and not _has_further_planes(tiff):
        return [_shorter_than_its_header(tiff, path, declared)]
    found = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series
    if sum(each.size // each.keyframe.size for each in found) < declared:
        raise damaged(path, "it holds fewer planes than its header says")
    if _is_one_write_a_plane(found):
        pages = [page for each in found for page in pages_of(each)]
        description = describe(tiff, found[0].keyframe)
        return [Stack(Axes(path, [Z], [len(found)]), lambda: [pages], description, has_unnamed_pages=True)]

    stacks = []
    for series in found:
        (axes, is_unnamed), description = _page_axes(series, path), describe(tiff, series.keyframe)
        is_unnamed &= description.spacing.z is None
        may_be_slices = tiff.is_imagej and axes.count(Z) == 1 < axes.count(TIME) and not description.frame_interval
        note = _FRAMES.format(axes.count(TIME)) if may_be_slices else ""
        stacks.append(Stack(axes, partial(_levels, series), description, has_unnamed_pages=is_unnamed, note=note))
    return stacks
