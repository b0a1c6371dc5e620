"""Finding regions in which fibers were overlooked, so that a model is not taught that those are none.

A model's false fibers are mostly ones that it is unsure of, while people overlook plain ones too. That is the idea of
confident learning (Northcutt et al., 2021).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_start, grow_box
from fiberstudio.metrics.likeness import Places
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.training.followed import are_denied, likeness_in
from fiberstudio.workflows.training.labels import Dataset, LabelledImage, Labels, feed_of

_MOST_OVERLOOKED = 0.25
"""Of the fibers that the model is as sure of as of a typical marked one."""
_FEWEST_PLACES = 30
_SHAKY = 4.0
"""Model pixels by which a mark may miss its fiber."""
_PLAIN = 0.8
"""The height of a ridge that stands for a typical marked one, where the model finds none of those."""


def without_careless_regions(dataset: Dataset, recipe: Recipe, progress: Progress) -> Dataset:
    """Of such a region only the strokes are left. `recipe` has the model that is to be fine-tuned."""
    if not dataset.has_own_regions:
        return dataset
    images, dropped, left = [], 0, 0
    for number, image in enumerate(dataset.images):
        progress.update(number / len(dataset.images), f"Checking the regions of {image.name}")
        with image.open(recipe) as labels:
            areas = labels.areas
            feed = feed_of(labels.volume, labels.recipe, progress) if areas else None
            shares = [_overlooked(labels, feed, area) for area in areas] if feed else []
        kept = tuple(area for area, share in zip(areas, shares, strict=True) if share <= _MOST_OVERLOOKED)
        for (z, y, x), share in zip(areas, shares, strict=True):
            if share > _MOST_OVERLOOKED:
                progress.warn(
                    f"{image.name}: {share:.0%} of the plainest fibers are unmarked in the region at x {x.start}, "
                    f"y {y.start} of slice {z.start + 1}, so only its marks were learned. Trace those fibers, or "
                    "cover them with No Fiber."
                )
        images.append(replace(image, open=partial(_open_with, image, kept)))
        dropped, left = dropped + len(areas) - len(kept), left + len(kept)
    if not dropped:
        return dataset
    is_corrections = dataset.is_corrections or not left
    return replace(dataset, images=tuple(images), has_lone_strokes=True, is_corrections=is_corrections)


@contextmanager
def _open_with(image: LabelledImage, areas: tuple[Box, ...], recipe: Recipe) -> Iterator[Labels]:
    with image.open(recipe) as labels:
        yield replace(labels, areas=areas)


def _overlooked(labels: Labels, feed: Feed, area: Box) -> float:
    z = area[0].start
    copied = (stroke for stroke in labels.strokes if stroke.from_model and stroke.z == z)
    corners = np.array([(part.start, part.stop) for part in area[1:]]).T - 0.5
    if any(((stroke.points >= corners[0]) & (stroke.points <= corners[1])).all(axis=1).any() for stroke in copied):
        return 0.0  # Whatever is missing here was erased on purpose.
    found = Places.along(feed.fibers([area])[0]).seen_in(area)
    found = found[~found.in_sheet & ~are_denied(found, labels, z)]
    around = grow_box(area, (0, 1, 1), labels.volume.shape)
    ridges = ndimage.maximum_filter(feed.probability(around)[0], 3)
    heights = ndimage.map_coordinates(ridges, (found.points - box_start(around)).T[1:], order=0, mode="nearest")
    is_marked = likeness_in(feed, _SHAKY)(found, Places.along(labels.truth))
    is_plain = heights >= (np.median(heights[is_marked]) if is_marked.sum() >= _FEWEST_PLACES else _PLAIN)
    overlooked = int((is_plain & ~is_marked).sum())
    return overlooked / int(is_plain.sum()) if overlooked >= _FEWEST_PLACES else 0.0
