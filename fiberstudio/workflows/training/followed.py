"""Whether a new model follows the user's corrections of an old one, and keeps the rest."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_between, box_shape, box_start, clip_box
from fiberstudio.export.verdict import CorrectionVerdict
from fiberstudio.metrics.likeness import Places
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.training.labels import Dataset, Labels, feed_of

_TOLERANCE = 2.0
"""In model pixels: lines this close are the same fiber."""
_TILE = 512
_MOST_TILES = 8
"""Marks may lie all over a large volume. The tiles with the most are scored."""
_LEAST_CHANGE = 10
"""Points. Fewer come of rounding at the ends of fibers."""

AreIn = Callable[[Places, Places], np.ndarray]


def compare_on_corrections(dataset: Dataset, old: Recipe, new: Recipe, progress: Progress) -> CorrectionVerdict:
    """The changes are found by where the marks and the old model's fibers differ."""
    counts = Counter[str]()
    for number, image in enumerate(dataset.images):
        progress.update(number / len(dataset.images), "Comparing with the old model")
        with image.open(old) as labels:
            feed = feed_of(labels.volume, labels.recipe, progress)
            tiles = _marked_tiles(labels)[: max(_MOST_TILES // len(dataset.images), 1)]
            found = (feed.changed(model=each.model, refiner=each.refiner).fibers(tiles) for each in (old, new))
            for tile, before, after in zip(tiles, *found, strict=True):
                counts.update(_counts(labels, tile, Places.along(before), Places.along(after), likeness_in(feed)))
    return CorrectionVerdict(
        old.model,
        counts["followed"] / counts["changed"] if counts["changed"] >= _LEAST_CHANGE else None,
        counts["kept"] / counts["other"] if counts["other"] >= _LEAST_CHANGE else 1.0,
        counts["gained"] / max(counts["found"], 1),
    )


def likeness_in(feed: Feed, tolerance: float = _TOLERANCE) -> AreIn:
    """Tells which of some places of this image are among others."""
    z_step, _, pixel = feed.prepared.frame.voxel
    reach = tolerance * max(feed.grid.step[2], 1)
    return partial(Places.are_in, reach=reach, z_step=None if feed.planar else z_step / pixel)


def are_denied(places: Places, labels: Labels, z: int) -> np.ndarray:
    """Which of the places of slice `z` lie under No Fiber strokes and deletions."""
    is_denied = np.zeros(len(places), bool)
    for stroke in (stroke for stroke in labels.strokes if (stroke.z, stroke.kind) == (z, "background")):
        is_denied |= KDTree(stroke.dense_points()).query(places.points[:, 1:])[0] <= stroke.radius
    return is_denied


def _marked_tiles(labels: Labels) -> list[Box]:
    marked = Counter[tuple[int, int, int]]()
    for stroke in labels.strokes:
        marked.update((stroke.z, y, x) for y, x in (stroke.dense_points() // _TILE).astype(int).tolist())
    for area in labels.areas:
        z, y, x = np.add(box_start(area), np.array(box_shape(area)) // 2).tolist()
        marked[z, y // _TILE, x // _TILE] += _TILE
    corners = [(z, y * _TILE, x * _TILE) for (z, y, x), _ in marked.most_common()]
    tiles = [clip_box(box_between(at, np.add(at, (1, _TILE, _TILE))), labels.volume.shape) for at in corners]
    return [tile for tile in tiles if all(box_shape(tile))]


def _counts(labels: Labels, tile: Box, old: Places, new: Places, are_in: AreIn) -> dict[str, int]:
    z, marked = tile[0].start, Places.along(labels.truth)
    truth, before, after = (each.seen_in(tile) for each in (marked, old, new))
    is_ruled_out = are_denied(before, labels, z)
    for area in (area for area in labels.areas if area[0].start == z):
        inside = before.points[:, 1:] + 0.5 - box_start(area)[1:]
        # Sheets are not marked in regions.
        is_ruled_out |= ((inside >= 0) & (inside < box_shape(area)[1:])).all(axis=1) & ~before.in_sheet
    # A trace across a sheet takes its place.
    is_ruled_out |= KDTree(truth.points).query(before.points)[0] < before.sheet_widths
    is_ruled_out &= ~are_in(before, marked)
    added, removed, other = truth[~are_in(truth, old)], before[is_ruled_out], before[~is_ruled_out]
    return {
        "changed": len(added) + len(removed),
        "followed": int(are_in(added, new).sum() + (~are_in(removed, new)).sum()),
        "other": len(other),
        "kept": int(are_in(other, new).sum()),
        "found": len(after),
        "gained": int((~are_in(after, old) & ~are_in(after, marked)).sum()),
    }
