"""The few things that are settled for a whole volume before it is traced: channel, levels, scale and register."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from fiberstudio.core.channel_names import channel_index, channels_called
from fiberstudio.core.errors import InputError
from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import NO_NUCLEI, Recipe
from fiberstudio.core.tiles import WHOLE, Box, clip_box
from fiberstudio.core.volume import Spacing, Volume
from fiberstudio.export.notes import notes_of
from fiberstudio.filters.channels import likeliest_by_name
from fiberstudio.filters.flaws import mark_fill
from fiberstudio.filters.levels import Levels, image_levels, mask_levels, take_sample
from fiberstudio.filters.scale import Likeness, Sizes, mask_shrink, mask_width, slices_to_merge
from fiberstudio.filters.striping import find_striping
from fiberstudio.filters.survey import MOST_VOXELS, survey
from fiberstudio.workflows.looking import (
    best_look,
    beyond_measure,
    blurs_its_stripes,
    look_at,
    register,
    shows_a_grating,
    windows,
    working_grid,
)
from fiberstudio.workflows.prepared import Prepared

FLOOR = 0.4
"""Of the typical fiber's height above its background."""
_TYPICAL_SHARE = 0.75
"""Of the fibers stay under that height. The median would rise in a dim image, which hides the faintest."""
_BRIGHT_SHARE = 0.97
"""Of the fibers stay under the bright level."""
_CEILING = 1.3
"""Times that level."""
_GLANCE_VOXELS = 2**25
_STAGE = "Looking at the volume"


def frame_of(volume: Volume, recipe: Recipe) -> Frame:
    z, y, x = volume.spacing
    if recipe.pixel_size:
        y = x = recipe.pixel_size
    frame = Frame.of(volume.shape, Spacing(recipe.z_step or z, y, x), planar=recipe.mode == "2d")
    if x is None and recipe.z_step:
        return replace(frame, voxel=(recipe.z_step, 1.0, 1.0), z_step_assumed=False)
    return frame


def choose_channel(volume: Volume, recipe: Recipe) -> int:
    """Counted from 0. Also checks that the recipe's time point exists."""
    names, wanted = volume.channels, recipe.channel
    if recipe.time > volume.timepoints:
        raise InputError(f"{volume.name}: there is no time point {recipe.time}. Choose 1 to {volume.timepoints}.")
    if wanted is None:
        likely = likeliest_by_name(names)
        if recipe.nuclei not in (None, NO_NUCLEI):
            nuclei = choose_channel(volume, recipe.changed(channel=recipe.nuclei))
            likely = [index for index in likely if index != nuclei] or likely
        return likely[0] if len(likely) == 1 else max(likely, key=partial(_fibers_shown, volume, recipe))
    if (index := channel_index(names, wanted)) is None:
        listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
        is_shared = isinstance(wanted, str) and channels_called(names, wanted)
        fault = "several channels are named" if is_shared else "there is no channel"
        raise InputError(f"{volume.name}: {fault} {wanted}. Choose one of {listed}.")
    return index


def prepare(volume: Volume, recipe: Recipe, *, progress: Progress = SILENT) -> Prepared:
    started = time.perf_counter()
    progress.update(0, _STAGE)
    native, spots = surveyed(volume, recipe, choose_channel(volume, recipe), progress)
    if not recipe.from_mask:
        whole = clip_box(WHOLE, volume.shape)
        striping = find_striping(native.mended, whole, spots[0], native.levels)
        native = replace(native, striping={(native.channel, recipe.time): striping})
    progress.update(0.5, _STAGE)
    prepared = _sized_mask(native, spots) if recipe.from_mask else _sized_image(native, spots, progress)
    likeness = Likeness()
    if not (prepared.frame.planar or recipe.from_mask):
        progress.update(0.8, _STAGE)
        shifts, likeness = register(prepared, spots, progress)
        prepared = replace(prepared, frame=replace(prepared.frame, shifts=shifts))
    frame, sizes = prepared.frame, prepared.sizes
    shrink = mask_shrink(sizes.width) if recipe.from_mask else sizes.shrink(planar=frame.planar)
    period = sizes.period / shrink if sizes.period and sizes.is_mostly_muscle else None
    z_step = frame.voxel[0] / (prepared.pixel * shrink)
    merge = slices_to_merge(z_step, frame.shape[0], likeness, period)
    # A mask has no noise to tip it over a step, and even groups of slices keep its thin parts more alike.
    merge = recipe.merge_slices or (round(2 * merge) / 2 if recipe.from_mask else merge)
    prepared = replace(prepared, grid=working_grid(frame, shrink, 1.0 if frame.planar else merge))
    notes = notes_of(volume, recipe, frame, prepared.estimates)
    for note in notes:
        progress.note(f"{volume.name}: {note}")
    return replace(prepared, notes=tuple(notes), seconds=time.perf_counter() - started)


