"""The part of a volume that a recipe asks to be measured, and the size of the tissue in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.frame import Frame
from fiberstudio.core.recipe import Recipe, Region
from fiberstudio.core.result import Tracing
from fiberstudio.metrics.steps import spread

_PROBES = 100
"""Points a side with which the share of a region inside the image is estimated."""


def _in_polygon(corners: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """By the even-odd rule. `y` is sorted, so that each edge meets only the points level with it."""
    start, end = corners, np.roll(corners, -1, axis=0)
    low, high = np.searchsorted(y, np.sort([start[:, 0], end[:, 0]], axis=0))
    edges, ranks = spread(high - low)
    points = low[edges] + ranks
    slopes = (end[:, 1] - start[:, 1]) / np.where(high > low, end[:, 0] - start[:, 0], 1)
    crossed = x[points] < start[edges, 1] + (y[points] - start[edges, 0]) * slopes[edges]
    return np.bincount(points[crossed], minlength=len(y)) % 2 == 1


def _reaches(region: Region, z: np.ndarray) -> np.ndarray:
    return (z >= (region.first_slice or 1) - 1.5) & (z < (region.last_slice or np.inf) - 0.5)


def in_regions(regions: tuple[Region, ...], y: np.ndarray, x: np.ndarray, z: np.ndarray | None = None) -> np.ndarray:
    """Inside a region to include (anywhere, if there is none) and inside no region to exclude.

    Without `z`, every region acts as if it were in all slices.
    """
    included = np.full(len(y), all(region.exclude for region in regions))
    if not regions:
        return included
    order = np.argsort(y)
    y, x, excluded = y[order].astype(np.float64), x[order], np.zeros_like(included)
    for region in regions:
        covered = excluded if region.exclude else included
        covered[order] |= _in_polygon(np.array(region.points), y, x) & (z is None or _reaches(region, z[order]))
    return included & ~excluded


def _varies_with_depth(tracing: Tracing) -> bool:
    """On a single plane, a ROI's position can only be a channel or a time point."""
    has_slices = any(region.first_slice or region.last_slice for region in tracing.run.recipe.regions)
    return has_slices and tracing.network.frame.shape[0] > 1


def _check_fit(region: Region, tracing: Tracing) -> None:
    depth, height, width = tracing.network.frame.shape
    remedy = "Check that the regions were made for this image."
    if 1 < depth < (region.first_slice or 1):
        raise InputError(f"{tracing.name}: a region is for slice {region.first_slice} of its {depth}. {remedy}")
    if not region.is_imported:
        return
    corners = np.array(region.points)
    low, high = corners.min(axis=0), corners.max(axis=0)
    y, x = (grid.ravel() for grid in np.meshgrid(*np.linspace(low, high, _PROBES).T, indexing="ij"))
    covered = _in_polygon(corners, y, x)
    inside = covered & (y >= -0.5) & (y <= height) & (x >= -0.5) & (x <= width)
    surrounds_the_image = inside.mean() * np.prod(high - low) > height * width / 2
    if inside.sum() < covered.sum() / 2 and not surrounds_the_image:
        raise InputError(
            f"{tracing.name}: {1 - inside.sum() / covered.sum():.0%} of a region lies outside its {width} x {height} "
            f"pixels. {remedy}"
        )


def chosen_slices(recipe: Recipe, frame: Frame) -> range:
    return range(frame.shape[0])[(recipe.first_slice or 1) - 1 : recipe.last_slice]


def _cell_of(positions: np.ndarray, step: float, cells: int) -> np.ndarray:
    return ((positions + 0.5) / step).astype(np.int64).clip(0, cells - 1)


def _cell_edges(tracing: Tracing, axis: int) -> np.ndarray:
    """Of the thumbnail's cells, in voxels from the frame's edge. The last cell ends where the frame does."""
    size, thumbnail = tracing.network.frame.shape[axis], tracing.thumbnail
    return np.append(np.minimum(np.arange(thumbnail.voxels.shape[axis]) * thumbnail.step[axis], size), size)


def _cell_middles(tracing: Tracing) -> tuple[np.ndarray, np.ndarray]:
    """y and x of each of the thumbnail's columns, row by row."""
    y, x = ((edges[:-1] + edges[1:] - 1) / 2 for edges in (_cell_edges(tracing, axis) for axis in (1, 2)))
    return np.repeat(y, len(x)), np.tile(x, len(y))


def _regions_by_slice(tracing: Tracing) -> Iterator[tuple[int, int, np.ndarray]]:
    """For each measured slice: its index, its layer of the thumbnail, and the cells that the regions leave of it."""
    (y, x), recipe, thumbnail = _cell_middles(tracing), tracing.run.recipe, tracing.thumbnail
    slices = chosen_slices(recipe, tracing.network.frame)
    for _, alike in groupby(slices, lambda z: [bool(_reaches(each, np.array(z))) for each in recipe.regions]):
        run = np.array(list(alike))
        cells = in_regions(recipe.regions, y, x, np.full(len(y), run[0])).reshape(thumbnail.voxels.shape[1:])
        for z, layer in zip(run, _cell_of(run, thumbnail.step[0], len(thumbnail.voxels)), strict=True):
            yield int(z), int(layer), cells


