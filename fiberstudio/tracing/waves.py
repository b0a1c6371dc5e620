"""The stripes' wave vector in 3D, measured from the image, to correct the model's direction and period.

A network's regression is off by a few degrees and a tenth of the period, and it does not see tilt. Each place is
therefore compared with the plane wave that the model expects there, in a Hann window. The window's derivatives give
how far the true wave vector lies from that (Auger and Flandrin's reassignment), and the neighbouring slices how its
phase advances in depth.
"""

import math

import numpy as np
from scipy import ndimage

from fiberstudio.core import field
from fiberstudio.core.compiled import vectorised
from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD

WAVE_CELL = 16
"""Pixels a side of the cells that the evidence is summed on."""
WAVE_SMOOTHING = 1.3
"""A sigma in those cells. Within about that distance, the direction varies as the model says."""
CHANNELS = 13
POWER, TURN, STRETCH, VARIANCE, WINDOWS, SIDEWAYS, TEXTURE = range(7)
ADVANCE_Y, ADVANCE_X, STANDING, SLOPE_Y, SLOPE_X, SURFACE = range(7, CHANNELS)
"""The evidence's channels, each a sum over windows.

POWER      of the wave
TURN       the power times the wave vector's error across itself, as a share of its length; STRETCH likewise along it
VARIANCE   of all that is in the window
WINDOWS    their number, each by its weight
SIDEWAYS   the direction's error by `tracing.repeats`, times TEXTURE, how well the image tells it
ADVANCE    the direction times the sine of the phase gained in a slice, and STANDING its cosine
SLOPE      of the muscle's surfaces in slices a pixel, times SURFACE, their amount
"""

WINDOW = 24
_PLACES = np.arange(WINDOW) - (WINDOW - 1) / 2
_HANN = (np.cos(np.pi * _PLACES / WINDOW) ** 2).astype(np.float32)
_SLOPE = (-np.pi / WINDOW * np.sin(2 * np.pi * _PLACES / WINDOW)).astype(np.float32)
_STRIDE = 8
LONGEST_PERIOD = 0.6 * WINDOW
_LEAST_TERRITORY = 0.4
_GLARE = 70.0
"""Bytes above a window's mean, which stripes seldom reach."""


@vectorised
def _phasors(wavenumber: float, out: np.ndarray) -> None:
    """exp(-i k x) over the window, as a row of real parts and one of imaginary parts."""
    real, imaginary = math.cos(wavenumber * _PLACES[0]), -math.sin(wavenumber * _PLACES[0])
    cos, sin = math.cos(wavenumber), -math.sin(wavenumber)
    for place in range(WINDOW):
        out[0, place], out[1, place] = real, imaginary
        real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos


