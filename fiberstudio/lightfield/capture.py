"""A capture as it was read, and cutting it into views."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Identity
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing, Volume
from fiberstudio.lightfield.calibration import Calibration, extract_views
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.settings import MAX_VOXELS, LightFieldSettings, parse_disparities
from fiberstudio.lightfield.survey import without_round_stop
from fiberstudio.lightfield.views import LightField, grid_positions, usual_grid


@dataclass(frozen=True)
class Lenslets:
    """A calibration with its white frame."""

    calibration: Calibration
    white: np.ndarray | None = None
    white_source: Identity | None = None
    """The file that the white frame came from."""

    def fits(self, shape: tuple[int, ...]) -> bool:
        centers = np.array(self.calibration.centers_px)
        shapes = {self.calibration.frame_shape, None if self.white is None else self.white.shape}
        is_inside = bool(((centers >= 0) & (centers < shape)).all())
        return shapes <= {None, shape} and is_inside and self.calibration.pitch_px < 1.1 * min(shape)

    def with_optics(self, optics: Optics) -> "Lenslets":
        """The scale is kept with the grid. Of what the calibration knew, only what is not given anew stays."""
        if not any(optics.scales()):
            return self
        pixel, depth = optics.scales().or_else(self.calibration.optics.scales())
        kept = optics.model_dump(include=set(Optics.model_fields)) | {"pixel_size": pixel, "depth_scale": depth}
        return replace(self, calibration=self.calibration.changed(optics=kept))


@dataclass(frozen=True)
class Capture:
    """What was read, before it is cut into views."""

    name: str
    planes: np.ndarray
    """float32 (plane, y, x): one camera frame, the views, or a focal stack."""
    path: Path | None = None
    spacing: Spacing = UNKNOWN_SPACING
    channel: int = 1
    """The one that was read, counted from 1."""
    timepoints: int = 1
    """How many the file has."""

    @property
    def frame_shape(self) -> tuple[int, int] | None:
        """None unless it is a single camera frame."""
        return (self.planes.shape[1], self.planes.shape[2]) if len(self.planes) == 1 else None

    @property
    def label(self) -> str:
        return str(self.path or self.name)


def read_channels(
    volume: Volume, settings: LightFieldSettings, count: int | None, *, is_frame: bool = False
) -> tuple[np.ndarray, int]:
    """(channel, plane, y, x), and the number of time points.

    `count` views that were saved along the time or channel axis become planes. If the volume `is_frame` for certain,
    its planes are time points.
    """
    depth, channels, times = volume.shape[0], len(volume.channels), volume.timepoints
    is_paged = is_frame and times == 1
    moments = list(range(times)) if count == depth * times else [0 if is_paged else settings.time - 1]
    times = depth if is_paged else times // len(moments)
    planes = slice(settings.time - 1, settings.time) if is_paged else slice(0, depth)
    if np.prod(volume.shape[1:], dtype=float) * (planes.stop - planes.start) * channels > MAX_VOXELS:
        raise InputError(f"{volume.path}: it has over {MAX_VOXELS:,} pixels, too many for a light field. Crop it.")
    if (settings.channel or 1) > channels or settings.time > times:
        raise InputError(f"{volume.path}: it has {channels} channel(s) and {times} time point(s). Choose among those.")
    wanted, box = [settings.channel - 1] if settings.channel else range(channels), (planes, slice(None), slice(None))
    stacks = np.stack([np.concatenate([volume.read(box, channel=c, time=t) for t in moments]) for c in wanted])
    is_spread = count == depth * len(stacks)
    return stacks.swapaxes(0, 1).reshape(1, -1, *volume.shape[1:]) if is_spread else stacks, times


def most_contrast(channels: np.ndarray) -> int:
    return int(np.argmax([np.nan_to_num(channel[:, ::3, ::3]).std() for channel in channels]))


def ready_stack(capture: Capture, settings: LightFieldSettings) -> np.ndarray:
    """The planes of a capture that is a focal stack already, with its gaps filled."""
    count = len(capture.planes)
    if count < 2 or (settings.disparity and len(parse_disparities(settings.disparity)) != count):
        raise InputError(f"{capture.label}: its {count} plane(s) are not a focal stack of that range. Check both.")
    finite = np.isfinite(capture.planes)
    return np.where(finite, capture.planes, capture.planes.min(where=finite, initial=0))


def _views_of_frame(capture: Capture, lenslets: Lenslets) -> LightField:
    frame, calibration = capture.planes[0], lenslets.calibration
    if not lenslets.fits(frame.shape):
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


def planes_as_field(stack: np.ndarray) -> LightField:
    """Some planes of a focal stack, for the looks that are otherwise taken at views."""
    planes = stack[:: len(stack) // 7 + 1]
    return LightField.of(planes, np.zeros((len(planes), 2)))
