"""Real optics: the scalar pupil model of an objective with spherical aberration (Hanser et al., 2004)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy import fft, special

from fiberstudio.core.compiled import compiled

Microscope = Literal["confocal", "spinning-disk", "widefield", "two-photon"]

FWHM_PER_WAVELENGTH = 0.51
"""Of the Airy disc, in wavelengths over the numerical aperture."""
DISK_CROSSTALK = 0.04
"""The share of out-of-focus light that passes a spinning disk's other pinholes."""
_RADII = (np.arange(400) + 0.5) / 4
_FREQUENCIES = (np.arange(500) + 0.5) / 500
_PUPIL = (np.arange(160) + 0.5) / 160


@dataclass(frozen=True)
class Lens:
    """Lengths are in pixels."""

    microscope: Microscope = "confocal"
    resolution: float = 2.0
    """Full width at half maximum of the Airy disc."""
    aperture: float = 0.83
    """The numerical aperture over the refractive index."""
    pinhole: float = 1.0
    """In Airy units."""
    spherical: float = 0.0
    """Waves of aberration at the pupil's rim."""

    def transfer(self, depths: np.ndarray) -> np.ndarray:
        """(depths, frequencies): each plane's optical transfer, for depths that count from the best focus."""
        nearby = np.linspace(-1, 1, 81) * (1 + abs(self.spherical)) * 8 * self.resolution / self.aperture
        focus = nearby[np.abs(self._amplitude(nearby, _RADII[:1])[:, 0]).argmax()]
        spot = np.abs(self._amplitude(depths + focus, _RADII)) ** 2
        if self.microscope == "two-photon":
            return _hankel(spot**2)
        if self.microscope == "widefield":
            return _hankel(spot)
        rim = 2 * math.pi * _FREQUENCIES * self.pinhole * 0.61 * self.resolution / FWHM_PER_WAVELENGTH
        passed = (_hankel(spot) * special.j1(rim) / rim * _FREQUENCIES) @ _bessel().T
        return _hankel(spot * (passed + DISK_CROSSTALK * passed.max() * (self.microscope == "spinning-disk")))

    def _amplitude(self, depths: np.ndarray, radii: np.ndarray) -> np.ndarray:
        cutoff = FWHM_PER_WAVELENGTH / self.resolution
        axial = cutoff / self.aperture * np.sqrt(1 - (self.aperture * _PUPIL) ** 2)
        phases = 2 * math.pi * (np.outer(depths, axial) + self.spherical * _PUPIL**4)
        rings = _PUPIL[:, None] * special.j0(2 * math.pi * cutoff * np.outer(_PUPIL, radii))
        return np.cos(phases) @ rings + 1j * (np.sin(phases) @ rings)


def image_through(lens: Lens, sections: np.ndarray, spacing: float, foci: np.ndarray, width: float) -> np.ndarray:
    """What the lens sees of thin (z, y, x) sections, focused on each of the sections `foci`.

    The frame wraps around. A fiber of this `width` that lies in focus keeps about its brightness.
    """
    count, height, breadth = sections.shape
    transfer = lens.transfer(np.arange(1 - count, count) * spacing)
    # Across a Gaussian fiber, the peak is the integral of its spectrum.
    fiber = np.exp(-2 * (math.pi * _FREQUENCIES * width / 2.355) ** 2)
    in_depth = np.exp(-0.5 * (np.arange(1 - count, count) * spacing / max(0.3 * width, spacing / 2)) ** 2)
    transfer *= fiber.sum() / (in_depth @ transfer @ fiber)
    radius = np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(breadth))
    rings = (radius * len(_FREQUENCIES)).astype(np.int32)
    spectra = _summed(fft.rfft2(sections), np.take(transfer.astype(np.float32), rings, 1), np.asarray(foci))
    return np.maximum(fft.irfft2(spectra, (height, breadth)), 0)


@cache
def _bessel() -> np.ndarray:
    return special.j0(2 * math.pi * np.outer(_RADII, _FREQUENCIES))


def _hankel(profiles: np.ndarray) -> np.ndarray:
    return (profiles * _RADII) @ _bessel()


@compiled
def _summed(spectra: np.ndarray, transfer: np.ndarray, foci: np.ndarray) -> np.ndarray:
    count = len(spectra)
    out = np.zeros((len(foci), *spectra.shape[1:]), np.complex64)
    for y in range(spectra.shape[1]):
        for index, focus in enumerate(foci):
            total = out[index, y]
            for z in range(count):
                line, weights = spectra[z, y], transfer[focus - z + count - 1, y]
                for x in range(len(line)):
                    total[x] += complex(line[x].real * weights[x], line[x].imag * weights[x])
    return out
