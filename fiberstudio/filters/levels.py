"""Background, brightness and fading of a whole volume.

They scale its pictures and the input of models that have no field. The shipped model sees local levels instead.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import Box, Shape, blocks, parallel_map
from fiberstudio.core.volume import Volume
from fiberstudio.filters.resample import cell_means
from fiberstudio.filters.survey import TILE

MOST_TILES = 20
MOST_SLICES = 96
RUN = 4
"""A deeper stack is sampled in runs of this many neighbouring slices."""
PATCH = 32
_GLANCE = 64
"""Rows that are enough to see that most slices are not empty."""
CLEARLY_DARK = 1.5
STRONGEST_DEBRIS = 12.0
"""The bright level is lowered by at most this. In a black image, what seems to be dim tissue may be mere ripples."""
STRONGEST_GAIN = 6.0
LOUDEST_NOISE = 0.12
"""Of the bright level: fading is corrected no further than to this much noise."""


@dataclass(frozen=True)
class Sample:
    """Columns through a volume where it shows something: all of a small one."""

    boxes: list[Box]
    slices: np.ndarray
    columns: list[np.ndarray]
    """For each box, (slices, y, x) in the volume's own type."""

    def values(self, index: int, stride: int) -> np.ndarray:
        """The finite values of one sampled slice."""
        values = np.concatenate([column[index, ::stride, ::stride].ravel() for column in self.columns])
        return values[np.isfinite(values)].astype(np.float64)

    def solid_values(self, index: int, stride: int) -> np.ndarray:
        """The same with none above all of its neighbours, so that hot pixels drop out."""
        values = np.concatenate([_cut_to_neighbours(column[index], stride).ravel() for column in self.columns])
        return values[np.isfinite(values)].astype(np.float64)


@dataclass(frozen=True)
class Levels:
    background: float
    bright: float
    """Below the background where fibers are dark."""
    noise: float
    gains: np.ndarray
    """For each slice of the volume."""
    saturated_share: float = 0.0
    usable: tuple[int, int] | None = None
    looks_inverted: bool = False
    peak: float = 0.0
    """How far the brightest thing, however rare, is from the background."""

    @property
    def relative_noise(self) -> float:
        """Against the bright level."""
        return self.noise / abs(self.span)

    @property
    def span(self) -> float:
        return self.bright - self.background


