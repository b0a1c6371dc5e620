"""From chains to a network of measured fibers, and the whole tracer for arrays that fit in memory."""

from dataclasses import replace

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import blocks
from fiberstudio.tracing.chains import BlockChains, chains_in_block, join_blocks
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.lines import INTENSITY, PERIOD, WIDTH, Lines, smooth
from fiberstudio.tracing.linking import link
from fiberstudio.tracing.pruning import prune
from fiberstudio.tracing.settings import TraceSettings

SMOOTHING = 5.0


def assemble(
    parts: list[BlockChains], settings: TraceSettings, grid: Grid, frame: Frame, *, progress: Progress = SILENT
) -> FiberNetwork:
    """Empties `parts`."""
    progress.update(0, "Joining fibers")
    lines = prune(link(join_blocks(parts, settings), settings, progress.part(0.1, 0.7)), settings)
    progress.update(0.7, "Joining fibers")
    # The pixel steps of a mask's outline need more smoothing than a model's crest.
    radius = 8.0 if settings.from_mask else SMOOTHING
    lines = Lines(*smooth(*lines, radius, max(2 * SMOOTHING, 3.5 * settings.z_step)))
    points = grid.to_input(lines.rows[:, :3] / np.array([settings.slice_pitch, 1, 1], np.float32))
    points = points.clip(-0.5, np.array(frame.shape, np.float32) - 0.5, out=points)
    if settings.planar:
        points[:, 0] = points[:, 0].round()
    pixel = np.float32(grid.step[2] * frame.voxel[2])
    network = replace(
        FiberNetwork.from_arrays(frame, points, lines.offsets),
        intensities=_typical(*lines, INTENSITY, False),
        widths=_typical(*lines, WIDTH, True) * pixel,
        periods=_typical(*lines, PERIOD, True) * pixel,
    )
    del lines
    progress.update(0.8, "Finding junctions")
    return connect(network)


def trace_ridges(probability: np.ndarray, frame: Frame, threshold: float = TraceSettings.threshold) -> FiberNetwork:
    """The fibers of a model's (z, y, x) map, in its own voxels. With no image, nothing has a width or intensity."""
    settings = TraceSettings(frame.planar, frame.voxel[0] / frame.voxel[2], threshold)
    unknown = np.full(frame.shape, np.nan, np.float32)
    return _trace_whole(np.array(probability, np.float32, order="C"), unknown, frame, settings)


def trace_mask(
    mask: np.ndarray,
    frame: Frame,
    *,
    min_length: float = TraceSettings.min_length,
    max_gap: float = TraceSettings.max_gap,
) -> FiberNetwork:
    """The fibers of a boolean (z, y, x) mask."""
    from fiberstudio.tracing.thinning import mask_ridges

    settings = TraceSettings(
        frame.planar, frame.voxel[0] / frame.voxel[2], min_length=min_length, max_gap=max_gap, from_mask=True
    )
    return _trace_whole(mask_ridges(mask, planar=frame.planar), mask.astype(np.float32, order="C"), frame, settings)


def _trace_whole(ridges: np.ndarray, image: np.ndarray, frame: Frame, settings: TraceSettings) -> FiberNetwork:
    (block,) = blocks(frame.shape, frame.shape)
    return assemble(
        [chains_in_block(ridges, block, image, block.core, settings)], settings, Grid(frame.shape, frame.shape), frame
    )


@compiled
def _typical(rows: np.ndarray, offsets: np.ndarray, column: int, median: bool) -> np.ndarray:
    """The mean or median of each line's known values."""
    typical = np.full(len(offsets) - 1, np.nan, np.float32)
    for line in range(len(typical)):
        known, count = np.empty(offsets[line + 1] - offsets[line]), 0
        for row in range(offsets[line], offsets[line + 1]):
            known[count] = rows[row, column]
            count += int(not np.isnan(rows[row, column]))
        if count:
            typical[line] = np.median(known[:count]) if median else known[:count].mean()
    return typical
