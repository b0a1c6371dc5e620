"""A first look at a light field: its field stop, its disparities, and the shade and width of its objects."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.evidence import shared_detail
from fiberstudio.lightfield.levels import measure_levels, smoothed
from fiberstudio.lightfield.settings import LightFieldSettings, disparity_step, parse_disparities
from fiberstudio.lightfield.shade import as_bright, darkness
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.views import LightField, disc
from fiberstudio.lightfield.working_grid import round_step

_SIDE = 200
_USUAL_PLANES = 128
_WIDEST_RADIUS = 18.0
"""In pixels: about the widest objects that the shipped networks have seen."""


def without_round_stop(field: LightField) -> LightField:
    """Views that were cut out with their black corners: the stop's edge would pass for objects at disparity 0."""
    radius = min(field.shape) / 2
    if radius < 16:
        return field
    brightest = measure_levels(field).scaled(field).views.max(axis=0)
    rim = disc(field.shape, 0.98 * radius) & ~disc(field.shape, 0.95 * radius)
    beyond = ~disc(field.shape, radius + 2)
    if np.percentile(brightest[beyond], 99.9) > 0.02 or np.mean(brightest[rim] > 0.1) < 0.1:
        return field
    return LightField.of(field.views, field.positions, field.seen & disc(field.shape, 0.98 * radius - 1))


def is_blank(field: LightField) -> bool:
    """Nothing but shading stands out of the noise in any view. Shading alone can be taken for a wide object."""
    inner = ndimage.minimum_filter(field.seen, (1, 21, 21), mode="constant")
    if inner.mean() < 0.2:
        return False
    peaks = np.abs((smoothed(field, 2) - smoothed(field, 5)) * inner).max(axis=(1, 2))
    # Untrimmed, so that rare single photons count as noise. The band lets through 0.11 of it.
    noise = np.diff(np.diff(field.views, axis=1), axis=2)[inner[:, 1:, 1:]].std() / 2
    # A frame that is divided by itself has no noise, and its rounding would count as objects.
    return bool(np.percentile(peaks, 75) <= max(6.5 * 0.11 * noise, 1e-4 * np.abs(field.views).max()))


def occupied_disparities(field: LightField) -> tuple[float, float]:
    """The range in which the views agree on some detail; (0, 0) if they agree on none."""
    binning = -(-max(field.shape) // _SIDE)
    coarse = field.binned(binning)
    levels = measure_levels(coarse)
    reach = int(0.25 * max(coarse.shape))
    disparities = np.arange(-reach, reach + 1) / coarse.baseline
    shifts = Shifts(coarse.positions, disparities, coarse.shape)
    alike, seen, agreement = (
        shared_detail(coarse, shifts, levels, 13),
        shifts.pad(coarse.seen),
        np.empty(shifts.shape, np.float32),
    )

    def compare(rows: slice) -> None:
        agreement[:, rows] = alike(rows) * (shifts.summed(seen, rows) > 0.75 * len(seen))

    shifts.for_bands(compare)
    # A fiber agrees with itself, and so does haze, at any disparity: only a peak in depth counts.
    best = agreement.max(axis=0)
    sure = (best > max(0.8 * best.max(), 0.35)) & (np.maximum(agreement[0], agreement[-1]) < 0.7 * best)
    if not sure.any():
        return 0.0, 0.0
    low, high = np.percentile(disparities[agreement.argmax(axis=0)[sure]], [0.5, 99.5])
    return float(low * binning), float(high * binning)


def propose_disparities(field: LightField) -> str:
    """MIN:MAX:STEP, with room for the objects' thickness and about half a pixel of blur from plane to plane."""
    low, high = occupied_disparities(field)
    spare = 0.15 * (high - low) + (3 + 0.5 * object_radius(field)) / field.baseline
    step = round_step(field.baseline, (high - low + 2 * spare) / _USUAL_PLANES)
    return f"{np.floor((low - spare) / step) * step:g}:{np.ceil((high + spare) / step) * step:g}:{step:g}"


def object_radius(field: LightField) -> float:
    """In pixels: half the typical width of what is lit in the central view; 0 where haze or crowding hides it."""
    central = slice(field.central, field.central + 1)
    view = LightField(field.views[central], field.positions[central], field.seen[central])
    light = smoothed(measure_levels(view).scaled(view))[0]
    lit = light > 0.12
    dark = light[view.seen[0] & ~lit]
    if not lit.any() or dark.size < 0.4 * view.seen.sum() or np.median(dark) > 0.035:
        return 0.0
    return 2.5 * float(np.median(ndimage.distance_transform_edt(lit)[lit]))


def propose_binning(field: LightField) -> int:
    return min(int(object_radius(field) / _WIDEST_RADIUS) + 1, 16)


def widest_range(ranges: Sequence[str]) -> str:
    """One MIN:MAX:STEP that holds them all."""
    step, planes = max(map(disparity_step, ranges)), np.concatenate([parse_disparities(text) for text in ranges])
    low, high = np.floor(planes.min() / step + 1e-6), np.ceil(planes.max() / step - 1e-6)
    return f"{low * step:g}:{high * step:g}:{step:g}"


def usual_threshold(route: str, view_count: int) -> float:
    """Where simulated objects come out at their true volume. Few views leave more doubt around an object."""
    return 0.35 if route != "volume" else 0.45 if view_count < 10 else 0.4


def with_shade(field: LightField, settings: LightFieldSettings, progress: Progress = SILENT) -> LightFieldSettings:
    if settings.shade != "auto":
        return settings
    if is_dark := darkness(field) > 0:
        progress.note("The objects are darker than their background.")
    return settings.model_copy(update={"shade": "dark" if is_dark else "bright"})


def bright_objects(field: LightField, settings: LightFieldSettings) -> LightField:
    return as_bright(field) if with_shade(field, settings).shade == "dark" else field


def with_depths(bright: LightField, settings: LightFieldSettings, progress: Progress = SILENT) -> LightFieldSettings:
    """The range of disparities and the binning, where the user left them open."""
    if settings.disparity is None:
        progress.update(0, "Finding the range of depths")
        settings = settings.model_copy(update={"disparity": propose_disparities(bright)})
        progress.note(f"Disparity {settings.disparity} was chosen from the views.")
    if settings.binning is None:
        settings = settings.model_copy(update={"binning": propose_binning(bright)})
        if settings.binning != 1:
            progress.note(f"The objects are wide, so they are segmented binned by {settings.binning}.")
    return settings
