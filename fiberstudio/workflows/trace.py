"""Finding and tracing the fibers of a prepared volume, block by block."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from fiberstudio.core.field import FIELD_CELL, MUSCLE
from fiberstudio.core.memory import release_freed_memory
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Tracing
from fiberstudio.core.sarcomeres import Sarcomeres, concatenated
from fiberstudio.core.tiles import (
    WHOLE,
    Answer,
    Block,
    Box,
    Shape,
    blocks,
    box_between,
    box_shape,
    box_start,
    box_within,
    clip_box,
    core_count,
    grow_box,
    parallel_map,
)
from fiberstudio.export.notes import BLURRED
from fiberstudio.filters.picture import Picture
from fiberstudio.io.identity import identify
from fiberstudio.metrics.sarcomeres import is_biased_by_blur, why_not_sarcomeres
from fiberstudio.tracing.chains import BlockChains, chains_in_block
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.lines import Lines
from fiberstudio.tracing.muscle_field import MuscleField, sure_share
from fiberstudio.tracing.ridges import CONTEXT
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.sheets import with_sheets
from fiberstudio.tracing.stripes import MARGIN as STRIPE_MARGIN
from fiberstudio.tracing.stripes import bounds_of, lines_in, measure_stripes
from fiberstudio.tracing.trace import as_recorded, network_of, sarcomeres_of, whole_lines
from fiberstudio.workflows.centerlines import Finder
from fiberstudio.workflows.prepared import Prepared

BLOCK_VOXELS = 64 * 2**20
THUMBNAIL_SIDE = 1500
THUMBNAIL_CELLS = 40e6
LARGEST_CELL = 32
LONGEST_GAP = 100.0
PREVIEW_CONTEXT = 96
"""Working pixels traced around a preview, so that fibers which leave it are joined as in the full run."""


def trace(prepared: Prepared, *, box: Box = WHOLE, progress: Progress = SILENT) -> Tracing:
    """With a `box` of input voxels, only that part is traced, and the record's recipe leaves out the rest."""
    started = time.perf_counter()
    volume, grid, frame, finder = prepared.volume, prepared.grid, prepared.frame, Finder.of(prepared)
    settings, todo = trace_settings(prepared), _blocks(prepared, box)
    picture = Picture(grid, thumbnail_cell(prepared), with_muscle=bool(finder.model))
    area = box_between(box_start(todo[0].core), (part.stop for part in todo[-1].core))
    muscle = (
        MuscleField.over(area, prepared.z_step) if finder.describer and prepared.recipe.striation_period != 0 else None
    )
    work = partial(_trace_block, finder=finder, settings=settings, picture=picture, muscle=muscle)
    with finder.model.sharing_cores(_workers(todo)) if finder.model else nullcontext():
        parts = _on_blocks(work, todo, progress.part(0, 0.8))
    # Before linking, which needs the memory that the waves' evidence takes.
    muscle = muscle and muscle.corrected()
    del work
    found = time.perf_counter()
    lines = whole_lines(parts, settings, progress.part(0.8, 0.88))
    sarcomeres = Sarcomeres() if finder.model else None
    if muscle:
        progress.update(0.88, "Following the muscle")
        # A model without a field decides the fibers by itself.
        lines = with_sheets(lines, muscle, settings) if finder.model is finder.describer else lines
        release_freed_memory()
        measure = partial(_measure_block, prepared=prepared, lines=lines, bounds=bounds_of(lines), muscle=muscle)
        sarcomeres = concatenated(_on_blocks(measure, todo, progress.part(0.9, 0.97)))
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


