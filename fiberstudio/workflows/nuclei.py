"""Finding the nuclei of a volume: their size and brightness from a few windows, then all of them, block by block."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.core.nuclei import Nuclei, joined, runs_of
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import (
    Block,
    Box,
    blocks,
    box_between,
    box_start,
    box_within,
    clip_box,
    core_count,
    grow_box,
    parallel_map,
)
from fiberstudio.core.volume import Volume
from fiberstudio.tracing.blobs import (
    SMOOTHINGS,
    Heights,
    Scale,
    blob_radius,
    find_nuclei,
    is_cut,
    weighted_median,
    without_background,
)
from fiberstudio.workflows.looking import windows, working_grid
from fiberstudio.workflows.prepare import surveyed
from fiberstudio.workflows.prepared import Prepared

LARGEST_RADIUS = {True: 16.0, False: 6.0}
"""Working pixels, in single slices and in a stack. Larger nuclei are shrunk to this."""
LARGEST_HALF_HEIGHT = 5.0
SMALLEST_HALF_HEIGHT = 0.7
FEWEST_PIXELS = 21.0
"""Of the input: a disc 5 across. Less is a speck, unless that is a good part of the typical nucleus."""
CLEAR = 12.0
"""Sigmas of the noise that the typical nucleus should stand out by."""
_INNER_RADIUS = 0.85
"""Of the radius of a disc of a nucleus's area."""
_BLOCK = {True: (1, 1024, 1024), False: (48, 512, 512)}
_WINDOW = {True: (1, 384, 384), False: (32, 160, 160)}
_WINDOWS = 4
_ROUNDS, _SETTLED = 3, 0.15
_GUESSING_SIDE = 640
_GLANCE_VOXELS = 2**26
_STAGE = "Finding nuclei"


@dataclass(frozen=True)
class NucleusFinder:
    """The channel on a grid that suits its nuclei, and what is typical of them there."""

    prepared: Prepared
    scale: Scale
    heights: Heights

    def on(self, volume: Volume, frame: Frame) -> "NucleusFinder":
        """For another time point of a movie, with the same levels."""
        return replace(self, prepared=replace(self.prepared, volume=volume, frame=frame))

    def find(self, progress: Progress = SILENT, block_side: int | None = None) -> Nuclei:
        """They are numbered by position, so that the order does not show the blocks."""
        depth, side, _ = _BLOCK[self.prepared.frame.planar]
        todo = blocks(self.prepared.grid.shape, (depth, block_side or side, block_side or side), self.scale.context)
        parts = []
        for part in parallel_map(self._in_block, todo, min(core_count(), len(todo), 4)):
            parts.append(part)
            progress.update(len(parts) / len(todo), _STAGE)
        nuclei = joined(parts)
        nuclei = nuclei.take(np.lexsort(nuclei.centers.T[::-1]))
        return replace(nuclei, ids=np.arange(1, len(nuclei) + 1, dtype=np.int32))

    def _in_block(self, block: Block) -> Nuclei:
        """Those whose center lies in its core."""
        around = grow_box(block.padded, self.scale.background_context, self.prepared.grid.shape)
        image = without_background(np.nan_to_num(self.prepared.scaled(around), copy=False), self.scale)
        image = image[box_within(block.padded, around)]
        found = (voxels + box_start(block.padded) for voxels in find_nuclei(image, self.scale, self.heights))
        low, high = (np.array([getattr(part, end) for part in block.core]) - 0.5 for end in ("start", "stop"))
        own = [cells for cells in found if ((low <= (center := cells.mean(axis=0))) & (center < high)).all()]
        return _described(own, self.prepared.grid, self.prepared.frame)


def nucleus_finder(
    volume: Volume, recipe: Recipe, channel: int, frame: Frame, progress: Progress = SILENT
) -> NucleusFinder:
    """`frame` is that of the traced fibers, whose register the nuclei share."""
    progress.update(0, _STAGE)
    native, spots = surveyed(volume, recipe.changed(from_mask=False), channel, progress, _GLANCE_VOXELS)
    levels = native.levels
    if levels.span < 0:  # The dark gaps between crowded nuclei were taken for fibers.
        levels = replace(levels, background=levels.bright, bright=levels.background, gains=np.ones_like(levels.gains))
    native = replace(native, frame=frame, levels=levels)
    square = replace(native, grid=working_grid(frame, 1.0))
    planes = [np.nan_to_num(square.scaled(box)[0]) for box in windows(square.grid, spots, _GUESSING_SIDE)]
    radius = blob_radius(planes) or LARGEST_RADIUS[True]
    half_height = 0.0 if frame.planar else min(radius * native.pixel / frame.voxel[0], frame.shape[0] / 2)
    finder, images = _finder(native, spots, radius, half_height)
    for done in range(_ROUNDS):
        progress.update((done + 1) / (_ROUNDS + 1), _STAGE)
        found = [voxels for image in images for voxels in find_nuclei(image, finder.scale, finder.heights)]
        if not found:
            break
        expected = finder.scale.size * math.prod(finder.prepared.grid.step)
        radius, half_height, size = _typical(_described(found, finder.prepared.grid, frame), frame)
        finder, images = _finder(native, spots, radius, half_height, size)
        if abs(math.log(size / expected)) < _SETTLED:
            break
    return finder


