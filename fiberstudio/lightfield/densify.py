"""Dense views from sparse ones, by sparse reconstruction in a shearlet-type frame.

In an epipolar-plane image every point of the scene is a straight line whose slope is its disparity. The frame's
atoms are such lines: band-limited to one octave, and sheared in steps that halve with each finer octave, as
shearlets are (Vagharshakyan, Bregovic and Gotchev, 2018). The few known rows fix a sparse set of coefficients by
iterative thresholding, and the coefficients give every row between. Here the horizontal and vertical epipolar
images share their coefficients, so one solve serves both directions, and any arrangement of views.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, interpolate

from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.levels import measure_levels
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.views import LightField

_OCTAVES = 4
_ROUNDS = 40
_MOST_ACROSS = 201
_MOST_MARGIN = 32
_VIEWS_AT_ONCE = 64


def dense_positions(positions: np.ndarray, largest_disparity: float) -> np.ndarray:
    """A square lattice over the area that the views span, in row order, with under 1 px between neighbours."""
    reach = np.abs(positions).max()
    half = int(reach * largest_disparity) + 1
    if 2 * half + 1 > _MOST_ACROSS:
        raise SettingError(f"Dense views would be over {_MOST_ACROSS} across. Narrow the disparity range.")
    lattice = (np.indices((2 * half + 1,) * 2).reshape(2, -1).T - half) * reach / half
    angles = np.radians(np.arange(0, 360, 5))
    directions = np.array([np.sin(angles), np.cos(angles)])
    return lattice[(lattice @ directions <= (positions @ directions).max(axis=0) + 1e-6).all(axis=1)]


@dataclass(frozen=True)
class DenseField:
    """Gives the view from any position, on demand."""

    layers: np.ndarray
    """For each shear, the sum of its atoms, with a margin and a border of zeros."""
    shears: np.ndarray
    margin: int
    background: float
    seen: np.ndarray
    positions: np.ndarray
    """The dense lattice."""
    remainder: LightField | None = None
    """What the atoms leave unexplained in the recorded views, mostly where one object hides another."""

    def views(self, positions: np.ndarray) -> LightField:
        canvas = (self.layers.shape[1] - 2, self.layers.shape[2] - 2)
        views = Shifts(positions, self.shears, canvas).projected(self.layers)
        inner = views[:, self.margin : -self.margin, self.margin : -self.margin]
        if rest := self.remainder:
            blend = interpolate.RBFInterpolator(rest.positions, np.eye(len(rest.views)), kernel="linear")
            inner += np.tensordot(blend(positions).astype(np.float32), rest.views, 1)
        return LightField.of(inner + np.float32(self.background), positions, self.seen)

    def stream(self, progress: Progress = SILENT) -> Iterator[LightField]:
        """The whole dense field, a few views at a time."""
        for first in range(0, len(self.positions), _VIEWS_AT_ONCE):
            progress.update(first / len(self.positions), "Dense views")
            yield self.views(self.positions[first : first + _VIEWS_AT_ONCE])


def _octave_windows(shape: tuple[int, int]) -> list[np.ndarray]:
    """From fine to coarse, the last a low-pass. Their squares sum to 1."""
    radius = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    octave = np.clip(-np.log2(np.maximum(radius, 1e-9) / 0.25), 0, _OCTAVES)
    return [np.cos(np.pi / 2 * np.clip(octave - j, -1, 1)).astype(np.float32) for j in range(_OCTAVES + 1)]


class _Octave:
    """The atoms of one octave, and their coefficients."""

    def __init__(self, window: np.ndarray, shears: np.ndarray, positions: np.ndarray, shape: tuple[int, int]) -> None:
        self.window, self.shears = window, shears
        self.shifts = Shifts(positions, shears, shape)
        self.coefficients = np.zeros(self.shifts.shape, np.float32)
        self.ahead = np.pad(self.coefficients, [(0, 0), (1, 1), (1, 1)])
        # The largest eigenvalue of the normal equations, which an edge along a row of views comes close to.
        probe = np.random.default_rng(0).normal(size=(len(positions), *shape)).astype(np.float32)
        for _ in range(6):
            self.ahead[:, 1:-1, 1:-1] = self.analysis(fft.rfft2(probe / np.linalg.norm(probe)))
            probe = fft.irfft2(self.synthesis(), shape)
        self.step = np.float32(0.7 / np.linalg.norm(probe))
        self.ahead[:] = 0

    def synthesis(self) -> np.ndarray:
        return fft.rfft2(self.shifts.projected(self.ahead), workers=-1) * self.window

    def analysis(self, spectra: np.ndarray) -> np.ndarray:
        _, height, width = self.shifts.shape
        padded = self.shifts.pad(fft.irfft2(spectra * self.window, (height, width), workers=-1))
        answer = np.empty(self.shifts.shape, np.float32)
        self.shifts.for_bands(lambda rows: np.copyto(answer[:, rows], self.shifts.summed(padded, rows)))
        return answer

    def improve(self, correlations: np.ndarray, threshold: float, momentum: float) -> None:
        moved = self.ahead[:, 1:-1, 1:-1] + self.step * correlations
        moved -= np.clip(moved, -self.step * np.float32(threshold), self.step * np.float32(threshold))
        self.ahead[:, 1:-1, 1:-1] = moved + np.float32(momentum) * (moved - self.coefficients)
        self.coefficients = moved


def densify(field: LightField, low: float, high: float, *, progress: Progress = SILENT) -> DenseField:
    """`low` and `high` bound the disparities in the scene."""
    positions = dense_positions(field.positions, max(abs(low), abs(high)))
    levels = measure_levels(field)
    reach = np.abs(field.positions).max()
    margin = min(int(reach * max(abs(low), abs(high))) + 2, _MOST_MARGIN)
    rims = [(margin, fft.next_fast_len(side + 2 * margin, real=True) - side - margin) for side in field.shape]
    seen = np.pad(field.seen, [(0, 0), *rims])
    known = np.pad(field.views - np.float32(levels.background), [(0, 0), *rims]) * seen
    shape = (seen.shape[1], seen.shape[2])
    octaves = [
        _Octave(window, np.linspace(low, high, int((high - low) * reach / 2**j) + 3), field.positions, shape)
        for j, window in enumerate(_octave_windows(shape))
    ]
    floor = 0.5 * levels.noise * np.sqrt(len(known))
    strongest: dict[_Octave, float] = {}
    for done in range(_ROUNDS):
        progress.update(done / _ROUNDS, "Filling in views")
        residual = fft.rfft2((known - fft.irfft2(sum(each.synthesis() for each in octaves), shape)) * seen)
        for j, octave in enumerate(octaves):
            correlations = octave.analysis(residual)
            start = strongest.setdefault(octave, float(np.abs(correlations).max()))
            threshold = max(0.2 * start * 0.01 ** (done / _ROUNDS), floor / 2**j)
            octave.improve(correlations, threshold, done / (done + 3))
    layers = np.concatenate([fft.irfft2(fft.rfft2(each.coefficients) * each.window, shape) for each in octaves])
    layers = np.pad(layers[:, : field.shape[0] + 2 * margin, : field.shape[1] + 2 * margin], [(0, 0), (1, 1), (1, 1)])
    shears = np.concatenate([each.shears for each in octaves])
    dense = DenseField(layers, shears, margin, levels.background, field.seen[field.central], positions)
    remainder = field.views - dense.views(field.positions).views
    return replace(dense, remainder=LightField.of(remainder, field.positions, field.seen & dense.seen))
