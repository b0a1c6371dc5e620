"""One network's answers on the scored images, as rows that can be stored: scores, components and a piece of mask."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from skimage.morphology import skeletonize

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box
from fiberstudio.export.experiment_figures import as_png
from fiberstudio.metrics.thesis import measure_components
from fiberstudio.workflows.training.evaluate import score_each
from fiberstudio.workflows.training.labels import Dataset
from fiberstudio.workflows.training.scoring import Scorer

DESCRIBED = {
    "unit": pl.String(),
    "lengths": pl.List(pl.Float64),
    "angles": pl.List(pl.Float64),
    "junctions": pl.List(pl.Int64),
    "mask": pl.Binary(),
}
"""The columns that are no scores. A list has a value for each component of the skeleton."""

_MOST_PICTURES = 8
_PICTURE_SIDE = 512


def labelled_rows(dataset: Dataset, recipe: Recipe, progress: Progress) -> tuple[pl.DataFrame, list[str]]:
    """A row an image, which describes its labels, and a line for each image that could not be read."""
    rows: list[dict[str, Any]] = []

    def describe(name: str, digest: str, scorer: Scorer) -> None:
        labels, is_shown = scorer.labels, len(rows) < _MOST_PICTURES
        area, piece = _shown(scorer)
        read = labels.volume.read(scorer.areas[area], scorer.feed.prepared.channel, labels.recipe.time - 1)
        image = as_png(read[piece][0]) if is_shown else None
        rows.append({"name": name, "digest": digest, "image": image} | _described(scorer, scorer.true_voxels, is_shown))

    failures = score_each(dataset, recipe, describe, progress)
    return pl.DataFrame(rows, schema_overrides=DESCRIBED | {"image": pl.Binary()}), failures


def trial_rows(dataset: Dataset, recipe: Recipe, thresholds: Sequence[float], progress: Progress) -> pl.DataFrame:
    """A row an image and threshold."""
    rows: list[dict[str, Any]] = []

    def score(name: str, _: str, scorer: Scorer) -> None:
        probability, is_shown = scorer.probability(), len(rows) < _MOST_PICTURES * len(thresholds)
        for level in thresholds:
            scores = scorer.pixel_scores(probability, level) | scorer.line_scores(scorer.trace(threshold=level))
            described = _described(scorer, probability >= level, is_shown)
            rows.append({"name": name, "threshold": level} | scores | described)

    refuse(score_each(dataset, recipe, score, progress))
    return pl.DataFrame(rows, schema_overrides=DESCRIBED)


def refuse(failures: list[str]) -> None:
    """Rows can only be compared if all are of the same images."""
    if failures:
        raise InputError(failures[0])


def _described(scorer: Scorer, voxels: np.ndarray, is_shown: bool) -> dict[str, Any]:
    masks, frame, reach = scorer.by_area(voxels), scorer.truth.frame, scorer.labels.recipe.thesis_merge_distance
    found = np.concatenate([measure_components(skeletonize(plane), 0, reach)[0] for mask in masks for plane in mask])
    area, piece = _shown(scorer)
    return {
        "unit": frame.unit,
        "lengths": (found["pixels"] * float(frame.voxel[2])).tolist(),
        "angles": found["angle"].tolist(),
        "junctions": found["junctions"].tolist(),
        "mask": as_png(masks[area][piece][0]) if is_shown else None,
    }


def _shown(scorer: Scorer) -> tuple[int, Box]:
    """The area and the slice with the most labels, and a piece of that slice around them."""
    masks = scorer.by_area(scorer.true_voxels)
    area = int(np.argmax([mask.sum() for mask in masks]))
    z = int(masks[area].sum(axis=(1, 2)).argmax())
    plane = masks[area][z]
    middle = np.median(np.argwhere(plane), axis=0) if plane.any() else np.zeros(2)
    top, left = np.minimum(middle - _PICTURE_SIDE // 2, np.subtract(plane.shape, _PICTURE_SIDE)).clip(0).astype(int)
    return area, (slice(z, z + 1), slice(top, top + _PICTURE_SIDE), slice(left, left + _PICTURE_SIDE))
