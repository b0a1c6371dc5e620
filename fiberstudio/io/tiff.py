"""TIFF in its dialects: plain, ImageJ, OME (also over several files), BigTIFF and LSM."""

import json
import logging
import struct
from functools import partial
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from fiberstudio.core.errors import InputError
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.limits import check_count, check_limits
from fiberstudio.io.planes import RGB, PlaneVolume
from fiberstudio.io.source import damaged
from fiberstudio.io.tiff_metadata import describe_series
from fiberstudio.io.tiff_pages import pages_of

# tifffile only logs the faults that it steps over. We look for them ourselves, and report each once.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_ROLES = {"Z": Z, "C": CHANNEL, "S": CHANNEL, "E": CHANNEL, "T": TIME}
_MAX_PAGES = 1_000_000


def _check_directories(tiff: TiffFile, path: Path) -> None:
    """A whole file's chain of pages ends in a zero, and all tags of its first page lie inside it."""
    file, sizes = tiff.filehandle, tiff.tiff
    if not len(tiff.pages):
        raise damaged(path, "it has no pages")
    file.seek(tiff.pages.next_page_offset or 0)
    if file.read(sizes.offsetsize) != bytes(sizes.offsetsize):
        raise damaged(path, f"it breaks off after page {len(tiff.pages)}")
    file.seek(tiff.pages.first.offset)
    if struct.unpack(sizes.tagnoformat, file.read(sizes.tagnosize))[0] > len(tiff.pages.first.tags):
        raise damaged(path, "part of its header is missing")


