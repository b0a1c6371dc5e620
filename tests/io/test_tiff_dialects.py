"""What each program that writes TIFFs means by it."""

import json
import struct

import numpy as np
import pytest
import tifffile
from ome_types.model import UnitsLength
from PIL import Image

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Spacing
from fiberstudio.io import open_volume
from fiberstudio.io.units import micrometres
from fiberstudio.io.write_tiff import write_tiff
from tests.io.samples import save_stk, voxels

DATA = voxels(3, 2, 4, 6, 8)
PAGES = DATA.swapaxes(1, 2).reshape(-1, 6, 8)
"""Channels change fastest, then slices, then time."""


def save_pages(path, pages, description=None, **options):
    tifffile.imwrite(path, pages, description=description, metadata=None, photometric="minisblack", **options)
    return path


def facts(path, *names):
    with open_volume(path) as volume:
        return tuple(getattr(volume, name) for name in names) if len(names) > 1 else getattr(volume, names[0])


@pytest.mark.parametrize(("axes", "unit", "z"), [("ZYX", "micron", 1), ("TYX", "um", None), ("ZYX", "nm", None)])
def test_an_imagej_stack_in_micrometres_without_spacing_has_a_step_of_one(tmp_path, axes, unit, z):
    tifffile.imwrite(tmp_path / "a.tif", PAGES, imagej=True, resolution=(4, 4), metadata={"axes": axes, "unit": unit})
    assert facts(tmp_path / "a.tif", "spacing").z == z


def test_an_unknown_z_step_is_written_as_unknown(tmp_path):
    write_tiff(tmp_path / "a.tif", PAGES, PAGES.shape, PAGES.dtype, Spacing(None, 0.5, 0.5))
    assert facts(tmp_path / "a.tif", "spacing") == (None, 0.5, 0.5)


def test_colours_and_frame_intervals(tmp_path):
    tables = [np.outer(color, np.arange(256)).astype("u1") for color in ((0, 1, 0), (1, 0, 1))]
    imagej = {"axes": "TZCYX", "LUTs": tables, "finterval": 40, "tunit": "ms"}
    ome = {"axes": "TCZYX", "Channel": {"Color": [0x00FF00FF, -0x00FF0001]}, "TimeIncrement": 0.04}
    tifffile.imwrite(tmp_path / "a.tif", DATA.swapaxes(1, 2), imagej=True, metadata=imagej)
    tifffile.imwrite(tmp_path / "a.ome.tif", DATA, metadata=ome, photometric="minisblack")
    for name in "a.tif", "a.ome.tif":
        assert facts(tmp_path / name, "channel_colors", "frame_interval") == (((0, 255, 0), (255, 0, 255)), 0.04)


def test_every_length_of_ome_is_known():
    lengths = [unit.value for unit in UnitsLength if unit.value not in ("pixel", "reference frame")]
    assert all(any(micrometres(10.0**power, unit) for power in range(-30, 30, 3)) for unit in lengths)
    known = {"dm": 1e5, "Mm": 1e12, "mm": 1e3, "Pm": 1e21, "pm": 1e-6, "\N{ANGSTROM SIGN}": 1e-4, "thou": 25.4}
    assert {unit: micrometres(2 / size, unit) for unit, size in known.items()} == dict.fromkeys(known, 2)


def test_a_resolution_unit_of_zero(tmp_path):
    with tifffile.TiffFile(save_pages(tmp_path / "a.tif", PAGES[0]), mode="r+") as tiff:
        tiff.pages.first.tags["ResolutionUnit"].overwrite(0)
    assert facts(tmp_path / "a.tif", "shape", "spacing") == ((1, 6, 8), (None, None, None))


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("dialect", ["imagej", "ome", "shaped"])
def test_a_slice_that_kept_the_header_of_its_stack(tmp_path, read_all, dialect, compression):
    tifffile.imwrite(tmp_path / "stack.tif", PAGES, metadata={"axes": "ZYX"}, **{dialect: True})
    header = tifffile.tiffcomment(tmp_path / "stack.tif")
    Image.fromarray(PAGES[5]).save(tmp_path / "slice.tif", compression=compression, description=header)
    assert np.array_equal(read_all(tmp_path / "slice.tif"), PAGES[5][None, None, None])


