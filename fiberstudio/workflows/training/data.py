"""Labelled images as a model sees them, parted into what it learns from and what is held out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle

import numpy as np

from fiberstudio.core.contrast import BACKGROUND, BYTES_PER_UNIT
from fiberstudio.core.errors import InputError
from fiberstudio.core.geometry import overlap
from fiberstudio.core.grid import Grid
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import (
    WHOLE,
    Box,
    blocks,
    box_between,
    box_shape,
    box_start,
    box_within,
    clip_box,
    grow_box,
)
from fiberstudio.metrics.within import fibers_within
from fiberstudio.nn.patches import DENIED, Sheet
from fiberstudio.project.painting import paint, stroke_box
from fiberstudio.simulate.targets import draw_ridges
from fiberstudio.tracing.thick import OF_SINGLE_IMAGES
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.training.labels import Dataset, LabelledImage, Labels, feed_of
from fiberstudio.workflows.training.supply import THIN

MOST_LABELLED_VOXELS = 2**28
FEWEST_TO_SPLIT_BY_IMAGE = 5

_BLOCK = (16, 2048, 2048)
_CONTEXT = 48
_STROKE_CONTEXT = 192
"""Wider, since the image around strokes shows what must not change."""
_SLAB, _MOST_SLABS = (4, 384, 384), 4
_BESIDE_A_FIBER = 3.0
"""In model pixels: how far around a marked fiber it is known what is fiber and what is not."""
_FARTHER = tuple(scale.shrink for scale in OF_SINGLE_IMAGES)
"""An analysis also looks from afar: for thick fibers, and at an image with few thin ones. There a slim cell passes for
a fiber, unless the labels were learned at those scales too."""


@dataclass(frozen=True)
class HeldOut:
    image: LabelledImage
    part: Box = WHOLE


@dataclass
class Split:
    training: list[Sheet] = field(default_factory=list)
    validation: list[Sheet] = field(default_factory=list)
    held_out: list[HeldOut] = field(default_factory=list)
    learned: list[str] = field(default_factory=list)
    """The digests of the images that training sees any of."""
    widths: list[float] = field(default_factory=list)
    """Of each image's fibers, in model pixels."""
    is_flat_and_smooth: bool = True
    """No image is a stack or shows muscle."""


def split_dataset(
    dataset: Dataset,
    recipe: Recipe,
    card: ModelCard,
    share: float,
    seed: int,
    progress: Progress,
    adapt: Callable[[Sheet], Sheet] = lambda sheet: sheet,
    *,
    from_afar: bool = False,
) -> Split:
    """Whole images are held out where there are enough, else a strip of each: no pixel is on both sides.

    With `from_afar`, flat images of smooth fibers are also learned at coarser scales.
    """
    digests = sorted({image.digest for image in dataset.images})
    by_image = len(digests) >= FEWEST_TO_SPLIT_BY_IMAGE
    held = set(np.random.default_rng(seed).permutation(digests)[: math.ceil(share * len(digests))])
    split, voxels = Split(), 0
    for number, image in enumerate(dataset.images):
        progress.update(number / len(dataset.images), f"Reading {image.name}")
        with image.open(recipe) as labels:
            feed = feed_of(labels.volume, labels.recipe, progress)
            whole = clip_box(WHOLE, labels.volume.shape)
            if by_image:
                learn, hold = (None, whole) if image.digest in held else (whole, None)
            else:
                learn, hold = _strips(labels, share)
            for part, sheets in (learn, split.training), (hold, split.validation):
                for sheet in _sheets(labels, feed, part, card) if part else ():
                    progress.check()
                    sheets.append(adapt(sheet))
                    voxels += sheet.target.size
                    if voxels > MOST_LABELLED_VOXELS:
                        raise InputError(f"{dataset.description}: more than 2^28 labelled voxels. Use fewer images.")
            # From afar one muscle would pass for another, of a shorter period.
            if learn and from_afar and feed.planar and not feed.prepared.sizes.period:
                split.training += map(adapt, _coarse_sheets(labels, feed, learn, card))
        split.is_flat_and_smooth &= feed.planar and not feed.prepared.sizes.period
        split.learned += [image.digest] if learn else []
        split.held_out += [HeldOut(image, hold)] if hold else []
        split.widths += [feed.width] if feed.width else []
    has_fiber = any(sheet.target[sheet.weight > 0].max(initial=0) > 0.5 for sheet in split.training)
    if not (has_fiber or (split.training and dataset.is_corrections)):
        raise InputError(f"{dataset.description}: no fiber is marked in what is left for training. Mark some more.")
    return split


