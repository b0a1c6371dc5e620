"""Reading a light field: a camera frame, a stack or folder of views, or a ready focal stack."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import UNKNOWN_SPACING, Spacing, Volume
from fiberstudio.io import is_volume_path, open_volume
from fiberstudio.io.inputs import natural_order
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.lightfield.calibrate import calibrate
from fiberstudio.lightfield.calibration import Calibration, extract_views, load_calibration, write_calibration
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.settings import MAX_VOXELS, LightFieldSettings
from fiberstudio.lightfield.survey import without_round_stop
from fiberstudio.lightfield.views import LightField, grid_positions, usual_grid

_DEFAULTS = LightFieldSettings()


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


def _view_files(folder: Path, count: int | None) -> list[Path]:
    """The one series of numbered pictures that can be the views; a depth map or a white frame may lie beside them."""
    series: dict[str, list[Path]] = defaultdict(list)
    for file in sorted(filter(is_volume_path, folder.iterdir()), key=natural_order):
        series[re.sub(r"\d+", "#", file.name.casefold())].append(file)
    fitting = [files for files in series.values() if (len(files) == count if count else usual_grid(len(files)))]
    if len(fitting) != 1:
        raise InputError(
            f"{folder}: it holds {'several' if fitting else 'no'} series of {count or '7, 9, 19, 25 or so'} numbered "
            "pictures. Give the views a folder of their own, numbered in row order, and name their grid."
        )
    return fitting[0]


def _read_channels(volume: Volume, settings: LightFieldSettings, count: int | None) -> np.ndarray:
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


def read_capture(path: Path, settings: LightFieldSettings = _DEFAULTS, *, progress: Progress = SILENT) -> Capture:
    count = len(grid_positions(settings.grid)) if settings.grid else None
    is_views = path.is_dir() and not is_volume_path(path) and not settings.focal_stack
    files, parts = _view_files(path, count) if is_views else [path], []
    for file in files:
        progress.check()
        with open_volume(file) as volume:
            parts.append(_read_channels(volume, settings, None if is_views else count))
            spacing, name = volume.spacing, path.resolve().name if is_views else volume.name
        if is_views and parts[-1].shape != (len(parts[0]), 1, *parts[0].shape[2:]):
            raise InputError(
                f"{file}: it is not one picture of the size of {files[0].name}. Move it out of the folder."
            )
    channels = np.concatenate(parts, axis=1)
    chosen = int(np.argmax([np.nan_to_num(channel[:, ::3, ::3]).std() for channel in channels]))
    if len(channels) > 1 and not np.array_equal(channels[0], channels[1]):
        progress.note(f"{name}: channel {chosen + 1} has the most contrast and is used.")
    return Capture(name, channels[chosen].astype(np.float32), path, spacing)


def read_frame(path: Path, settings: LightFieldSettings = _DEFAULTS) -> np.ndarray:
    """One camera frame; the mean, if several exposures were stacked."""
    return read_capture(path, settings).planes.mean(axis=0)


def find_lenslets(frame: np.ndarray, name: str, *, progress: Progress = SILENT) -> Lenslets:
    progress.update(0, "Finding the lenslets")
    found = calibrate(frame, name)
    calibration = found.calibration
    progress.note(
        f"{name}: {len(calibration.centers_px)} whole views on a {calibration.lattice} grid, "
        f"pitch {calibration.pitch_px:.2f} px, turned by {calibration.rotation_deg:.2f} degrees. {found.doubt}".strip()
    )
    return Lenslets(calibration, frame if found.is_white else None)


def save_lenslets(lenslets: Lenslets, path: Path) -> None:
    """The white frame goes beside the calibration, as NAME.white.tif."""
    path.parent.mkdir(parents=True, exist_ok=True)
    white_name = None
    if (white := lenslets.white) is not None:
        white_name = f"{path.stem}.white.tif"
        shape = (1, white.shape[0], white.shape[1])
        write_tiff(path.with_name(white_name), [white], shape, np.float32, UNKNOWN_SPACING, compression="zlib")
    write_calibration(lenslets.calibration.changed(white_frame=white_name), path)


def load_lenslets(path: Path, *, progress: Progress = SILENT) -> Lenslets:
    calibration = load_calibration(path)
    if not calibration.white_frame:
        return Lenslets(calibration)
    white = path.parent / Path(calibration.white_frame).name
    if not white.exists():
        progress.note(f"{white} is not beside its calibration, so uneven lighting is not corrected.")
        return Lenslets(calibration)
    return Lenslets(calibration, read_frame(white))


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
