"""Small files of each format, written without the product."""

import struct

import h5py
import imagecodecs
import numpy as np
import zarr
from scipy.ndimage import gaussian_filter


def voxels(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def texture(*shape, seed=0):
    """Smooth blobs in noise. Along a first axis of three, each plane resembles the next."""
    random = np.random.default_rng(seed)
    blobs = gaussian_filter(random.normal(size=shape), 2)
    return random.poisson(np.exp(blobs / blobs.std()) * 50).astype(np.uint16)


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


def save_zarr(path, data, *, version="0.4", axes="tczyx", chunks=None, scale=(2, 500, 250), unit="nanometer", levels=2):
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    group.create_array("0", data=data, chunks=chunks or data.shape)
    group.create_array("1", data=data[..., ::2, ::2])
    steps = dict(zip("zyx", scale, strict=True))
    transform = {"type": "scale", "scale": [steps.get(axis, 1) for axis in axes]}
    units = {"z": {"unit": "micrometer"}, "y": {"unit": unit}, "x": {"unit": unit}} if unit else {}
    pyramid = {
        "axes": [{"name": axis, **units.get(axis, {})} for axis in axes],
        "datasets": [{"path": level, "coordinateTransformations": [transform]} for level in "01"[:levels]],
    }
    if version == "0.6":
        pyramid["coordinateSystems"] = [{"name": "physical", "axes": pyramid.pop("axes")}]
        steps = [transform, {"type": "translation", "translation": [1] * len(axes)}]
        for level in pyramid["datasets"]:
            ends = {"input": {"path": level["path"]}, "output": {"name": "physical"}}
            level["coordinateTransformations"] = [{"type": "sequence", "transformations": steps, **ends}]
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


def save_stk(path, planes, z_step=(2, 1), seconds_apart=0):
    """MetaMorph's layout: all planes, then the tags of the first. Pixels are 0.25 um."""
    data = bytearray(b"II*\0\0\0\0\0" + planes.tobytes())

    def add(part):
        data.extend(part)
        return len(data) - len(part)

    count, height, width = planes.shape
    size, unit = add(struct.pack("<II", 25, 100)), add(struct.pack("<I", 3) + b"um\0\0")
    calibration = add(struct.pack("<8I", 3, 1, 4, size, 5, size, 6, unit))
    stamps = ((2459000, 1000 * seconds_apart * plane) for plane in range(count))
    table = add(b"".join(struct.pack("<6i", *z_step, *stamp, *stamp) for stamp in stamps))
    values = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: 8, 277: 1, 278: height, 279: planes[0].nbytes}
    tags = [
        *((code, 4, 1, value) for code, value in values.items()),
        (33628, 4, 4, calibration),
        (33629, 5, count, table),
    ]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    data[4:8] = struct.pack("<I", add(directory))
    path.write_bytes(data)
    return path
