"""Small files of Olympus's formats, written without the product."""

import io
import struct

import numpy as np
import tifffile

_SETTINGS = """[ProfileSaveInfo]
Name="a"
Version="1.2.6.0"
[Reference Image Parameter]
WidthConvertValue=0.25
WidthUnit="um"
HeightConvertValue=0.5
HeightUnit="um"
[Axis 3 Parameters Common]
AxisCode="Z"
MaxSize=4
Interval=1500.0
PixUnit="nm"
[Axis 4 Parameters Common]
AxisCode="T"
MaxSize=3
Interval=0.0
StartPosition=0.0
EndPosition=4000.0
PixUnit="ms"
[Channel 1 Parameters]
DyeName="DAPI"
[Channel 2 Parameters]
DyeName="None"
"""
_SECTOR, _END, _NONE = 4096, 0xFFFFFFFE, 0xFFFFFFFF


def _text(text):
    return b"\xff\xfe" + text.replace("\n", "\r\n").encode("utf-16-le")


def _tiff(plane):
    tifffile.imwrite(stream := io.BytesIO(), plane, metadata=None)
    return stream.getvalue()


def _compound_file(streams):
    """Version 4, with one sector of allocation table and no short streams."""
    table, sectors = [0xFFFFFFFD], []

    def store(content):
        start, count = len(table), -(-len(content) // _SECTOR)
        table.extend([*range(start + 1, start + count), _END])
        sectors.append(content.ljust(count * _SECTOR, b"\0"))
        return start

    def entry(name, kind, right, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", name, len(name), kind, 1, _NONE, right, child, start, size)

    directory = entry("Root Entry", 5, _NONE, 1, _END, 0)
    for number, (name, content) in enumerate(streams.items(), 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else _NONE, _NONE, store(content), len(content))
    fields = 62, 4, 0xFFFE, 12, 6, 1, 1, store(directory), 0, 0, _END, 0, _END, 0, 0, *[_NONE] * 108
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x118I", *fields)
    return header.ljust(_SECTOR, b"\0") + np.array(table, "<u4").tobytes().ljust(_SECTOR, b"\xff") + b"".join(sectors)


def save_fluoview(path, data, lost=0):
    """`data` is (t, c, z, y, x). The last `lost` planes are not recorded."""
    places = list(np.ndindex(data.shape[:3]))
    files = {
        f"s_C{c + 1:03}Z{z + 1:03}T{t + 1:03}.tif": _tiff(data[t, c, z]) for t, c, z in places[: len(places) - lost]
    }
    files["s_C001-R001.tif"] = _tiff(np.zeros((4, 4), "u2"))
    files["s_LUT1.lut"] = _text("[Color]\n[ColorLUTData]\n") + bytes([0, 0, 0, 0, 255, 9, 0, 0])
    if path.suffix == ".oif":
        path.write_bytes(_text(_SETTINGS))
        path.with_suffix(".oif.files").mkdir()
        for name, content in files.items():
            (path.with_suffix(".oif.files") / name).write_bytes(content)
        return path
    files = {"a.oif": _text(_SETTINGS), **{f"Storage00001/{name}": content for name, content in files.items()}}
    index = "".join(f"Stream{number:05}={name}\n" for number, name in enumerate(files))
    streams = {f"Stream{number:05}": content for number, content in enumerate(files.values())}
    path.write_bytes(
        _compound_file({"OibInfo.txt": _text(f"[OibSaveInfo]\nMainFileName=Stream00000\n{index}"), **streams})
    )
    return path


def save_oir(path, data, lost=0):
    """`data` is (t, c, z, y, x) with two channels. A plane is in two blocks, of which the last `lost` are left out."""
    channels = "".join(f'<channel id="c{c}" order="{c}"><name>CH{c + 1}</name></channel>' for c in range(2))
    image = (
        f'<?xml version="1.0"?><lsmimage:image xmlns:lsmimage="x">{channels}<length><x>0.25</x><y>0.5</y></length>'
        '<axis enable="true"><axis>ZSTACK</axis><step>1.5</step></axis></lsmimage:image>'
    )
    frame = (
        f'<?xml version="1.0"?><f><width>{data.shape[4]}</width><height>{data.shape[3]}</height><depth>2</depth></f>'
    )
    blocks = [(0, image.encode()), (1, frame.encode())]
    for time, channel, z, half in np.ndindex(*data.shape[:3], 2):
        name = f"z{z + 1:03}t{time + 1:03}_0_1_c{channel}_{half}".encode()
        pixels = np.array_split(data[time, channel, z], 2)[half].tobytes()
        blocks += [(3, struct.pack("<III", 0, 0, len(name)) + name), (4, pixels)]
    body, index = b"", b"\xff" * 4
    for kind, content in blocks[: len(blocks) - 2 * lost]:
        index += struct.pack("<Q", 96 + len(body))
        body += struct.pack("<II", len(content), kind) + content
    header = struct.pack("<16s16xQQ48x", b"OLYMPUSRAWFORMAT", 96 + len(body) + len(index), 96 + len(body))
    path.write_bytes(header + body + index)
    return path
