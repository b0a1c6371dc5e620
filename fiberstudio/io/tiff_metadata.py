"""Voxel size, channels and frame interval, from a TIFF's own tags and from ImageJ's and Zeiss's additions."""

from typing import Any

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPage

from fiberstudio.core.volume import Color, Spacing
from fiberstudio.io.tiff_stack import Description
from fiberstudio.io.units import mean_step, micrometres, seconds

_TAG_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}


def _is_print_setting(pixel: float) -> bool:
    """Screens and printers: anything under 500 dots an inch, and the round figures above."""
    dpi = 25400 / pixel
    return dpi < 499 or any(abs(dpi - usual) < 0.5 for usual in (500, 600, 720, 800, 1000, 1200, 2400))


def _pixel_size(page: TiffPage, tag: str, unit: str | None) -> float | None:
    resolution = page.tags.valueof(tag, 0)
    pixels, units = resolution[:2] if isinstance(resolution, tuple) else (resolution, 1)
    size = micrometres(units / pixels, unit) if pixels else None
    return None if size and unit in ("inch", "inches", "cm") and _is_print_setting(size) else size


def _describe_lsm(lsm: dict[str, Any]) -> Description:
    channels = lsm.get("ChannelColors") or {}
    return Description(
        Spacing(*(micrometres(lsm[f"VoxelSize{axis}"], "m") for axis in "ZYX")),
        channels.get("ColorNames", []),
        [(red, green, blue) for red, green, blue, _ in channels.get("Colors", [])],
        seconds(lsm.get("TimeIntervall") or mean_step(lsm.get("TimeStamps", [])), "s"),
    )


def _imagej_z_step(imagej: dict[str, Any], unit: str | None) -> float | None:
    """ImageJ leaves `spacing` out of a stack when it is 1. Only in micrometres is that likely to be a real step."""
    unit = imagej.get("zunit", unit)
    if "spacing" in imagej:
        return micrometres(imagej["spacing"], unit)
    other_planes = imagej.get("channels", 1) * imagej.get("frames", 1)
    slices = imagej.get("slices", imagej.get("images", 1) // max(other_planes, 1))
    return 1.0 if slices > 1 and micrometres(1, unit) == 1 else None


def _imagej_colors(imagej: dict[str, Any], page: TiffPage) -> list[Color | None]:
    """The brightest entry of each lookup table."""
    if "LUTs" in imagej:
        tables = np.reshape(imagej["LUTs"], (-1, 3, 256))
    else:
        tables = page.colormap[None] >> 8 if imagej and page.colormap is not None else np.empty((0, 3, 1))
    return [(int(red), int(green), int(blue)) for red, green, blue in tables[..., -1]]


def describe(tiff: TiffFile, page: TiffPage) -> Description:
    if lsm := tiff.lsm_metadata:
        return _describe_lsm(lsm)
    imagej = tiff.imagej_metadata or {}
    unit = imagej.get("unit", _TAG_UNITS.get(page.resolutionunit))
    x, y = _pixel_size(page, "XResolution", unit), _pixel_size(page, "YResolution", imagej.get("yunit", unit))
    labels = imagej.get("Labels", [])
    one_label_a_channel = isinstance(labels, list) and len(labels) == imagej.get("channels")
    return Description(
        Spacing(_imagej_z_step(imagej, unit) if x else None, y, x),
        [label.partition("\n")[0] for label in labels] if one_label_a_channel else [],
        _imagej_colors(imagej, page),
        seconds(imagej.get("finterval"), imagej.get("tunit", "s")),
        is_measured=bool(imagej),
    )
