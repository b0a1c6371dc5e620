"""Where the views lie on the sensor, and cutting them out."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from scipy import ndimage

from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.files import atomic_path
from fiberstudio.lightfield.levels import smoothed
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.views import MAX_VIEWS, LightField, disc

Pixels = Annotated[float, Field(ge=4, le=20000)]
_DIMMEST_FLAT = 0.25
"""Where the white frame is darker than this share of its usual level, correcting it would only raise the noise."""


class Calibration(BaseModel):
    """The content of a calibration file. Only `pitch_px` and `centers_px` are needed."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    pitch_px: Pixels
    centers_px: tuple[tuple[float, float], ...] = Field(min_length=2, max_length=MAX_VIEWS)
    """(y, x) of each whole view, in row order; 0 is the centre of the first pixel."""
    lattice: Literal["hexagonal", "square"] | None = None
    rotation_deg: float = 0.0
    """Of the rows, counter-clockwise as displayed."""
    radius_px: Pixels | None = None
    """Of a round view. Without it, views are round on a hexagonal lattice and fill a square one."""
    frame_shape: tuple[int, int] | None = None
    white_frame: str | None = None
    """The file for flat-field correction, beside this one."""
    optics: Optics = Optics()
    uncertainty_px: Annotated[float, Field(ge=0)] | None = None
    """How far the pitch, and with it disparity 0, may be off. None if the views' edges showed all round."""

    @model_validator(mode="after")
    def _views_apart(self) -> Self:
        if not 0.8 < self._distances().min() < 1.2:
            raise ValueError("neighbouring centers_px must lie about pitch_px apart")
        return self

    def _distances(self) -> np.ndarray:
        points = np.array(self.centers_px) @ [1j, 1] / self.pitch_px
        return np.abs(points[:, None] - points)[np.triu_indices(len(points), 1)]

    @property
    def middle(self) -> np.ndarray:
        """The central lenslet, or the point between the central four of an even grid. Volumes are seen from it."""
        centers = np.array(self.centers_px)
        distances = np.linalg.norm(centers - centers.mean(axis=0), axis=1)
        return centers[distances.argmin()] if distances.min() < 0.45 * self.pitch_px else centers.mean(axis=0)

    @property
    def doubt(self) -> str:
        if not self.uncertainty_px:
            return ""
        return (
            f"Too little of the views' edges shows: the pitch, and with it disparity 0, may be up to "
            f"{self.uncertainty_px:g} px off. Shapes and distances in depth hold. A white frame gives the grid exactly."
        )

    @property
    def aperture(self) -> float | None:
        """The radius of a view, or None if it is square."""
        has_diagonals = (np.abs(self._distances() - np.sqrt(2)) < 0.1).any()
        return self.radius_px or (None if has_diagonals or self.lattice == "square" else self.pitch_px / 2)

    def adjusted(self, middle: tuple[float, float], pitch: float, rotation_deg: float) -> "Calibration":
        """The same views on a grid that is moved, scaled and turned."""
        scale = pitch / self.pitch_px
        turn = scale * np.exp(-1j * np.radians(rotation_deg - self.rotation_deg))
        points = (np.array(self.centers_px) - self.middle) @ [1j, 1] * turn + complex(middle[1], middle[0])
        return self.changed(
            pitch_px=pitch,
            centers_px=[(point.imag, point.real) for point in points],
            rotation_deg=rotation_deg,
            radius_px=self.radius_px and self.radius_px * scale,
        )

    def changed(self, **fields: object) -> "Calibration":
        return Calibration.model_validate({**self.model_dump(), **fields})


def load_calibration(path: Path) -> Calibration:
    try:
        return Calibration.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise InputError(
            f"{path}: not a calibration ({describe(error)}). Make one with `fiberstudio lightfield calibrate`."
        ) from None


def write_calibration(calibration: Calibration, path: Path) -> None:
    with atomic_path(path) as draft:
        draft.write_text(calibration.model_dump_json(indent=2) + "\n", "utf-8")


def _cut(frame: np.ndarray, calibration: Calibration, order: int = 3) -> np.ndarray:
    """(view, y, x) around each centre. Cubic splines keep the sharpness, and the noise, of the pixels."""
    side = round(calibration.pitch_px)
    source = ndimage.spline_filter(frame, order, np.float32, "nearest") if order > 1 else frame
    mode = "nearest" if order > 1 else "grid-constant"
    corners = np.array(calibration.centers_px) - (side - 1) / 2
    return np.stack(
        [
            ndimage.affine_transform(source, np.eye(2), corner, (side, side), np.float32, order, mode, prefilter=False)
            for corner in corners
        ]
    )


def extract_views(frame: np.ndarray, calibration: Calibration, white: np.ndarray | None = None) -> LightField:
    """The views of a float32 frame, flat-field corrected if there is a white frame."""
    finite = np.isfinite(frame)
    views = _cut(np.where(finite, frame, 0), calibration)
    seen = _cut(finite.astype(np.float32), calibration, order=1) > 0.999
    if calibration.aperture:
        # The stop's own edge stands still in every view, and would be taken for an object at disparity 0.
        seen &= disc(views.shape[1:], 0.99 * calibration.aperture - 1)
    positions = (np.array(calibration.centers_px) - calibration.middle) / calibration.pitch_px
    if white is not None:
        unlit = finite & (white < _DIMMEST_FLAT * np.percentile(white, 99))
        dark, white_dark = (np.median(each[unlit]) if unlit.mean() > 0.01 else 0 for each in (frame, white))
        # Smoothed across the stop's edge, the flat would fall there, and leave a bright ring in every view.
        flat = smoothed(LightField.of(_cut(white - white_dark, calibration, order=1), positions, seen))
        flat /= max(np.percentile(flat, 75), 1e-30)
        seen &= flat > _DIMMEST_FLAT
        views = (views - dark) / np.maximum(flat, _DIMMEST_FLAT)
    return LightField.of(views, positions, seen)
