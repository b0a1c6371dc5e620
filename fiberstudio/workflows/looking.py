"""The shipped model's first looks at a few windows of a volume, which settle its scale and its register."""

import math
from dataclasses import replace

import numpy as np

from fiberstudio.core.contrast import equalize, local_levels
from fiberstudio.core.field import MODEL_WIDTH
from fiberstudio.core.frame import SQUARE_WITHIN, Frame, Shifts
from fiberstudio.core.grid import Grid
from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Unmeasurable
from fiberstudio.core.tiles import Box, box_between, box_shape, parallel_map
from fiberstudio.export.notes import SATURATED, TOO_DIM
from fiberstudio.filters.registration import (
    detail_of,
    directions_of,
    shifts_of,
    slice_powers,
    slice_steps,
    without_slant,
)
from fiberstudio.filters.scale import CLOSER_LOOK, Likeness, Look
from fiberstudio.filters.sharpness import is_blurred
from fiberstudio.filters.shot_noise import local_noise
from fiberstudio.project.models import find_model
from fiberstudio.tracing.waves import measured_waves
from fiberstudio.workflows.centerlines import single_answer
from fiberstudio.workflows.prepared import Prepared

_WINDOW = 320
_PIXELS_LOOKED_AT = 2**20
_FIRST_LOOKS = (2.0, 4.0, 8.0)
"""Shrinks beside 1. Stripes of any period are then near the model's own in one of the looks."""
_PLAINLY_MUSCLE = 0.25
_VANISHED = 0.2
_SMALLEST_SIDE = 64
_ROUNDS = 3
_SETTLED = 0.04
_FIRST_FLOOR = 0.15
"""Of a window's highest local spread, while the fibers' brightness is not yet known."""
_FIRST_CEILING = 1.5
"""Of the bright level. Glaring debris would otherwise set that spread, and dim the fibers."""
_LIT_SHARE = 0.97
"""Of the pixels are less noisy than those on fibers."""
_KEEPS_NOISE_WHITE = 1.6
"""A shrink. Any less, or enlarging, smooths the noise, and it would be underrated."""
_MOST_DRAWS = 8
_COLUMN_SIDE = 256
_COLUMN_VOXELS = 2**24


def working_grid(frame: Frame, shrink: float, merge: float = 1.0) -> Grid:
    """Working pixels are square. `shrink` counts in the shorter side of the input's."""
    _, y, x = frame.voxel
    sides = (min(y, x) / y, min(y, x) / x) if abs(x / y - 1) > SQUARE_WITHIN else (1.0, 1.0)
    return Grid.shrunk(frame.shape, (merge, shrink * max(sides[0], 0.25), shrink * max(sides[1], 0.25)))


def windows(grid: Grid, spots: np.ndarray, side: int = _WINDOW, pixels: float = _PIXELS_LOOKED_AT) -> list[Box]:
    """Working boxes of one slice around the first spots. A slice that is small enough is taken whole."""
    extent = np.array(grid.shape[1:])
    size = extent if extent.prod() <= pixels / min(grid.shape[0], 4) else np.minimum(extent, side)
    corners = np.column_stack([spots[:, 0], (spots[:, 1:] / grid.step[1:] - size / 2).clip(0, extent - size)])
    distinct = list(dict.fromkeys(map(tuple, corners.astype(int))))[: max(round(pixels / size.prod()), 2)]
    return [box_between(corner, np.add(corner, (1, *size))) for corner in distinct]


def look_at(native: Prepared, spots: np.ndarray, shrink: float, *, halved: bool = False) -> Look:
    """With `halved`, noise is added as if half of the light had been recorded."""
    view, random = replace(native, grid=working_grid(native.frame, shrink)), np.random.default_rng(0)

    def look(box: Box) -> Look:
        plane = view.scaled(box)[0]
        if halved:
            sigmas = np.maximum(local_noise(plane), native.levels.relative_noise / shrink)
            plane += sigmas * random.standard_normal(plane.shape, np.float32)
        equalized, ridge, cells = _answer(native, plane)
        return Look.of(shrink, plane, ridge, cells, measured_waves(equalized, cells))

    # A coarse window takes longer to read.
    boxes = windows(view.grid, spots, pixels=_PIXELS_LOOKED_AT / max(shrink / 1.5, 1) ** 2)
    if halved:
        # In a small image, a single draw of the noise would decide.
        boxes *= min(math.ceil(_PIXELS_LOOKED_AT / sum(math.prod(box_shape(box)) for box in boxes)), _MOST_DRAWS)
    return Look.pooled([look(box) for box in boxes])


def best_look(native: Prepared, spots: np.ndarray, progress: Progress) -> Look:
    """The look at the scale where the fibers have the size that the model knows best."""
    look = first = closer = fullest = look_at(native, spots, 1.0)
    longest = first.length
    for shrink in _FIRST_LOOKS:
        progress.check()
        if min(native.frame.shape[1:]) < _SMALLEST_SIDE * shrink or look.covers[1] > _PLAINLY_MUSCLE:
            break
        coarser = look_at(native, spots, shrink)
        if coarser.explains_more_than(look, longest) and not coarser.has_chance_stripes(closer):
            look = coarser
        # Step by step, since from much further away cell bodies add to the fibers.
        if fullest is closer and coarser.shows_more_fibers_than(closer):
            fullest = coarser
        longest, closer = max(longest, coarser.length), coarser
    if look is not first:
        refined = _refined(native, spots, look, progress)
        # What showed from afar may have been chance, and is then gone on a closer look.
        if refined.explains_more_than(first, first.length):
            return refined
    return _refined(native, spots, fullest, progress)


