"""From the lenses of a Fourier light-field microscope to micrometres."""

from pydantic import BaseModel, ConfigDict

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Length, setting


class Optics(BaseModel):
    """The objective's stop is relayed onto the lenslets, and the sensor lies one focal length behind them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    objective_focal: Length | None = setting(
        None, "Optics", "Objective (mm)", "Focal length of the objective in mm: the tube lens's over the magnification."
    )
    lenslet_focal: Length | None = setting(None, "Optics", "Lenslet (mm)", "Focal length of a lenslet in mm.")
    lenslet_pitch: Length | None = setting(None, "Optics", "Pitch (mm)", "Distance between lenslets in mm.")
    camera_pixel: Length | None = setting(
        None, "Optics", "Camera pixel (µm)", "Width of a pixel on the sensor in micrometres."
    )
    relay: Length = setting(
        1.0, "Optics", "Relay", "Magnification from the objective's stop to the lenslets: second over first lens."
    )
    refractive_index: float = setting(1.0, "Optics", "Refractive index", "Of the medium around the sample.", ge=1, le=3)

    def scales(self) -> tuple[float, float] | None:
        """Micrometres across a pixel, and of depth for one pixel of disparity; None if no lens is given."""
        lenses = (self.objective_focal, self.lenslet_focal, self.lenslet_pitch, self.camera_pixel)
        if not any(lenses):
            return None
        if not (self.objective_focal and self.lenslet_focal and self.lenslet_pitch and self.camera_pixel):
            raise SettingError("The optics need all of objective_focal, lenslet_focal, lenslet_pitch and camera_pixel.")
        focal = self.objective_focal * self.relay
        pixel = self.camera_pixel * focal / self.lenslet_focal
        return pixel, pixel * self.refractive_index * focal / self.lenslet_pitch