def surveyed(
    volume: Volume, recipe: Recipe, channel: int, progress: Progress = SILENT, most_voxels: int = MOST_VOXELS
) -> tuple[Prepared, np.ndarray]:
    """The channel on its own grid with its levels, and (z, y, x) spots where it shows something."""

    def read(box: Box, level: int = 0) -> np.ndarray:
        progress.check()
        return volume.read(box, channel, recipe.time - 1, level)

    def read_without_fill(box: Box) -> np.ndarray:
        recorded = read(box)
        column = recorded.astype(np.result_type(recorded, np.float32))
        for plane, its_recording in zip(column, recorded, strict=True):
            mark_fill(plane, its_recording)
        return column

    found = survey(read, (volume.shape, *volume.coarse_shapes), most_voxels)
    has_fill = found.zeros_are_fill and not recipe.from_mask
    sample = take_sample(read_without_fill if has_fill else read, volume.shape, found.spots)
    depth, grid = volume.shape[0], Grid(volume.shape, volume.shape)
    levels: Levels = (
        mask_levels(sample, volume) if recipe.from_mask else image_levels(sample, depth, recipe.correct_depth)
    )
    return Prepared(
        volume, recipe, channel, frame_of(volume, recipe), levels, grid, zeros_are_fill=has_fill
    ), found.spots


def _fibers_shown(volume: Volume, recipe: Recipe, channel: int) -> float:
    """How much fiber a channel's busy parts show, by area and length. Muscle is what such a file was made for."""
    native, spots = surveyed(volume, recipe.changed(from_mask=False), channel, most_voxels=_GLANCE_VOXELS)
    look = best_look(native, spots[:4], SILENT)
    smooth, muscle = look.covers
    return (smooth + 4 * muscle) * look.length


def _sized_mask(native: Prepared, spots: np.ndarray) -> Prepared:
    given = native.recipe.fiber_width
    masks = (native.scaled(box) > 0 for box in windows(native.grid, spots))
    width = given / native.pixel if given else mask_width(list(masks))
    return replace(native, sizes=Sizes(width))


def _sized_image(native: Prepared, spots: np.ndarray, progress: Progress) -> Prepared:
    recipe, levels = native.recipe, native.levels
    width, period = (size and size / native.pixel for size in (recipe.fiber_width, recipe.striation_period))
    native = replace(native, doubts_stripes=period == 0)
    sizes = Sizes(width, period or None)
    if not (period or (width and period == 0)):
        best = best_look(native, spots, progress)
        if shows_a_grating(native, spots, best):
            native = replace(native, doubts_stripes=True)
            best = best_look(native, spots, progress)
        found = best.sizes
        sizes = replace(found, width=width or found.width, period=found.period if period is None else None)
    look = look_at(native, spots, sizes.shrink(planar=native.frame.planar))
    typical, bright = look.height(_TYPICAL_SHARE), look.height(_BRIGHT_SHARE)
    if not (typical and bright):
        return replace(native, sizes=sizes)
    native = replace(
        native, unmeasurable=beyond_measure(native, spots, look), is_blurred=blurs_its_stripes(native, spots, look)
    )
    typical = max(typical, look.outshining(typical, levels.relative_noise))
    # The fibers set the level: not specks and nuclei, which may be brighter, nor ripples in a black background.
    level = float(np.clip(1.0, bright, 2 * bright))
    levels = replace(levels, bright=levels.background + level * levels.span)
    return replace(native, sizes=sizes, levels=levels, floor=FLOOR * typical / level, ceiling=_CEILING * bright / level)