@vectorised
def _columns(plane: np.ndarray, top: int, left: int, down: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Each column of the window, summed against the wave along y and these taps. The third row is without the wave."""
    out[:] = 0
    real, imaginary, plain = out[0], out[1], out[2]
    for y in range(WINDOW):
        line, cos, sin, tap = plane[top + y, left : left + WINDOW], down[0, y] * taps[y], down[1, y] * taps[y], taps[y]
        for x in range(WINDOW):
            value = np.float32(line[x])
            real[x] += cos * value
            imaginary[x] += sin * value
            plain[x] += tap * value


@vectorised
def _total(columns: np.ndarray, across: np.ndarray, taps: np.ndarray) -> complex:
    real = imaginary = np.float32(0)
    for x in range(WINDOW):
        real += taps[x] * (columns[0, x] * across[0, x] - columns[1, x] * across[1, x])
        imaginary += taps[x] * (columns[0, x] * across[1, x] + columns[1, x] * across[0, x])
    return complex(real, imaginary)


@vectorised
def _gain(phasors: np.ndarray, taps: np.ndarray) -> complex:
    real = imaginary = np.float32(0)
    for place in range(WINDOW):
        real, imaginary = real + taps[place] * phasors[0, place], imaginary + taps[place] * phasors[1, place]
    return complex(real, imaginary)


@vectorised
def _mean(columns: np.ndarray) -> float:
    total = np.float32(0)
    for x in range(WINDOW):
        total += _HANN[x] * columns[2, x]
    return float(total) / (WINDOW / 2) ** 2


@vectorised
def expected_wave(cells: np.ndarray, j: int, i: int, side: int) -> tuple[float, float, float]:
    """The share of muscle, the period and the angle that the model gives a square of cells, from this one on."""
    muscle = log_period = cos2 = sin2 = 0.0
    for row in range(j, j + side):
        for column in range(i, i + side):
            muscle, log_period = (
                muscle + cells[field.MUSCLE, row, column],
                log_period + cells[field.PERIOD, row, column],
            )
            cos2, sin2 = cos2 + cells[field.COS, row, column], sin2 + cells[field.SIN, row, column]
    return muscle / side**2, MODEL_PERIOD * math.exp(log_period / side**2), math.atan2(sin2, cos2) / 2


@vectorised
def add_evidence(
    above: np.ndarray, plane: np.ndarray, below: np.ndarray, cells: np.ndarray, corner: tuple[int, int], in_depth: bool,
    evidence: np.ndarray,
) -> None:  # fmt: skip
    """Add to (rows, columns, CHANNELS) what three equalized slices show of the stripes that `cells` expect.

    The model's cells and the evidence both start at the pixel `corner` of the slices.
    """
    down, across = np.empty((2, WINDOW), np.float32), np.empty((2, WINDOW), np.float32)
    columns, step = np.empty((3, WINDOW), np.float32), _STRIDE // FIELD_CELL
    for j in range(0, cells.shape[1] - 1, step):
        # A stack's other slices steady the sum, so there a checkerboard of windows is enough.
        for i in range(j % (2 * step) * in_depth, cells.shape[2] - 1, step * (1 + in_depth)):
            top, left = corner[0] + (j + 1) * FIELD_CELL - WINDOW // 2, corner[1] + (i + 1) * FIELD_CELL - WINDOW // 2
            if cells[field.TERRITORY, j, i] < _LEAST_TERRITORY or min(top, left) < 0:
                continue
            weight, period, angle = expected_wave(cells, j, i, 2)
            if top + WINDOW > plane.shape[0] or left + WINDOW > plane.shape[1] or period > LONGEST_PERIOD:
                continue
            wavenumber, dy, dx = 2 * math.pi / period, math.sin(angle), math.cos(angle)
            _phasors(wavenumber * dy, down)
            _phasors(wavenumber * dx, across)
            # What an even brightness would leak into each sum.
            even_y, even_x = _gain(down, _HANN), _gain(across, _HANN)
            _columns(plane, top, left, down, _HANN, columns)
            mean = _mean(columns)
            wave = _total(columns, across, _HANN) - mean * even_y * even_x
            slope_x = _total(columns, across, _SLOPE) - mean * even_y * _gain(across, _SLOPE)
            _columns(plane, top, left, down, _SLOPE, columns)
            slope_y = _total(columns, across, _HANN) - mean * _gain(down, _SLOPE) * even_x
            variance, brightest = np.float32(0), 0
            for y in range(1, WINDOW, 2):
                for x in range(1, WINDOW, 2):
                    variance += _HANN[y] * _HANN[x] * (np.float32(plane[top + y, left + x]) - np.float32(mean)) ** 2
                    brightest = max(brightest, plane[top + y, left + x])
            # A bright speck has power at every period, and most at long ones.
            weight /= 1 + (max(brightest - mean, 0) / _GLARE) ** 8
            sums = evidence[j * FIELD_CELL // WAVE_CELL, i * FIELD_CELL // WAVE_CELL]
            sums[WINDOWS] += weight
            # A pure sine then has a power equal to its variance.
            weight *= 2 / (WINDOW / 2) ** 4
            off_y, off_x = -(slope_y * np.conj(wave)).imag, -(slope_x * np.conj(wave)).imag
            sums[POWER] += weight * (wave.real**2 + wave.imag**2)
            sums[TURN] += weight * (off_y * dx - off_x * dy) / wavenumber
            sums[STRETCH] += weight * (off_y * dy + off_x * dx) / wavenumber
            sums[VARIANCE] += weight * variance * WINDOW**2 / 2
            for way, other in ((-1, above), (1, below)) if in_depth else ((0, plane), (0, plane)):
                if way:
                    _columns(other, top, left, down, _HANN, columns)
                    advance = (
                        weight * (_total(columns, across, _HANN) - _mean(columns) * even_y * even_x) * np.conj(wave)
                    )
                    sums[ADVANCE_Y] += way * advance.imag * dy
                    sums[ADVANCE_X] += way * advance.imag * dx
                    sums[STANDING] += advance.real


def measured_waves(plane: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each of a slice's cells: the share of the variance that its stripes explain, and their period."""
    zoom = WAVE_CELL // FIELD_CELL
    evidence = np.zeros((*(-(-size // zoom) for size in cells.shape[1:]), CHANNELS), np.float32)
    add_evidence(plane, plane, plane, np.ascontiguousarray(cells), (0, 0), False, evidence)
    sums = ndimage.gaussian_filter(evidence, 0.7, axes=(0, 1)).repeat(zoom, 0).repeat(zoom, 1)
    power, _, stretch, variance, *_ = np.moveaxis(sums[: cells.shape[1], : cells.shape[2]], 2, 0)
    periods = (
        MODEL_PERIOD * np.exp(cells[field.PERIOD]) / np.maximum(1 + stretch / (power + 0.02 * variance + 1e-9), 0.6)
    )
    return np.stack([power / (variance + 1e-9), periods])
