"""Leica's containers, and tiles that are put together by their stage positions."""

import dataclasses
import struct

import liffile
import nd2
import numpy as np
import pytest
import tifffile
from nd2.structures import Position, StagePosition, XYPosLoop, XYPosLoopParams

from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.mosaic import touching_groups
from fiberstudio.io.sets import one_of_each_set
from tests.io.samples import texture, voxels

DATA = voxels(3, 2, 4, 5, 6)
DIMENSIONS = {"x": 1, "y": 2, "z": 3, "t": 4, "m": 10}


def image_xml(data, axes, memory=None, attachment="", size=None):
    """Steps are 0.5 um, and 0.5 s."""
    channels = dimensions = ""
    for axis, count, stride in zip(axes, data.shape, data.strides, strict=True):
        if axis != "c":
            length, unit = ((count - 1) / 2, "s") if axis == "t" else ((count - 1) * 5e-7, "m")
            dimensions += (
                f'<DimensionDescription DimID="{DIMENSIONS[axis]}" NumberOfElements="{count}" Origin="0" '
                f'Length="{length}" Unit="{unit}" BitInc="0" BytesInc="{stride}"/>'
            )
    for start in np.arange(2) * data.strides[axes.index("c")] if "c" in axes else [0]:
        channels += (
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" Max="1" '
            f'Unit="" LUTName="{"Red" if start else "Green"}" IsLUTInverted="0" BytesInc="{start}" BitInc="0"/>'
        )
    return (
        f'<Element Name="scan"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}'
        f'</Dimensions></ImageDescription>{attachment}</Image></Data><Memory Size="{size or data.nbytes}" '
        f'MemoryBlockID="MemBlock_1">{memory or ""}</Memory></Element>'
    )


def container(element):
    return f'<LMSDataContainerHeader Version="2">{element}</LMSDataContainerHeader>'


def text_block(text):
    return struct.pack("<IIBI", 0x70, 5 + 2 * len(text), 0x2A, len(text)) + text.encode("utf-16-le")


def save_lif(path, data, axes, attachment="", size=None):
    pixels = data.tobytes()[:size]
    block = struct.pack("<IIBQBI", 0x70, 34, 0x2A, len(pixels), 0x2A, 10) + "MemBlock_1".encode("utf-16-le")
    path.write_bytes(text_block(container(image_xml(data, axes, None, attachment, size))) + block + pixels)
    return path


def save_lof(path, data, axes):
    pixels = struct.pack("<BIBIBQ", 0x2A, 2, 0x2A, 0, 0x2A, data.nbytes) + data.tobytes()
    path.write_bytes(text_block("LMS_Object_File") + pixels + text_block(container(image_xml(data, axes))))
    return path


def save_xlef(folder, frames):
    """`frames` are the files that hold equal parts of DATA."""
    size, start = DATA.nbytes // len(frames), '<?xml version="1.0"?>'
    memory = "".join(f'<Frame File="..%5C{name}" Offset="{k * size}" Size="{size}"/>' for k, name in enumerate(frames))
    (folder / "Metadata").mkdir()
    (folder / "Metadata" / "scan.xlif").write_text(start + container(image_xml(DATA, "tczyx", memory)))
    children = '<Children><Reference File=".%5Cmetadata%5Cscan.xlif"/></Children>'
    (folder / "a.xlef").write_text(
        start + container(f'<Element Name="a"><Data><Experiment/></Data>{children}</Element>')
    )
    return folder / "a.xlef"


def test_a_lof_alone_and_in_its_project(tmp_path, read_all):
    lof, project = save_lof(tmp_path / "scan.lof", DATA, "tczyx"), save_xlef(tmp_path, ["scan.lof"])
    for path in lof, project:
        assert np.array_equal(read_all(path), DATA) and np.array_equal(liffile.imread(path), DATA)
        with open_volume(path) as volume:
            assert (volume.spacing, volume.frame_interval, volume.channels) == ((0.5,) * 3, 0.5, ("Green", "Red"))
    assert one_of_each_set([project, lof]) == [lof]
    lof.unlink()
    with pytest.raises(InputError, match=r"missing .*scan\.lof"):
        open_volume(project)


