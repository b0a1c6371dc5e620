"""Finding and tracing the fibers of a prepared volume, block by block."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from fiberstudio.core.field import FIELD_CELL, MUSCLE
from fiberstudio.core.grid import Grid
from fiberstudio.core.memory import release_freed_memory
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Tracing
from fiberstudio.core.sarcomeres import Sarcomeres, concatenated
from fiberstudio.core.tiles import (
    WHOLE,
    Block,
    Box,
    Shape,
    box_between,
    box_shape,
    box_start,
    box_within,
    clip_box,
    grow_box,
)
from fiberstudio.export.notes import BLURRED
from fiberstudio.filters.picture import Picture
from fiberstudio.filters.scale import Likeness, slices_to_merge
from fiberstudio.io.identity import identify
from fiberstudio.metrics.sarcomeres import is_biased_by_blur, why_not_sarcomeres
from fiberstudio.tracing.chains import BlockChains, chains_in_block
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.focus import drop_ghosts, in_focus_shares
from fiberstudio.tracing.lines import WIDTH, Lines
from fiberstudio.tracing.muscle_field import TERRITORY, MuscleField, cells_within, sure_share
from fiberstudio.tracing.refinement import refined
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.sheets import with_sheets
from fiberstudio.tracing.stripes import MARGIN as STRIPE_MARGIN
from fiberstudio.tracing.stripes import bounds_of, measure_stripes
from fiberstudio.tracing.thick import OF_SINGLE_IMAGES, OF_STACKS, Scale, hints_at_thick, with_thick
from fiberstudio.tracing.trace import as_recorded, network_of, sarcomeres_of, whole_lines
from fiberstudio.tracing.waves import WINDOWS
from fiberstudio.workflows.blockwise import LARGEST_CELL, on_blocks, plan_blocks, workers_for
from fiberstudio.workflows.centerlines import Finder
from fiberstudio.workflows.prepared import Prepared

THUMBNAIL_SIDE = 1500
THUMBNAIL_CELLS = 40e6
LONGEST_GAP = 100.0
STEEP_SHORTFALL = 3.0
"""Pixels. To a model, the last slice of a steep fiber looks like its blur."""
SMALL_VOLUME = 2**23
ALL_MUSCLE = 0.9
"""Of the say in the scale. What is thick there is a sheet."""


def trace(prepared: Prepared, *, box: Box = WHOLE, progress: Progress = SILENT) -> Tracing:
    """With a `box` of input voxels, only that part is traced, and the record's recipe leaves out the rest."""
    started = time.perf_counter()
    volume, grid, frame, finder = prepared.volume, prepared.grid, prepared.frame, Finder.of(prepared)
    settings, todo = trace_settings(prepared), plan_blocks(prepared, box)
    picture = Picture(grid, thumbnail_cell(prepared), with_muscle=bool(finder.model))
    area = box_between(box_start(todo[0].core), (part.stop for part in todo[-1].core))
    muscle = (
        MuscleField.over(area, prepared.z_step) if finder.describer and prepared.recipe.striation_period != 0 else None
    )
    parts = _chains(finder, todo, progress.part(0, 0.8), picture, muscle)
    if muscle and prepared.z_step:
        _drop_ghosts(muscle, picture, area)
    # Before linking, which needs the memory that the waves' evidence takes.
    muscle = muscle and refined(muscle)
    found = time.perf_counter()
    has_thick = finder.model is not None and _may_have_thick(prepared, parts)
    lines = whole_lines(parts, settings, progress.part(0.8, 0.86))
    if has_thick:
        for index, scale in enumerate(OF_STACKS if prepared.z_step else OF_SINGLE_IMAGES):
            coarse = _coarse_lines(finder, scale, box, progress.part(0.86 + 0.01 * index, 0.87 + 0.01 * index))
            lines = with_thick(lines, coarse, scale, muscle, settings)
    sarcomeres = Sarcomeres() if finder.model else None
    if muscle:
        progress.update(0.88, "Following the muscle")
        # A model without a field decides the fibers by itself.
        lines = with_sheets(lines, muscle, settings) if finder.model is finder.describer else lines
        release_freed_memory()
        measure = partial(_measure_block, prepared=prepared, lines=lines, bounds=bounds_of(lines), muscle=muscle)
        sarcomeres = concatenated(on_blocks(measure, todo, progress.part(0.9, 0.97)))
        del measure, muscle
    progress.update(0.97, "Finding junctions")
    if not prepared.recipe.from_mask:
        as_recorded(lines, settings, 1 / prepared.gains, prepared.levels.background)
    network = network_of(lines, settings, grid, frame)
    del lines
    unmeasurable = dict(prepared.unmeasurable)
    if sarcomeres and prepared.is_blurred and is_biased_by_blur(sarcomeres):
        sarcomeres, unmeasurable["sarcomeres"], unmeasurable["amount"] = Sarcomeres(), BLURRED, BLURRED
    if sarcomeres and (doubt := why_not_sarcomeres(sarcomeres, frame)):
        sarcomeres, unmeasurable["sarcomeres"] = Sarcomeres(), doubt
    reasons = dict.fromkeys(unmeasurable.values())
    for reason in reasons:
        progress.note(f"{volume.name}: {reason}")
    network = connect(network)
    run = RunRecord(
        recipe=_limited_to(prepared, box),
        estimates=prepared.estimates,
        input=identify(volume.path) if volume.path else None,
        model_hash=finder.model.card.sha256 if finder.model else None,
        refiner_hash=finder.refiner.card.sha256 if finder.refiner else None,
        device=finder.model.device.name if finder.model else "cpu",
        precision=finder.model.precision if finder.model else None,
        timings={"prepare": prepared.seconds, "find": found - started, "link": time.perf_counter() - found},
        notes=(*prepared.notes, *reasons),
        unmeasurable=unmeasurable,
    )
    return Tracing(volume.name, network, picture.thumbnail, run, sarcomeres=sarcomeres)


