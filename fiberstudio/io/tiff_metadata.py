"""Voxel size and channel names, in each dialect of TIFF."""

from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage

from fiberstudio.core.volume import Spacing
from fiberstudio.io.units import micrometres

_TAG_UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}


def _is_print_setting(pixel: float) -> bool:
    """Screens and printers: anything under 500 dots an inch, and the round figures above."""
    dpi = 25400 / pixel
    return dpi < 499 or any(abs(dpi - usual) < 0.5 for usual in (500, 600, 720, 800, 1000, 1200, 2400))


def _pixel_size(page: TiffPage, tag: str, unit: str | None) -> float | None:
    pixels, units = page.tags.valueof(tag, (0, 0))
    size = micrometres(units / pixels, unit) if pixels else None
    return None if size and unit in ("inch", "inches", "cm") and _is_print_setting(size) else size


def _ome_pixels(xml: str, index: int) -> ElementTree.Element:
    """tifffile makes a series only of images that have planes."""
    stored = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    return [pixels for pixels in stored if pixels.find("{*}TiffData") is not None][index]


def describe_series(tiff: TiffFile, index: int) -> tuple[Spacing, list[str | None]]:
    """The voxel size, and as many channel names as the file gives."""
    series = tiff.series[index]
    page = series.keyframe
    if series.kind == "ome":
        pixels = _ome_pixels(tiff.ome_metadata or "", index)
        sizes = ((pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX")
        names = [channel.get("Name") or channel.get("Fluor") for channel in pixels.findall("{*}Channel")]
        return Spacing(*(micrometres(*size) for size in sizes)), names
    if lsm := tiff.lsm_metadata:
        names = (lsm.get("ChannelColors") or {}).get("ColorNames", [])
        return Spacing(*(micrometres(lsm[f"VoxelSize{axis}"], "m") for axis in "ZYX")), names

    imagej = tiff.imagej_metadata or {}
    unit = imagej.get("unit", _TAG_UNITS.get(RESUNIT(page.resolutionunit)))
    x, y = _pixel_size(page, "XResolution", unit), _pixel_size(page, "YResolution", imagej.get("yunit", unit))
    z = micrometres(imagej.get("spacing"), imagej.get("zunit", unit)) if x else None
    labels = imagej.get("Labels")
    one_label_a_channel = isinstance(labels, list) and len(labels) == imagej.get("channels")
    return Spacing(z, y, x), [label.partition("\n")[0] for label in labels or []] if one_label_a_channel else []
