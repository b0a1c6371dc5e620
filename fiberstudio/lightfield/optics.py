"""The scale of a Fourier light-field microscope in micrometres: measured, or from its lenses."""

from typing import Any, NamedTuple

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Length
from fiberstudio.core.settings import Settings, setting


class Scale(NamedTuple):
    """In micrometres; None where unknown."""

    pixel: float | None = None
    depth: float | None = None
    """Of one pixel of disparity."""

    def or_else(self, other: "Scale") -> "Scale":
        return Scale(self.pixel or other.pixel, self.depth or other.depth)


def _optical(default: float | None, title: str, description: str, group: str = "Optics", **limits: Any) -> Any:
    return setting(default, group, title, description, affects="measures", **limits)


class Optics(Settings):
    """The objective's stop is relayed onto the lenslets, and the sensor lies one focal length behind them."""

    pixel_size: Length | None = _optical(
        None, "Pixel size (µm)", "Width of a pixel in the sample, in micrometres. Default: from the optics.", "Scale"
    )
    depth_scale: Length | None = _optical(
        None, "Depth scale (µm)", "Micrometres of depth for one pixel of disparity. Default: from the optics.", "Scale"
    )
    objective_focal: Length | None = _optical(
        None, "Objective (mm)", "Focal length of the objective in mm: the tube lens's over the magnification."
    )
    lenslet_focal: Length | None = _optical(None, "Lenslet (mm)", "Focal length of a lenslet in mm.")
    lenslet_pitch: Length | None = _optical(None, "Pitch (mm)", "Distance between lenslets in mm.")
    camera_pixel: Length | None = _optical(None, "Camera pixel (µm)", "Width of a pixel on the sensor in micrometres.")
    relay: Length = _optical(
        1.0, "Relay", "Magnification from the objective's stop to the lenslets: second over first lens."
    )
    refractive_index: float = _optical(1.0, "Refractive index", "Of the medium around the sample.", ge=1, le=3)

    def scales(self) -> Scale:
        """What was given outright comes before what follows from the lenses."""
        given = Scale(self.pixel_size, self.depth_scale)
        if not any((self.objective_focal, self.lenslet_focal, self.lenslet_pitch, self.camera_pixel)):
            return given
        if not (self.objective_focal and self.lenslet_focal and self.lenslet_pitch and self.camera_pixel):
            raise SettingError("The optics need all of objective_focal, lenslet_focal, lenslet_pitch and camera_pixel.")
        focal = self.objective_focal * self.relay
        pixel = self.camera_pixel * focal / self.lenslet_focal
        return given.or_else(Scale(pixel, pixel * self.refractive_index * focal / self.lenslet_pitch))
