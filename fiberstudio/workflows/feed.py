"""An image as a model is fed it and as it is then traced, for training and scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from fiberstudio.core.field import FAR
from fiberstudio.core.grid import Grid
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box, box_shape, box_start, box_within, grow_box
from fiberstudio.workflows.centerlines import model_inputs, probability, with_levels
from fiberstudio.workflows.prepared import Prepared
from fiberstudio.workflows.trace import trace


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
    def width(self) -> float | None:
        """Of the fibers, in working pixels."""
        return self.prepared.sizes.width and self.prepared.sizes.width / max(self.grid.step[1:])

    def changed(self, **settings: object) -> Self:
        """With another model, refiner, threshold or filter: none of these changes the estimates."""
        return replace(self, prepared=replace(self.prepared, recipe=self.prepared.recipe.changed(**settings)))

    def read(self, working_box: Box) -> np.ndarray:
        """The filtered image."""
        return self.prepared.filtered(working_box)

    def inputs(self, working_box: Box, card: ModelCard) -> tuple[np.ndarray, np.ndarray]:
        """The planes that a model is fed for a box, and for each of its slices the channels among them."""
        reach = 0 if self.planar else FAR if card.has_field else card.in_channels // 2
        context = grow_box(working_box, (reach, 0, 0), self.grid.shape)
        context = with_levels(self.prepared, context) if card.has_field else context
        slices, *area = box_within(working_box, context)
        image = np.ascontiguousarray(self.read(context))
        planes, order = model_inputs(self.prepared, card, image, range(slices.start, slices.stop))
        return planes[:, *area], order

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