def _declared_values(tiff: TiffFile, path: Path) -> int:
    """How many values the description promises. tifffile falls back on the pages that it finds."""
    first = tiff.pages.first
    check_limits(path, (1, first.imagelength, first.imagewidth), np.dtype(np.uint8))
    planes = 1
    if tiff.is_ome:
        for pixels in ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels"):
            check_count(path, prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT"), _MAX_PAGES, "planes")
    elif imagej := tiff.imagej_metadata:
        planes = max(imagej.get("images", 1), prod(imagej.get(key, 1) for key in ("channels", "slices", "frames")))
    elif (first.shaped_description or "").startswith("{"):
        planes = prod(json.loads(first.shaped_description or "")["shape"]) // (first.imagelength * first.imagewidth)
    check_count(path, planes, _MAX_PAGES, "planes")
    return planes * first.imagelength * first.imagewidth


def _page_axes(series: TiffPageSeries, path: Path) -> Axes:
    """The axes that run over pages. Of unnamed ones, the longest is z and a short one is the channel."""
    count = series.size // series.keyframe.size
    leading = next((n for n in range(series.ndim + 1) if prod(series.shape[:n]) == count), None)
    if leading is None:
        return Axes(path, [Z], [count])
    letters, sizes = series.axes[:leading], series.shape[:leading]
    roles = [_ROLES.get(letter, SERIES) for letter in letters]
    unnamed = [axis for axis, letter in enumerate(letters) if letter in "IQYX" and sizes[axis] > 1]
    for axis in sorted(unnamed, key=lambda axis: -sizes[axis]):
        if Z not in roles:
            roles[axis] = Z
        elif CHANNEL not in roles and sizes[axis] <= 8:
            roles[axis] = CHANNEL
    return Axes(path, roles, sizes)


def _is_one_write_a_plane(found: list[TiffPageSeries]) -> bool:
    first = found[0].keyframe
    return len(found) > 1 and all(
        (series.kind, series.size, series.keyframe.shape, series.dtype)
        == ("shaped", first.size, first.shape, first.dtype)
        for series in found
    )


class TiffVolume(PlaneVolume):
    def _open(self, series: int) -> None:
        with self._described_file() as tiff:
            _check_directories(tiff, self.path)
            declared = _declared_values(tiff, self.path)
            found = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series
            if (tiff.is_ome and found[0].kind != "ome") or sum(each.size for each in found) < declared:
                raise damaged(self.path, "it holds fewer planes than its header says")

            if _is_one_write_a_plane(found):
                self.choose_series([""], series)
                chosen, self._tile, self._axes = found[0], 0, Axes(self.path, [Z], [len(found)])
                self._levels = [[page for each in found for page in pages_of(each, self.path)]]
            else:
                chosen = self._choose(found, series)
                levels = [level for level in chosen.levels if level.size // level.keyframe.size == len(chosen)]
                self._levels = [pages_of(level, self.path) for level in levels or [chosen]]
            self.spacing, names = describe_series(tiff, tiff.series.index(chosen))
            self._describe_pixels(chosen.keyframe, names, measured=tiff.is_imagej or tiff.is_lsm or tiff.is_ome)

        depth, self.timepoints = self._axes.count(Z), self._axes.count(TIME)
        shapes = [(depth, pages[0].layout.imagelength, pages[0].layout.imagewidth) for pages in self._levels]
        self.shape, self.coarse_shapes = shapes[0], tuple(shapes[1:])
        for file in {page.path for page in self._levels[0]}:
            self.watch(file)

    def _described_file(self) -> TiffFile:
        """A member of an OME set may only name the file that describes the set."""
        with TiffFile(self.path) as tiff:
            xml = tiff.ome_metadata if len(tiff.pages) else None
        pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly") if xml and "BinaryOnly" in xml else None
        # Micro-Manager's files are OME-TIFF too, and only the OME part has the voxel size and channel names.
        open_ome = partial(TiffFile, is_mmstack=False, is_shaped=False)
        if pointer is None:
            return open_ome(self.path) if xml else TiffFile(self.path)
        master = self.path.with_name(Path(pointer.get("MetadataFile", "")).name)
        if not master.is_file():
            raise InputError(f"{self.path}: {master.name}, which describes it, is missing. Put both in one folder.")
        return open_ome(self.path, omexml=master.read_text("utf-8")) if master.suffix == ".ome" else open_ome(master)

    def _choose(self, found: list[TiffPageSeries], series: int) -> TiffPageSeries:
        names: list[str] = []
        choices: list[tuple[TiffPageSeries, Axes, int]] = []
        for each in found:
            axes = _page_axes(each, self.path)
            names += axes.series_names(each.name if each.kind == "ome" else "")
            choices += [(each, axes, tile) for tile in range(axes.count(SERIES))]
        chosen, self._axes, self._tile = choices[self.choose_series(names, series)]
        return chosen

    def _describe_pixels(self, page: TiffPage, names: list[str | None], *, measured: bool) -> None:
        """In a `measured` file a palette or an inverted scale only colours the display: the numbers are the data."""
        if page.dtype is None or page.imagedepth > 1:
            raise InputError(f"{self.path}: this layout of TIFF is not supported. Save it again from Fiji.")
        self.dtype = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
        self._palette: np.ndarray | None = None
        self._white: int | None = None
        self._samples = page.samplesperpixel
        is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and not page.parent.is_lsm
        if page.photometric == PHOTOMETRIC.PALETTE and not measured and page.colormap is not None:
            is_colour, self._samples, self.dtype = True, 3, np.dtype(np.uint8)
            self._palette = (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        elif page.photometric == PHOTOMETRIC.MINISWHITE and not measured:
            self._white = 2**page.bitspersample - 1 if self.dtype.kind == "u" else 0
        elif is_colour and page.planarconfig == 1 and not measured:
            self._samples = 3  # A fourth is opacity.

        count = self._axes.count(CHANNEL) * self._samples
        self.name_channels(RGB if is_colour and count in (3, 4) and len(names) < 3 else names, count)

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        channel, sample = divmod(channel, self._samples)
        page = self._levels[level][self._axes.flat_position(z, channel, time, self._tile)]
        if self._palette is not None:
            return self._palette[sample][page.window(self.cache, 0, rows, columns).astype(np.uint16)]
        pixels = page.window(self.cache, sample, rows, columns).astype(self.dtype, copy=False)
        return pixels if self._white is None else self._white - pixels
