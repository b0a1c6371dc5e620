"""Imaris .ims files."""

from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (registers LZ4 with HDF5)
import imagecodecs
import numpy as np
from imaris_ims_file_reader.ims import ims_reader

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, clip_box
from fiberstudio.core.volume import Spacing
from fiberstudio.io.cache import pieces_of
from fiberstudio.io.limits import check_piece
from fiberstudio.io.source import FileVolume, damaged
from fiberstudio.io.units import micrometres, unless_placeholder

_IMAGE = "DataSetInfo/Image"
_GZIP, _SHUFFLED_GZIP = [h5py.h5z.FILTER_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]


class _Reader(ims_reader):
    """The library's reader: silent, read-only, and patient with the attributes of real files."""

    hf: h5py.File

    def __init__(self, file: h5py.File) -> None:
        self.hf = file
        super().__init__(file.filename, squeeze_output=False, resolution_decimal_places=None)

    def open(self) -> None:
        self.dataset = self.hf["DataSet"]

    def close(self) -> None:
        """The file belongs to the volume."""

    def text(self, location: str, name: str) -> str:
        value = self.hf[location].attrs.get(name, "") if location in self.hf else ""
        if isinstance(value, np.ndarray) and value.dtype.kind == "S":
            value = value.tobytes()
        text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
        return text.partition("\0")[0].strip()

    def read_attribute(self, location: str, attrib: str) -> str:
        if location == _IMAGE and attrib in ("X", "Y", "Z"):
            return self.text(self.location_generator(0, 0, 0, data="attrib"), f"ImageSize{attrib}")
        return self.text(location, attrib).replace(",", ".") or "0"


class _Chunks:
    """One channel of one time point at one level. Gzip is undone here, outside h5py's lock and twice as fast."""

    def __init__(self, reader: _Reader, place: tuple[int, int, int], shape: Shape) -> None:
        self._reader, self._place, self._shape = reader, place, shape
        self._data = reader.hf[reader.location_generator(*place)]
        self.size, self._dtype = self._data.chunks, self._data.dtype
        layout = self._data.id.get_create_plist()
        self._filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]

    def decode(self, corner: Shape) -> np.ndarray:
        if self._filters in (_GZIP, _SHUFFLED_GZIP) and (packed := self._packed(corner)):
            chunk = np.empty(self.size, self._dtype)
            unpacked = chunk.reshape(-1).view(np.uint8)
            if len(imagecodecs.deflate_decode(packed, out=unpacked.data)) != chunk.nbytes:
                raise EOFError("a chunk is too short")
            if self._filters == _SHUFFLED_GZIP:
                return np.stack(list(unpacked.reshape(chunk.itemsize, *self.size)), axis=-1).view(self._dtype)[..., 0]
            return chunk
        level, time, channel = self._place
        box = clip_box(box_between(corner, np.add(corner, self.size)), self._shape)
        return self._reader[level, slice(time, time + 1), slice(channel, channel + 1), *box][0, 0]

    def _packed(self, corner: Shape) -> bytes | None:
        """`None` for a chunk that is stored unfiltered or was never written: HDF5 knows what those hold."""
        try:
            skipped_filters, packed = self._data.id.read_direct_chunk(corner)
        except RuntimeError:
            return None
        return None if skipped_filters else packed


class ImarisVolume(FileVolume):
    _file: h5py.File | None = None

    def _open(self, series: int) -> None:
        self.choose_series([""], series)
        # The library's own way of opening (SWMR) reads a truncated file as zeros.
        self._file = h5py.File(self.path, "r", locking=False, rdcc_nbytes=0)
        if "DataSet/ResolutionLevel 0" not in self._file:
            raise InputError(
                f"{self.path}: this HDF5 file holds no Imaris image. Convert it with Imaris File Converter."
            )
        self._check_arrays(self._file)
        reader = self._reader = _Reader(self._file)
        self._chunks: dict[tuple[int, int, int], _Chunks] = {}

        self._shapes = [reader.metaData[level, 0, 0, "shape"][2:] for level in range(reader.ResolutionLevels)]
        for (level, _, _, key), stored in reader.metaData.items():
            if key == "shapeH5Array" and np.any(np.less(stored, self._shapes[level])):
                raise damaged(self.path, "it holds fewer voxels than its header says")
        self.shape, self.coarse_shapes = self._shapes[0], tuple(self._shapes[1:])
        self.dtype, self.timepoints = reader.dtype.newbyteorder("="), reader.TimePoints

        names = [reader.text(f"DataSetInfo/Channel {index}", "Name") for index in range(reader.Channels)]
        self.name_channels([name.replace("(name not specified)", "") for name in names], len(names))
        unit = reader.text(_IMAGE, "Unit") or "um"
        self.spacing = unless_placeholder(Spacing(*(micrometres(size, unit) for size in reader.resolution)))

    def _check_arrays(self, file: h5py.File) -> None:
        """The voxels may lie in other files, which the .ims links to."""
        for level in file["DataSet"].values():
            for timepoint in level.values():
                for name in timepoint:
                    data = timepoint.get(f"{name}/Data")
                    if data is None:
                        raise InputError(
                            f"{self.path}: the voxels of {name} are missing or damaged. "
                            "If .h5 files came with it, copy them again into the same folder."
                        )
                    check_piece(self.path, data.chunks or data.shape, data.dtype)
                    self.watch(Path(data.file.filename).absolute())

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        place = level, time, channel
        if place not in self._chunks:
            self._chunks[place] = _Chunks(self._reader, place, self._shapes[level])
        chunks = self._chunks[place]
        voxels = np.empty(box_shape(box), self.dtype)
        for corner, in_chunk, in_box in pieces_of(box, chunks.size):
            voxels[in_box] = self.cache.window((place, corner), partial(chunks.decode, corner), in_chunk)
        return voxels

    def close(self) -> None:
        super().close()
        if self._file:
            self._chunks = {}
            self._file.close()
