"""A rough picture of a compressed plane, for a small share of the time that decoding it takes."""

import zlib
from collections.abc import Callable

import numpy as np
from imagecodecs import lzw_decode
from tifffile import COMPRESSION, FILLORDER, PREDICTOR

from fiberstudio.core.tiles import Box, clip_box
from fiberstudio.core.volume import Volume
from fiberstudio.io.planes import read_strided
from fiberstudio.io.tiff import TiffVolume
from fiberstudio.io.tiff_pages import Page

_MOST_ROWS_APART = 64
_STARTS: dict[int, Callable[[bytes, int], bytes | bytearray]] = {
    COMPRESSION.LZW: lambda packed, size: lzw_decode(packed, out=size),
    COMPRESSION.ADOBE_DEFLATE: lambda packed, size: zlib.decompressobj().decompress(packed, size),
    COMPRESSION.DEFLATE: lambda packed, size: zlib.decompressobj().decompress(packed, size),
}
"""The codecs that can stop after so many bytes."""


def _can_be_sketched(page: Page) -> bool:
    layout = page.layout
    return (
        layout.compression in _STARTS
        and not layout.is_tiled
        and layout.rowsperstrip <= _MOST_ROWS_APART
        and layout.predictor in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
        and layout.fillorder == FILLORDER.MSB2LSB
        and layout.bitspersample == 8 * np.dtype(layout.dtype).itemsize
    )


def _first_rows(page: Page, sample: int, rows: range) -> np.ndarray:
    """For each of these rows, the first row of its strip."""
    layout, (_, _, height, width, interleaved) = page.layout, page.layout.shaped
    plane, sample = divmod(sample, interleaved)
    dtype = np.dtype(layout.dtype)
    strips, places = np.unique(np.array(rows) // layout.rowsperstrip, return_inverse=True)
    size, lines = width * interleaved * dtype.itemsize, []
    with page.path.open("rb", buffering=0) as file:
        for strip in strips + plane * -(-height // layout.rowsperstrip):
            file.seek(page.offsets[strip])
            lines.append(_STARTS[layout.compression](file.read(page.counts[strip]), size))
    bits = np.dtype(f"u{dtype.itemsize}")
    pixels = np.frombuffer(b"".join(lines), bits.newbyteorder(layout.parent.byteorder))
    pixels = pixels.reshape(len(strips), width, interleaved)[..., sample].astype(bits)
    if layout.predictor == PREDICTOR.HORIZONTAL:
        pixels = pixels.cumsum(axis=1, dtype=bits)
    return pixels.view(dtype)[places]


def read_sketch(volume: Volume, box: Box, step: int, channel: int = 0, time: int = 0) -> np.ndarray:
    """As `read_strided` for a box of one slice, but a row may be one that lies a little higher. Only for display."""
    box = clip_box(box, volume.shape)
    if isinstance(volume, TiffVolume) and (plain := volume.plain_page(box[0].start, channel, time)):
        page, sample = plain
        if _can_be_sketched(page):
            with volume.reading(channel, time):
                rows = _first_rows(page, sample, range(box[1].start, box[1].stop, step))
            return rows[None, :, box[2].start : box[2].stop : step]
    return read_strided(volume, box, step, channel, time)
