"""A mask as labels: read as `--from-mask` reads it, and checked against its image."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import WHOLE
from fiberstudio.core.volume import Volume
from fiberstudio.filters.scale import mask_width
from fiberstudio.io.masks import as_analysed
from fiberstudio.tracing.trace import trace_mask
from fiberstudio.workflows.prepare import prepare

_CLEARLY_FEWER = 0.3
"""Below this share, the rarer part of a mask is taken for the fibers without a look at the image."""


def read_mask(volume: Volume, read_image: Callable[[], np.ndarray], time: int = 0) -> np.ndarray:
    """bool (z, y, x), True on fibers. `read_image` gives the image that the mask belongs to."""
    # The width is given only so that it is not estimated.
    recipe = Recipe(from_mask=True, time=time + 1, mode="2d", fiber_width=1, striation_period=0)
    prepared = prepare(as_analysed(volume, recipe), recipe)
    mask = replace(prepared, grid=Grid(volume.shape, volume.shape)).scaled(WHOLE) > 0
    if _CLEARLY_FEWER < mask.mean() < 1:
        image = read_image()
        if np.nanmean(image[mask]) < np.nanmean(image[~mask]):
            return ~mask
    return mask


def mask_centerlines(mask: np.ndarray, frame: Frame) -> FiberNetwork:
    """Labels are taken at their word: no gap is bridged, and only the spurs that thinning leaves are dropped."""
    return trace_mask(mask, frame, min_length=max(3, 1.5 * (mask_width([mask]) or 0)), max_gap=0)
