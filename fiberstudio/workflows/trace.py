"""Finding and tracing the fibers of a prepared volume, block by block."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.core.tiles import (
    WHOLE,
    Block,
    Box,
    blocks,
    box_between,
    box_shape,
    box_within,
    clip_box,
    core_count,
    grow_box,
    parallel_map,
)
from fiberstudio.filters.resample import cell_means
from fiberstudio.io.identity import identify
from fiberstudio.tracing.chains import BlockChains, chains_in_block
from fiberstudio.tracing.ridges import CONTEXT
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.trace import assemble
from fiberstudio.workflows.centerlines import Finder
from fiberstudio.workflows.prepare import Prepared

BLOCK_VOXELS = 64 * 2**20
THUMBNAIL_SIDE = 1500
THUMBNAIL_CELLS = 40e6
LARGEST_CELL = 32
FEWEST_SARCOMERES = 3
LONGEST_GAP = 100.0
PREVIEW_CONTEXT = 96
"""Working pixels traced around a preview, so that fibers which leave it are joined as in the full run."""


def trace(prepared: Prepared, *, box: Box = WHOLE, progress: Progress = SILENT) -> Tracing:
    """With a `box` of input voxels, only that part is traced, and the record's recipe leaves out the rest."""
    started = time.perf_counter()
    volume, grid, finder, settings = prepared.volume, prepared.grid, Finder.of(prepared), trace_settings(prepared)
    cell = thumbnail_cell(prepared)
    thumbnail = np.zeros((grid.shape[0], -(-grid.shape[1] // cell), -(-grid.shape[2] // cell)), np.float32)
    todo = _blocks(prepared, box)
    workers = min(len(todo), max(2, min(core_count() // 2, 4)), core_count())
    shares = _Shares(todo, progress.part(0, 0.85))
    work = partial(_trace_block, finder=finder, settings=settings, thumbnail=thumbnail, cell=cell)
    with finder.model.sharing_cores(workers) if finder.model else nullcontext():
        parts = list(parallel_map(lambda index: work(todo[index], shares.of(index)), range(len(todo)), workers))
    found = time.perf_counter()
    network = assemble(parts, settings, grid, prepared.frame, progress=progress.part(0.85, 1))
    run = RunRecord(
        recipe=_limited_to(prepared, box),
        estimates=prepared.estimates,
        input=identify(volume.path) if volume.path else None,
        model_hash=finder.model.card.sha256 if finder.model else None,
        refiner_hash=finder.refiner.card.sha256 if finder.refiner else None,
        device=finder.model.device.name if finder.model else "cpu",
        timings={"prepare": prepared.seconds, "find": found - started, "link": time.perf_counter() - found},
        notes=prepared.notes,
    )
    step = grid.step[0], grid.step[1] * cell, grid.step[2] * cell
    return Tracing(volume.name, network, Thumbnail(thumbnail, step), run)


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
    period = prepared.sizes.period and prepared.sizes.period / prepared.grid.step[2]
    settings = TraceSettings(
        prepared.frame.planar, z_step / pixel, recipe.threshold, period=period, from_mask=recipe.from_mask
    )
    shortest = FEWEST_SARCOMERES * period if period else settings.min_length
    return replace(
        settings,
        min_length=shortest if recipe.min_length is None else recipe.min_length / pixel,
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
    block: Block, progress: Progress, *, finder: Finder, settings: TraceSettings, thumbnail: np.ndarray, cell: int
) -> BlockChains:
    prepared, context = finder.prepared, finder.context(block.padded)
    progress.update(0, "Finding fibers")
    image = np.ascontiguousarray(prepared.filtered(context))
    ridges = finder.ridges(image, context, block.padded, progress.part(0, 0.9))
    if prepared.is_filtered:
        image = prepared.scaled(context)
    top, left = block.core[1].start // cell, block.core[2].start // cell
    for z, plane in enumerate(image[box_within(block.core, context)], block.core[0].start):
        means = cell_means(plane, cell)
        thumbnail[z, top : top + means.shape[0], left : left + means.shape[1]] = means
    recorded = None if prepared.recipe.from_mask else (1 / prepared.gains, prepared.levels.background)
    chains = chains_in_block(ridges, block, image, context, settings, recorded, progress)
    progress.update(1, "Finding fibers")
    return chains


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
