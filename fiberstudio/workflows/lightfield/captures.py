"""Reading a light field: a camera frame, a stack or folder of views, or a ready focal stack."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import UNKNOWN_SPACING
from fiberstudio.io import is_volume_path, open_volume
from fiberstudio.io.identity import identify
from fiberstudio.io.inputs import natural_order
from fiberstudio.io.source import volume_name
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.lightfield.calibration import load_calibration, write_calibration
from fiberstudio.lightfield.capture import Capture, Lenslets, most_contrast, read_channels
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.lightfield.views import grid_positions, usual_grid

_DEFAULTS = LightFieldSettings()
_WHITE = ".white.tif"


def _pictures(path: Path) -> list[Path]:
    """None, unless `path` is a plain folder."""
    is_folder = path.is_dir() and not is_volume_path(path)
    return sorted(filter(is_volume_path, path.iterdir()), key=natural_order) if is_folder else []


def _view_files(folder: Path, count: int | None) -> list[Path]:
    """The one series of numbered pictures that can be the views; a depth map or a white frame may lie beside them."""
    series: dict[str, list[Path]] = defaultdict(list)
    for file in _pictures(folder):
        series[re.sub(r"\d+", "#", file.name.casefold())].append(file)
    fitting = [files for files in series.values() if (len(files) == count if count else usual_grid(len(files)))]
    if len(fitting) != 1:
        raise InputError(
            f"{folder}: it holds {'several' if fitting else 'no'} series of {count or '7, 9, 19, 25 or so'} numbered "
            "pictures. Give the views a folder of their own, numbered in row order, and name their grid."
        )
    return fitting[0]


def capture_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() and not is_volume_path(path) else volume_name(path)


def is_named_white(file: Path) -> bool:
    return bool(re.search("white|flat|calib", file.name, re.IGNORECASE))


def is_known_white(file: Path, lenslets: Lenslets | None) -> bool:
    """The copy beside a calibration, or the original of this one's. Only a file that is named so is read."""
    if file.name.endswith(_WHITE):
        return True
    if not lenslets or lenslets.white is None or not is_named_white(file):
        return False
    try:
        return np.array_equal(read_frame(file), lenslets.white)
    except InputError:
        return False  # The batch reports it, and goes on with the others.


def holds_frames(path: Path, lenslets: Lenslets | None = None) -> bool:
    """A folder of camera frames. By their names alone, seven or nine of them would pass for the views of one."""
    if not (files := _pictures(path)):
        return False
    from fiberstudio.lightfield.calibrate import shows_views  # Slow to load.

    try:
        first = read_capture(files[0])
    except InputError:
        return False  # Other files may lie beside the views.
    shape = first.frame_shape
    return bool(shape and ((lenslets and lenslets.fits(shape)) or shows_views(first.planes[0])))


def frames_in(path: Path, lenslets: Lenslets | None) -> list[Path]:
    """A frame, or the frames of a folder without the white frame."""
    if not path.is_dir() or is_volume_path(path):
        return [path]
    if not (frames := [file for file in _pictures(path) if not is_known_white(file, lenslets)]):
        raise InputError(f"{path}: it holds no frames. Name the frames, or their folder.")
    return frames


def read_capture(
    path: Path, settings: LightFieldSettings = _DEFAULTS, *, is_frame: bool = False, progress: Progress = SILENT
) -> Capture:
    """The pages of a file that `is_frame` for certain are time points."""
    count = len(grid_positions(settings.grid)) if settings.grid else None
    is_views = path.is_dir() and not is_volume_path(path) and not settings.focal_stack
    files, parts = _view_files(path, count) if is_views else [path], []
    for file in files:
        progress.check()
        with open_volume(file, expects_slices=True) as volume:
            part, times = read_channels(volume, settings, None if is_views else count, is_frame=is_frame)
            spacing, name = volume.spacing, capture_name(path) if is_views else volume.name
        parts.append(part)
        if is_views and part.shape != (len(parts[0]), 1, *parts[0].shape[2:]):
            raise InputError(
                f"{file}: it is not one picture of the size of {files[0].name}. Move it out of the folder."
            )
    channels = np.concatenate(parts, axis=1)
    chosen = most_contrast(channels)
    if len(channels) > 1 and not np.array_equal(channels[0], channels[1]):
        progress.note(f"{name}: channel {chosen + 1} has the most contrast and is used.")
    return Capture(name, channels[chosen].astype(np.float32), path, spacing, settings.channel or chosen + 1, times)


def read_frame(path: Path, settings: LightFieldSettings = _DEFAULTS) -> np.ndarray:
    """One camera frame; the mean, if several exposures were stacked."""
    return read_capture(path, settings).planes.mean(axis=0)


def find_lenslets(frame: np.ndarray, name: str, *, progress: Progress = SILENT) -> Lenslets:
    from fiberstudio.lightfield.calibrate import calibrate  # Its libraries take half a second to load.

    progress.update(0, "Finding the lenslets")
    found = calibrate(frame, name)
    calibration = found.calibration
    progress.note(
        f"{name}: {len(calibration.centers_px)} whole views on a {calibration.lattice} grid, "
        f"pitch {calibration.pitch_px:.2f} px, turned by {calibration.rotation_deg:.2f} degrees. {found.doubt}".strip()
    )
    return Lenslets(calibration, frame if found.is_white else None)


def lenslets_of(capture: Capture, settings: LightFieldSettings, *, progress: Progress = SILENT) -> Lenslets | None:
    """Found in the capture itself, if it is a frame."""
    if not capture.frame_shape or settings.grid:
        return None
    return Lenslets(find_lenslets(capture.planes[0], capture.label, progress=progress).calibration)


def save_lenslets(lenslets: Lenslets, path: Path) -> None:
    """The white frame goes beside the calibration, as NAME.white.tif."""
    path.parent.mkdir(parents=True, exist_ok=True)
    white_name = None
    if (white := lenslets.white) is not None:
        white_name = path.stem + _WHITE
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
    return Lenslets(calibration, read_frame(white), identify(white))