def _chains(
    finder: Finder,
    todo: list[Block],
    progress: Progress,
    picture: Picture | None = None,
    muscle: MuscleField | None = None,
) -> list[BlockChains]:
    work = partial(
        _trace_block, finder=finder, settings=trace_settings(finder.prepared), picture=picture, muscle=muscle
    )
    with finder.model.sharing_cores(workers_for(todo)) if finder.model else nullcontext():
        return on_blocks(work, todo, progress)


def _drop_ghosts(muscle: MuscleField, picture: Picture, area: Box) -> None:
    if muscle.evidence[..., WINDOWS].any():
        shares = in_focus_shares(muscle.evidence, muscle.z_step)
        drop_ghosts(muscle.cells[..., TERRITORY], FIELD_CELL, shares)
        drop_ghosts(picture.muscle_in(area), picture.side, shares)


def _may_have_thick(prepared: Prepared, parts: list[BlockChains]) -> bool:
    """A large volume is read again only if its crests hint at thick fibers."""
    if prepared.sizes.period and prepared.sizes.striated > ALL_MUSCLE:
        return False
    crests = (rows for part in parts for rows in (part.whole.lines.rows, part.loose_rows))
    return math.prod(prepared.grid.shape) < SMALL_VOLUME or hints_at_thick(crests)


def _coarse_lines(finder: Finder, scale: Scale, box: Box, progress: Progress) -> Lines:
    """The fibers that show on a coarser grid, in the pixels of the finder's own."""
    fine = finder.prepared
    z, y, x = fine.grid.step
    merge = slices_to_merge(fine.z_step / scale.shrink, fine.grid.shape[0], Likeness()) if fine.z_step else 1
    grid = Grid.shrunk(fine.frame.shape, (z * merge, y * scale.shrink, x * scale.shrink))
    coarse = replace(fine, grid=grid, floor=fine.floor * scale.floor)
    settings = trace_settings(coarse)
    from_afar = replace(finder, prepared=coarse, pixels_viewed=round(finder.pixels_viewed / scale.shrink**2))
    lines = whole_lines(_chains(from_afar, plan_blocks(coarse, box), progress), settings)
    places = fine.grid.to_working(coarse.grid.to_input(lines.rows[:, :3] / (settings.slice_pitch, 1, 1)))
    lines.rows[:, :3] = places * (trace_settings(fine).slice_pitch, 1, 1)
    lines.rows[:, WIDTH] *= scale.shrink
    return lines


