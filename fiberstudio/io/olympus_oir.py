"""Olympus OIR files, with the numbered files that continue a large one. The steps of a spectral scan are channels."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
from oirfile import OirFile

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Spacing
from fiberstudio.io.limits import check_piece
from fiberstudio.io.planes import PlaneVolume
from fiberstudio.io.source import Parts
from fiberstudio.io.units import mean_step, micrometres, seconds

logging.getLogger("oirfile").addHandler(logging.NullHandler())


class OirVolume(PlaneVolume):
    @classmethod
    def parts(cls, path: Path) -> Parts:
        with OirFile(path) as file:
            return Parts([path, *map(Path, file.companion_files)])

    def _open(self, series: int) -> None:
        # oirfile reads only whole images, and fills what is missing with zeros, so we take its map of the planes.
        with OirFile(self.path) as file:
            self.choose_series([""] * bool(file.sizes), series)
            if "Y" not in file.sizes:
                raise InputError(f"{self.path}: it is a line scan, and has no picture. Choose an x-y scan.")
            sizes, coordinates, self.dtype = file.sizes, file.coords, file.dtype
            stored, detectors = file._pixel_map, file._get_ordered_channel_guids()
            names = {channel.id: channel.name for channel in file.channels}
            self._files = [self.path, *map(Path, file.companion_files)]
        for part in self._files:
            self.watch(part)
        self.shape, self.timepoints = (sizes.get("Z", 1), sizes["Y"], sizes["X"]), sizes.get("T", 1)
        check_piece(self.path, self.shape[1:], self.dtype)

        first_time, first_step, first_z, _ = map(min, zip(*stored, strict=True))
        self._planes = {
            (z - first_z, (step - first_step) * len(detectors) + detectors.index(detector), time - first_time): blocks
            for (time, step, z, detector), blocks in stored.items()
            if sum(length for _, _, length in blocks) >= sizes["Y"] * sizes["X"] * self.dtype.itemsize
        }
        listed = [names.get(detector) for detector in detectors] * sizes.get("L", 1)
        self.name_channels(listed, len(listed))
        self.keep_whole_timepoints(
            lambda time: all((*place, time) in self._planes for place in np.ndindex(self.shape[0], len(listed)))
        )
        self.spacing = Spacing(*(micrometres(mean_step(coordinates.get(axis, ())), "um") for axis in "ZYX"))
        self.frame_interval = seconds(mean_step(coordinates.get("T", ())), "s")

    def _decode(self, blocks: list[tuple[int, int, int]]) -> np.ndarray:
        data = b"".join(
            np.fromfile(self._files[file], np.uint8, length, offset=offset).tobytes() for file, offset, length in blocks
        )
        return np.frombuffer(data, self.dtype, self.shape[1] * self.shape[2]).reshape(1, *self.shape[1:])

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        if (blocks := self._planes.get((z, channel, time))) is None:
            raise self.never_recorded(z, channel, time)
        return self.decoded_window((z, channel, time), partial(self._decode, blocks), 0, rows, columns)
