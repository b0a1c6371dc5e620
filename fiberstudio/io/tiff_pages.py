"""Windows of single TIFF pages, read without the `TiffFile`, which is not safe to share between threads."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from fiberstudio.core.tiles import Shape, box_shape
from fiberstudio.io.cache import PieceCache, pieces_of
from fiberstudio.io.limits import check_piece
from fiberstudio.io.raw import RawPlane, read_into
from fiberstudio.io.source import damaged

_BAND_ROWS = 256
"""Strips, often of one row, are decoded and kept in bands of about this many rows."""


@dataclass(frozen=True)
class Page:
    """Where one page's strips or tiles lie. `layout` is a page that is stored in the same way."""

    path: Path
    layout: TiffPage
    offsets: Sequence[int]
    counts: Sequence[int]
    is_raw: bool
    jpeg_tables: bytes | None = None

    def window(self, cache: PieceCache, sample: int, rows: slice, columns: slice) -> np.ndarray:
        _, _, height, width, interleaved = self.layout.shaped
        plane, sample = divmod(sample, interleaved)
        if self.is_raw:
            dtype = np.dtype(self.layout.dtype).newbyteorder(self.layout.parent.byteorder)
            offset = self.offsets[0] + (plane * height * width * interleaved + sample) * dtype.itemsize
            pixel_bytes = interleaved * dtype.itemsize
            return RawPlane(offset, dtype, width * pixel_bytes, pixel_bytes).read(self.path, rows, columns)

        box = slice(0, 1), slice(rows.start, rows.stop), slice(columns.start, columns.stop)
        window = np.empty(box_shape(box), self.layout.dtype)
        for corner, in_piece, in_box in pieces_of(box, self._piece_shape()):
            window[in_box] = cache.window(
                (self.path, self.offsets[0], plane, corner),
                partial(self._decode, plane, corner),
                (slice(sample, sample + 1), in_piece[1], in_piece[2]),
                spills=not self.layout.is_tiled,
            )
        return window[0, :: rows.step, :: columns.step]

    def _segment_shape(self) -> tuple[int, int]:
        layout = self.layout
        if layout.is_tiled:
            return layout.tilelength, layout.tilewidth
        return min(layout.rowsperstrip, layout.imagelength), layout.imagewidth

    def _piece_shape(self) -> Shape:
        height, width = self._segment_shape()
        return 1, height if self.layout.is_tiled else height * max(_BAND_ROWS // height, 1), width

    def _grid(self) -> tuple[int, int]:
        height, width = self._segment_shape()
        return -(-self.layout.imagelength // height), -(-self.layout.imagewidth // width)

    def _decode(self, plane: int, corner: Shape) -> np.ndarray:
        """(samples, y, x) of one tile, or of one band of strips."""
        layout, (_, top, left) = self.layout, corner
        (height, width), (down, across) = self._segment_shape(), self._grid()
        segments = []
        with self.path.open("rb", buffering=0) as file:
            for y in range(top, min(top + self._piece_shape()[1], layout.imagelength), height):
                index = (plane * down + y // height) * across + left // width
                packed = bytearray(self.counts[index])
                read_into(file, self.offsets[index], packed)
                segment = layout.decode(bytes(packed), index, jpegtables=self.jpeg_tables)[0]
                assert segment is not None
                segments.append(segment[0])
        return np.moveaxis(np.concatenate(segments) if len(segments) > 1 else segments[0], -1, 0)

    def check_whole(self, file_size: int) -> None:
        if not self.is_raw:
            down, across = self._grid()
            check_piece(self.path, (*self._piece_shape(), self.layout.shaped[4]), np.dtype(self.layout.dtype))
            if min(len(self.offsets), len(self.counts)) < self.layout.shaped[0] * down * across:
                raise damaged(self.path, "a plane has too few strips")
        if not (all(self.offsets) and all(self.counts)):
            raise damaged(self.path, "part of a plane was never written")
        if max(map(sum, zip(self.offsets, self.counts, strict=False))) > file_size:
            raise damaged(self.path, "pixel data lies past its end")


def page_of(stored: TiffPage | TiffFrame) -> Page:
    """Checked to lie inside its file, which must still be open."""
    layout, offsets, counts = stored.keyframe, stored.dataoffsets, stored.databytecounts
    assert layout is not None
    is_raw = layout.is_final and not layout.is_tiled and np.array_equal(np.diff(offsets), counts[:-1])
    if is_raw:
        offsets, counts = offsets[:1], (layout.nbytes,)
    else:
        _ = layout.decode  # Built on first use, which may need the file.
    page = Page(Path(stored.parent.filehandle.path), layout, offsets, counts, is_raw, stored.jpegtables)
    page.check_whole(stored.parent.filehandle.size)
    return page


def raw_page(path: Path, layout: TiffPage, offset: int, file_size: int) -> Page:
    """An uncompressed plane that is found by its offset, and not through a page of its own."""
    if not layout.is_final:
        raise damaged(path, "its planes are compressed in a way that is not supported")
    page = Page(path, layout, [offset], [layout.nbytes], True)
    page.check_whole(file_size)
    return page


def alike_pages(tiff: TiffFile, numbers: Iterable[int]) -> list[TiffPage | TiffFrame]:
    """Pages that are all stored like the first of them, so that the others' tags need no parsing."""
    first, *others = numbers
    tiff.pages.useframes = True
    tiff.pages.set_keyframe(first)
    layout = tiff.pages.keyframe
    assert layout is not None
    return [layout, *(tiff.pages[number] for number in others)]


def pages_of(series: TiffPageSeries) -> list[Page]:
    layout, file = series.keyframe, series.keyframe.parent.filehandle
    if series.is_truncated:  # STK, and ImageJ past 4 GB, describe the first plane only; the others follow it.
        offsets = (layout.dataoffsets[0] + plane * layout.nbytes for plane in range(series.size // layout.size))
        return [raw_page(Path(file.path), layout, offset, file.size) for offset in offsets]
    pages = [page_of(stored) for stored in series if stored is not None]
    if len(pages) < (count := series.size // layout.size):
        raise damaged(Path(file.path), f"it holds {len(pages)} of {count} planes")
    return pages


def check_directories(tiff: TiffFile) -> None:
    """A whole file's chain of pages ends in a zero, and all tags of its first page lie inside it."""
    file, sizes, path = tiff.filehandle, tiff.tiff, Path(tiff.filehandle.path)
    if not len(tiff.pages):
        raise damaged(path, "it has no pages")
    file.seek(tiff.pages.next_page_offset or 0)
    # ScanImage links each page to the next before it knows that there is one.
    if file.read(sizes.offsetsize) != bytes(sizes.offsetsize) and not tiff.pages.first.is_scanimage:
        raise damaged(path, f"it breaks off after page {len(tiff.pages)}")
    file.seek(tiff.pages.first.offset)
    if struct.unpack(sizes.tagnoformat, file.read(sizes.tagnosize))[0] > len(tiff.pages.first.tags):
        raise damaged(path, "part of its header is missing")
