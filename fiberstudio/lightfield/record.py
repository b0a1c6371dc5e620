"""What a light-field result says of how it was made."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from fiberstudio import __version__
from fiberstudio.core.result import Identity
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing
from fiberstudio.lightfield.calibration import Calibration
from fiberstudio.lightfield.optics import Scale
from fiberstudio.lightfield.settings import LightFieldSettings


class ObjectEdit(BaseModel):
    """A correction. It holds a place, not a number, so it outlasts a new threshold or segmentation."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    action: Literal["delete", "split"]
    disparity: float
    y: int
    x: int


class LightFieldRun(BaseModel):
    """The content of a light field's run.json."""

    format_version: Literal[1] = 1
    version: str = __version__
    settings: LightFieldSettings
    """With what was chosen, proposed or assumed filled in."""
    asked: LightFieldSettings | None = None
    """As the user gave them. 0.1.0 did not record that."""
    calibration: Calibration | None = None
    is_grid_given: bool = False
    """Or else it was found in the frame itself."""
    white_frame: Identity | None = None
    input: Identity | None = None
    file_spacing: Spacing = UNKNOWN_SPACING
    """What a ready focal stack says of itself. A frame's pixel size is most often the camera's, and is not used."""
    model_hashes: dict[str, str] = {}
    edits: tuple[ObjectEdit, ...] = ()
    extras: tuple[str, ...] = ()
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def given_grid(self) -> Calibration | None:
        """Whatever its white frame's file was called."""
        return self.calibration.changed(white_frame=None) if self.calibration and self.is_grid_given else None

    @property
    def scale(self) -> Scale:
        settings, stated = self.settings, self.file_spacing
        known = settings.scales().or_else(self.calibration.optics.scales() if self.calibration else Scale())
        depth = settings.z_step / settings.step if settings.z_step else known.depth if settings.disparity else None
        return Scale(known.pixel, depth).or_else(Scale(stated.x, stated.z and stated.z / settings.step))

    @property
    def spacing(self) -> Spacing:
        pixel, depth = self.scale
        return Spacing(depth and depth * self.settings.step, pixel, pixel)