def test_a_project_of_tiffs(tmp_path, read_all):
    files = [tmp_path / f"scan_z{number:02}.tif" for number in range(24)]
    for file, plane in zip(files, DATA.reshape(24, 5, 6), strict=True):
        tifffile.imwrite(file, plane)
    project = save_xlef(tmp_path, [file.name for file in files])
    assert np.array_equal(read_all(project), DATA)
    assert one_of_each_set([*files, project]) == [project]


def test_a_lif_that_stopped_early_has_its_whole_time_points(tmp_path, read_all):
    assert np.array_equal(read_all(save_lif(tmp_path / "a.lif", DATA, "tczyx", size=DATA.nbytes - 2)), DATA[:2])


SCENE = texture(144, 224)
CORNERS = [(0, 0), (0, 64), (0, 128), (48, 128), (48, 64), (48, 0)]


@pytest.mark.parametrize(
    ("flags", "stage", "scene"),
    [
        ("", lambda y, x: (x, y), SCENE),
        ('FlipX="1" SwapXY="1"', lambda y, x: (y, -x), voxels(144, 224)),
        ("", lambda y, x: (-y, x), SCENE),
    ],
    ids=["as the file says", "turned, in noise", "turned, and the file does not say"],
)
def test_lif_tiles_are_put_together(tmp_path, read_all, flags, stage, scene):
    tiles = np.array([scene[top : top + 96, left : left + 96] for top, left in CORNERS])
    places = "".join('<Tile PosX="{}" PosY="{}"/>'.format(*np.multiply(stage(*at), 5e-7) + 0.03) for at in CORNERS)
    path = save_lif(tmp_path / "a.lif", tiles, "myx", f'<Attachment Name="TileScanInfo" {flags}>{places}</Attachment>')
    assert np.array_equal(read_all(path)[0, 0, 0], scene) and np.array_equal(read_all(path, 4)[0, 0, 0], tiles[2])
    with open_volume(path) as volume:
        assert (len(volume.series_names), list(volume.distinct_series)) == (7, [1])


def test_only_fields_that_touch_form_a_mosaic():
    assert touching_groups(np.array([[0, 0], [500, 0], [0, 100], [0, 190], [500, 110]]), (50, 100)) == [
        [0, 2, 3],
        [1],
        [4],
    ]
    for other in (0, 0), (20, 60), (np.nan, np.nan):
        assert touching_groups(np.array([(0, 0), other]), (50, 100)) == [[0], [1]]


def test_nd2_positions_are_put_together(real_data, monkeypatch, read_all):
    """The frames of a real stack stand in for positions. Its camera is turned by a quarter."""
    path, pixel = real_data / "formats" / "example-zstack.nd2", 0.323390342594048
    frames = nd2.imread(path)
    stage = [StagePosition(0, 128 * pixel * tile, 0) for tile in range(3)]
    stage += [StagePosition(1000 * far, 0, 0) for far in range(1, 9)]
    loop = XYPosLoop(11, 0, XYPosLoopParams(False, [Position(place) for place in stage]))
    with nd2.ND2File(path) as file:
        metadata = dataclasses.replace(file.metadata)
    for name, value in {"experiment": [loop], "sizes": {"P": 11, "Y": 128, "X": 128}, "metadata": metadata}.items():
        monkeypatch.setattr(nd2.ND2File, name, value)
    assert np.array_equal(read_all(path)[0, 0, 0], np.hstack(frames[:3]))
    assert np.array_equal(read_all(path, 2)[0, 0, 0], frames[3])
    with open_volume(path) as volume:
        assert (len(volume.series_names), len(volume.distinct_series)) == (12, 9)