def take_sample(read: Callable[[Box], np.ndarray], shape: Shape, spots: np.ndarray) -> Sample:
    """`spots` are (z, y, x) places where the volume shows something."""
    tiles = [block.core for block in blocks(shape, (shape[0], TILE, TILE))]
    if len(tiles) > MOST_TILES:
        picks = spots[:, 1] // TILE * -(-shape[2] // TILE) + spots[:, 2] // TILE
        tiles = [tiles[pick] for pick in np.unique(picks)]
    runs = [slice(0, shape[0])]
    if shape[0] > MOST_SLICES:
        runs = [slice(z, z + RUN) for z in np.linspace(0, shape[0] - RUN, MOST_SLICES // RUN).astype(int).tolist()]
    slices = np.concatenate([np.arange(run.start, run.stop) for run in runs])

    def column(box: Box) -> np.ndarray:
        return np.concatenate([read((run, *box[1:])) for run in runs])

    return Sample(tiles, slices, list(parallel_map(column, tiles)))


def image_levels(sample: Sample, depth: int, correct_depth: bool) -> Levels:
    """A mostly bright image may only be hazy, so it is inverted only if its dark lines are clearly the fibers."""
    levels = estimate_levels(sample, depth, correct_depth=correct_depth)
    if not levels.looks_inverted:
        return levels
    from fiberstudio.filters.fibrous import fibrousness

    planes = [plane.astype(np.float32) for column in sample.columns for plane in column[:: -(-len(column) // 6)]]
    planes = sorted(planes, key=lambda plane: -np.nan_to_num(plane, posinf=0, neginf=0).std())[:6]
    if fibrousness([-plane for plane in planes]) <= CLEARLY_DARK * fibrousness(planes):
        return levels
    negative = [np.negative(column, dtype=np.result_type(column, np.float32)) for column in sample.columns]
    levels = estimate_levels(replace(sample, columns=negative), depth, correct_depth=correct_depth)
    return replace(levels, background=-levels.background, bright=-levels.bright)


def estimate_levels(sample: Sample, depth: int, *, correct_depth: bool) -> Levels:
    stride = max(1, int(math.sqrt(sum(column.size for column in sample.columns) / 2e6)))
    values = [sample.solid_values(index, stride) for index in range(len(sample.slices))]
    pooled = np.concatenate(values)
    if not len(pooled):
        return Levels(0.0, 1.0, 0.0, np.ones(depth))
    lowest, background, middle, highest = np.quantile(pooled, [0, 0.01, 0.5, 0.99])
    noise = _noise(sample)
    peaks = np.array([np.quantile(part, 0.998) - np.median(part) if len(part) else 0 for part in values])
    usable = peaks > max(5 * noise, 0.04 * peaks.max())
    gains = np.ones(depth)
    if correct_depth and usable.sum() >= 5:
        gains = _fading_gains(sample.slices[usable], peaks[usable], depth, noise)

    evened = np.concatenate([(part - background) * gains[z] for part, z in zip(values, sample.slices, strict=True)])
    span = _span(sample, np.quantile(evened, 0.998), background, middle, noise * gains.max(), gains)
    shown = sample.slices[usable]
    return Levels(
        float(background),
        float(background + (span or max(1.0, abs(background)))),
        noise,
        gains,
        float(np.mean(pooled == pooled.max())) if pooled.max() > lowest and (pooled == pooled.max()).sum() > 3 else 0.0,
        (int(shown[0]) + 1, int(shown[-1]) + 1) if len(shown) else None,
        bool(middle - background > max(2 * (highest - middle), 6 * noise)),
        float(pooled.max() - background),
    )


def mask_levels(sample: Sample, volume: Volume) -> Levels:
    """`bright` is where a mask counts as fiber, below the background if it is dark on white."""
    depth = volume.shape[0]
    values = np.concatenate([sample.values(index, 2) for index in range(len(sample.slices))] + [np.zeros(0)])
    if not len(values) or values.min() == values.max():
        level = float(values.max(initial=0))
        return Levels(level, level + 0.5, 0.0, np.ones(depth))
    low, high = float(values.min()), float(values.max())
    is_inverted = np.mean(values > (low + high) / 2) > 0.6
    background, way = (high, -1) if is_inverted else (low, 1)
    contrasts = np.abs(values - background) / (high - low)
    # In a label image every label is a fiber. Soft edges and probabilities are cut at half height.
    is_labelled = high - low > 1 and (values == values.round()).all() and _is_flat(sample, background)
    if not is_labelled and np.mean(contrasts < 0.03) < 0.3:
        raise InputError(f"{volume.name} is not a mask: it has no even background. Analyse it as an image.")
    return Levels(background, background + way * (0.5 if is_labelled else (high - low) / 2), 0.0, np.ones(depth))


def _is_flat(sample: Sample, background: float) -> bool:
    """Whether neighbours that are both not background nearly always have the same value."""
    same = pairs = 0
    for column in sample.columns:
        for first, second in ((column[..., 1:], column[..., :-1]), (column[:, 1:], column[:, :-1])):
            both = (first != background) & (second != background)
            same, pairs = same + int((both & (first == second)).sum()), pairs + int(both.sum())
    return same >= 0.8 * pairs


def is_empty(plane: np.ndarray, noise: float) -> bool:
    """Whether nothing in a plane stands out of noise of this sigma, so that the model can be spared."""
    for part in (plane[len(plane) // 8 * 4 :][:_GLANCE], plane):
        means = cell_means(np.ascontiguousarray(part), 4)
        some = means[::4, ::4][np.isfinite(means[::4, ::4])]
        if len(some) and np.nanmax(means) - np.median(some) > 5.2 * abs(noise) / 4:
            return False
    return True


def _cut_to_neighbours(plane: np.ndarray, stride: int) -> np.ndarray:
    padded, (height, width) = np.pad(plane, 1, "reflect"), plane.shape
    around = [padded[y : y + height : stride, x : x + width : stride] for y, x in product(range(3), repeat=2)]
    own = around.pop(4)
    return np.asarray(np.minimum(own, reduce(np.fmax, around)))


def _span(
    sample: Sample, percentile: float, background: float, middle: float, noise: float, gains: np.ndarray
) -> float:
    """The bright level above the background: a high percentile, unless fibers are too rare for it or debris sets it."""
    signal, patch_peaks = [np.zeros(0)], [np.zeros(0)]
    every = max(1, len(sample.columns) * len(sample.slices) // 150)
    for number, (column, index) in enumerate(product(sample.columns, range(len(sample.slices)))):
        if number % every == 0 and column.shape[2] > 1:
            plane = np.nan_to_num(
                column[index, ::2].astype(np.float64), nan=background, posinf=background, neginf=background
            )
            # The darker of each two neighbours, so that hot pixels and single photons drop out.
            solid = (np.minimum(plane[:, :-1:2], plane[:, 1::2]) - background) * gains[sample.slices[index]]
            signal.append(solid[solid > middle - background + 8 * noise])
            if solid.shape[0] >= PATCH and solid.shape[1] >= PATCH:
                patches = sliding_window_view(solid, (PATCH, PATCH))[::PATCH, ::PATCH].reshape(-1, PATCH * PATCH)
                low, high = np.sort(patches, axis=1)[:, [PATCH * PATCH // 4, -PATCH * PATCH // 50]].T
                patch_peaks.append(np.where(high - low > 8 * noise, high, 0))
    strong, peaks = np.concatenate(signal), np.concatenate(patch_peaks)
    span = max(percentile, np.quantile(strong, 0.9)) if len(strong) >= 5 else percentile
    common = np.quantile(peaks, 0.7) if len(peaks) else 0
    return float(np.clip(4 * common, span / STRONGEST_DEBRIS, span) if common else span)


def _noise(sample: Sample) -> float:
    """In the quieter parts, from second differences along both axes, which lines hardly affect (Immerkaer, 1996)."""
    sigmas = []
    for column in sample.columns:
        planes = column[:: max(1, len(column) // 8), :96].astype(np.float64)
        planes[np.isinf(planes)] = np.nan
        for steps in np.abs(np.diff(np.diff(planes, 2, 1), 2, 2)):
            if len(known := steps[np.isfinite(steps)]) and known.max() > 0:
                # Each hot pixel spoils nine differences, so a few can reach the higher quantile.
                usual, high = np.quantile(known, [0.9, 0.98])
                sigmas.append(known.clip(max=min(high, 2 * usual or high)).mean())
    return float(np.quantile(sigmas, 0.2) * math.sqrt(math.pi / 2) / 6) if sigmas else 0.0


def _fading_gains(slices: np.ndarray, peaks: np.ndarray, depth: int, noise: float) -> np.ndarray:
    """One exponential, by the median of all pairs' slopes, so that what single slices hold does not matter."""
    first, second = np.triu_indices(len(slices), 1)
    slopes = np.log(peaks[second] / peaks[first]) / (slices[second] - slices[first])
    slope = np.median(slopes)
    if np.mean(slopes * slope > 0) < 0.7:
        return np.ones(depth)
    fade = -slope * np.arange(depth).clip(slices[0], slices[-1])
    strongest = min(STRONGEST_GAIN, max(1.0, LOUDEST_NOISE * peaks.max() / noise)) if noise else STRONGEST_GAIN
    return np.exp(np.minimum(fade - fade.min(), math.log(strongest)))
