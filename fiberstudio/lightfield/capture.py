"""A capture as it was read, and cutting it into views."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing, Volume
from fiberstudio.lightfield.calibration import Calibration, extract_views
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.settings import MAX_VOXELS, LightFieldSettings
from fiberstudio.lightfield.survey import without_round_stop
from fiberstudio.lightfield.views import LightField, grid_positions, usual_grid


@dataclass(frozen=True)
class Lenslets:
    """A calibration with its white frame."""

    calibration: Calibration
    white: np.ndarray | None = None

    def fits(self, frame: np.ndarray) -> bool:
        centers = np.array(self.calibration.centers_px)
        shapes = {self.calibration.frame_shape, None if self.white is None else self.white.shape}
        is_inside = bool(((centers >= 0) & (centers < frame.shape)).all())
        return shapes <= {None, frame.shape} and is_inside and self.calibration.pitch_px < 1.1 * min(frame.shape)

    def with_optics(self, optics: Optics) -> "Lenslets":
        """The lenses are kept with the grid, if they are known."""
        lenses = optics.model_dump(include=set(Optics.model_fields))
        return replace(self, calibration=self.calibration.changed(optics=lenses)) if optics.scales() else self


@dataclass(frozen=True)
class Capture:
    """What was read, before it is cut into views."""

    name: str
    planes: np.ndarray
    """float32 (plane, y, x): one camera frame, the views, or a focal stack."""
    path: Path | None = None
    spacing: Spacing = UNKNOWN_SPACING

    @property
    def label(self) -> str:
        return str(self.path or self.name)


def read_channels(volume: Volume, settings: LightFieldSettings, count: int | None) -> np.ndarray:
    """(channel, plane, y, x). Views that were saved along the time or channel axis become planes."""
    depth, channels, times = volume.shape[0], len(volume.channels), volume.timepoints
    if np.prod(volume.shape, dtype=float) * channels > MAX_VOXELS:
        raise InputError(f"{volume.path}: it has over {MAX_VOXELS:,} pixels, too many for a light field. Crop it.")
    if (settings.channel or 1) > channels or settings.time > times:
        raise InputError(f"{volume.path}: it has {channels} channel(s) and {times} time point(s). Choose among those.")
    moments = range(times) if count == depth * times else [settings.time - 1]
    wanted = [settings.channel - 1] if settings.channel else range(channels)
    stacks = np.stack([np.concatenate([volume.read(channel=c, time=t) for t in moments]) for c in wanted])
    return stacks.swapaxes(0, 1).reshape(1, -1, *volume.shape[1:]) if count == depth * len(stacks) else stacks


def _views_of_frame(capture: Capture, lenslets: Lenslets) -> LightField:
    frame, calibration = capture.planes[0], lenslets.calibration
    if not lenslets.fits(frame):
        raise InputError(
            f"{capture.label}: the calibration was made for a frame of another size than its "
            f"{frame.shape[1]} x {frame.shape[0]} pixels. Calibrate with the same camera settings."
        )
    return extract_views(frame, calibration, lenslets.white)


def _views_of_stack(capture: Capture, grid: str | None, progress: Progress) -> LightField:
    views = capture.planes
    named = grid or usual_grid(len(views))
    if named is None:
        raise InputError(f"{capture.label}: name the grid of its {len(views)} views, or say that it is a focal stack.")
    positions = grid_positions(named)
    if len(views) != len(positions):
        raise InputError(
            f"{capture.label}: it holds {len(views)} picture(s), but the grid {named} has {len(positions)} views. "
            "Name the right grid; for a single camera frame, name none."
        )
    if not grid:
        progress.note(f"{capture.name}: its {len(views)} pictures are taken as the views of a {named} grid, by rows.")
    return without_round_stop(LightField.of(views, positions))


def light_field(
    capture: Capture, settings: LightFieldSettings, lenslets: Lenslets | None, *, progress: Progress = SILENT
) -> LightField:
    """The views of a capture. A single frame needs its `lenslets`."""
    if settings.grid or not lenslets:
        field = _views_of_stack(capture, settings.grid, progress)
    elif len(capture.planes) > 1:
        raise InputError(f"{capture.label}: a calibration is for a single frame, not a stack. Name a grid instead.")
    else:
        field = _views_of_frame(capture, lenslets)
    if min(field.shape) < 8:
        raise InputError(f"{capture.label}: views of under 8 pixels a side are too small. Check the grid.")
    return field
