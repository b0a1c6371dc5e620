"""The blocks that a prepared volume is traced in, and working on them side by side."""

import math
from collections.abc import Callable

import numpy as np

from fiberstudio.core.memory import recycle_in_this_thread
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import (
    Answer,
    Block,
    Box,
    blocks,
    box_between,
    box_shape,
    core_count,
    grow_box,
    parallel_map,
)
from fiberstudio.tracing.ridges import CONTEXT
from fiberstudio.workflows.prepared import Prepared

BLOCK_VOXELS = 64 * 2**20
LARGEST_CELL = 32
"""Of a thumbnail. Blocks start on whole cells."""
PREVIEW_CONTEXT = 96
"""Working pixels traced around a preview, so that fibers which leave it are joined as in the full run."""


def plan_blocks(prepared: Prepared, box: Box) -> list[Block]:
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


def workers_for(todo: list[Block]) -> int:
    return min(len(todo), max(2, min(core_count() // 2, 4)), core_count())


def on_blocks(work: Callable[[Block, Progress], Answer], todo: list[Block], progress: Progress) -> list[Answer]:
    shares = _Shares(todo, progress)

    def work_on(index: int) -> Answer:
        recycle_in_this_thread()
        return work(todo[index], shares.of(index))

    return list(parallel_map(work_on, range(len(todo)), workers_for(todo)))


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