OME = '<OME><Image><Pixels DimensionOrder="XYCZT" SizeC="2" SizeZ="4" SizeT="9">{}</Pixels></Image></OME>'
HEADERS = [
    "ImageJ=1.53\nimages=72\nchannels=2\nslices=4\nframes=9\nhyperstack=true\n",
    OME.format("<TiffData/>"),
    OME.format("".join(f'<TiffData FirstT="{time}" IFD="{8 * time}" PlaneCount="8"/>' for time in range(9))),
]


@pytest.mark.parametrize("header", HEADERS, ids=["imagej", "ome", "ome by time"])
def test_an_acquisition_that_stopped_early_has_its_whole_time_points(tmp_path, read_all, header):
    assert np.array_equal(read_all(save_pages(tmp_path / "a.tif", PAGES[:-3], header)), DATA[:2])
    assert "2 of its 9 time points" in facts(tmp_path / "a.tif", "notes")[0]
    with pytest.raises(InputError, match="fewer planes"):
        open_volume(save_pages(tmp_path / "a.tif", PAGES[:7], header))


def test_an_axis_folded_into_another_gives_series(tmp_path, read_all):
    tifffile.imwrite(tmp_path / "a.ome.tif", DATA[:, 0], metadata={"axes": "AZYX"}, photometric="minisblack")
    assert np.array_equal(read_all(tmp_path / "a.ome.tif", 2)[0, 0], DATA[1, 0])


SLOW = {
    "state.acq.": "numberOfChannelsSave=2 numberOfFrames=6 numAvgFramesSave=2 numberOfZSlices=4 zStepSize=-2",
    "scanimage.SI4.": "channelsSave=[1;3] acqNumFrames=3 stackNumSlices=4 stackZStepSize=2 fastZEnable=0",
    "scanimage.SI.h": "Channels.channelSave=[1;3] StackManager.framesPerSlice=3 StackManager.numSlices=4 "
    "StackManager.stackZStepSize=2",
}


@pytest.mark.parametrize("prefix", SLOW)
def test_scanimage_takes_its_frames_slice_by_slice(tmp_path, read_all, prefix):
    header = "\r".join(prefix + setting for setting in SLOW[prefix].split())
    save_pages(tmp_path / "a.tif", DATA.transpose(2, 0, 1, 3, 4).reshape(-1, 6, 8), header)
    assert np.array_equal(read_all(tmp_path / "a.tif"), DATA)
    assert facts(tmp_path / "a.tif", "spacing") == (2, None, None)
    save_pages(tmp_path / "a.tif", DATA.transpose(2, 0, 1, 3, 4).reshape(-1, 6, 8)[:-1], header)
    assert np.array_equal(read_all(tmp_path / "a.tif"), DATA[:, :, :3])


def test_scanimage_volumes_lose_their_flyback_frames(tmp_path, read_all):
    settings = (
        "hChannels.channelSave = [1;3]|hChannels.channelName = {'Green' 'Blue' 'Red'}|hStackManager.enable = true|"
        "hStackManager.stackMode = 'fast'|hStackManager.actualNumSlices = 4|hStackManager.framesPerSlice = 1|"
        "hStackManager.numFramesPerVolumeWithFlyback = 5|hStackManager.actualStackZStepSize = 2.5|"
        "hFastZ.enable = true|hRoiManager.scanFrameRate = 10|hRoiManager.imagingFovUm = [-2 -3;2 -3;2 3;-2 3]"
    )
    software = "\n".join(f"SI.{line}" for line in settings.split("|"))
    pages = np.pad(DATA.swapaxes(1, 2), [(0, 0), (0, 1), (0, 0), (0, 0), (0, 0)]).reshape(-1, 6, 8)
    path = save_pages(tmp_path / "a.tif", pages[:-3], software=software, bigtiff=True)
    assert np.array_equal(read_all(path), DATA[:2])
    assert facts(path, "spacing", "channels", "frame_interval") == ((2.5, 1, 0.5), ("Green", "Red"), 0.5)


