"""The centerline map of any part of a prepared volume, the same whichever part is asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fiberstudio.core.contrast import compress
from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, box_start, box_within, clip_box, grow_box
from fiberstudio.filters.levels import is_empty
from fiberstudio.project.models import find_model
from fiberstudio.workflows.prepare import Prepared

if TYPE_CHECKING:
    from fiberstudio.nn.predict import Predictor


@dataclass(frozen=True)
class Finder:
    """The recipe's model and refiner, or neither for a mask."""

    prepared: Prepared
    model: "Predictor | None" = None
    refiner: "Predictor | None" = None

    @classmethod
    def of(cls, prepared: Prepared) -> "Finder":
        recipe = prepared.recipe
        if recipe.from_mask:
            return cls(prepared)
        refiner = _load(recipe.refiner, "refiner", recipe.device) if recipe.refiner else None
        return cls(prepared, _load(prepared.model_name, "fibers", recipe.device), refiner)

    def context(self, box: Box) -> Box:
        """The working voxels that the map of `box` depends on, starting where the networks' strides need it."""
        networks = [network for network in (self.model, self.refiner) if network]
        if self.model:
            reach = sum(network.margin for network in networks)
            margin: Shape = (self.model.card.in_channels // 2, reach, reach)
        else:
            from fiberstudio.tracing.thinning import CONTEXT

            margin = CONTEXT
        multiple = max([1, *(network.multiple for network in networks)])
        z, y, x = grow_box(box, (0 if self.prepared.frame.planar else margin[0], *margin[1:]), self.prepared.grid.shape)
        start = z.start, y.start - y.start % multiple, x.start - x.start % multiple
        stop = z.stop, y.stop + -y.stop % multiple, x.stop + -x.stop % multiple
        return clip_box(box_between(start, stop), self.prepared.grid.shape)

    def ridges(self, image: np.ndarray, context: Box, box: Box, progress: Progress = SILENT) -> np.ndarray:
        """The map of `box`, from the filtered `image` of its `context`."""
        prepared = self.prepared
        slices, *inner = box_within(box, context)
        if self.model is None:
            from fiberstudio.tracing.thinning import mask_ridges

            # A low bar, so that thin fibers survive where thick ones set the scale.
            mask = image > 0.5 / max(prepared.grid.step)
            return np.ascontiguousarray(mask_ridges(mask, planar=prepared.frame.planar)[slices, *inner])

        reach = self.model.card.in_channels // 2
        neighbours = np.arange(-reach, reach + 1) * (not prepared.frame.planar)
        noise = prepared.levels.noise * prepared.gains[box_start(context)[0] :] / np.sqrt(np.prod(prepared.grid.step))
        ridges = np.empty(box_shape(box), np.float32)
        staged: dict[int, Any] = {}
        for index, z in enumerate(range(slices.start, slices.stop)):
            progress.update(index / len(ridges), "Finding fibers")
            if is_empty(image[z], noise[z]):
                ridges[index] = 0
                continue
            window = (z + neighbours).clip(0, len(image) - 1).tolist()
            staged = {near: staged[near] for near in staged.keys() & window}
            staged |= {near: self.model.stage(compress(image[near])) for near in window - staged.keys()}
            found = self.model.on_slices([staged[near] for near in window], image.shape)
            if self.refiner:
                found = self.refiner(np.stack([found, compress(image[z])][: self.refiner.card.in_channels])[None])[0, 0]
            ridges[index] = found[*inner]
        return ridges


def probability(prepared: Prepared, working_box: Box, *, progress: Progress = SILENT) -> np.ndarray:
    """float32 (z, y, x): near 1 on centerlines."""
    finder, box = Finder.of(prepared), clip_box(working_box, prepared.grid.shape)
    context = finder.context(box)
    return finder.ridges(np.ascontiguousarray(prepared.filtered(context)), context, box, progress)


def _load(name: str, purpose: str, device: str) -> "Predictor":
    from fiberstudio.nn.predict import load_predictor

    predictor = load_predictor(find_model(name), device)
    if predictor.card.purpose != purpose:
        raise SettingError(f"{name} is a {predictor.card.purpose} model, but a {purpose} model is needed here.")
    return predictor
