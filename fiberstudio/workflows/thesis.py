"""The thesis's pipeline as published, weaknesses included, for comparison with it. See docs/thesis.md."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from fiberstudio.core.contrast import compress
from fiberstudio.core.grid import Grid
from fiberstudio.core.network import FiberNetwork, Junctions, offsets_from_counts
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates, RunRecord, Thumbnail, Tracing
from fiberstudio.core.tiles import Block, Box, blocks, box_shape, box_within, parallel_map
from fiberstudio.core.volume import Volume
from fiberstudio.export.notes import notes_of
from fiberstudio.filters.chain import apply_filters, filter_margin
from fiberstudio.filters.levels import Levels
from fiberstudio.filters.resample import cell_means
from fiberstudio.filters.thesis import hard_ring, slice_range
from fiberstudio.io.identity import identify
from fiberstudio.metrics.thesis import highest_of_each, measure_components
from fiberstudio.tracing.chains import BlockChains, chains_in_block
from fiberstudio.tracing.ridges import CONTEXT
from fiberstudio.tracing.thinning import mask_ridges
from fiberstudio.tracing.trace import assemble
from fiberstudio.workflows.centerlines import Finder, model_inputs
from fiberstudio.workflows.feed import Feed
from fiberstudio.workflows.prepare import choose_channel, frame_of, prepare, surveyed
from fiberstudio.workflows.prepared import Prepared
from fiberstudio.workflows.trace import thumbnail_cell, trace_settings

PATCH = 256
_PATCHES_AT_ONCE = 8
_SLAB_VOXELS = 2**26
"""Slices are read a few at a time, because an Imaris file decodes several to give one."""
_BLOCK_SIDE = 1024
_FLOOR = 0.05
"""Of a slice's range, for a model that sees local levels."""
_STAGE = "Finding fibers as the thesis does"


def _unscaled(volume: Volume, recipe: Recipe) -> Prepared:
    """The volume at its own resolution and with its own values; a mask as 0 and 1."""
    channel, grid = choose_channel(volume, recipe), Grid(volume.shape, volume.shape)
    if recipe.from_mask:
        return surveyed(volume, recipe, channel)[0]
    levels = Levels(0.0, 1.0, 0.0, np.ones(volume.shape[0]))
    return Prepared(volume, recipe, channel, frame_of(volume, recipe), levels, grid, floor=_FLOOR, as_recorded=True)