def _strips(labels: Labels, share: float) -> tuple[Box, Box | None]:
    """Cut through all slices, across the longer side of the labels, so that `share` of the fibers lie beyond."""
    whole = clip_box(WHOLE, labels.volume.shape)
    points = np.concatenate(
        [np.empty((0, 3)), *(fibers_within(labels.truth, area, flat=False).points for area in labels.areas)]
    )
    if not share or not len(points):
        return whole, None
    axis = 1 + int(np.ptp(points[:, 1:], axis=0).argmax())
    cut = int(np.quantile(points[:, axis], 1 - share))
    stop, start = list(labels.volume.shape), [0, 0, 0]
    stop[axis] = start[axis] = max(cut, 0)
    return box_between((0, 0, 0), stop), box_between(start, labels.volume.shape)


def _working(grid: Grid, box: Box) -> Box:
    """The working voxels whose centres lie in a box of input voxels, so that boxes apart stay apart."""
    start, stop = (np.ceil(np.array(corner) / grid.step - 0.5) for corner in (box_start(box), [p.stop for p in box]))
    return clip_box(box_between(start, stop), grid.shape)


def _coarse_sheets(labels: Labels, feed: Feed, part: Box, card: ModelCard) -> Iterator[Sheet]:
    """Lone traces are left out: to find those from afar, a network would have to grow bolder everywhere."""
    z, y, x = feed.grid.step
    denials = [stroke for stroke in labels.strokes if stroke.kind == "background"]
    for times in _FARTHER:
        grid = Grid.shrunk(labels.volume.shape, (z, times * y, times * x))
        # A ridge is as many pixels wide at any scale, so a stroke that denies one must grow.
        grown = tuple(stroke.model_copy(update={"radius": stroke.radius + grid.step[2]}) for stroke in denials)
        coarse = replace(feed, prepared=replace(feed.prepared, grid=grid))
        yield from (sheet for sheet in _sheets(replace(labels, strokes=grown), coarse, part, card) if sheet.area)


def _sheets(labels: Labels, feed: Feed, part: Box, card: ModelCard) -> Iterator[Sheet]:
    grid = feed.grid
    inside = _working(grid, part)
    if not labels.truth.frame.planar:
        truth = replace(labels.truth, points=grid.to_working(labels.truth.points))
        for block in blocks(grid.shape, _BLOCK, box=inside):
            box = overlap(grow_box(block.core, (0, _CONTEXT, _CONTEXT), grid.shape), inside)
            weight = np.zeros(box_shape(box), bool)
            weight[box_within(block.core, box)] = True
            yield _sheet(feed, box, card, truth.points, truth.offsets, weight)
        return

    levels = labels.truth.points[labels.truth.offsets[:-1], 0].round()
    in_areas = {z for area in labels.areas for z in range(area[0].start, area[0].stop)}
    boxes = []
    for z in sorted(in_areas.union(stroke.z for stroke in labels.strokes)):
        level = slice(nearest := min(int((z + 0.5) / grid.step[0]), grid.shape[0] - 1), nearest + 1)
        truth = labels.truth.take(np.flatnonzero(levels == z))
        points = grid.to_working(truth.points)
        points[:, 0] = nearest
        for box, weight in _known(labels, grid, z, (level, inside[1], inside[2])):
            yield _sheet(feed, box, card, points, truth.offsets, weight, thin=method_of(labels.recipe).has_thin_targets)
            boxes.append(box)
    for box in _unmarked_slices(boxes, grid.shape[0]) if labels.strokes else ():
        yield _sheet(feed, box, card, np.empty((0, 3)), np.zeros(1, int), np.zeros(box_shape(box), np.uint8))


