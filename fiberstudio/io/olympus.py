"""Olympus FluoView: an OIF with its folder of TIFFs, or an OIB, which holds the same in one file."""

import re
import threading
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

import numpy as np
from oiffile import OifFile, SettingsFile
from tifffile import TiffFile

from fiberstudio.core.volume import Color, Spacing
from fiberstudio.io.limits import check_piece
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import Parts
from fiberstudio.io.units import micrometres, seconds

# Such as s_C001Z012T003.tif, where L counts wavelengths. A reference image has a dash in its name.
_PLANE = re.compile(r"(?:^|_)((?:[A-Z]\d+)+)\.tif$", re.IGNORECASE)
_NO_DYE = ("none", "(null)", "")


def _names(file: OifFile) -> list[str]:
    """oiffile would take brackets in a folder's name for a pattern."""
    return list(file.glob()) if file.is_oib else list(map(str, Path(f"{file.filename}.files").iterdir()))


def _stream(file: OifFile, name: str) -> BinaryIO:
    return file.open_file(name) if file.is_oib else Path(name).open("rb")


def _planes(file: OifFile) -> dict[str, dict[str, int]]:
    """The name of each plane, and its number along each axis."""
    found = {
        name: _PLANE.search(PureWindowsPath(name).name) for name in _names(file) if not Path(name).name.startswith("._")
    }
    return {
        name: {axis.upper(): int(number) for axis, number in re.findall(r"(\D)(\d+)", match[1])}
        for name, match in found.items()
        if match
    }


def _step(settings: SettingsFile, code: str) -> tuple[float | None, str | None]:
    """Along the axis with this letter, and its unit. A time series that runs as fast as it can has no interval."""
    axes = (section for name, section in settings.items() if re.fullmatch(r"Axis \d+ Parameters Common", name))
    axis: dict[str, Any] = next((axis for axis in axes if axis.get("AxisCode") == code), {})
    steps = axis.get("MaxSize", 0) - 1
    if steps < 1:
        return None, None
    span = float(axis.get("EndPosition", 0)) - float(axis.get("StartPosition", 0))
    return axis.get("Interval") or span / steps, axis.get("PixUnit")


class FluoViewVolume(PlaneVolume):
    _file: OifFile | None = None

    @classmethod
    def parts(cls, path: Path) -> Parts:
        folder = path.with_name(f"{path.name}.files")
        return Parts([path, *sorted(folder.glob("*.[tT][iI][fF]"))] if path.suffix.lower() == ".oif" else [path])

    def _open(self, series: int) -> None:
        self._lock = threading.Lock()
        file = self._file = OifFile(self.path)
        planes = _planes(file)
        self.choose_series([""] * bool(planes), series)
        for part in self.parts(self.path).pixels:
            self.watch(part)

        places = {
            name: (at.get("Z", 1), (at.get("L", 1), at.get("C", 1)), at.get("T", 1)) for name, at in planes.items()
        }
        channels = sorted({channel for _, channel, _ in places.values()})
        self._planes = {(z - 1, channels.index(channel), time - 1): name for name, (z, channel, time) in places.items()}
        depth, _, self.timepoints = (max(numbers) + 1 for numbers in zip(*self._planes, strict=True))
        with _stream(file, next(iter(planes))) as stream, TiffFile(stream) as tiff:
            page = tiff.pages.first
            self.shape, self.dtype = (depth, page.imagelength, page.imagewidth), np.dtype(page.dtype)
        check_piece(self.path, self.shape[1:], self.dtype)
        self.keep_whole_timepoints(
            lambda time: all((*place, time) in self._planes for place in np.ndindex(depth, len(channels)))
        )
        self._describe(file, [detector for _, detector in channels])

    def _describe(self, file: OifFile, detectors: list[int]) -> None:
        settings = file.mainfile
        image = settings.get("Reference Image Parameter", {})
        y, x = (micrometres(image.get(f"{side}ConvertValue"), image.get(f"{side}Unit")) for side in ("Height", "Width"))
        if x and y:  # The rows of a line scan are times.
            self.spacing = Spacing(micrometres(*_step(settings, "Z")) if self.shape[0] > 1 else None, y, x)
        self.frame_interval = seconds(*_step(settings, "T"))
        dyes = [str(settings.get(f"Channel {number} Parameters", {}).get("DyeName", "")) for number in detectors]
        names = [None if dye.lower() in _NO_DYE else dye for dye in dyes]
        self.name_channels(names, len(names), [_color(file, number) for number in detectors])

    def _decode(self, name: str) -> np.ndarray:
        assert self._file
        with self._lock, _stream(self._file, name) as stream, TiffFile(stream) as tiff:
            return tiff.pages.first.asarray().reshape(1, *self.shape[1:])

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        if (name := self._planes.get((z, channel, time))) is None:
            raise self.never_recorded(z, channel, time)
        return self.decoded_window(name, partial(self._decode, name), 0, rows, columns)

    def close(self) -> None:
        super().close()
        if self._file:
            self._file.close()


def _color(file: OifFile, detector: int) -> Color | None:
    """The brightest entry of the detector's lookup table, which has blue first."""
    for name in (name for name in _names(file) if name.endswith(f"s_LUT{detector}.lut")):
        table = SettingsFile(_stream(file, name), name).get("ColorLUTData", ())
        if len(table):
            blue, green, red, _ = table[-1].tolist()
            return red, green, blue
    return None