def _typical(nuclei: Nuclei, frame: Frame) -> tuple[float, float, float]:
    """Radius, half height and size, in input voxels."""
    # Specks are many and clumps are large, so neither the count nor the size alone is the weight.
    weights, extent = np.sqrt(nuclei.voxel_counts), math.sqrt(4 if frame.planar else 5) * _INNER_RADIUS
    from_above = nuclei.covariances[:, 1:, 1:] * np.outer(frame.voxel[1:], frame.voxel[1:]) / min(frame.voxel[1:]) ** 2
    radius = extent * weighted_median(np.linalg.det(from_above), weights) ** 0.25
    half_height = 0.0 if frame.planar else extent * math.sqrt(weighted_median(nuclei.covariances[:, 0, 0], weights))
    return radius, half_height, weighted_median(nuclei.voxel_counts, weights)


def _finder(
    native: Prepared, spots: np.ndarray, radius: float, half_height: float, size: float | None = None
) -> tuple[NucleusFinder, list[np.ndarray]]:
    """For nuclei of these sizes in input voxels, with the windows that its heights are from."""
    planar = native.frame.planar
    shrink = max(radius / LARGEST_RADIUS[planar], 1)
    grid = working_grid(native.frame, shrink, max(half_height / LARGEST_HALF_HEIGHT, 1))
    half_height = 0.0 if planar else max(half_height / grid.step[0], SMALLEST_HALF_HEIGHT)
    radius /= shrink
    ball = math.pi * (radius / _INNER_RADIUS) ** 2 * (1 if planar else 4 / 3 * half_height / _INNER_RADIUS)
    size = size / math.prod(grid.step) if size else ball
    scale = Scale(radius, half_height, size, min(FEWEST_PIXELS / math.prod(grid.step[1:]), size / 4))
    prepared = replace(native, grid=grid)
    recorded = [np.nan_to_num(prepared.scaled(box), copy=False) for box in _windows(grid, spots, planar)]
    for smoothing in SMOOTHINGS:
        scale = replace(scale, smoothing=smoothing)
        images = [without_background(image, scale) for image in recorded]
        if (heights := Heights.of(images)).typical > CLEAR * heights.noise:
            break
    return NucleusFinder(prepared, scale, heights), images


def _windows(grid: Grid, spots: np.ndarray, planar: bool) -> list[Box]:
    size, shape = np.array(_WINDOW[planar]), np.array(grid.shape)
    if shape.prod() <= _WINDOWS * size.prod():
        size = shape
    corners = (spots / grid.step - size // 2).clip(0, np.maximum(shape - size, 0)).astype(int)
    distinct = list(dict.fromkeys(map(tuple, corners)))[:_WINDOWS]
    return [clip_box(box_between(corner, corner + size), grid.shape) for corner in distinct]


def _described(found: list[np.ndarray], grid: Grid, frame: Frame) -> Nuclei:
    """From the working voxels of each."""
    if not found:
        return Nuclei(grid.step)
    centers = grid.to_input(np.array([cells.mean(axis=0) for cells in found])).astype(np.float32)
    if frame.shifts:
        centers += frame.shifts_at(centers[:, 0])
    # A voxel is a box, which has a variance of its own.
    covariances = [np.cov(cells.T, bias=True) + np.eye(3) / 12 for cells in found]
    runs = [runs_of(cells) for cells in found]
    return Nuclei(
        grid.step,
        np.zeros(len(found), np.int32),
        centers.clip(0, np.array(frame.shape, np.float32) - 1),
        (np.array(covariances) * np.outer(grid.step, grid.step)).astype(np.float32),
        np.array([len(cells) * math.prod(grid.step) for cells in found], np.float32),
        np.array([is_cut(cells, grid.shape, planar=frame.planar) for cells in found]),
        np.concatenate(runs),
        offsets_from_counts([len(own) for own in runs]),
    )
