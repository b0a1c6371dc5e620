"""The places of a volume where the model in use is least sure, and a mark would teach it most."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from fiberstudio.core.field import FIELD_CELL, TERRITORY
from fiberstudio.core.geometry import overlap
from fiberstudio.core.grid import Grid
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, Shape, blocks, box_between, box_shape, box_start, clip_box, grow_box
from fiberstudio.io import open_input
from fiberstudio.metrics.doubt import REACH, doubtful_length, richest_windows
from fiberstudio.metrics.selection import in_regions
from fiberstudio.project.annotations import Annotations
from fiberstudio.project.relink import locate
from fiberstudio.project.store import Project
from fiberstudio.workflows.centerlines import Finder
from fiberstudio.workflows.training.labels import feed_of, marks_by_channel

_SIDE = 25
"""Of a place, in cells of the field."""
_BLOCK = (8, 384, 384)
_MOST_VOXELS = 2**23
"""Of a large volume a sample is looked at, which takes a few seconds."""
_MOST_BLOCKS = 48
_MOST_PLACES = 10
_LEAST_LENGTH = 0.1
"""Pixels of doubtful fiber that are worth a look."""
_MARKED_REACH = (1, 2, 2)
"""Slices and cells around a mark where there is nothing left to ask."""
_FRAME_EDGE = 12
"""Working pixels. So near the frame the model doubts for lack of context, which no mark can teach."""


def least_sure_places(project: Project, entry_id: str, channel: int, *, progress: Progress = SILENT) -> list[Box]:
    """Boxes in one slice each, the least sure first. What is marked, corrected or not measured is passed over."""
    recipe = project.recipe_for(entry_id).changed(channel=channel, from_mask=False, method=Recipe().method)
    by_channel = marks_by_channel(project, entry_id)
    marks = by_channel.get(channel) or by_channel.get(None) or Annotations()
    found: list[tuple[float, Box]] = []
    with open_input(locate(project, entry_id), recipe) as volume:
        feed = feed_of(volume, recipe, progress)
        finder, grid, looked_at, tried = Finder.of(feed.prepared), feed.grid, 0, 0
        todo = [block.core for block in blocks(grid.shape, _BLOCK)]
        for index in np.random.default_rng(len(marks.strokes)).permutation(len(todo)):
            if looked_at >= _MOST_VOXELS or tried >= _MOST_BLOCKS:
                break
            progress.update(max(looked_at / _MOST_VOXELS, tried / min(len(todo), _MOST_BLOCKS)), "Looking for doubt")
            box = todo[index]
            if (is_open := _open_cells(box, grid, recipe, marks)).any():
                doubt = _doubt(finder, box) * is_open
                looked_at, tried = looked_at + doubt.any() * doubt.size * FIELD_CELL**2, tried + 1
                windows = richest_windows(doubt, _SIDE, _MOST_PLACES)
                found += [(length, _place(cell, box, grid)) for length, cell in windows if length >= _LEAST_LENGTH]
    places: list[Box] = []
    for _, place in sorted(found, key=lambda pair: -pair[0]):
        around = grow_box(place, (REACH[0], 0, 0), grid.input_shape)
        if not any(all(box_shape(overlap(around, earlier))) for earlier in places):
            places.append(place)
    return places[:_MOST_PLACES]


def _cells_of(box: Box) -> Shape:
    depth, height, width = box_shape(box)
    return depth, -(-height // FIELD_CELL), -(-width // FIELD_CELL)


def _to_input(cells: np.ndarray, box: Box, grid: Grid) -> np.ndarray:
    """The middles of (n, 3) cells of a working box, as voxel positions in the file."""
    return grid.to_input((cells + 0.5) * (1, FIELD_CELL, FIELD_CELL) + box_start(box) - 0.5)


def _doubt(finder: Finder, core: Box) -> np.ndarray:
    prepared = finder.prepared
    box = grow_box(core, (REACH[0] * (not prepared.frame.planar), *REACH[1:]), prepared.grid.shape)
    context = finder.context(box)
    territory = np.zeros(_cells_of(box), np.float32)

    def keep(start: Shape, cells: np.ndarray, _: Callable) -> None:
        top, left = np.subtract(box_start(box), start)[1:] // FIELD_CELL
        territory[start[0] - box[0].start] = cells[TERRITORY, top:, left:][: territory.shape[1], : territory.shape[2]]

    traces_sheets = finder.model is finder.describer and prepared.recipe.striation_period != 0
    image = np.ascontiguousarray(prepared.filtered(context))
    ridges = finder.ridges(image, context, box, on_field=keep if traces_sheets else None)
    doubt = doubtful_length(ridges, territory, prepared.recipe.threshold, planar=prepared.frame.planar)
    corner = np.subtract(box_start(core), box_start(box)) // (1, FIELD_CELL, FIELD_CELL)
    return doubt[box_between(corner, corner + _cells_of(core))]


def _open_cells(box: Box, grid: Grid, recipe: Recipe, marks: Annotations) -> np.ndarray:
    shape = _cells_of(box)
    places = _to_input(np.indices(shape).reshape(3, -1).T, box, grid)
    (z, y, x), working = places.T, grid.to_working(places)[:, 1:]
    is_open = in_regions(recipe.regions, y, x, z)
    is_open &= (np.minimum(working, np.subtract(grid.shape[1:], 1) - working) > _FRAME_EDGE).all(axis=1)
    is_open &= (z.round() + 1 >= (recipe.first_slice or 1)) & (z.round() + 1 <= (recipe.last_slice or np.inf))
    for region in marks.regions:
        is_open &= ~((np.abs(z - region.z) <= grid.step[0]) & region.holds(np.column_stack([y, x])))
    is_marked = np.zeros(shape, bool)
    for stroke in marks.strokes:
        points = grid.to_working(np.insert(stroke.dense_points(), 0, stroke.z, axis=1)) + 0.5 - box_start(box)
        cells = (points // (1, FIELD_CELL, FIELD_CELL)).astype(int)
        is_marked[*cells[((cells >= 0) & (cells < shape)).all(axis=1)].T] = True
    return is_open.reshape(shape) & ~ndimage.maximum_filter(is_marked, 2 * np.array(_MARKED_REACH) + 1)


def _place(cell: Shape, box: Box, grid: Grid) -> Box:
    middle = _to_input(np.array(cell), box, grid).round()
    half = np.array([0, *_SIDE * FIELD_CELL / 2 * np.array(grid.step[1:])]).round()
    return clip_box(box_between(middle - half, middle + half + (1, 0, 0)), grid.input_shape)