def test_a_scanimage_movie_is_no_stack(tmp_path):
    header = "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfFrames=99\rstate.acq.frameRate=4\r"
    assert facts(save_pages(tmp_path / "a.tif", PAGES, header), "timepoints", "frame_interval") == (12, 0.25)


@pytest.mark.parametrize("name", ["a.stk", "a.tif"])
def test_metamorph_stk(tmp_path, read_all, name):
    path = save_stk(tmp_path / name, PAGES, z_step=(-3, 2), seconds_apart=1)
    assert np.array_equal(read_all(path)[0, 0], PAGES) and facts(path, "spacing") == (1.5, 0.25, 0.25)
    save_stk(path, PAGES, z_step=(0, 1), seconds_apart=2)
    assert facts(path, "timepoints", "frame_interval", "spacing") == (24, 2, (None, 0.25, 0.25))


def test_metamorph_metaseries(tmp_path, read_all):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for z, page in enumerate(PAGES[:3]):
            values = [
                ("spatial-calibration-state", "bool", "on"),
                ("spatial-calibration-x", "float", 0.25),
                ("spatial-calibration-y", "float", 0.5),
                ("spatial-calibration-units", "string", "um"),
                ("z-position", "float", 70 - 2 * z),
                ("_IllumSetting_", "string", "GFP"),
            ]
            props = "".join('<prop id="{}" type="{}" value="{}"/>'.format(*value) for value in values)
            xml = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
            writer.write(page, description=xml, software="MetaSeries", metadata=None)
    assert np.array_equal(read_all(tmp_path / "a.tif")[0, 0], PAGES[:3])
    assert facts(tmp_path / "a.tif", "spacing", "channels") == ((2, 0.5, 0.25), ("GFP",))


def save_ndtiff(folder, places):
    """Version 3, in one file. Only its first plane has a page; the index finds them all."""
    summary = json.dumps({"PixelSize_um": 0.25}).encode()
    data, index = bytearray(b"II*\0\0\0\0\0" + struct.pack("<5I", 483729, 3, 0, 2355492, len(summary)) + summary), b""
    first = len(data)
    for time, channel, z in places:
        metadata = json.dumps({"ZPosition_um_Intended": 1.5 * z, "ElapsedTime-ms": 500 * time + z}).encode()
        for text in json.dumps({"z": z - 2, "time": time, "channel": ["FITC", "DAPI"][channel]}), "a_NDTiffStack.tif":
            index += struct.pack("<I", len(text)) + text.encode()
        index += struct.pack("<8I", len(data), 8, 6, 1, 0, len(data) + 96, len(metadata), 0)
        data += DATA[time, channel, z].tobytes() + metadata
    values = {256: 8, 257: 6, 258: 16, 259: 1, 262: 1, 273: first, 277: 1, 278: 6, 279: 96}
    tags = [*(struct.pack("<HHII", code, 4, 1, value) for code, value in values.items())]
    tags.append(struct.pack("<HHII", 51123, 2, len(metadata), len(data) - len(metadata)))
    data[4:8] = struct.pack("<I", len(data))
    (folder / "a_NDTiffStack.tif").write_bytes(data + struct.pack("<H", len(tags)) + b"".join(tags) + bytes(4))
    (folder / "NDTiff.index").write_bytes(index)
    return folder / "a_NDTiffStack.tif"


@pytest.mark.parametrize("lost", [0, 1])
def test_ndtiff(tmp_path, read_all, lost):
    path = save_ndtiff(tmp_path, list(np.ndindex(3, 2, 4))[: 24 - lost])
    assert np.array_equal(read_all(path), DATA[: 3 - lost])
    assert facts(path, "spacing", "channels", "frame_interval") == ((1.5, 0.25, 0.25), ("FITC", "DAPI"), 0.5)