def _slabs(source: Prepared) -> list[Box]:
    _, height, width = shape = source.frame.shape
    return [block.core for block in blocks(shape, (max(_SLAB_VOXELS // (height * width), 1), height, width))]


def _read_slab(source: Prepared, slab: Box, progress: Progress, ranges: np.ndarray | None = None) -> np.ndarray:
    """With `ranges`, each slice is scaled alone from 0 to 1, and then the recipe's filters are applied."""
    recipe, frame = source.recipe, source.frame
    margin = (0, 0, 0) if ranges is None else filter_margin(recipe, frame.voxel)
    voxels = np.empty(box_shape(slab), np.float32)
    for block in blocks(frame.shape, (len(voxels), _BLOCK_SIDE, _BLOCK_SIDE), margin, slab):
        progress.check()
        part = source.scaled(block.padded)
        if ranges is not None:
            black, span = ranges[block.padded[0]].T[..., None, None]
            part = apply_filters(np.maximum(part - black, 0) / span, recipe, frame.voxel, frame.voxel[2])
        voxels[box_within(block.core, slab)] = part[block.inner]
    return voxels


def _slice_ranges(source: Prepared, progress: Progress) -> np.ndarray:
    """For each slice, its black level and the span from there to white."""
    found: list[tuple[float, float]] = []
    for slab in _slabs(source):
        progress.update(slab[0].start / source.frame.shape[0], "Looking at the volume")
        found += map(slice_range, _read_slab(source, slab, progress))
    return np.array([(black, white - black or 1) for black, white in found], np.float32)


def _scaled_slices(source: Prepared, progress: Progress) -> Iterator[np.ndarray]:
    """`progress` is that of a first pass over the volume."""
    ranges = None if source.recipe.from_mask else _slice_ranges(source, progress)
    for slab in _slabs(source):
        yield from _read_slab(source, slab, progress, ranges)


def _band_passed(plane: np.ndarray, recipe: Recipe) -> np.ndarray:
    return np.ascontiguousarray(hard_ring(plane, recipe.thesis_low_cut, recipe.thesis_high_cut), np.float32)


def _probability(finder: Finder, plane: np.ndarray, progress: Progress) -> np.ndarray:
    """Patches are predicted apart and put side by side; those at the edges are filled up with black.

    The tone curve ahead of the model is not the thesis's, but the model was trained on it.
    """
    if finder.model is None:
        return plane
    image = _band_passed(plane, finder.prepared.recipe)
    planes, (order,) = model_inputs(finder.prepared, finder.model.card, image[None], range(1))
    boxes = [block.core[1:] for block in blocks((1, plane.shape[0], plane.shape[1]), (1, PATCH, PATCH))]

    def patches(planes: np.ndarray, boxes: list[tuple[slice, slice]]) -> np.ndarray:
        cut = (planes[:, *box] for box in boxes)
        return np.stack([np.pad(each, [(0, 0), *((0, PATCH - size) for size in each.shape[1:])]) for each in cut])

    for first in range(0, len(boxes), _PATCHES_AT_ONCE):
        progress.update(first / len(boxes), _STAGE)
        some = boxes[first : first + _PATCHES_AT_ONCE]
        found = finder.model(patches(planes, some)[:, order])
        if finder.refiner:
            local = finder.refiner.card.local_levels and finder.model.card.has_field
            shown = patches(planes[order[:1]], some) if local else compress(patches(image[None], some))
            found = finder.refiner(np.concatenate([found, shown], axis=1)[:, : finder.refiner.card.in_channels])
        for box, probability in zip(some, found[:, 0], strict=True):
            patch = image[box]
            patch[:] = probability[: patch.shape[0], : patch.shape[1]]  # No patch is read again.
    return image


def thesis_inputs(volume: Volume, recipe: Recipe) -> Iterator[np.ndarray]:
    """Each slice scaled and band-passed, float32 (y, x)."""
    return (_band_passed(plane, recipe) for plane in _scaled_slices(_unscaled(volume, recipe), SILENT))


def thesis_probabilities(volume: Volume, recipe: Recipe, progress: Progress = SILENT) -> Iterator[np.ndarray]:
    """Each slice as the recipe's model and refiner answer it, float32 (y, x)."""
    source = _unscaled(volume, recipe)
    finder, depth = Finder.of(source), volume.shape[0]
    for z, plane in enumerate(_scaled_slices(source, progress.part(0, 0.05))):
        yield _probability(finder, plane, progress.part(0.05, 1).part(z / depth, (z + 1) / depth))


def _centerlines(source: Prepared, skeleton: np.ndarray, z: int) -> FiberNetwork:
    """One slice's skeleton as smooth fibers, from which the usual measures are made."""
    settings = replace(trace_settings(source), from_mask=True)

    def chains(block: Block) -> BlockChains:
        ridges = mask_ridges(skeleton[None, *block.padded[1:]], planar=True)
        return chains_in_block(ridges, block, source.scaled(block.padded), block.padded, settings)

    plane = slice(z, z + 1), slice(None), slice(None)
    todo = blocks(source.frame.shape, (1, _BLOCK_SIDE, _BLOCK_SIDE), (0, *CONTEXT[1:]), plane)
    return assemble(list(parallel_map(chains, todo)), settings, source.grid, source.frame)


def _components(skeleton: np.ndarray, z: int, recipe: Recipe, network: FiberNetwork, first_id: int) -> np.ndarray:
    """Each names its longest fiber. A fiber belongs to the component that its middle point lies on."""
    components, pixels, labels = measure_components(skeleton, z, recipe.thesis_merge_distance)
    middles = network.points[(network.offsets[:-1] + network.offsets[1:]) // 2, 1:]
    owners = labels[KDTree(pixels).query(middles)[1]]
    longest = highest_of_each(owners, np.diff(network.offsets))
    components["fiber"][owners[longest]] = first_id + longest
    return components


def _stacked(slices: list[FiberNetwork]) -> FiberNetwork:
    """The networks of all slices as one, with the fibers numbered in order."""

    def joined(parts: list[FiberNetwork] | list[Junctions], *names: str) -> dict[str, np.ndarray]:
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        counts = [np.diff(part.offsets) for part in parts]
        return arrays | {"offsets": offsets_from_counts(np.concatenate(counts))}

    fibers = offsets_from_counts([len(each) for each in slices])
    rows = offsets_from_counts([len(each.points) for each in slices])
    moved = [
        replace(found, members=found.members + fibers[z], member_points=found.member_points + rows[z])
        for z, found in enumerate(each.junctions for each in slices)
    ]
    return FiberNetwork(
        slices[0].frame,
        ids=np.arange(1, fibers[-1] + 1),
        junctions=Junctions(**joined(moved, "points", "degrees", "is_crossing", "members", "member_points")),
        **joined(slices, "points", "widths", "intensities", "periods", "in_sheet"),
    )


def trace_thesis(volume: Volume, recipe: Recipe, progress: Progress = SILENT) -> Tracing:
    """One slice at a time: scale, band-pass, predict, threshold, thin, merge."""
    started, recipe = time.perf_counter(), recipe.changed(mode="2d")
    source = _unscaled(volume, recipe)
    notes = (
        *notes_of(volume, recipe, source.frame, source.estimates),
        "The thesis's method was followed; its own measures are in the thesis_ columns.",
    )
    for note in notes:
        progress.note(f"{volume.name}: {note}")
    finder, cell, depth = Finder.of(source), thumbnail_cell(source), volume.shape[0]

    thumbnail, components = [], []
    networks: list[FiberNetwork] = []
    for z, plane in enumerate(_scaled_slices(source, progress.part(0, 0.05))):
        share = progress.part(0.05, 1).part(z / depth, (z + 1) / depth)
        thumbnail.append(cell_means(plane, cell))
        skeleton = skeletonize(_probability(finder, plane, share.part(0, 0.5)) > recipe.threshold)
        share.update(0.5, _STAGE)
        network = _centerlines(source, skeleton, z)
        share.update(0.8, _STAGE)
        components.append(_components(skeleton, z, recipe, network, 1 + sum(map(len, networks))))
        networks.append(network)

    run = RunRecord(
        recipe=recipe,
        estimates=Estimates(channel=source.channel + 1, channel_name=volume.channels[source.channel]),
        input=identify(volume.path) if volume.path else None,
        model_hash=finder.model.card.sha256 if finder.model else None,
        refiner_hash=finder.refiner.card.sha256 if finder.refiner else None,
        device=finder.model.device.name if finder.model else "cpu",
        precision=finder.model.precision if finder.model else None,
        timings={"find": time.perf_counter() - started},
        notes=notes,
    )
    picture = Thumbnail(np.stack(thumbnail), (1, cell, cell))
    return Tracing(volume.name, _stacked(networks), picture, run, np.concatenate(components))


@dataclass(frozen=True)
class ThesisFeed(Feed):
    """The thesis scales and filters whole slices, so those are worked on whatever part is asked for."""

    latest: dict[str, np.ndarray] = field(default_factory=dict)
    """The networks' last answer, by its recipe. Changed feeds share it, so another threshold runs no network."""

    def read(self, working_box: Box) -> np.ndarray:
        return self._images[working_box]

    def fibers(self, boxes: Sequence[Box]) -> list[FiberNetwork]:
        source, slices = _unscaled(self.prepared.volume, self.prepared.recipe), []
        for z, plane in enumerate(self._answer()):
            self.progress.check()
            slices.append(_centerlines(source, skeletonize(plane > source.recipe.threshold), z))
        return [_stacked(slices)] * len(boxes)

    def probability(self, box: Box) -> np.ndarray:
        return self._answer()[box]

    def _answer(self) -> np.ndarray:
        volume, recipe = self.prepared.volume, self.prepared.recipe
        if (key := recipe.model_dump_json(exclude={"threshold"})) not in self.latest:
            self.latest.clear()
            self.latest[key] = np.stack(list(thesis_probabilities(volume, recipe, self.progress)))
        return self.latest[key]

    @cached_property
    def _images(self) -> np.ndarray:
        return np.stack(list(thesis_inputs(self.prepared.volume, self.prepared.recipe)))


def thesis_feed(volume: Volume, recipe: Recipe, progress: Progress) -> Feed:
    prepared = prepare(volume, recipe.changed(mode="2d"), progress=progress)
    return ThesisFeed(replace(prepared, grid=Grid(volume.shape, volume.shape), floor=_FLOOR), progress)