def trace_settings(prepared: Prepared) -> TraceSettings:
    recipe, (z_step, _, pixel) = prepared.recipe, prepared.voxel
    settings = TraceSettings(prepared.frame.planar, z_step / pixel, recipe.threshold, from_mask=recipe.from_mask)
    return replace(
        settings,
        steep_shortfall=STEEP_SHORTFALL,
        drops_stubs=recipe.min_length is None and not recipe.from_mask,
        min_length=settings.min_length if recipe.min_length is None else recipe.min_length / pixel,
        max_gap=settings.max_gap if recipe.max_gap is None else min(recipe.max_gap / pixel, LONGEST_GAP),
    )


def thumbnail_cell(prepared: Prepared) -> int:
    """A power of two, so that blocks hold whole cells."""
    shape = prepared.grid.shape
    needed = max(max(shape[1:]) / THUMBNAIL_SIDE, math.sqrt(math.prod(shape) / THUMBNAIL_CELLS), 1)
    return min(2 ** math.ceil(math.log2(needed)), LARGEST_CELL)


def _trace_block(
    block: Block,
    progress: Progress,
    *,
    finder: Finder,
    settings: TraceSettings,
    picture: Picture | None,
    muscle: MuscleField | None,
) -> BlockChains:
    prepared, context, core = finder.prepared, finder.context(block.padded), block.core

    def keep(start: Shape, cells: np.ndarray, plane_at: Callable[[int], np.ndarray]) -> None:
        if muscle and picture and core[0].start <= start[0] < core[0].stop:
            muscle.put(start, cells, plane_at, core)
            picture.put_muscle(start[0], core, sure_share(cells[MUSCLE][cells_within(core, start)]))

    progress.update(0, "Finding fibers")
    image = np.ascontiguousarray(prepared.filtered(context))
    ridges = finder.ridges(image, context, block.padded, progress.part(0, 0.9), keep)
    if prepared.is_filtered:
        image = prepared.scaled(context)
    if picture:
        picture.put_image(core, image[box_within(core, context)])
    chains = chains_in_block(ridges, block, image, context, settings, progress)
    progress.update(1, "Finding fibers")
    return chains


def _measure_block(
    block: Block, progress: Progress, *, prepared: Prepared, lines: Lines, bounds: np.ndarray, muscle: MuscleField
) -> Sarcomeres:
    """The image is read a second time, since the lines in sheets are known only once all of the field is."""
    progress.update(0, "Measuring sarcomeres")
    if (extent := muscle.extent_in(block.core)) is None:
        return Sarcomeres()
    pitch, grid = trace_settings(prepared).slice_pitch, prepared.grid
    around = grow_box(
        extent, (0 if prepared.frame.planar else STRIPE_MARGIN // 4, STRIPE_MARGIN, STRIPE_MARGIN), grid.shape
    )
    table = measure_stripes(lines, bounds, muscle, prepared.scaled, around, block.core, pitch)
    progress.update(1, "Measuring sarcomeres")
    return sarcomeres_of(table, grid, prepared.frame)


def _limited_to(prepared: Prepared, box: Box) -> Recipe:
    recipe, shape = prepared.recipe, prepared.frame.shape
    z, y, x = clip_box(box, shape)
    if box_shape((z, y, x))[1:] != shape[1:]:
        top, bottom, left, right = y.start - 0.5, y.stop - 0.5, x.start - 0.5, x.stop - 0.5
        far = 2.0 * max(shape)
        sides = [(-far, top, -far, far), (bottom, far, -far, far), (-far, far, -far, left), (-far, far, right, far)]
        around = [Region(points=((a, c), (a, d), (b, d), (b, c)), exclude=True) for a, b, c, d in sides]
        recipe = recipe.changed(regions=(*recipe.regions, *around))
    if z.stop - z.start != shape[0]:
        first = max(z.start + 1, recipe.first_slice or 1)
        recipe = recipe.changed(first_slice=first, last_slice=max(first, min(z.stop, recipe.last_slice or z.stop)))
    return recipe
