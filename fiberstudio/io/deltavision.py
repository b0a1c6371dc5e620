"""MRC files, and DeltaVision's kind of them, which adds channels and time points. Rows are kept in the stored order."""

import warnings

import mrc
import mrcfile
import numpy as np

from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, TIME, Axes, Z
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import damaged
from fiberstudio.io.units import mean_step, micrometres, seconds, unless_placeholder

warnings.filterwarnings("ignore", module="mrcfile")  # Of old files without a stamp. What matters is checked here.

_HEADER_BYTES = 1024
_ROLES = {"Z": Z, "C": CHANNEL, "T": TIME}
_IMOD_STAMP = slice(152, 156)
_IMOD_FLAGS_AT, _IMOD_SIGNED = 156, 1
_WITH_TIME_STAMPS = (8, 32)
"""The integers and floats that DeltaVision records with each plane."""


class MrcVolume(PlaneVolume):
    def _open(self, series: int) -> None:
        self.choose_series([""], series)
        if mrc.DVFile.is_supported_file(str(self.path)):
            self._open_deltavision()
        else:
            self._open_mrc()
        self.dtype, self.axis_order = self._stored.newbyteorder("="), self._axes.order
        if self._start + self._axes.count(Z) * self._plane_bytes > self.path.stat().st_size:
            raise damaged(self.path, "pixel data lies past its end")

    @property
    def _plane_bytes(self) -> int:
        return self.shape[1] * self.shape[2] * self._stored.itemsize

    def _open_deltavision(self) -> None:
        with mrc.DVFile(self.path) as file:
            header, extended, self._stored = file.hdr, file.ext_hdr, file.dtype
        sizes = {"Z": header.nz, "C": header.nc or 1, "T": header.nt or 1}
        order = header.sequence_order
        self._axes = Axes(self.path, [_ROLES[axis] for axis in order], [sizes[axis] for axis in order])
        self._start = _HEADER_BYTES + header.ext_hdr_len
        self.shape, self.timepoints = (header.nz, header.height, header.width), sizes["T"]
        steps = (micrometres(f"{size:.7g}", "um") for size in (header.dz, header.dy, header.dx))
        self.spacing = unless_placeholder(Spacing(*steps))
        waves = header.wave1, header.wave2, header.wave3, header.wave4, header.wave5
        self.name_channels([f"{wave} nm" if wave > 0 else None for wave in waves], sizes["C"])
        if extended and (header.n_ints, header.n_floats) == _WITH_TIME_STAMPS:
            planes = (self._axes.flat_position(0, 0, time, 0) for time in range(self.timepoints))
            self.frame_interval = seconds(mean_step([extended.frame(plane).timeStampSeconds for plane in planes]), "s")

    def _open_mrc(self) -> None:
        with mrcfile.open(self.path, header_only=True, permissive=True) as file:
            header = file.header
            self._stored = mrcfile.utils.data_dtype_from_header(header)
        self.shape = int(header.nz), int(header.ny), int(header.nx)
        self._axes, self._start = Axes(self.path, [Z], [self.shape[0]]), _HEADER_BYTES + int(header.nsymbt)
        raw = header.tobytes()
        if self._stored == np.int8 and raw[_IMOD_STAMP] == b"IMOD" and not raw[_IMOD_FLAGS_AT] & _IMOD_SIGNED:
            self._stored = np.dtype(np.uint8)

        # The cell is measured in angstroms along the specimen's axes, which the file's may run along in any order.
        cells = zip(header.cella.item(), (header.mx, header.my, header.mz), strict=True)
        angstroms = {axis: float(f"{cell / max(count, 1):.6g}") for axis, (cell, count) in enumerate(cells, 1)}
        order = [int(header.maps), int(header.mapr), int(header.mapc)]
        steps = [angstroms[axis] for axis in (order if sorted(order) == [1, 2, 3] else (3, 2, 1))]
        if steps[1:] != [1, 1]:
            self.spacing = Spacing(*(micrometres(step, "angstrom") for step in steps))

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        offset, size = (
            self._start + self._axes.flat_position(z, channel, time, 0) * self._plane_bytes,
            self.dtype.itemsize,
        )
        return RawPlane(offset, self._stored, self.shape[2] * size, size).read(self.path, rows, columns)
