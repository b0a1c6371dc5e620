"""Reading a mask as people make them: any two values or colours, numbered fibers, soft edges, dark on white."""

from collections.abc import Callable

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.volume import Volume
from fiberstudio.filters.scale import mask_width
from fiberstudio.tracing.trace import trace_mask

_CLEARLY_FEWER = 0.3
"""Below this share, the rarer part of a mask is taken for the fibers without a look at the image."""


def read_mask(volume: Volume, read_image: Callable[[], np.ndarray], time: int = 0) -> np.ndarray:
    """bool (z, y, x), True on fibers. `read_image` gives the image that the mask belongs to."""
    contrast = np.zeros(volume.shape, np.float32)
    for channel in range(len(volume.channels)):
        values = np.nan_to_num(
            volume.read(channel=channel, time=time).astype(np.float32), copy=False, posinf=0, neginf=0
        )
        values -= _commonest(values)
        np.maximum(contrast, np.abs(values, out=values), out=contrast)
    mask = contrast > 0
    if not _has_flat_colours(contrast):
        mask = contrast >= contrast.max() / 2
        if np.count_nonzero(contrast > contrast.max() / 10) > 3 * np.count_nonzero(mask):
            raise InputError(
                f"{volume.path or volume.name}: this looks like an image, not a mask. "
                "A mask has one value for the background and another for the fibers."
            )
    if _CLEARLY_FEWER < mask.mean() < 1:
        image = read_image()
        if np.nanmean(image[mask]) < np.nanmean(image[~mask]):
            return ~mask
    return mask


def mask_centerlines(mask: np.ndarray, frame: Frame) -> FiberNetwork:
    """Labels are taken at their word: no gap is bridged, and only the spurs that thinning leaves are dropped."""
    return trace_mask(mask, frame, min_length=max(3, 1.5 * (mask_width([mask]) or 0)), max_gap=0)


def _commonest(values: np.ndarray) -> float:
    # An odd step does not fall in with the rows of an image.
    distinct, counts = np.unique(values.ravel()[:: values.size // 2**20 | 1], return_counts=True)
    return float(distinct[counts.argmax()])


def _has_flat_colours(contrast: np.ndarray) -> bool:
    """Numbered or coloured fibers keep their value from pixel to pixel; soft edges and JPEG noise do not."""
    marked = equal = 0
    for first, second in (contrast[:, 1:], contrast[:, :-1]), (contrast[..., 1:], contrast[..., :-1]):
        both = (first > 0) & (second > 0)
        marked, equal = marked + int(both.sum()), equal + int((first[both] == second[both]).sum())
    return equal >= 0.7 * marked