def _workers(todo: list[Block]) -> int:
    return min(len(todo), max(2, min(core_count() // 2, 4)), core_count())


def _on_blocks(work: Callable[[Block, Progress], Answer], todo: list[Block], progress: Progress) -> list[Answer]:
    shares = _Shares(todo, progress)
    return list(parallel_map(lambda index: work(todo[index], shares.of(index)), range(len(todo)), _workers(todo)))


class _Shares:
    """One progress for blocks that run side by side."""

    def __init__(self, todo: list[Block], progress: Progress) -> None:
        self._sizes = np.array([math.prod(box_shape(block.core)) for block in todo], float)
        self._done, self._progress = np.zeros(len(todo)), progress

    def of(self, index: int) -> Progress:
        def report(fraction: float, stage: str) -> None:
            self._done[index] = fraction
            self._progress.update(float(self._done @ self._sizes / self._sizes.sum()), stage)

        return Progress(report, stop=self._progress.stop)


def trace_settings(prepared: Prepared) -> TraceSettings:
    recipe, (z_step, _, pixel) = prepared.recipe, prepared.voxel
    settings = TraceSettings(prepared.frame.planar, z_step / pixel, recipe.threshold, from_mask=recipe.from_mask)
    return replace(
        settings,
        drops_stubs=recipe.min_length is None and not recipe.from_mask,
        min_length=settings.min_length if recipe.min_length is None else recipe.min_length / pixel,
        max_gap=settings.max_gap if recipe.max_gap is None else min(recipe.max_gap / pixel, LONGEST_GAP),
    )


def thumbnail_cell(prepared: Prepared) -> int:
    """A power of two, so that blocks hold whole cells."""
    shape = prepared.grid.shape
    needed = max(max(shape[1:]) / THUMBNAIL_SIDE, math.sqrt(math.prod(shape) / THUMBNAIL_CELLS), 1)
    return min(2 ** math.ceil(math.log2(needed)), LARGEST_CELL)


def _blocks(prepared: Prepared, box: Box) -> list[Block]:
    """Blocks of about equal size, since a sliver would pay for as much context as a whole one."""
    shape, side = prepared.grid.shape, prepared.recipe.block_size
    z, y, x = grow_box(prepared.grid.box_to_working(box), (CONTEXT[0], PREVIEW_CONTEXT, PREVIEW_CONTEXT), shape)
    area = box_between(
        (z.start, y.start - y.start % LARGEST_CELL, x.start - x.start % LARGEST_CELL), (z.stop, y.stop, x.stop)
    )
    depth, *extents = box_shape(area)
    height, width = (-(-extent // max(1, round(extent / side)) // LARGEST_CELL) * LARGEST_CELL for extent in extents)
    slices = math.ceil(depth / math.ceil(depth / max(16, BLOCK_VOXELS // (side * side))))
    return blocks(shape, (slices, height, width), (0 if prepared.frame.planar else CONTEXT[0], *CONTEXT[1:]), area)


def _trace_block(
    block: Block,
    progress: Progress,
    *,
    finder: Finder,
    settings: TraceSettings,
    picture: Picture,
    muscle: MuscleField | None,
) -> BlockChains:
    prepared, context, core = finder.prepared, finder.context(block.padded), block.core

    def keep(start: Shape, cells: np.ndarray, plane_at: Callable[[int], np.ndarray]) -> None:
        if muscle and core[0].start <= start[0] < core[0].stop:
            rows, columns = (
                slice((part.start - at) // FIELD_CELL, -((at - part.stop) // FIELD_CELL))
                for part, at in zip(core[1:], start[1:], strict=True)
            )
            muscle.put(
                start[0],
                core[1].start,
                core[2].start,
                cells[:, rows, columns],
                plane_at,
                (rows.start * FIELD_CELL, columns.start * FIELD_CELL),
            )
            picture.put_muscle(start[0], core, sure_share(cells[MUSCLE, rows, columns]))

    progress.update(0, "Finding fibers")
    image = np.ascontiguousarray(prepared.filtered(context))
    ridges = finder.ridges(image, context, block.padded, progress.part(0, 0.9), keep)
    if prepared.is_filtered:
        image = prepared.scaled(context)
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
    chosen = lines_in(bounds, block.core, pitch)
    table = measure_stripes(lines, chosen, muscle, prepared.scaled(around), around, block.core, pitch)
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