def _unmarked_slices(marked: list[Box], depth: int) -> Iterator[Box]:
    """Slabs above and below the marks: a stack looks otherwise at other depths, and must not be forgotten there."""
    is_free = ~np.isin(np.arange(depth), [box[0].start for box in marked])
    runs = np.flatnonzero(np.diff(is_free, prepend=False, append=False)).reshape(-1, 2).tolist()
    slabs = [(z, min(z + _SLAB[0], stop)) for start, stop in runs for z in range(start, stop, _SLAB[0])]
    for (first, stop), box in zip(slabs[:: math.ceil(len(slabs) / _MOST_SLABS) or 1], cycle(marked)):
        size = np.minimum(box_shape(box), _SLAB)
        _, top, left = box_start(box) + (box_shape(box) - size) // 2
        yield box_between((first, top, left), (stop, top + size[1], left + size[2]))


def _known(labels: Labels, grid: Grid, z: int, inside: Box) -> Iterator[tuple[Box, np.ndarray]]:
    """Working boxes that cover what is labelled in input slice `z`, each with its weights."""
    areas = [(inside[0], *_working(grid, area)[1:]) for area in labels.areas if area[0].start <= z < area[0].stop]
    strokes = [stroke for stroke in labels.strokes if stroke.z == z]
    around = [grid.box_to_working(stroke_box([stroke], _BESIDE_A_FIBER * grid.step[2])) for stroke in strokes]
    marked = [*areas, *((inside[0], y, x) for _, y, x in around)]
    for block in blocks(grid.shape, _BLOCK, box=inside):
        touched = [box for box in (overlap(box, block.core) for box in marked) if all(box_shape(box))]
        if not touched:
            continue
        corners = np.array([[(part.start, part.stop) for part in box] for box in touched])
        core = box_between(corners[..., 0].min(axis=0), corners[..., 1].max(axis=0))
        lines = [
            (
                grid.to_working(np.insert(stroke.points, 0, z, axis=1))[:, 1:] - box_start(core)[1:],
                stroke.radius / grid.step[2] + _BESIDE_A_FIBER * (stroke.kind != "background"),
            )
            for stroke in strokes
        ]
        known = paint(lines, box_shape(core)[1:])[None].astype(np.uint8)
        for area in areas:
            known[box_within(overlap(area, core), core)] = 1
        denials = (line for line, stroke in zip(lines, strokes, strict=True) if stroke.kind == "background")
        known[0, paint(denials, box_shape(core)[1:])] = DENIED
        context = _STROKE_CONTEXT if strokes else _CONTEXT
        box = overlap(grow_box(core, (0, context, context), grid.shape), inside)
        weight = np.zeros(box_shape(box), np.uint8)
        weight[box_within(core, box)] = known
        if weight.any():
            yield box, weight


def _sheet(
    feed: Feed,
    box: Box,
    card: ModelCard,
    points: np.ndarray,
    offsets: np.ndarray,
    weight: np.ndarray,
    *,
    thin: bool = False,
) -> Sheet:
    """`thin` gives lines one pixel wide."""
    target = draw_ridges(points - np.array(box_start(box), float), offsets, np.ones(len(points)), box_shape(box))
    images, slices = feed.inputs(box, card)
    target = (target > THIN if thin else target).astype(np.float16)
    background = BACKGROUND / BYTES_PER_UNIT * card.has_field
    return Sheet(images.astype(np.float16), slices, target, weight, card.in_channels - card.has_field, background)
