"""A mask in any colours, as one channel."""

from functools import reduce

import numpy as np

from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Volume

_SAMPLED_SIDE = 2048


class MaskVolume(Volume):
    """Where there are colours, a voxel is its largest distance in any channel from the commonest. NaN is 0."""

    def __init__(self, source: Volume, time: int) -> None:
        self._source = source
        self.name, self.path, self.shape, self.spacing = source.name, source.path, source.shape, source.spacing
        self.timepoints, self.series_names = source.timepoints, source.series_names
        self.dtype, self.channels = np.dtype(np.float32), (" + ".join(source.channels),)
        depth, height, width = source.shape
        top, left = (max(0, (size - _SAMPLED_SIDE) // 2) for size in (height, width))
        middle = slice(depth // 2, depth // 2 + 1), slice(top, top + _SAMPLED_SIDE), slice(left, left + _SAMPLED_SIDE)
        self._backgrounds = [0.0]
        if len(source.channels) > 1:
            self._backgrounds = [_commonest(self._values(middle, each, time)) for each in range(len(source.channels))]

    def _values(self, box: Box, channel: int, time: int) -> np.ndarray:
        return np.nan_to_num(self._source.read(box, channel, time).astype(np.float32), copy=False, posinf=0, neginf=0)

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        if len(self._backgrounds) == 1:
            return self._values(box, 0, time)
        distances = (np.abs(self._values(box, each, time) - own) for each, own in enumerate(self._backgrounds))
        return reduce(np.maximum, distances)


def _commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def as_analysed(volume: Volume, recipe: Recipe) -> Volume:
    """The volume itself, unless it is a mask in colours of which the recipe names none, or may have NaN for nothing."""
    is_plain = len(volume.channels) == 1 and volume.dtype.kind != "f"
    if not recipe.from_mask or recipe.channel is not None or is_plain:
        return volume
    return MaskVolume(volume, min(recipe.time, volume.timepoints) - 1)