@dataclass(frozen=True)
class Selection:
    tracing: Tracing
    slices: range
    past_rim: np.ndarray | None
    """(y, x) on the thumbnail's cells: tissue further than the rim margin from the outline."""

    @classmethod
    def of(cls, tracing: Tracing, outline: np.ndarray) -> "Selection":
        """`outline` is the tissue as a mask on the thumbnail's cells."""
        recipe, frame = tracing.run.recipe, tracing.network.frame
        slices = chosen_slices(recipe, frame)
        if not slices:
            raise InputError(
                f"{tracing.name}: the first slice to measure is {recipe.first_slice}, but the image has "
                f"{frame.shape[0]}. Choose an earlier one."
            )
        for region in recipe.regions:
            _check_fit(region, tracing)
        if not recipe.rim_margin or (footprint := outline.any(axis=0)).all():
            return cls(tracing, slices, None)
        from scipy.ndimage import distance_transform_edt

        cell = np.multiply(tracing.thumbnail.step[1:], frame.voxel[1:])
        depths = distance_transform_edt(footprint, sampling=cell) - cell.min() / 2
        return cls(tracing, slices, depths >= recipe.rim_margin)

    @property
    def is_everything(self) -> bool:
        all_slices = len(self.slices) == self.tracing.network.frame.shape[0]
        return all_slices and self.past_rim is None and not self.tracing.run.recipe.regions

    def _is_past_rim(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        if self.past_rim is None:
            return np.ones(len(y), bool)
        (_, step_y, step_x), (rows, columns) = self.tracing.thumbnail.step, self.past_rim.shape
        return np.asarray(self.past_rim[_cell_of(y, step_y, rows), _cell_of(x, step_x, columns)])

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each of (3, n) voxel positions is measured."""
        z, y, x = points
        z = z.clip(0, self.tracing.network.frame.shape[0] - 1)
        held = in_regions(self.tracing.run.recipe.regions, y, x, z if _varies_with_depth(self.tracing) else None)
        return np.asarray(
            (z >= self.slices.start - 0.5) & (z < self.slices.stop - 0.5) & held & self._is_past_rim(y, x)
        )

    def tissue(self, outline: np.ndarray) -> np.ndarray:
        """The measured part of the outline. A layer of several slices has what is measured in any of them."""
        if self.is_everything:
            return outline
        y, x = _cell_middles(self.tracing)
        if _varies_with_depth(self.tracing):
            columns = np.zeros(outline.shape, bool)
            for _, layer, cells in _regions_by_slice(self.tracing):
                columns[layer] |= cells
        else:
            columns = in_regions(self.tracing.run.recipe.regions, y, x).reshape(outline.shape[1:])
        columns &= self._is_past_rim(y, x).reshape(outline.shape[1:])
        if not columns.any():
            raise InputError(
                f"{self.tracing.name}: the regions and the rim margin leave nothing to measure. "
                "Check that they were made for this image."
            )
        first, last = _cell_of(
            np.array([self.slices[0], self.slices[-1]]), self.tracing.thumbnail.step[0], len(outline)
        )
        tissue = outline & columns
        tissue[:first] = tissue[last + 1 :] = False
        return tissue


def cell_areas(tracing: Tracing, layers: np.ndarray, tile: tuple[float, float] | None = None) -> np.ndarray:
    """(layer, row, column): the area that a mask on the thumbnail's cells covers in each tile of the frame.

    `tile` is (y, x) in voxels; by default the frame is one tile.
    """
    frame = tracing.network.frame
    overlaps = []
    for axis, side in zip((1, 2), tile or frame.shape[1:], strict=True):
        cells = _cell_edges(tracing, axis)
        tiles = np.arange(np.ceil(frame.shape[axis] / side - 1e-9) + 1)[:, None] * side
        overlap = np.minimum(cells[1:], tiles[1:]) - np.maximum(cells[:-1], tiles[:-1])
        overlaps.append(overlap.clip(0) * frame.voxel[axis])
    areas = np.zeros((len(layers), len(overlaps[0]), len(overlaps[1])))
    for index in np.flatnonzero(layers.any(axis=(1, 2))):
        rows = layers[index].any(axis=1)  # A preview or a region leaves most of them empty.
        areas[index] = overlaps[0][:, rows] @ layers[index, rows] @ overlaps[1].T
    return areas


def slice_areas(tracing: Tracing, tissue: np.ndarray, tile: tuple[float, float] | None = None) -> np.ndarray:
    """`cell_areas` for each slice of the input: 0 in those that are not measured."""
    frame = tracing.network.frame
    slices = np.arange(frame.shape[0])
    areas = cell_areas(tracing, tissue, tile)[_cell_of(slices, tracing.thumbnail.step[0], len(tissue))]
    for z, layer, cells in _regions_by_slice(tracing) if _varies_with_depth(tracing) else ():
        areas[z] = cell_areas(tracing, tissue[layer : layer + 1] * cells, tile)[0]
    areas[~np.isin(slices, chosen_slices(tracing.run.recipe, frame))] = 0
    return areas