def shows_a_grating(native: Prepared, spots: np.ndarray, look: Look) -> bool:
    """Whether this look's stripes are parallel fibers: by the pixel size, or else by being straight and thin."""
    if not (period := look.sizes.period):
        return False
    if native.pixel_um:
        return not look.sizes.could_be_muscle(native.pixel_um)
    doubting = replace(native, doubts_stripes=True)
    return (
        look.is_straight
        and look_at(doubting, spots, 1.0).sizes.are_thin_beside(period)
        # Ragged stripes stay muscle whatever the model is told.
        and look_at(doubting, spots, look.shrink).covers[1] < _VANISHED * look.covers[1]
    )


def _refined(native: Prepared, spots: np.ndarray, look: Look, progress: Progress) -> Look:
    for _ in range(_ROUNDS):
        progress.check()
        shrink = look.sizes.judged_at(planar=native.frame.planar)
        if abs(math.log(shrink / look.shrink)) < _SETTLED:
            break
        closer = look_at(native, spots, shrink)
        if look.covers[1] > _PLAINLY_MUSCLE > 2 * closer.covers[1]:
            return look
        if shrink < look.shrink <= CLOSER_LOOK * shrink and look.shows_more_fibers_than(closer):
            return look
        if not (closer.sizes.width or closer.sizes.period):
            return look if look.shrink == 1 else closer
        look = closer
    return look


def beyond_measure(native: Prepared, spots: np.ndarray, look: Look) -> dict[Unmeasurable, str]:
    """What the image that gave this look is too dim or too saturated to tell."""
    levels = native.levels
    reasons: dict[Unmeasurable, str] = {}
    if _is_too_dim(native, spots, look):
        reasons["amount"] = TOO_DIM
    # Resampling would round off the flat tops.
    if (
        levels.noise
        and levels.saturated_share
        and (look if look.shrink == 1 else look_at(native, spots, 1.0)).is_clipped
    ):
        reasons["brightness"] = SATURATED
    return reasons


def _is_too_dim(native: Prepared, spots: np.ndarray, look: Look) -> bool:
    noise = native.levels.relative_noise
    shrink = min(1.0, max(look.shrink, _KEEPS_NOISE_WHITE), key=lambda each: abs(math.log(each / look.shrink)))
    if not look.sizes.is_mostly_muscle:
        # Smooth fibers on a bright cell drown in its shot noise. Stripes repeat, and bear far more.
        view = replace(native, grid=working_grid(native.frame, shrink))
        sigmas = [local_noise(view.scaled(box)[0]) for box in windows(view.grid, spots)]
        noise = max(noise, shrink * float(np.quantile(sigmas, _LIT_SHARE)))
    if not look.is_near_noise(noise):
        return False
    plain = look if look.shrink == shrink else look_at(native, spots, shrink)
    return plain.fades_in(look_at(native, spots, shrink, halved=True))


def blurs_its_stripes(native: Prepared, spots: np.ndarray, look: Look) -> bool:
    sizes, view = look.sizes, replace(native, grid=working_grid(native.frame, look.shrink))
    if not (sizes.period and sizes.is_mostly_muscle) or look.has_specks:
        return False
    return is_blurred([view.scaled(box)[0] for box in windows(view.grid, spots)[:4]], sizes.period / look.shrink)


def register(native: Prepared, spots: np.ndarray, progress: Progress) -> tuple[Shifts, Likeness]:
    """Each slice's shift, and how alike the slices are."""
    depth, shrink = native.frame.shape[0], max(native.sizes.shrink(planar=False), 1)
    view = replace(native, grid=Grid.shrunk(native.frame.shape, (1, shrink, shrink)))
    from_above = Grid((1, *view.grid.input_shape[1:]), (1, *view.grid.shape[1:]))
    boxes = windows(from_above, spots * (0, 1, 1), _COLUMN_SIDE, min(_COLUMN_VOXELS / depth, 4 * _COLUMN_SIDE**2))
    columns = [view.scaled((slice(0, depth), *box[1:])) for box in boxes]
    details = list(parallel_map(lambda column: detail_of(column, MODEL_WIDTH), columns))
    progress.check()
    steps, likeness = slice_steps(details, view.grid.step[2])
    if steps.any():
        moving = np.flatnonzero(steps.any(axis=1))
        pairs = [
            (z, detail[z], detail[z + 1], _directions(native, column[z]))
            for z in moving[np.argsort(-likeness[moving])[:6]]
            for column, detail in zip(columns, details, strict=True)
        ]
        z_step = native.frame.voxel[0] / (native.pixel * shrink)
        steps = without_slant(steps, pairs, view.grid.step[2], z_step, striped=native.sizes.is_mostly_muscle)
    _, (ends,) = slice_steps([detail[:: depth - 1] for detail in details], view.grid.step[2])
    powers = slice_powers(details)
    alike = Likeness(float(np.quantile(likeness, 0.75)), ends, tuple((powers / powers.max()).tolist()))
    return shifts_of(steps * view.grid.step[1:]), alike


def _answer(native: Prepared, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The equalized plane, its centerline map and its field."""
    from fiberstudio.nn.predict import load_predictor

    model = load_predictor(find_model("default"), native.recipe.device)
    levels = local_levels(plane[None], planar=True, ceiling=_FIRST_CEILING)
    equalized = equalize(plane, levels.floored(_FIRST_FLOOR * levels.spread.max()), 0)
    return equalized, *single_answer(model, native.doubts_stripes, equalized)


def _directions(native: Prepared, plane: np.ndarray) -> np.ndarray:
    equalized, ridge, cells = _answer(native, plane)
    if native.sizes.is_mostly_muscle:
        # A slice through a tilted layer shows only a few stripes, which alone look like fibers.
        ridge[:] = 0
    return directions_of(ridge, cells, measured_waves(equalized, cells)[0])[: plane.shape[0], : plane.shape[1]]
