"""Whether a new model follows the user's corrections of an old one, and keeps the rest."""

from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_between, box_shape, box_start, clip_box
from fiberstudio.export.verdict import CorrectionVerdict
from fiberstudio.metrics.within import fibers_within
from fiberstudio.workflows.training.labels import Dataset, Labels, feed_of
from fiberstudio.workflows.training.scoring import dense_points

TOLERANCE = 2.0
"""In model pixels: lines this close are the same fiber."""
_TILE = 512
_MOST_TILES = 8
"""Marks may lie all over a large volume. The tiles with the most are scored."""
_LEAST_CHANGE = 10
"""Points. Fewer come of rounding at the ends of fibers."""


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
                both = points_in(before, tile), points_in(after, tile)
                counts.update(_counts(labels, tile, *both, TOLERANCE * max(feed.grid.step[2], 1)))
    return CorrectionVerdict(
        old.model,
        counts["followed"] / counts["changed"] if counts["changed"] >= _LEAST_CHANGE else None,
        counts["kept"] / counts["other"] if counts["other"] >= _LEAST_CHANGE else 1.0,
        counts["gained"] / max(counts["found"], 1),
    )


def points_in(network: FiberNetwork, box: Box) -> np.ndarray:
    """(y, x) along the centerlines that show in a box of one slice. The lines of sheets are none."""
    seen = fibers_within(network.take(~network.in_sheet), box, flat=True)
    return dense_points(seen)[:, 1:] if len(seen) else np.empty((0, 2))


def is_near(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    return np.asarray(KDTree(others).query(points)[0] <= reach)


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


def _counts(labels: Labels, tile: Box, before: np.ndarray, after: np.ndarray, reach: float) -> dict[str, int]:
    z = tile[0].start
    truth = points_in(labels.truth, tile)
    is_ruled_out = np.zeros(len(before), bool)
    for area in (area for area in labels.areas if area[0].start == z):
        inside = before + 0.5 - box_start(area)[1:]
        is_ruled_out |= ((inside >= 0) & (inside < box_shape(area)[1:])).all(axis=1)
    for stroke in (stroke for stroke in labels.strokes if (stroke.z, stroke.kind) == (z, "background")):
        is_ruled_out |= is_near(before, stroke.dense_points(), stroke.radius)
    is_ruled_out &= ~is_near(before, truth, reach)
    added, removed, other = truth[~is_near(truth, before, reach)], before[is_ruled_out], before[~is_ruled_out]
    return {
        "changed": len(added) + len(removed),
        "followed": int(is_near(added, after, reach).sum() + (~is_near(removed, after, reach)).sum()),
        "other": len(other),
        "kept": int(is_near(other, after, reach).sum()),
        "found": len(after),
        "gained": int((~is_near(after, np.concatenate([before, truth]), reach)).sum()),
    }
