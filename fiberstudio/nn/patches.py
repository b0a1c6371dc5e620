"""Batches of patches cut from labelled images: at random and distorted for training, side by side for validation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, product

import numpy as np
import torch
from torch.nn import functional

from fiberstudio.core.fitting import Batch

DENIED = 2
"""The weight where the user said outright that there is no fiber, which rules out muscle too."""

_CENTRES = 4096
_ZOOM = 1.25
_GAIN = 1.35
_OVERLAID = 0.5


@dataclass(frozen=True)
class Sheet:
    """A labelled piece of an image on the model's grid. Arrays are (z, y, x)."""

    images: np.ndarray
    """What the network is fed; it may hold more slices than are labelled."""
    slices: np.ndarray
    """For each labelled slice, the slices of `images` that are its input channels."""
    target: np.ndarray
    weight: np.ndarray
    """0 where nothing is known, and otherwise 1 or `DENIED`."""
    depth_channels: int = 0
    """The first so many input channels lie one above the other, and may be turned upside down or relit."""
    background: float = 0.0
    """The value that an image has where it is empty, however bright it is."""

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.weight))

    @cached_property
    def centres(self) -> np.ndarray:
        """Labelled voxels, evenly spread."""
        per_slice = max(_CENTRES // len(self.weight), 64)
        step = max(self.area // (per_slice * len(self.weight)), 1) | 1
        return np.concatenate([np.insert(np.argwhere(plane)[::step], 0, z, 1) for z, plane in enumerate(self.weight)])

    def window(self, z: int, top: int, left: int, side: int, channels: np.ndarray) -> np.ndarray:
        """These slices of the images, then target and weight. Beyond the sheet the image is mirrored, and unknown."""
        height, width = self.target.shape[1:]
        rows, columns = slice(max(top, 0), top + side), slice(max(left, 0), left + side)
        parts = self.images[channels, rows, columns], self.target[z, None, rows, columns]
        pads = (max(-top, 0), max(top + side - height, 0)), (max(-left, 0), max(left + side - width, 0))
        weight = np.pad(self.weight[z, rows, columns], pads)[None]
        return np.concatenate([np.pad(np.concatenate(parts), ((0, 0), *pads), "reflect"), weight], dtype=np.float32)


def stacked(examples: Sequence[Batch]) -> Batch:
    inputs, target, weight = (np.stack(part, dtype=np.float32) for part in zip(*examples, strict=True))
    return inputs, target, weight


def flipped(example: Batch, random: np.random.Generator) -> Batch:
    """One of the eight turns and mirrors of a square."""
    turns, mirror = int(random.integers(4)), random.choice([-1, 1])
    inputs, target, weight = (np.rot90(part[:, ::mirror], turns, (1, 2)) for part in example)
    return inputs, target, weight


def random_batches(
    sheets: Sequence[Sheet],
    side: int,
    size: int,
    seed: int,
    first_step: int,
    *,
    distort: bool,
    vary_light: bool,
    unlabelled: float = 0,
    overlay: bool = False,
) -> Iterator[Batch]:
    """Endless. A batch depends on the seed and its step alone, so a resumed run sees the same ones.

    The share `unlabelled` of the patches lies anywhere in any sheet; the others lie on labels. With `overlay`, some
    show two places at once, so that fibers are also seen across bodies and across each other.
    """
    areas, sizes = np.array([(sheet.area, sheet.weight.size) for sheet in sheets]).T
    for step in count(first_step):
        random = np.random.default_rng([seed, step])
        patches = []
        for is_anywhere in random.random(size) < unlabelled:
            shares = sizes if is_anywhere else areas
            sheet = sheets[random.choice(len(sheets), p=shares / shares.sum())]
            patches.append(_random_patch(sheet, side, random, distort, vary_light, is_anywhere))
        yield stacked(_overlaid(patches, sheets[0].depth_channels, random) if overlay else patches)


def tiled_batches(sheets: Sequence[Sheet], side: int, size: int, most: int) -> list[Batch]:
    """At most `most` patches that do not overlap, evenly chosen, with the richest in fibers first."""
    places = [
        (sheet, z, top, left)
        for sheet in sheets
        for z, top, left in product(*map(range, (0, 0, 0), sheet.weight.shape, (1, side, side)))
        if sheet.weight[z, top : top + side, left : left + side].any()
    ]
    chosen = places[:: math.ceil(len(places) / most)]
    windows = [sheet.window(z, top, left, side, sheet.slices[z]) for sheet, z, top, left in chosen]
    windows.sort(key=lambda window: -float((window[-2] * window[-1]).sum()))
    examples = [(window[:-2], window[-2:-1], window[-1:]) for window in windows]
    return [stacked(examples[start : start + size]) for start in range(0, len(examples), size)]


def _overlaid(patches: list[Batch], channels: int, random: np.random.Generator) -> list[Batch]:
    """The brighter of two patches in the first `channels`, with the fibers of both. Known is what is known of both."""

    def both(own: Batch, other: Batch) -> Batch:
        images = np.concatenate([np.maximum(own[0], other[0])[:channels], own[0][channels:]])
        return images, np.maximum(own[1], other[1]), np.minimum(own[2], other[2])

    return [both(own, patches[at - 1]) if random.random() < _OVERLAID else own for at, own in enumerate(patches)]


def _random_patch(
    sheet: Sheet, side: int, random: np.random.Generator, distort: bool, vary_light: bool, is_anywhere: bool
) -> Batch:
    z, *centre = random.integers(sheet.weight.shape) if is_anywhere else random.choice(sheet.centres)
    top, left = (
        int(np.clip(middle - side // 2, min(0, (length - side) // 2), max(length - side, (length - side) // 2)))
        for middle, length in zip(centre, sheet.weight.shape[1:], strict=True)
    )
    # A lone image is several equal channels, and needs to be distorted only once.
    channels, order = np.unique(sheet.slices[z], return_inverse=True)
    # Resampling smooths the noise, so some patches stay as the microscope made them.
    if distort and random.random() < 0.8:
        extra = side // 2
        window = _warped(sheet.window(z, top - extra, left - extra, side + 2 * extra, channels), side, random)
    else:
        window = sheet.window(z, top, left, side, channels)
    images = window[:-2]
    if vary_light:
        lit = np.unique(order[: sheet.depth_channels])
        images[lit] = _relit(images[lit], sheet.background, random)
    if distort and random.random() < 0.5:
        order[: sheet.depth_channels] = order[: sheet.depth_channels][::-1].copy()
    example = images[order], window[-2:-1], window[-1:]
    return flipped(example, random) if distort else example


def _warped(window: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """The middle of the window, turned by any angle, zoomed, stretched and gently bent."""
    angle = random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    zoom = _ZOOM ** (random.uniform(-0.7, 0.7) + random.uniform(-0.5, 0.5, 2))
    knots = np.linspace(-side / 2, side / 2, side // 24 + 2)
    places = np.tensordot(turn * zoom, np.stack(np.meshgrid(knots, knots)), 1)
    places += random.normal(0, random.uniform(0, 3), places.shape)
    coarse = torch.from_numpy(places[None] * 2 / window.shape[-1]).float()
    grid = functional.interpolate(coarse, (side, side), mode="bicubic", align_corners=True).permute(0, 2, 3, 1)
    source = torch.from_numpy(window[None])
    smooth = functional.grid_sample(source[:, :-1], grid, "bicubic", "reflection", align_corners=False).clamp_(min=0)
    smooth[:, -1].clamp_(max=1)
    weight = functional.grid_sample(source[:, -1:], grid, "nearest", align_corners=False)
    return torch.cat([smooth, weight], 1)[0].numpy()


def _relit(images: np.ndarray, background: float, random: np.random.Generator) -> np.ndarray:
    """Another gain, contrast and noise."""
    light = images - np.float32(background)
    light *= np.float32(_GAIN ** random.uniform(-1, 1)) * np.maximum(light, 0.2) ** np.float32(
        random.uniform(-0.1, 0.1)
    )
    noise = max(random.uniform(-0.05, 0.08), 0) * random.standard_normal(images.shape, np.float32)
    return np.maximum(background + light + noise, 0)
