"""From chains to a network of measured fibers, and the whole tracer for arrays that fit in memory."""

from dataclasses import replace

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.core.tiles import blocks
from fiberstudio.tracing import stripes
from fiberstudio.tracing.chains import BlockChains, chains_in_block, join_blocks
from fiberstudio.tracing.connect import connect
from fiberstudio.tracing.lines import IN_SHEET, INTENSITY, WIDTH, Lines, Z, smooth, typical
from fiberstudio.tracing.linking import link
from fiberstudio.tracing.pruning import prune
from fiberstudio.tracing.settings import TraceSettings

SMOOTHING = 5.0
MASK_SMOOTHING = 8.0
"""Radii in pixels. The pixel steps of a mask's outline need more smoothing than a model's crest."""


def assemble(
    parts: list[BlockChains], settings: TraceSettings, grid: Grid, frame: Frame, *, progress: Progress = SILENT
) -> FiberNetwork:
    """The fibers that the blocks' chains make up, with their junctions. `parts` is emptied to save memory."""
    return connect(network_of(whole_lines(parts, settings, progress), settings, grid, frame))


def whole_lines(parts: list[BlockChains], settings: TraceSettings, progress: Progress = SILENT) -> Lines:
    """The blocks' chains linked into whole fibers, pruned and smoothed. `parts` is emptied to save memory."""
    progress.update(0, "Joining fibers")
    lines = prune(link(join_blocks(parts), settings, progress.part(0.1, 0.9)), settings)
    progress.update(0.9, "Joining fibers")
    radius = MASK_SMOOTHING if settings.from_mask else SMOOTHING
    return Lines(*smooth(*lines, radius, max(2 * SMOOTHING, 3.5 * settings.z_step)))


def network_of(lines: Lines, settings: TraceSettings, grid: Grid, frame: Frame) -> FiberNetwork:
    """The lines in the input's own voxels, without junctions."""
    points = input_points(lines.rows[:, :3] / np.array([settings.slice_pitch, 1, 1], np.float32), grid, frame)
    return replace(
        FiberNetwork.from_arrays(frame, points, lines.offsets),
        intensities=typical(*lines, INTENSITY, False),
        widths=typical(*lines, WIDTH, True) * np.float32(grid.step[2] * frame.voxel[2]),
        in_sheet=typical(*lines, IN_SHEET, False) > 0.5,
    )


def as_recorded(lines: Lines, settings: TraceSettings, factors: np.ndarray, offset: float) -> None:
    """Turn the lines' intensities back into the recording's values, by each slice's factor and an offset."""
    slices = np.rint(lines.rows[:, Z] / np.float32(settings.slice_pitch)).astype(np.int32).clip(0, len(factors) - 1)
    lines.rows[:, INTENSITY] = lines.rows[:, INTENSITY] * factors.astype(np.float32)[slices] + offset


def input_points(working: np.ndarray, grid: Grid, frame: Frame) -> np.ndarray:
    points = grid.to_input(working)
    if frame.planar:
        points[:, 0] = points[:, 0].round()
    if frame.shifts:
        points += frame.shifts_at(points[:, 0])
    return points.clip(-0.5, np.array(frame.shape, np.float32) - 0.5, out=points)


def sarcomeres_of(table: np.ndarray, grid: Grid, frame: Frame) -> Sarcomeres:
    """From the rows that `measure_stripes` gives. Line i is the fiber with the id i + 1."""
    start, end = (table[:, first : first + 3] for first in (stripes.START, stripes.END))
    lengths = table[:, stripes.LENGTH]
    regularity = table[:, stripes.AGREEMENT], table[:, stripes.LONG_PERIOD] / lengths, table[:, stripes.POWER]
    return Sarcomeres(
        table[:, stripes.LINE].astype(np.int32) + 1,
        input_points((start + end) / 2, grid, frame),
        ((end - start) * grid.step).astype(np.float16),
        lengths * np.float32(grid.step[2] * frame.voxel[2]),
        np.column_stack(regularity).astype(np.float16),
    )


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
    return trace_whole(mask_ridges(mask, planar=frame.planar), mask.astype(np.float32, order="C"), frame, settings)


def trace_whole(ridges: np.ndarray, image: np.ndarray, frame: Frame, settings: TraceSettings) -> FiberNetwork:
    """The fibers of a (z, y, x) map, which is overwritten, in its own voxels."""
    (block,) = blocks(frame.shape, frame.shape)
    return assemble(
        [chains_in_block(ridges, block, image, block.core, settings)], settings, Grid(frame.shape, frame.shape), frame
    )
