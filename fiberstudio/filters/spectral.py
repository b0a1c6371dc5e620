"""Filtering in the frequency domain, with mirrored borders.

The cosine transform is the FFT of an image and its mirror image, so nothing wraps around from the far side.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft


def _quick_size(size: int, margin: int) -> int:
    """Padding by a whole margin changes nothing, so it is done where it buys a quicker transform."""
    if fft.next_fast_len(size, real=True) == size or 2 * margin > size:
        return size
    return fft.next_fast_len(size + margin, real=True)


class Spectrum:
    """The frequencies of arrays of one shape, for filters that reach no further than `margins` along each axis."""

    def __init__(self, shape: Sequence[int], margins: Sequence[int]) -> None:
        self._inside = tuple(slice(size) for size in shape)
        sizes = list(map(_quick_size, shape, margins))
        self._padding = [(0, padded - size) for padded, size in zip(sizes, shape, strict=True)]
        self.frequencies = np.ix_(*(np.arange(size) * (np.pi / size) for size in sizes))
        """Radians a voxel along each axis, shaped to broadcast."""

    def filter(self, image: np.ndarray, gain: np.ndarray) -> np.ndarray:
        spectrum = fft.dctn(np.pad(image.astype(np.float32, copy=False), self._padding, "symmetric"), overwrite_x=True)
        spectrum *= gain
        return fft.idctn(spectrum, overwrite_x=True)[self._inside]
