"""The centerline map and the field of any part of a prepared volume, the same whichever part is asked for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import tee
from typing import TYPE_CHECKING

import numpy as np

from fiberstudio.core.contrast import BYTES_PER_UNIT, CELL, DEPTH_REACH, LEVELS_MARGIN, compress, equalize, local_levels
from fiberstudio.core.errors import SettingError
from fiberstudio.core.field import FAR, FIELD_CELL, input_planes
from fiberstudio.core.memory import large_array
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, box_start, box_within, clip_box, grow_box
from fiberstudio.filters.levels import is_empty
from fiberstudio.filters.turned_views import PIXELS_VIEWED, TurnedViews
from fiberstudio.project.models import find_model
from fiberstudio.workflows.prepared import Prepared

if TYPE_CHECKING:
    from fiberstudio.nn.predict import Predictor

OnField = Callable[[Shape, np.ndarray, Callable[[int], np.ndarray]], None]
"""Takes the working voxel where a slice's field starts, that field, and the equalized slice so many further on."""


@dataclass(frozen=True)
class Finder:
    """The recipe's model and refiner, or neither for a mask."""

    prepared: Prepared
    model: "Predictor | None" = None
    refiner: "Predictor | None" = None
    describer: "Predictor | None" = None
    """What gives the field: the model if it can, or else the shipped one if the image shows stripes."""
    pixels_viewed: int = PIXELS_VIEWED

    @classmethod
    def of(cls, prepared: Prepared) -> "Finder":
        recipe = prepared.recipe
        if recipe.from_mask:
            return cls(prepared)
        refiner = _load(recipe.refiner, "refiner", recipe.device) if recipe.refiner else None
        model = _load(recipe.model, "fibers", recipe.device)
        if model.card.has_field or not prepared.sizes.period:
            return cls(prepared, model, refiner, model if model.card.has_field else None)
        return cls(prepared, model, refiner, _load("default", "fibers", recipe.device))

    @property
    def _needs_levels(self) -> bool:
        return bool(self.describer or (self.refiner and self.refiner.card.local_levels))

    @property
    def _views(self) -> TurnedViews | None:
        if self.describer is None or self.prepared.z_step is not None:
            return None
        shape = self.prepared.grid.shape[1:]
        return TurnedViews(shape, self.describer.multiple, self.describer.margin, self.pixels_viewed)

    def context(self, box: Box) -> Box:
        """The working voxels that the map of `box` depends on."""
        return with_levels(self.prepared, self._seen(box)) if self._needs_levels else self._seen(box)

    def ridges(
        self, image: np.ndarray, context: Box, box: Box, progress: Progress = SILENT, on_field: OnField | None = None
    ) -> np.ndarray:
        """The map of `box`, from the filtered `image` of its `context`."""
        prepared = self.prepared
        if self.model is None:
            from fiberstudio.tracing.thinning import mask_ridges

            # A low bar, so that thin fibers survive where thick ones set the scale.
            mask = image > 0.5 / max(prepared.grid.step)
            return np.ascontiguousarray(mask_ridges(mask, planar=prepared.frame.planar)[box_within(box, context)])

        seen = self._seen(box)
        area, inner = box_within(seen, context)[1:], box_within(box, seen)[1:]
        depth, model, describer, refiner = len(image), self.model, self.describer, self.refiner
        planes = lru_cache(2 * FAR + 2)(equalized(prepared, image, area)) if self._needs_levels else image.__getitem__
        compressed = lru_cache(model.card.in_channels)(lambda z: compress(image[z][area]))

        def plane_beside(z: int, offset: int) -> np.ndarray:
            return planes(min(max(z + offset, 0), depth - 1))

        noise = prepared.levels.noise * prepared.gains / max(math.prod(prepared.grid.step), 1) ** 0.5
        ridges = large_array(box_shape(box), np.float32)
        ridges.fill(0)
        first = context[0].start
        # One pass over the slices feeds both this loop and the network, which on a card runs a batch ahead.
        shown_slices, ahead = tee(
            z for z in range(box[0].start, box[0].stop) if not is_empty(image[z - first][area], noise[z])
        )
        answers = self._described(planes, (z - first for z in ahead), depth, seen, seen if refiner else box)
        for z in shown_slices:
            index, own = z - box[0].start, z - first
            progress.update(index / len(ridges), "Finding fibers")
            height, width = box_shape(seen)[1:]
            if describer:
                found, cells = next(answers)
                found = found[:height, :width]
                if on_field:
                    on_field(
                        (z, *box_start(seen)[1:]),
                        cells[:, : -(-height // FIELD_CELL), : -(-width // FIELD_CELL)],
                        partial(plane_beside, own),
                    )
            if model is not describer:
                found = model(
                    np.stack([*map(compressed, neighbours(own, model.card.in_channels, depth, prepared))])[None]
                )[0, 0]
            if refiner:
                shown = planes(own) / np.float32(BYTES_PER_UNIT) if refiner.card.local_levels else compressed(own)
                found = refiner(np.stack([found, shown][: refiner.card.in_channels])[None])[0, 0]
            ridges[index] = found[inner]
        return ridges

    def _described(
        self, planes: Callable[[int], np.ndarray], slices: Iterator[int], depth: int, seen: Box, needed: Box
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The describer's centerline map and field for each of these slices. The planes lie at `seen`."""
        model, z_step, doubts = self.describer, self.prepared.z_step, self.prepared.doubts_stripes
        assert model is not None
        if views := self._views:
            alone = partial(single_answer, model, doubts)
            yield from (views.answer(alone, planes(z), seen[1:], needed[1:]) for z in slices)
        else:
            folded = lru_cache(2 * FAR + 2)(lambda z: model.fold(planes(z)))
            yield from model.fields(input_planes(folded, z, depth, z_step, doubts) for z in slices)

    def _seen(self, box: Box) -> Box:
        """What the networks are given for the map of `box`, starting where their strides need it."""
        networks = [network for network in (self.model, self.refiner) if network]
        if self.model:
            described = self._views.reach if self._views else self.describer.margin if self.describer else 0
            reach = max(self.model.margin, described) + (self.refiner.margin if self.refiner else 0)
            margin: Shape = (max(FAR * bool(self.describer), self.model.card.in_channels // 2), reach, reach)
        else:
            from fiberstudio.tracing.thinning import CONTEXT

            margin = CONTEXT
        multiple = max([1, *(network.multiple for network in (*networks, self.describer) if network)])
        return _aligned(self.prepared, box, margin, multiple)


def single_answer(model: "Predictor", doubts_stripes: bool, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centerline map and the field of one equalized plane that has no neighbours."""
    folded = model.fold(plane)
    return model.with_field(input_planes(lambda _: folded, 0, 1, None, doubts_stripes))


def neighbours(z: int, channels: int, depth: int, prepared: Prepared) -> Iterator[int]:
    """The slices that a model without a field sees for slice `z`."""
    return (
        min(max(z + (each - channels // 2) * (not prepared.frame.planar), 0), depth - 1) for each in range(channels)
    )


def model_inputs(
    prepared: Prepared, card: ModelCard, image: np.ndarray, slices: range
) -> tuple[np.ndarray, np.ndarray]:
    """The planes that a model is fed for these slices of a filtered image, and each slice's channels among them."""
    if not card.has_field:
        order = np.array([[*neighbours(z, card.in_channels, len(image), prepared)] for z in slices])
        return compress(image[order.min() : order.max() + 1]), order - order.min()
    plane_at = cache(equalized(prepared, image))
    inputs = [input_planes(plane_at, z, len(image), prepared.z_step, prepared.doubts_stripes) for z in slices]
    distinct = {id(plane): plane for planes in inputs for plane in planes}
    places = {key: place for place, key in enumerate(distinct)}
    order = np.array([[places[id(plane)] for plane in planes] for planes in inputs])
    return np.stack([*distinct.values()]) / np.float32(BYTES_PER_UNIT), order


def with_levels(prepared: Prepared, box: Box) -> Box:
    """The working voxels that the local levels of `box` depend on."""
    return _aligned(prepared, box, (DEPTH_REACH, LEVELS_MARGIN, LEVELS_MARGIN), CELL)


def equalized(prepared: Prepared, image: np.ndarray, area: tuple[slice, ...] = ()) -> Callable[[int], np.ndarray]:
    """This area of each slice of a filtered image as bytes, through its local levels."""
    levels = local_levels(image, planar=prepared.z_step is None, ceiling=prepared.ceiling).floored(prepared.floor)
    return lambda z: np.ascontiguousarray(equalize(image[z], levels, z)[area])


def probability(prepared: Prepared, working_box: Box, *, progress: Progress = SILENT) -> np.ndarray:
    """float32 (z, y, x): near 1 on centerlines."""
    finder, box = Finder.of(prepared), clip_box(working_box, prepared.grid.shape)
    context = finder.context(box)
    return finder.ridges(np.ascontiguousarray(prepared.filtered(context)), context, box, progress)


def _aligned(prepared: Prepared, box: Box, margin: Shape, multiple: int) -> Box:
    z, y, x = grow_box(box, (0 if prepared.frame.planar else margin[0], *margin[1:]), prepared.grid.shape)
    start = z.start, y.start - y.start % multiple, x.start - x.start % multiple
    stop = z.stop, y.stop + -y.stop % multiple, x.stop + -x.stop % multiple
    return clip_box(box_between(start, stop), prepared.grid.shape)


def _load(name: str, purpose: str, device: str) -> "Predictor":
    from fiberstudio.nn.predict import load_predictor

    predictor = load_predictor(find_model(name), device)
    if predictor.card.purpose != purpose:
        raise SettingError(f"{name} is a {predictor.card.purpose} model, but a {purpose} model is needed here.")
    return predictor
