"""TIFF, in whichever dialect."""

import logging
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from fiberstudio.core.errors import InputError
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Z
from fiberstudio.io.colors import RGB
from fiberstudio.io.limits import check_limits
from fiberstudio.io.ome_set import COMPANION, OmeSet, read_header
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import Parts
from fiberstudio.io.tiff_metamorph import metaseries_stack, stk_stack
from fiberstudio.io.tiff_ndtiff import INDEX, ndtiff_files, ndtiff_stack
from fiberstudio.io.tiff_ome import ome_stacks
from fiberstudio.io.tiff_pages import Page, check_directories
from fiberstudio.io.tiff_plain import plain_stacks
from fiberstudio.io.tiff_scanimage import scanimage_stack
from fiberstudio.io.tiff_stack import Description, Stack

# tifffile only logs the faults that it steps over. We look for them ourselves, and report each once.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_LINKED_BYTES = 2**31
"""Past this, old ScanImage files cannot link their pages, and tifffile works out where they lie."""


def _open_tiff(path: Path) -> TiffFile:
    """tifffile is kept from assembling sets, which it does by name and from the first file, whichever was opened."""
    flags = {"is_scanimage": False} if path.stat().st_size < _LINKED_BYTES else {}
    return TiffFile(path, is_ome=False, is_mmstack=False, **flags)  # type: ignore[arg-type]


def _is_ndtiff(path: Path) -> bool:
    if not path.with_name(INDEX).is_file():
        return False
    with TiffFile(path) as tiff:
        return tiff.is_ndtiff


class TiffVolume(PlaneVolume):
    @classmethod
    def parts(cls, path: Path) -> Parts:
        if (header := read_header(path)).xml:
            ome = OmeSet(path, header)
            pixels = [ome.file_of(member) for image in ome.images for member in image.members]
            return Parts(pixels, [ome.described_in])
        return Parts(ndtiff_files(path), [path.with_name(INDEX)]) if _is_ndtiff(path) else super().parts(path)

    def _open(self, series: int) -> None:
        with nullcontext() if self.path.suffix.lower() == COMPANION else _open_tiff(self.path) as tiff:
            choices = [(each, tile) for each in self._stacks(tiff, series) for tile in range(each.axes.count(SERIES))]
            firsts = (each for each, tile in choices if not tile)
            names = [name for each in firsts for name in each.axes.series_names(each.name, each.part)]
            stack, self._tile = choices[self.choose_series(names, series)]
            self._axes, self._levels = stack.axes, stack.pages()
            self._describe(stack)

    def _describe(self, stack: Stack) -> None:
        self.timepoints, self.axis_order = self._axes.count(TIME), self._axes.order
        pages = self._levels[0]
        self.keep_whole_timepoints(lambda time: all(pages[plane] for plane in self._axes.planes_at(time, self._tile)))
        layouts = [next(filter(None, level)).layout for level in self._levels]
        shapes = [(self._axes.count(Z), layout.imagelength, layout.imagewidth) for layout in layouts]
        self.shape, self.coarse_shapes = shapes[0], tuple(shapes[1:])
        self.spacing, self.frame_interval = stack.description.spacing, stack.description.frame_interval
        self.has_unnamed_pages = stack.has_unnamed_pages
        self._describe_pixels(layouts[0], stack.description)
        if stack.note:
            self.note(stack.note)
        for file in {page.path for page in pages if page}:
            self.watch(file)

    def _stacks(self, tiff: TiffFile | None, series: int) -> list[Stack]:
        if tiff is None:
            return ome_stacks(OmeSet(self.path, read_header(self.path)), None, series)
        check_directories(tiff)
        first = tiff.pages.first
        check_limits(self.path, (1, first.imagelength, first.imagewidth), np.dtype(np.uint8))
        if first.is_ome and (stacks := ome_stacks(OmeSet(self.path, read_header(self.path)), tiff, series)):
            return stacks
        if first.is_stk:
            return [stk_stack(tiff, self.path)]
        if tiff.is_imagej or tiff.is_shaped:  # Saved again: the pages may no longer be what the microscope said.
            return plain_stacks(tiff, self.path)
        if first.is_scanimage:
            return [scanimage_stack(tiff, self.path)]
        if first.is_metaseries:
            return [metaseries_stack(tiff, self.path)]
        return [ndtiff_stack(tiff, self.path)] if tiff.is_ndtiff else plain_stacks(tiff, self.path)

    def _describe_pixels(self, page: TiffPage, description: Description) -> None:
        if page.dtype is None or page.imagedepth > 1:
            raise InputError(f"{self.path}: this layout of TIFF is not supported. Save it again from Fiji.")
        self.dtype = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
        self._palette: np.ndarray | None = None
        self._white: int | None = None
        self._samples, measured, names = page.samplesperpixel, description.is_measured, description.channels
        is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and not page.parent.is_lsm
        if page.photometric == PHOTOMETRIC.PALETTE and not measured and page.colormap is not None:
            is_colour, self._samples, self.dtype = True, 3, np.dtype(np.uint8)
            self._palette = (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        elif page.photometric == PHOTOMETRIC.MINISWHITE and not measured:
            self._white = 2**page.bitspersample - 1 if self.dtype.kind == "u" else 0
        elif is_colour and page.planarconfig == 1 and not measured:
            self._samples = 3  # A fourth is opacity.

        count = self._axes.count(CHANNEL) * self._samples
        names = RGB if is_colour and count in (3, 4) and len(names) < 3 else names
        self.name_channels(names, count, description.colors)

    def plain_page(self, z: int, channel: int, time: int) -> tuple[Page, int] | None:
        """The page and the sample of a plane, if it was recorded and its values are used as they are stored."""
        page, sample = self._page(z, channel, time, 0)
        return (page, sample) if page and self._palette is None and self._white is None else None

    def _page(self, z: int, channel: int, time: int, level: int) -> tuple[Page | None, int]:
        group, sample = divmod(channel, self._samples)
        return self._levels[level][self._axes.flat_position(z, group, time, self._tile)], sample

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        page, sample = self._page(z, channel, time, level)
        if page is None:
            raise self.never_recorded(z, channel, time)
        if self._palette is not None:
            return self._palette[sample][page.window(self.cache, 0, rows, columns).astype(np.uint16)]
        pixels = page.window(self.cache, sample, rows, columns).astype(self.dtype, copy=False)
        return pixels if self._white is None else self._white - pixels
