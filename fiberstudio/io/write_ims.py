"""Writing a volume as an Imaris file with its pyramid, one plane at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

import h5py
import hdf5plugin
import imagecodecs
import numpy as np
from numpy.typing import DTypeLike

from fiberstudio.core.files import atomic_path
from fiberstudio.core.tiles import Shape, parallel_map
from fiberstudio.core.volume import Spacing
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.write_tiff import checked_planes

Compression = Literal["gzip", "lz4"] | None

_CHUNK_SIDE = 256
_CHUNK_BYTES = 2**20
_SMALLEST_LEVEL_PIXELS = 2**20
_GZIP_LEVEL = 2


def _set(group: h5py.Group, **attributes: object) -> None:
    """Imaris stores every attribute as an array of single characters."""
    for name, value in attributes.items():
        group.attrs[name] = np.frombuffer(str(value).encode(), "S1")


def _gzip(chunk: np.ndarray) -> bytes:
    return bytes(imagecodecs.deflate_encode(chunk.tobytes(), _GZIP_LEVEL))


def _halve(plane: np.ndarray) -> np.ndarray:
    height, width = (size // 2 * 2 for size in plane.shape)
    mean = plane[0:height:2, 0:width:2].astype(np.float32)
    for y, x in (0, 1), (1, 0), (1, 1):
        mean += plane[y:height:2, x:width:2]
    mean /= 4
    return (mean if plane.dtype.kind == "f" else np.rint(mean, out=mean)).astype(plane.dtype)


class _Level:
    """Chunks are several planes deep, so planes wait in a temporary file until a layer of chunks is complete."""

    def __init__(self, group: h5py.Group, shape: Shape, dtype: np.dtype, compression: Compression, spool: IO[bytes]):
        self._group, self._shape, self._dtype, self._spool = group, shape, dtype, spool
        self._is_gzip, self._written = compression == "gzip", 0
        self._samples: list[np.ndarray] = []
        depth = _CHUNK_BYTES // (_CHUNK_SIDE**2 * dtype.itemsize)
        self._chunk = tuple(map(min, (depth, _CHUNK_SIDE, _CHUNK_SIDE), shape))
        padded = [-(-size // chunk) * chunk for size, chunk in zip(shape, self._chunk, strict=True)]
        filters = {"gzip": _GZIP_LEVEL, "lz4": hdf5plugin.LZ4(), None: None}
        self._data = group.create_dataset("Data", padded, dtype, chunks=self._chunk, compression=filters[compression])
        _set(group, ImageSizeZ=shape[0], ImageSizeY=shape[1], ImageSizeX=shape[2])

    def add(self, plane: np.ndarray) -> None:
        self._spool.write(plane.data)
        self._samples.append(plane.flat[:: plane.size // 4096 | 1])
        self._written += 1
        if self._written % self._chunk[0] == 0 or self._written == self._shape[0]:
            self._write_layer(self._spool.tell() // plane.nbytes)
            self._spool.seek(0)
        if self._written == self._shape[0]:
            self._write_histogram()

    def _write_layer(self, depth: int) -> None:
        _, height, width = self._shape
        z, pixel = self._written - depth, self._dtype.itemsize
        planes = [RawPlane(k * height * width * pixel, self._dtype, width * pixel, pixel) for k in range(depth)]
        for y in range(0, height, self._chunk[1]):
            rows = slice(y, min(y + self._chunk[1], height))
            band = np.zeros((*self._chunk[:2], self._data.shape[2]), self._dtype)
            for k, plane in enumerate(planes):
                band[k, : rows.stop - y, :width] = plane.window(self._spool, rows, slice(0, width))
            if not self._is_gzip:
                self._data[z : z + len(band), y : y + band.shape[1]] = band
                continue
            chunks = np.split(band, band.shape[2] // self._chunk[2], axis=2)
            for index, packed in enumerate(parallel_map(_gzip, chunks)):
                self._data.id.write_direct_chunk((z, y, index * self._chunk[2]), packed)

    def _write_histogram(self) -> None:
        """Imaris sets its display range from it; a sample is enough for that."""
        samples = np.nan_to_num(np.concatenate(self._samples).astype(float), posinf=0, neginf=0)
        counts, edges = np.histogram(samples, 256)
        self._group["Histogram"] = counts.astype(np.uint64)
        _set(self._group, HistogramMin=f"{edges[0]:.3f}", HistogramMax=f"{edges[-1]:.3f}")


def _write_header(file: h5py.File, shape: Shape, spacing: Spacing) -> None:
    _set(file, ImarisDataSet="ImarisDataSet", ImarisVersion="5.5.0")
    _set(file, DataSetDirectoryName="DataSet", DataSetInfoDirectoryName="DataSetInfo")
    file.attrs["NumberOfDataSets"] = np.array([1], np.uint32)
    image = file.create_group("DataSetInfo/Image")
    _set(image, Z=shape[0], Y=shape[1], X=shape[2], Unit="um", Noc=1)
    # The format has no "unknown": a size of 1 on all axes stands for it, and so does no extent along z.
    voxel = (spacing.z or 0, spacing.y or spacing.x, spacing.x) if spacing.x else (1, 1, 1)
    for axis, size, step in zip((2, 1, 0), shape, voxel, strict=True):
        _set(image, **{f"ExtMin{axis}": 0, f"ExtMax{axis}": size * step})
    _set(file.create_group("DataSetInfo/Channel 0"), Name="Channel 1", Color="1.000 1.000 1.000")
    times = file.create_group("DataSetInfo/TimeInfo")
    _set(times, DatasetTimePoints=1, FileTimePoints=1, TimePoint1="2000-01-01 00:00:00.000")


@contextmanager
def _new_hdf5(path: Path) -> Iterator[h5py.File]:
    """Through a Python file, a full disk is an OSError; HDF5's own driver reports it late and as a RuntimeError."""
    try:
        with path.open("w+b") as stream, h5py.File(stream, "w") as file:
            yield file
    except SystemError as error:  # From Python 3.13 on, the OSError is wrapped when closing fails too.
        raise error.__cause__ or error from None


def write_ims(
    path: Path,
    planes: Iterable[np.ndarray],
    shape: Shape,
    dtype: DTypeLike,
    spacing: Spacing,
    *,
    compression: Compression = "gzip",
) -> None:
    """Each level of the pyramid halves y and x and keeps every slice."""
    path, dtype = Path(path), np.dtype(dtype)
    shapes = [shape]
    while shapes[-1][1] * shapes[-1][2] > _SMALLEST_LEVEL_PIXELS:
        shapes.append((shape[0], shapes[-1][1] // 2, shapes[-1][2] // 2))
    with atomic_path(path) as draft, _new_hdf5(draft) as file, ExitStack() as spools:
        _write_header(file, shape, spacing)
        levels = []
        for number, size in enumerate(shapes):
            group = file.create_group(f"DataSet/ResolutionLevel {number}/TimePoint 0/Channel 0")
            spool = spools.enter_context(tempfile.TemporaryFile(dir=path.parent))
            levels.append(_Level(group, size, dtype, compression, spool))
        for plane in checked_planes(planes, shape, dtype):
            levels[0].add(plane)
            for level in levels[1:]:
                plane = _halve(plane)
                level.add(plane)
