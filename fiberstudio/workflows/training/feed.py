"""An image as a model is fed it and as it is then traced, by our method or the thesis's, for training and scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from scipy import ndimage

from fiberstudio.core.grid import Grid
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_shape, box_start, grow_box
from fiberstudio.core.volume import Volume
from fiberstudio.workflows.analyze import probability, trace
from fiberstudio.workflows.prepare import Prepared, prepare
from fiberstudio.workflows.thesis import thesis_inputs, thesis_probabilities, trace_thesis
from fiberstudio.workflows.training.labels import check_size


@dataclass(frozen=True)
class Feed:
    prepared: Prepared
    progress: Progress

    @property
    def grid(self) -> Grid:
        return self.prepared.grid

    @property
    def planar(self) -> bool:
        return self.prepared.frame.planar

    @property
    def is_thesis(self) -> bool:
        return self.prepared.recipe.method == "thesis"

    @property
    def model_name(self) -> str:
        """The thesis's method does not look for stripes."""
        return self.prepared.recipe.model if self.is_thesis else self.prepared.model_name

    @property
    def width(self) -> float | None:
        """Of the fibers, in working pixels."""
        return self.prepared.sizes.width and self.prepared.sizes.width / self.grid.step[2]

    def changed(self, **settings: object) -> Self:
        """With another model, refiner, threshold or filter: none of these changes the estimates."""
        return replace(self, prepared=replace(self.prepared, recipe=self.prepared.recipe.changed(**settings)))

    def read(self, working_box: Box) -> np.ndarray:
        return self.prepared.read(working_box)

    def fibers(self, boxes: Sequence[Box]) -> list[FiberNetwork]:
        """For each box of input voxels, the fibers in and around it."""
        return [trace(self.prepared, box=box, progress=self.progress).network for box in boxes]

    def probability(self, box: Box) -> np.ndarray:
        """On the input's own voxels. An input that is a mask is its own answer."""
        grid = self.grid
        if self.prepared.recipe.from_mask:
            return replace(self.prepared, grid=Grid(grid.input_shape, grid.input_shape)).scaled(box)
        if grid.shape == grid.input_shape:
            return probability(self.prepared, box, progress=self.progress)
        working = grow_box(grid.box_to_working(box), (1, 1, 1), grid.shape)
        found = probability(self.prepared, working, progress=self.progress)
        corner = grid.to_working(np.array(box_start(box))) - box_start(working)
        return ndimage.affine_transform(found, 1 / np.array(grid.step), corner, box_shape(box), order=1, mode="nearest")


class _ThesisFeed(Feed):
    """The thesis scales and filters whole slices, so those are worked on whatever part is asked for."""

    def read(self, working_box: Box) -> np.ndarray:
        return self._inputs[working_box]

    def fibers(self, boxes: Sequence[Box]) -> list[FiberNetwork]:
        return [trace_thesis(self.prepared.volume, self.prepared.recipe, self.progress).network] * len(boxes)

    def probability(self, box: Box) -> np.ndarray:
        planes = thesis_probabilities(self.prepared.volume, self.prepared.recipe, self.progress)
        return np.stack([plane[box[1:]] for plane in islice(planes, box[0].start, box[0].stop)])

    @cached_property
    def _inputs(self) -> np.ndarray:
        return np.stack(list(thesis_inputs(self.prepared.volume, self.prepared.recipe)))


def feed_of(volume: Volume, recipe: Recipe, progress: Progress) -> Feed:
    """The work on it can be cancelled, but reports nothing: there may be a thousand images."""
    quiet = Progress(stop=progress.stop)
    if recipe.method != "thesis":
        return Feed(prepare(volume, recipe, progress=quiet), quiet)
    check_size(volume.name, volume.shape)
    prepared = prepare(volume, recipe.changed(mode="2d"), progress=quiet)
    return _ThesisFeed(replace(prepared, grid=Grid(volume.shape, volume.shape)), quiet)
