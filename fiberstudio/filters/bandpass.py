"""The FFT band-pass, with cuts given as lengths, and the spectrum that helps to choose them."""

from collections.abc import Sequence
from math import ceil, log, pi, sin, sqrt
from typing import Literal

import numpy as np
from scipy import fft

from fiberstudio.filters.spectral import Spectrum

Edge = Literal["smooth", "gaussian"]

# With u proportional to frequency squared, a Gaussian edge passes exp(-u) and a smooth one (1 + u) exp(-u), which is
# flatter before the cut and steeper at it. Neither kernel oscillates. This is the u at which each passes half.
_HALF_GAIN = {"gaussian": log(2), "smooth": 1.67835}


def _strength(cut: float, step: float, edge: Edge) -> float:
    """u at the highest frequency of an axis. Nothing is finer than two pixels."""
    return _HALF_GAIN[edge] / sin(pi * min(step / cut, 0.5)) ** 2


def _lowpass(frequencies: Sequence[np.ndarray], voxel: Sequence[float], cut: float, edge: Edge) -> np.ndarray:
    # The sine keeps the gain smooth across the highest frequency, and so the kernel short, even for the finest cut.
    y, x = (_strength(cut, step, edge) * np.sin(w / 2) ** 2 for w, step in zip(frequencies, voxel, strict=True))
    gain = np.exp(-y) * np.exp(-x)
    return gain if edge == "gaussian" else gain * (1 + y + x)


def bandpass_margin(step: float, low_cut: float | None, high_cut: float | None, edge: Edge) -> int:
    """How far the filter reaches along an axis, in pixels of size `step`."""
    variance = sum(_strength(cut, step, edge) / 2 for cut in (low_cut, high_cut) if cut)
    return ceil(4.5 * sqrt(variance)) + 2 if variance else 0


def bandpass(
    image: np.ndarray,
    voxel_yx: Sequence[float],
    low_cut: float | None,
    high_cut: float | None,
    edge: Edge = "smooth",
) -> np.ndarray:
    """Keep the periods between `high_cut` (fine) and `low_cut` (coarse) in each (y, x) plane of `image`, as float32.

    The cuts are in the unit of `voxel_yx`; a wave of exactly that period keeps half its height. `None` is no cut.
    """
    spectrum = Spectrum(image.shape[-2:], [bandpass_margin(step, low_cut, high_cut, edge) for step in voxel_yx])
    gain = np.ones((1, 1), np.float32)
    if low_cut:
        gain = gain * (1 - _lowpass(spectrum.frequencies, voxel_yx, low_cut, edge))
    if high_cut:
        gain = gain * _lowpass(spectrum.frequencies, voxel_yx, high_cut, edge)
    gain = np.where(gain < 1e-12, 0, gain).astype(np.float32)  # Subnormal numbers would slow the transform.
    filtered = np.empty(image.shape, np.float32)
    for plane in np.ndindex(image.shape[:-2]):
        filtered[plane] = spectrum.filter(image[plane], gain)
    return filtered


def _power(image: np.ndarray) -> np.ndarray:
    """Faded out towards the borders, whose edges would otherwise draw a cross through the spectrum."""
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    taper = np.outer(*(np.hanning(size + 2)[1:-1].astype(np.float32) for size in image.shape))
    return np.abs(fft.fft2((values - values.mean()) * taper)) ** 2 / np.sum(taper**2)


def log_spectrum(image: np.ndarray) -> np.ndarray:
    """log10 of the power of a (y, x) image, with frequency 0 at (height // 2, width // 2)."""
    power = fft.fftshift(_power(image))
    return np.log10(power + max(float(power.max()) * 1e-12, 1e-30))


def radial_profile(image: np.ndarray, voxel_yx: Sequence[float] = (1.0, 1.0)) -> tuple[np.ndarray, np.ndarray]:
    """Periods from coarse to fine, in the unit of `voxel_yx`, and the mean power of a (y, x) image at each."""
    (height, width), (step_y, step_x) = image.shape, voxel_yx
    extent = min(height * step_y, width * step_x)
    rings = np.rint(np.hypot(fft.fftfreq(height, step_y)[:, None], fft.fftfreq(width, step_x)) * extent).astype(int)
    counts, totals = np.bincount(rings.ravel()), np.bincount(rings.ravel(), _power(image).ravel())
    kept = np.flatnonzero(counts[: int(extent / (2 * max(voxel_yx))) + 1])[1:]
    return extent / kept, totals[kept] / counts[kept]
