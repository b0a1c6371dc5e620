"""Undoing a Gaussian blur. `sigmas` are (z, y, x) in voxels; with a z sigma of 0 each slice is treated alone."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import ceil, sqrt

import numpy as np
from scipy import fft

from fiberstudio.filters.spectral import Spectrum

_PEDESTAL = 0.02
"""Richardson-Lucy needs positive values: a background of 0 is lifted by this share of a bright level of 1."""
_BLUR_ROWS = 48
"""Rows of one matrix product: enough for it to be quick, few enough not to multiply mostly by zeros."""


def _kernel(sigma: float) -> np.ndarray:
    radius = ceil(4 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 0.1)) ** 2)
    return weights / weights.sum()


def _parts(volume: np.ndarray, sigmas: Sequence[float]) -> Iterator[slice | int]:
    yield from [slice(None)] if sigmas[0] else range(len(volume))


def _tikhonov_gain(frequencies: Sequence[np.ndarray], sigmas: Sequence[float], regularization: float) -> np.ndarray:
    blurs, bends = [], []
    for frequency, sigma in zip(frequencies, sigmas, strict=True):
        kernel = _kernel(sigma)
        blur = np.cos(frequency[..., None] * (np.arange(len(kernel)) - len(kernel) // 2)) @ kernel
        blurs.append(blur.astype(np.float32))
        # The Laplacian is measured in sigmas, so that one regularization means the same at any magnification.
        bends.append((sigma**2 * (1 - np.cos(frequency))).astype(np.float32))
    transfer, laplacian = reduce(np.multiply, blurs), reduce(np.add, bends)
    return transfer / (transfer**2 + regularization * laplacian**2)


def tikhonov_margin(sigma: float, regularization: float) -> int:
    """How far the filter reaches along an axis: its response to one point holds next to nothing further out."""
    if not sigma:
        return 0
    size = 256 * ceil(sigma)
    response = np.abs(fft.irfft(_tikhonov_gain([np.linspace(0, np.pi, size + 1)], [sigma], regularization))[:size])
    return int(np.count_nonzero(np.cumsum(response[::-1]) > 3e-4))


def tikhonov_miller(volume: np.ndarray, sigmas: Sequence[float], regularization: float = 0.01) -> np.ndarray:
    """The x that minimises |blur(x) - volume|^2 + regularization |Laplacian(x)|^2, as float32 (z, y, x)."""
    used = sigmas if sigmas[0] else sigmas[1:]
    spectrum = Spectrum(volume.shape[-len(used) :], [tikhonov_margin(sigma, regularization) for sigma in used])
    gain = _tikhonov_gain(spectrum.frequencies, used, regularization)
    sharp = np.empty(volume.shape, np.float32)
    for part in _parts(volume, sigmas):
        sharp[part] = spectrum.filter(volume[part], gain)
    return sharp


class _AxisBlur:
    """A Gaussian with mirrored borders as a banded matrix, which BLAS applies faster than a filter or an FFT."""

    def __init__(self, size: int, sigma: float) -> None:
        kernel = _kernel(sigma)
        mirrored = np.pad(np.arange(size), len(kernel) // 2, "symmetric")
        sources = np.lib.stride_tricks.sliding_window_view(mirrored, len(kernel))
        self._bands = []
        for start in range(0, size, _BLUR_ROWS):
            taken = sources[start : start + _BLUR_ROWS]
            first, last = taken.min(), taken.max()
            matrix = np.zeros((len(taken), last - first + 1), np.float32)
            np.add.at(matrix, (np.arange(len(taken))[:, None], taken - first), kernel)
            self._bands.append((slice(start, start + len(taken)), slice(first, last + 1), matrix))

    def down(self, image: np.ndarray, out: np.ndarray) -> None:
        for target, source, matrix in self._bands:
            np.matmul(matrix, image[source], out=out[target])

    def across(self, image: np.ndarray, out: np.ndarray) -> None:
        for target, source, matrix in self._bands:
            np.matmul(image[:, source], matrix.T, out=out[:, target])


class _Blur:
    """Blurs (z, y, x) arrays of one shape in place, with one plane's worth of extra memory."""

    def __init__(self, shape: Sequence[int], sigmas: Sequence[float]) -> None:
        self._z, self._y, self._x = map(_AxisBlur, shape, sigmas)
        self._plane = np.empty(shape[1:], np.float32)
        self._section = np.empty((shape[0], shape[2]), np.float32)

    def __call__(self, volume: np.ndarray) -> None:
        for plane in volume:
            self._y.down(plane, self._plane)
            self._x.across(self._plane, plane)
        if len(volume) > 1:
            for section in volume.swapaxes(0, 1):
                self._z.down(section, self._section)
                section[:] = self._section


def richardson_lucy_margin(sigma: float, iterations: int) -> int:
    """Each round blurs twice, and the reach of repeated blurs grows as the root of their number."""
    return ceil(sigma * (5 + 2 * sqrt(2 * iterations)))


def richardson_lucy(volume: np.ndarray, sigmas: Sequence[float], iterations: int = 20) -> np.ndarray:
    """Richardson (1972) and Lucy (1974), as float32 (z, y, x), for a background near 0 and a bright level near 1."""
    sharp = np.empty(volume.shape, np.float32)
    shape = (len(volume) if sigmas[0] else 1, *volume.shape[1:])
    blur, work = _Blur(shape, sigmas), np.empty(shape, np.float32)
    for part in _parts(volume, sigmas):
        observed = volume[part].reshape(shape).astype(np.float32)
        np.maximum(observed, -0.99 * _PEDESTAL, out=observed)
        observed += _PEDESTAL
        estimate = sharp[part].reshape(shape)
        estimate[:] = 1
        for _ in range(iterations):
            work[:] = estimate
            blur(work)
            np.divide(observed, work, out=work)
            blur(work)
            estimate *= work
            np.maximum(estimate, 1e-12, out=estimate)  # Subnormal numbers would slow every later round.
    sharp -= _PEDESTAL
    return sharp
