"""Leica LIF files. Each tile of each image is a series; the steps of a wavelength sweep are channels."""

import logging
from typing import NamedTuple

import numpy as np
from liffile import LifFile, LifImage

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Spacing
from fiberstudio.io.axes import CHANNEL, SERIES, TIME, Axes, Z
from fiberstudio.io.planes import RGB, PlaneVolume
from fiberstudio.io.raw import RawPlane
from fiberstudio.io.source import damaged
from fiberstudio.io.units import micrometres

logging.getLogger("liffile").addHandler(logging.NullHandler())

_X, _Y, _Z, _TIME, _EMISSION, _EXCITATION = 1, 2, 3, 4, 5, 9
_ROLES = {_Z: Z, _TIME: TIME, _EMISSION: CHANNEL, _EXCITATION: CHANNEL}
_DESCRIPTION = "Data/Image/ImageDescription"


class _Dimension(NamedTuple):
    size: int
    stride: int
    """In bytes."""
    origin: float = 0.0
    step: float = 0.0
    unit: str = ""


def _dimensions(image: LifImage) -> dict[int, _Dimension]:
    found = {}
    for element in image.xml_element.findall(f"{_DESCRIPTION}/Dimensions/DimensionDescription"):
        size, stride, kind = (int(element.attrib[name]) for name in ("NumberOfElements", "BytesInc", "DimID"))
        step = float(element.attrib["Length"]) / (size - 1) if size > 1 else 0.0
        found[kind] = _Dimension(size, stride, float(element.attrib["Origin"]), step, element.attrib["Unit"])
    return found


def _outer(dimensions: dict[int, _Dimension]) -> dict[int, _Dimension]:
    return {kind: dimension for kind, dimension in dimensions.items() if kind not in (_X, _Y)}


class LifVolume(PlaneVolume):
    def _open(self, series: int) -> None:
        with LifFile(self.path) as file:
            names: list[str] = []
            choices: list[tuple[LifImage, Axes, int]] = []
            for image in file.images:
                if isinstance(image, LifImage) and image.memory_block.size:
                    outer = _outer(_dimensions(image))
                    roles = [_ROLES.get(kind, SERIES) for kind in outer]
                    axes = Axes(self.path, roles, [dimension.size for dimension in outer.values()])
                    names += axes.series_names(image.path)
                    choices += [(image, axes, tile) for tile in range(axes.count(SERIES))]
                    if image.memory_block.offset + image.memory_block.size > self.path.stat().st_size:
                        raise damaged(self.path, f"the pixels of {image.name} lie past its end")
            image, self._axes, self._tile = choices[self.choose_series(names, series)]
            self._describe(image)

    def _describe(self, image: LifImage) -> None:
        dimensions = _dimensions(image)
        if not {_X, _Y} <= dimensions.keys():
            raise InputError(f"{self.path}: {image.name} is not an x-y scan. Choose another series.")
        self._y, self._x, self._outer = dimensions[_Y], dimensions[_X], _outer(dimensions)
        self.shape = self._axes.count(Z), self._y.size, self._x.size
        self.dtype, self.timepoints = image.dtype, self._axes.count(TIME)
        steps = (dimensions.get(kind, _Dimension(1, 0)) for kind in (_Z, _Y, _X))
        self.spacing = Spacing(*(micrometres(dimension.step, dimension.unit) for dimension in steps))

        detectors = image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
        if is_colour := sorted(detector.get("ChannelTag", "0") for detector in detectors) == ["1", "2", "3"]:
            detectors.sort(key=lambda detector: detector.attrib["ChannelTag"])
        self._starts = [image.memory_block.offset + int(detector.attrib["BytesInc"]) for detector in detectors]
        colours = RGB if is_colour else [detector.get("LUTName", "") for detector in detectors]
        names = [
            f"{colour if len(colours) > 1 else ''} {self._wavelengths(sweep)}"
            for sweep in range(self._axes.count(CHANNEL))
            for colour in colours
        ]
        self.name_channels(names, len(names))

        extent = sum((dimension.size - 1) * dimension.stride for dimension in dimensions.values())
        if max(self._starts) + extent >= image.memory_block.offset + image.memory_block.size:
            raise damaged(self.path, f"{image.name} holds fewer pixels than its header says")

    def _wavelengths(self, sweep: int) -> str:
        steps = zip(self._outer.items(), self._axes.position(0, sweep, 0, 0), strict=True)
        metres = [axis.origin + index * axis.step for (kind, axis), index in steps if _ROLES.get(kind) == CHANNEL]
        return ", ".join(f"{wavelength * 1e9:.0f} nm" for wavelength in metres)

    def window(self, z: int, rows: slice, columns: slice, channel: int, time: int, level: int) -> np.ndarray:
        sweep, detector = divmod(channel, len(self._starts))
        position = zip(self._axes.position(z, sweep, time, self._tile), self._outer.values(), strict=True)
        offset = self._starts[detector] + sum(index * dimension.stride for index, dimension in position)
        return RawPlane(offset, self.dtype, self._y.stride, self._x.stride).read(self.path, rows, columns)
