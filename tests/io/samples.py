"""Small files of each format, written without the product."""

import struct

import h5py
import imagecodecs
import numpy as np
import zarr


def voxels(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def characters(text):
    return np.frombuffer(text if isinstance(text, bytes) else str(text).encode(), "S1")


def save_ims(path, data, *, voxel=(2, 0.5, 0.25), unit=b"um", chunks=(4, 8, 8), **filters):
    """`data` is (z, y, x) or (t, c, z, y, x). Arrays are padded, and attributes end in NUL, as in real files."""
    data = data.reshape((1,) * (5 - data.ndim) + data.shape)
    shape = data.shape[2:]
    with h5py.File(path, "w") as file:
        image = file.create_group("DataSetInfo/Image")
        image.attrs["Unit"] = characters(unit + b"\0")
        for axis, size, step in zip("210", shape, voxel, strict=True):
            image.attrs[f"ExtMin{axis}"] = characters("8\0")
            image.attrs[f"ExtMax{axis}"] = characters(8 + size * step)
        for time, channel in np.ndindex(data.shape[:2]):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time}/Channel {channel}")
            group.attrs.update({f"ImageSize{axis}": characters(size) for axis, size in zip("ZYX", shape, strict=True)})
            padded = np.pad(
                data[time, channel], [(0, -size % chunk) for size, chunk in zip(shape, chunks, strict=True)]
            )
            group.create_dataset("Data", data=padded, chunks=chunks, **(filters or {"compression": "gzip"}))
    return path


def save_zarr(path, data, *, version="0.4", axes="tczyx", chunks=None, scale=(2, 500, 250), unit="nanometer"):
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    group.create_array("0", data=data, chunks=chunks or data.shape)
    group.create_array("1", data=data[..., ::2, ::2])
    steps = dict(zip("zyx", scale, strict=True))
    transform = {"type": "scale", "scale": [steps.get(axis, 1) for axis in axes]}
    units = {"z": {"unit": "micrometer"}, "y": {"unit": unit}, "x": {"unit": unit}} if unit else {}
    pyramid = {
        "axes": [{"name": axis, **units.get(axis, {})} for axis in axes],
        "datasets": [{"path": level, "coordinateTransformations": [transform]} for level in "01"],
    }
    ome = {"multiscales": [pyramid], "omero": {"channels": [{"label": "actin"}]}}
    group.attrs.update(ome if version == "0.4" else {"ome": {"version": version, **ome}})
    return path


def _segment(name, body):
    return struct.pack("<16sqq", name, len(body), len(body)) + body


def _czi_pixels(pixels, compression):
    if compression == 6:
        return b"\3\1\1" + imagecodecs.zstd_encode(pixels.view(np.uint8).reshape(-1, 2).T.tobytes())
    encode = {0: np.ndarray.tobytes, 4: imagecodecs.jpegxr_encode, 5: imagecodecs.zstd_encode}
    return encode[compression](pixels)


def save_czi(path, tiles, compression=0):
    """`tiles` are (starts by axis, pixels): 16-bit grey (y, x), or 8-bit (y, x, 3) with blue first."""
    header_bytes, body, entries = 32 + 512, b"", []
    for starts, pixels in tiles:
        sizes = {"X": pixels.shape[1], "Y": pixels.shape[0]}
        axes = {"X": 0, "Y": 0, **starts}
        kind = 1 if pixels.ndim == 2 else 3
        entry = struct.pack("<2siqiiBB4si", b"DV", kind, header_bytes + len(body), 0, compression, 0, 0, b"", len(axes))
        for axis, start in axes.items():
            entry += struct.pack("<4siifi", axis.encode(), start, sizes.get(axis, 1), 0, sizes.get(axis, 1))
        data = _czi_pixels(np.ascontiguousarray(pixels), compression)
        body += _segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0") + data)
        entries.append(entry)
    xml = (
        b"<D><Metadata><Scaling><Items><Distance Id='X'><Value>2e-7</Value></Distance></Items></Scaling></Metadata></D>"
    )
    metadata = _segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    directory = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    at = header_bytes + len(body)
    header = struct.pack("<iiii32xiqqiq", 1, 0, 0, 0, 0, at + len(metadata), at, 0, 0).ljust(512, b"\0")
    path.write_bytes(_segment(b"ZISRAWFILE", header) + body + metadata + directory)
    return path
