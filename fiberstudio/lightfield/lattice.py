"""The lenslet lattice of a frame, roughly, from how the frame repeats itself.

Points are complex numbers, x + iy, so that a product turns and scales them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

_SMALLEST_PITCH = 12


@dataclass(frozen=True)
class Lattice:
    origin: complex
    step: complex
    """From a lenslet to its neighbour, as near to +x as there is one."""
    hexagonal: bool

    @property
    def pitch(self) -> float:
        return abs(self.step)

    def nodes(self, shape: tuple[int, ...], margin: float) -> np.ndarray:
        """In row order: the lenslets at least `margin` pitches inside the frame, as multiples of `step`."""
        reach = int(1.7 * max(shape) / self.pitch) + 2
        rows, columns = np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach
        nodes = columns + rows * (np.exp(1j * np.pi / 3) if self.hexagonal else 1j)
        points = self.origin + nodes * self.step + (0.5 + 0.5j)
        inside = np.min([points.real, points.imag, shape[1] - points.real, shape[0] - points.imag], axis=0)
        return nodes[inside >= margin * self.pitch]


def sample(image: np.ndarray, points: np.ndarray, mode: str = "nearest") -> np.ndarray:
    return ndimage.map_coordinates(image, [points.imag, points.real], order=1, mode=mode)


def _autocorrelation(image: np.ndarray) -> np.ndarray:
    """Lag 0 is at index 0 and is 1. Far lags overlap less and so count less, which favours the shortest repeat."""
    detail = ndimage.gaussian_filter(image, 1) - ndimage.gaussian_filter(image, max(image.shape) / 60)
    size = [fft.next_fast_len(2 * side, real=True) for side in image.shape]
    correlation = fft.irfft2(np.abs(fft.rfft2(detail, size)) ** 2, size)
    return correlation / max(correlation[0, 0], 1e-30)


def find_lattice(image: np.ndarray, weakest: float = 0.08) -> Lattice | None:
    """Its origin is the frame's centre. On a capture, the pitch is off by the specimen's disparity."""
    correlation = _autocorrelation(np.sqrt(np.maximum(image, 0)))
    reach = int(0.6 * min(image.shape))
    y, x = np.mgrid[-reach : reach + 1, :reach]
    lags = x + 1j * y
    best, found = weakest, None
    for hexagonal, turns in ((False, np.array([1, 1j])), (True, np.exp(1j * np.pi / 3 * np.arange(3)))):
        repeats = np.min([sample(correlation, lags * turn, "grid-wrap") for turn in turns], axis=0)
        is_peak = (repeats == ndimage.maximum_filter(repeats, 7)) & (np.abs(lags) >= _SMALLEST_PITCH)
        peak = lags.flat[np.argmax(repeats * is_peak)]
        near = peak + (np.linspace(-1, 1, 21)[:, None] + 1j * np.linspace(-1, 1, 21)).ravel()
        # Cubic splines, since between pixels a linear interpolation never peaks.
        heights = np.mean([_smooth_sample(correlation, near * turn) for turn in turns], axis=0)
        if (strength := (repeats * is_peak).max()) > best:
            steps = near[heights.argmax()] * np.concatenate([turns, -turns])
            centre = complex(image.shape[1] - 1, image.shape[0] - 1) / 2
            best, found = (
                strength,
                Lattice(centre, complex(steps[np.argmax(steps.real + 1e-3 * steps.imag)]), hexagonal),
            )
    return found


def _smooth_sample(periodic: np.ndarray, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(periodic, [points.imag, points.real], order=3, mode="grid-wrap", prefilter=False)


def centred_on_light(image: np.ndarray, lattice: Lattice) -> Lattice:
    """The lattice moved to where the light gathers, once all cells are laid over one another."""
    second = lattice.step * (np.exp(1j * np.pi / 3) if lattice.hexagonal else 1j)
    basis = np.array([[lattice.step.real, second.real], [lattice.step.imag, second.imag]])
    y, x = np.indices(image.shape)
    cells = np.linalg.solve(basis, np.array([x.ravel() - lattice.origin.real, y.ravel() - lattice.origin.imag]))
    phases = np.angle(np.exp(2j * np.pi * cells) @ (image - image.mean()).ravel()) / (2 * np.pi)
    return Lattice(lattice.origin + complex(*basis @ phases), lattice.step, lattice.hexagonal)
