"""Reading a mask as people make them: any two values or colours, numbered fibers, soft edges, dark on white."""

from collections.abc import Callable

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.volume import Volume

_CLEARLY_FEWER = 0.3
"""Below this share, the rarer part of a mask is taken for the fibers without a look at the image."""


def read_mask(volume: Volume, read_image: Callable[[], np.ndarray]) -> np.ndarray:
    """bool (z, y, x), True on fibers. `read_image` gives the image that the mask belongs to."""
    contrast = np.zeros(volume.shape, np.float32)
    for channel in range(len(volume.channels)):
        values = np.nan_to_num(volume.read(channel=channel).astype(np.float32), copy=False, posinf=0, neginf=0)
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
