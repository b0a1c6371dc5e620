import errno
import tempfile

import numpy as np
import pytest
import tifffile

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.tiles import blocks, parallel_map
from fiberstudio.io import cache, open_volume, tiff_pages
from tests.io.samples import voxels

STACK = voxels(6, 300, 90)


@pytest.fixture
def strips(tmp_path, monkeypatch):
    """A compressed stack ten times the size of the memory that may hold it."""
    monkeypatch.setattr(cache, "MEMORY_BYTES", STACK.nbytes // 10)
    tifffile.imwrite(tmp_path / "a.tif", STACK, compression="zlib", rowsperstrip=8)
    with open_volume(tmp_path / "a.tif", axes="zyx") as volume:
        yield volume


def read_in_blocks(volume):
    boxes = [block.padded for block in blocks(STACK.shape, (6, 100, 20), (0, 5, 5))]
    for box, found in zip(boxes, parallel_map(volume.read, boxes, 1), strict=True):
        assert np.array_equal(found, STACK[box])


def test_each_strip_is_decoded_once(strips, monkeypatch):
    decoded, decode = [], tiff_pages.Page._decode
    monkeypatch.setattr(tiff_pages.Page, "_decode", lambda *piece: decoded.append(piece) or decode(*piece))
    read_in_blocks(strips)
    assert len(decoded) == 6 * 2


def test_the_temporary_file_may_start_afresh(strips, monkeypatch):
    monkeypatch.setattr(cache, "DISK_BYTES", STACK.nbytes // 4)
    read_in_blocks(strips)


def test_a_full_temporary_folder_is_named(strips, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(FiberStudioError, match="no room to unpack"):
        strips.read()
