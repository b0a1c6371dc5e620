"""Files that are cut short, foreign, absurd, or changed under the reader."""

import os
import shutil
import struct
import tracemalloc
import zlib
from contextlib import suppress

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from PIL import Image

from fiberstudio.core.errors import InputError
from fiberstudio.io import SUFFIXES, open_volume
from tests.io.samples import characters, save_czi, save_ims, save_stk, save_zarr, voxels
from tests.io.samples_olympus import save_fluoview

STACK = voxels(6, 20, 24)
CHANNELS = {"axes": "ZCYX", "unit": "um", "PhysicalSizeX": 0.5}


def write_planes(path):
    with tifffile.TiffWriter(path) as writer:
        for plane in STACK:
            writer.write(plane)


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, STACK, metadata=None),
    "shaped.tif": lambda path: tifffile.imwrite(path, STACK),
    "zlib.tif": lambda path: tifffile.imwrite(path, STACK, metadata=None, compression="zlib", rowsperstrip=7),
    "tiled.btf": lambda path: tifffile.imwrite(path, STACK, tile=(16, 16), bigtiff=True),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK.reshape(3, 2, 20, 24), imagej=True, metadata=CHANNELS),
    "one-page.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    "a.ome.tif": lambda path: tifffile.imwrite(path, STACK.reshape(3, 2, 20, 24), metadata=CHANNELS),
    "planes.tif": write_planes,
    "a.ims": lambda path: save_ims(path, STACK),
    "a.czi": lambda path: save_czi(path, [({"Z": z}, plane) for z, plane in enumerate(STACK)]),
    "a.stk": lambda path: save_stk(path, STACK),
    "a.oib": lambda path: save_fluoview(path, STACK[None, None]),
    "a.mrc": lambda path: mrcfile.write(path, STACK),
    "a.png": lambda path: Image.fromarray(STACK[0]).save(path),
    "a.jpg": lambda path: Image.fromarray(STACK[0].astype("u1")).save(path),
}
REAL = ["tiles_z.czi", "032113-18.lsm", "example-zstack.nd2", "PR2729_frameOrderCombinedScanTypes.lif", "toxo.dv"]


@pytest.fixture(params=[*WRITERS, *REAL])
def path(request, tmp_path):
    path = tmp_path / request.param
    if request.param in WRITERS:
        WRITERS[request.param](path)
    else:
        shutil.copyfile(request.getfixturevalue("real_data") / "formats" / request.param, path)
    return path


def test_a_file_cut_at_any_length_is_refused_or_has_lost_nothing(path, read_all, capfd):
    size, whole = path.stat().st_size, read_all(path)
    with open_volume(path) as volume:
        spacing = volume.spacing
    random = np.random.default_rng(0)
    lengths = {0, 1, 8, *random.integers(0, size, 25), *(size - random.geometric(0.01, 15).clip(1, size))}
    for length in sorted(lengths, reverse=True):
        os.truncate(path, length)
        try:
            volume = open_volume(path)
        except InputError as error:
            assert path.name in str(error) and "\n" not in str(error)
        else:
            with volume:
                assert length > size * 0.9 and volume.spacing == spacing
            assert np.array_equal(read_all(path), whole)
    assert capfd.readouterr() == ("", "")


def shrink(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite(path):
    stamp = path.stat().st_mtime_ns + 10**9
    path.write_bytes(bytes(path.stat().st_size))
    os.utime(path, ns=(stamp, stamp))


@pytest.mark.parametrize(("harm", "message"), [(shrink, "changed"), (overwrite, "changed"), (os.remove, "removed")])
def test_a_source_harmed_between_reads(path, harm, message):
    with open_volume(path) as volume:
        volume.read(np.s_[:1, :4, :4])
        try:
            harm(path)
        except PermissionError:
            pytest.skip("this system does not let an open file be harmed")
        with pytest.raises(InputError, match=f"{path.name}: it .*{message}"):
            volume.read()


def test_a_slice_or_a_chunk_removed_between_reads(tmp_path):
    for z in range(3):
        tifffile.imwrite(tmp_path / f"{z}.tif", STACK[z])
    store = save_zarr(tmp_path / "a.zarr", STACK, axes="zyx", chunks=(2, 20, 24))
    os.utime(store / "0", (0, 0))
    for source, part in (tmp_path, tmp_path / "1.tif"), (store, store / "0" / "1.0.0"):
        with open_volume(source) as volume:
            part.unlink()
            with pytest.raises(InputError, match="while it was being read"):
                volume.read()


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="lists open files as Linux does")  # noqa: PTH112
def test_nothing_stays_open_or_mapped(path, read_all):
    def holds_it():
        with open("/proc/self/maps") as maps, os.scandir("/proc/self/fd") as handles:  # noqa: PTH123
            return str(path) in maps.read(), any(os.path.realpath(handle) == str(path) for handle in handles)

    with open_volume(path) as volume:
        volume.read()
        assert not holds_it()[0]
    assert holds_it() == (False, False)
    shrink(path)
    with pytest.raises(InputError):
        open_volume(path)
    assert holds_it() == (False, False)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".docx"])
@pytest.mark.parametrize("content", [b"", b"Dear diary, " * 400])
def test_foreign_and_empty_files(tmp_path, suffix, content):
    (tmp_path / f"notes{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"^[^\n]*notes\{suffix}: [^\n]*$"):
        open_volume(tmp_path / f"notes{suffix}")


def absurd_tiff(path, description=None, **tags):
    tifffile.imwrite(path, STACK[0], compression="zlib", description=description, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages.first.tags[name].overwrite(value, dtype=4)


def absurd_png(path):
    Image.fromarray(STACK[0]).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 90_000, 90_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


def absurd_ims(path):
    with h5py.File(save_ims(path, STACK), "a") as file:
        group = file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 0"]
        del group["Data"]
        group.create_dataset("Data", (9000, 90_000, 90_000), "u2", chunks=(8, 64, 64))
        group.attrs.update(ImageSizeZ=characters(9000), ImageSizeY=characters(90_000), ImageSizeX=characters(90_000))


OME = '<OME><Image><Pixels SizeX="24" SizeY="20" SizeZ="2000000000"><TiffData/></Pixels></Image></OME>'
ABSURD = {
    "wide.tif": lambda path: absurd_tiff(path, ImageWidth=2**31),
    "one-strip.tif": lambda path: absurd_tiff(path, ImageWidth=90_000, ImageLength=90_000, RowsPerStrip=90_000),
    "imagej.tif": lambda path: absurd_tiff(path, "ImageJ=1.5\nimages=2000000000\nslices=2000000000\n"),
    "shaped.tif": lambda path: absurd_tiff(path, '{"shape": [2000000000, 20, 24]}'),
    "a.ome.tif": lambda path: absurd_tiff(path, OME),
    "a.png": absurd_png,
    "a.ims": absurd_ims,
    "a.czi": lambda path: save_czi(path, [({"X": x}, STACK[0]) for x in (0, 2**30)]),
}


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_headers_are_refused_without_allocating(tmp_path, name):
    ABSURD[name](tmp_path / name)
    with suppress(InputError):
        open_volume(tmp_path / name)  # Imports the reader, which is not what is measured.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the limit is"):
            open_volume(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_a_channel_or_time_point_that_is_not_there(path):
    with open_volume(path) as volume:
        with pytest.raises(InputError, match="no channel 10"):
            volume.read(channel=9)
        with pytest.raises(InputError, match="no time point 10"):
            volume.read(time=9)
