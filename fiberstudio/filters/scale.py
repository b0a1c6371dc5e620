"""Fiber width and striation period, and the shrinking that brings them to the size a model knows."""

import math
from dataclasses import dataclass

import numpy as np

from fiberstudio.filters.resample import cell_means

MODEL_WIDTH = 5.0
MODEL_PERIOD = 8.0
WIDEST_STRIATED = 10.0
SHORTEST_PERIOD = 5.5
MODEL_AXIAL_SIGMA = 1.1
FINEST_Z_STEP = 1.8
COARSEST_MERGED_STEP = 8.0
THIN_STACK = 16
LARGEST = 64.0
"""The scale network gives sizes as powers of this."""


def encode_sizes(width: float, period: float) -> tuple[np.ndarray, np.ndarray]:
    """The scale network's target and its weight: width, period, "is striated" and "shows fibers"."""
    fibrous, striated = math.isfinite(width), math.isfinite(period)
    sizes = np.nan_to_num(np.log([width, period]) / math.log(LARGEST)).clip(0, 1)
    target = np.array([*sizes, striated, fibrous], np.float32)
    weight = np.array([30 * fibrous, 30 * striated, fibrous, 0.5], np.float32)
    return target[:, None, None], weight[:, None, None]


@dataclass(frozen=True)
class Sizes:
    """In pixels; `None` where the image shows no fibers, or no stripes."""

    width: float | None = None
    period: float | None = None

    @property
    def shrink(self) -> float:
        """Image pixels to a model pixel. Small departures from 1 are not worth the blur of resampling."""
        width = self.width or 0.0
        if self.period:
            shrink = max(self.period / MODEL_PERIOD, min(width / WIDEST_STRIATED, self.period / SHORTEST_PERIOD))
        else:
            shrink = width / MODEL_WIDTH
        return max(shrink, 1.0) if shrink > 1.1 else 1.0


def decode_sizes(outputs: np.ndarray, shrink: float) -> Sizes:
    """The consensus of the network's (tiles, 4) answers for tiles that were shrunk by this much."""
    width, period, striated, fibrous = outputs.T
    if fibrous.max() < 0.5:
        return Sizes()
    trust = fibrous**4
    is_striated = np.average(striated, weights=trust) > 0.5
    return Sizes(
        shrink * LARGEST ** float(np.average(width, weights=trust)),
        shrink * LARGEST ** float(np.average(period, weights=trust * striated**2)) if is_striated else None,
    )


def mask_width(masks: list[np.ndarray]) -> float | None:
    """A band's area is its width times its length, and its outline crosses 4 / pi rows and columns a pixel."""
    area = sum(int(mask.sum()) for mask in masks)
    outline = sum(int(np.diff(mask, axis=axis).sum()) for mask in masks for axis in (1, 2))
    return 2 * area / (outline * math.pi / 4) if outline else None


def axial_sigma(columns: list[np.ndarray], slices: np.ndarray, side: int) -> float:
    """How many slices detail of about `side` pixels is smeared over, as the sigma of a Gaussian.

    It follows from how much less a slice resembles the next but one than the next; neither shares its noise.
    """
    starts = np.flatnonzero(slices[2:] - slices[:-2] == 2)
    near = far = 0.0
    for column in columns:
        if min(column.shape[1:]) > 2 * side:
            planes = np.nan_to_num(column.astype(np.float32), copy=False, posinf=0, neginf=0)
            cells = np.stack([cell_means(plane, side) for plane in planes]).astype(np.float64)
            for axis in (1, 2):
                detail = np.diff(cells, 2, axis)
                near += float((detail[starts + 1] * (detail[starts] + detail[starts + 2])).sum()) / 2
                far += float((detail[starts] * detail[starts + 2]).sum())
    return math.inf if far >= near > 0 else math.sqrt(0.75 / math.log(near / far)) if near > far > 0 else 0.0


def slices_to_merge(z_step: float, sigma: float, depth: int) -> float:
    """So that the five slices a model sees span a fiber. `z_step` is in model pixels and `sigma` in slices."""
    if depth <= THIN_STACK and sigma > max(3, depth / 2):
        # Every slice shows the same, so depth would be traced from noise.
        return depth
    merge = max(FINEST_Z_STEP / z_step, min(sigma / MODEL_AXIAL_SIGMA, COARSEST_MERGED_STEP / z_step))
    return max(round(2 * merge) / 2, 1.0)
