"""Slices brought into register, by the shift that nearly every part of two neighbours agrees on."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled
from fiberstudio.core.field import FIELD_CELL
from fiberstudio.core.frame import Shifts
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, box_start, clip_box
from fiberstudio.filters.pieces import piece_extents

LARGEST_STEP = 12
"""Pixels from one slice to the next."""
_DISTANCES = np.hypot(*(np.indices((2 * LARGEST_STEP + 1,) * 2) - LARGEST_STEP))
_SMALLEST_STEP = 0.4
_FLATTEST = 0.05
"""Of a peak's steeper curvature: the least that its other one counts as."""
_RIVAL_HEIGHT = 0.3
"""Of the highest correlation."""
_PATCH = 24
_LEAST_LIKENESS = 0.25
_LEAST_SHARE_OF_LIKENESS = 0.3
_AGREEING_SHARE = 0.78
_LEAST_SIGNIFICANCE = 2.5
"""Of a sign test over the patches, in sigmas."""
_UNSTEADY_SHARE = 0.25
"""Where so many slices are proven to move, those with too few patches for a proof are believed too."""
_LEAST_EVIDENCE, _LEAST_IN_STRIPES = 0.08, 0.15
"""Of all the evidence. Along parallel fibers there is less, and drift cannot be told from slant. Stripes feign some."""
_MOSTLY_ACROSS = 0.8
"""Of a steady step that is too small to show by itself."""
_ASIDE_OF_TILT = 0.3
"""Of a steady step. The stripes of tilted muscle move square to themselves, which may be this far off its axis."""
_STEEPEST_TILT = math.tan(math.radians(40))
"""Stripes that move faster than in muscle at this tilt are drifting."""
_BAND_ANISOTROPY = 2.5
"""Of the lit part's squared slopes along and across a step. Tissue at large has up to 2, and a cut layer over 3."""
_SMALLEST_JITTER = 0.9
"""Pixels from one step to the next. A slant may vary as much, but slowly."""
_ENVELOPE = 6.0
"""Sigma in pixels."""
_SWEPT_SHARE = 0.6
"""Of the change from slice to slice, which one steady motion explains."""
_SHORTEST_PIECE = 25
_FIBER_SIDE = 5
_PLAIN_STRIPES = 0.15
_LEAST_IN_FIBERS = 0.5
"""The share of a slice's structure that must lie in long fibers, for them to speak for all of it."""


def detail_of(column: np.ndarray, size: float) -> np.ndarray:
    """The structure about `size` pixels wide in float32 slices, with the brightest held down. Fill has none."""
    known = np.isfinite(column)
    planes = np.where(known, column, np.float32(np.median(column[known][::7]) if known.any() else 0))
    fine = ndimage.gaussian_filter(planes, 0.25 * size, truncate=2.5, axes=(1, 2))
    detail = fine - ndimage.uniform_filter(fine, 2 * round(1.2 * size) + 1, axes=(1, 2))
    # Without its noise, or one fiber in an empty frame would count for nothing.
    noise = np.median(np.abs(planes[:, ::3, ::3] - fine[:, ::3, ::3]))
    detail -= detail.clip(-noise, noise)
    if not known.all():
        detail *= ndimage.minimum_filter(known, round(3 * size), axes=(1, 2))
    return np.asarray(np.arcsinh(detail / (2 * np.abs(detail).mean() + noise + np.float32(1e-20))))


def slice_powers(details: list[np.ndarray]) -> np.ndarray:
    """How much detail each slice holds, over all the columns. Never 0."""
    return np.asarray(np.sum([(each**2).sum((1, 2)) for each in details], 0) + 1e-20)


def slice_steps(details: list[np.ndarray], shrink: float) -> tuple[np.ndarray, np.ndarray]:
    """For each slice but the last: the (y, x) shift to the next, and how alike the two are, from 0 to 1.

    `details` are columns through the stack, whose pixels are `shrink` of the input's.
    """
    steps, likeness = np.zeros((len(details[0]) - 1, 2)), np.zeros(len(details[0]) - 1)
    peaks, is_proven = np.zeros_like(steps), np.zeros(len(steps), bool)
    shape = [fft.next_fast_len(max(each.shape[axis] for each in details) + LARGEST_STEP, True) for axis in (1, 2)]
    lags = np.arange(-LARGEST_STEP, LARGEST_STEP + 1)
    spectra = (np.stack([fft.rfft2(each[z], shape) for each in details]) for z in range(len(steps) + 1))
    powers = slice_powers(details)
    near = np.ix_(lags % shape[0], lags % shape[1])
    surfaces = [fft.irfft2((upper.conj() * lower).sum(0), shape)[near] for upper, lower in pairwise(spectra)]
    for z, (surface, peak) in enumerate(zip(surfaces, _likeliest_peaks(surfaces, powers), strict=True)):
        likeness[z] = surface[tuple(peak)] / math.sqrt(powers[z] * powers[z + 1])
        step = peaks[z] = _vertex(surface[peak[0] - 1 : peak[0] + 2, peak[1] - 1 : peak[1] + 2], lags[peak])
        if np.hypot(*step) * shrink >= _SMALLEST_STEP and likeness[z] > 0.1:
            wins, losses = sum(_votes(each[z], _moved(each[z + 1], step), each[z + 1], _PATCH) for each in details)  # type: ignore[misc]
            if wins >= _AGREEING_SHARE * (wins + losses):
                steps[z], is_proven[z] = step, wins - losses > _LEAST_SIGNIFICANCE * math.sqrt(wins + losses)
    if is_proven.mean() < _UNSTEADY_SHARE:
        steps[~is_proven] = 0
    else:
        # A steady drift goes on through the slices whose patches disagree, if their own peak is about the same.
        steady = np.median(steps[is_proven], 0)
        goes_on = np.hypot(*(peaks - steady).T) < np.hypot(*steady) / 2
        steps[goes_on] = peaks[goes_on]
    # Where the tissue ends, a slice holds little more than the blur of its neighbour.
    steps[likeness < _LEAST_SHARE_OF_LIKENESS * np.quantile(likeness, 0.75)] = 0
    return steps, likeness


def without_slant(
    steps: np.ndarray,
    pairs: Iterable[tuple[int, np.ndarray, np.ndarray, np.ndarray]],
    shrink: float,
    z_step: float,
    *,
    striped: bool,
) -> np.ndarray:
    """The steps less the steady part that only moves fibers along themselves, which is how slanted fibers look.

    `pairs` are a slice's number, its detail, the next slice's, and a map of exp(2i x the fibers' angle from +x
    towards +y), which is 0 between them. Only motion across a fiber shows drift: this is Lucas and Kanade's fit to
    the normal flow. `z_step` is in the pixels of the steps.
    """
    steps, moving = steps.copy(), steps.any(axis=1)
    steady = steps[moving].mean(axis=0)
    normal_matrix, pull, in_fibers, in_all = np.zeros((2, 2)), np.zeros(2), 0.0, 0.0
    aligned = []
    for z, upper, lower, directions in pairs:
        lower = _moved(lower, steps[z])
        aligned.append((upper, lower))
        bright = np.maximum(upper, 0) ** 2
        in_fibers, in_all = in_fibers + bright[directions != 0].sum(), in_all + bright.sum()
        half = np.angle(directions) / 2
        normals = np.stack([np.cos(half), -np.sin(half)])
        slopes = normals * (normals * np.gradient((upper + lower) / 2)).sum(0) * np.sqrt(np.abs(directions))
        its_matrix = np.tensordot(slopes, slopes, ((1, 2), (1, 2)))
        normal_matrix += its_matrix
        pull += its_matrix @ steady - np.tensordot(slopes, (lower - upper) * np.sqrt(np.abs(directions)), 2)
    speed = float(np.hypot(*steady))
    if speed * shrink < _SMALLEST_STEP / 2:
        return steps
    axis = steady / speed
    evidence = axis @ normal_matrix @ axis
    strengths, ways = np.linalg.eigh(normal_matrix)
    least = (_LEAST_IN_STRIPES if striped else _LEAST_EVIDENCE) * strengths.sum()
    across = np.linalg.norm((steady @ ways)[strengths > least])
    least_across = max(min(_SMALLEST_STEP / shrink, _MOSTLY_ACROSS * speed), _ASIDE_OF_TILT * speed * striped)
    is_evident = in_fibers > _LEAST_IN_FIBERS * in_all and across > least_across
    slopes, change = _envelope_changes(aligned)
    is_too_fast = striped and speed > _STEEPEST_TILT * z_step and not _is_band(slopes, axis)
    is_drift = (is_evident and pull @ axis > evidence * speed / 2) or is_too_fast
    if not is_drift or _sweeps(slopes, change):
        along = steps[moving] @ axis
        jitter = along - np.median(along)
        is_jitter = len(along) > 2 and np.median(np.abs(np.diff(along))) * shrink > _SMALLEST_JITTER
        steps[moving] -= np.outer(along - jitter * is_jitter, axis)
    return steps


def _envelope_changes(aligned: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the pairs: the (y, x) slope of how much detail lies around it, and its change with depth."""
    upper, lower = ndimage.gaussian_filter(np.abs(aligned).swapaxes(0, 1), _ENVELOPE, axes=(2, 3))
    return np.reshape(np.gradient((upper + lower) / 2, axis=(1, 2)), (2, -1)).T, (lower - upper).ravel()


def _sweeps(slopes: np.ndarray, change: np.ndarray) -> bool:
    """Whether the lit part moves on although the detail is in register, as where slices cut a thin, tilted layer."""
    flow = np.linalg.lstsq(slopes, change)[0]
    return bool(np.sum((slopes @ flow) ** 2) > _SWEPT_SHARE * (change @ change))


def _is_band(slopes: np.ndarray, axis: np.ndarray) -> bool:
    """Whether the lit part is a band across `axis`. With faint stripes, the step then follows a cut layer's sweep."""
    along = np.sum((slopes @ axis) ** 2)
    return bool(along > _BAND_ANISOTROPY * (np.sum(slopes**2) - along))


def directions_of(ridge: np.ndarray, cells: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """For `without_slant`, from a model's answer and the share of the image that its stripes explain.

    Only long fibers and plain muscle count: the cross-sections of steep fibers show no direction.
    """
    fibers = ndimage.maximum_filter(piece_extents(ridge > 0.5) >= _SHORTEST_PIECE, _FIBER_SIDE)
    muscle, directions = (
        each.repeat(FIELD_CELL, 0).repeat(FIELD_CELL, 1)
        for each in (
            (cells[field.TERRITORY] > 0.5) & (explained > _PLAIN_STRIPES),
            cells[field.COS] + 1j * cells[field.SIN],
        )
    )
    return np.asarray(directions * (fibers | muscle))


def shifts_of(steps: np.ndarray) -> Shifts:
    """Whole pixels for each slice, about the middle one; none if nothing moves."""
    steps = steps * (np.hypot(*steps.T) >= _SMALLEST_STEP)[:, None]
    places = np.cumsum(np.vstack([[0, 0], steps]), 0)
    shifts = np.rint(places - np.median(places, 0)).astype(int)
    return tuple(map(tuple, shifts.tolist())) if shifts.any() else ()


def read_registered(read: Callable[[Box], np.ndarray], shifts: Shifts, shape: Shape, box: Box) -> np.ndarray:
    """`read` gives float32. What a shift brings in from beyond the frame is NaN."""
    own = np.array([(0, *shift) for shift in shifts[box[0]]])
    start, size = np.array(box_start(box)), np.array(box_shape(box))
    around = clip_box(box_between(start + own.min(0), start + size + own.max(0)), shape)
    source, out = read(around), np.full(size, np.nan, np.float32)
    for plane, recorded, shift in zip(out, source, own, strict=True):
        corner = (start + shift - box_start(around))[1:]
        low, high = (
            np.maximum(corner, 0),
            np.maximum(np.minimum(corner + size[1:], recorded.shape), np.maximum(corner, 0)),
        )
        plane[tuple(map(slice, low - corner, high - corner))] = recorded[tuple(map(slice, low, high))]
    return out


def _likeliest_peaks(surfaces: list[np.ndarray], powers: np.ndarray) -> np.ndarray:
    """Their rows and columns in each pair of slices' square of correlations, whose middle is no shift.

    Stripes match as well a whole period further on, and better where a tilted layer moves that far from slice to slice.
    A tilt is steady, so the nearest peaks are taken if those of the slices that hold the tissue agree.
    """
    highest = np.array([_highest_peak(surface) for surface in surfaces])
    nearest = np.array([_nearest_peak(*pair) for pair in zip(surfaces, highest, strict=True)])
    shared = np.minimum(powers[:-1], powers[1:])
    lit = nearest[shared >= shared.max() / 4]
    is_steady = np.mean(np.abs(lit - np.median(lit, 0)).max(1) <= 1) >= _AGREEING_SHARE
    return nearest if is_steady else highest


def _highest_peak(surface: np.ndarray) -> np.ndarray:
    weighted = (surface * np.exp(-0.5 * (_DISTANCES / LARGEST_STEP) ** 2))[1:-1, 1:-1]
    return np.array(np.unravel_index(weighted.argmax(), weighted.shape)) + 1


def _nearest_peak(surface: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Of the highest and the other high ones that a valley parts from it."""
    is_rival = (surface == ndimage.maximum_filter(surface, 3)) & (surface > _RIVAL_HEIGHT * surface[tuple(highest)])
    is_rival &= min(_DISTANCES[tuple(highest)], LARGEST_STEP) > _DISTANCES
    for rival in np.argwhere(is_rival)[_DISTANCES[is_rival].argsort()]:
        between = np.rint(np.linspace(rival, highest, LARGEST_STEP)).astype(int)
        if surface[tuple(between.T)].min() < 0:
            return np.asarray(rival)
    return highest


def _vertex(nine: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The top of a quadric through 3 x 3 values. Along slanting stripes, a parabola on each axis would miss it."""
    slope = np.array([nine[2, 1] - nine[0, 1], nine[1, 2] - nine[1, 0]]) / 2
    twist = (nine[0, 2] + nine[2, 0] - nine[0, 0] - nine[2, 2]) / 4
    down, across = 2 * nine[1, 1] - nine[::2, 1].sum(), 2 * nine[1, 1] - nine[1, ::2].sum()
    curvatures, axes = np.linalg.eigh([[down, twist], [twist, across]])
    steps = slope @ axes / (np.maximum(curvatures, _FLATTEST * abs(curvatures[1])) + 1e-20)
    return np.asarray(middle + (axes @ steps).clip(-1, 1))


def _moved(plane: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Back by `step`. Linear interpolation would smooth the noise, and so favour any fractional step."""
    spectrum = ndimage.fourier_shift(fft.rfft2(plane), -step, plane.shape[1])
    return np.asarray(fft.irfft2(spectrum, plane.shape), np.float32)


@compiled
def _votes(upper: np.ndarray, moved: np.ndarray, unmoved: np.ndarray, patch: int) -> np.ndarray:
    """Of the patches that two slices share structure in: how many the move makes more alike, and how many less."""
    votes = np.zeros(2, np.int64)
    for top in range(0, upper.shape[0] - patch + 1, patch):
        for left in range(0, upper.shape[1] - patch + 1, patch):
            own = other = after = before = 1e-20
            for y in range(top, top + patch):
                for x in range(left, left + patch):
                    own, other = own + upper[y, x] ** 2, other + unmoved[y, x] ** 2
                    after, before = after + upper[y, x] * moved[y, x], before + upper[y, x] * unmoved[y, x]
            if max(after, before) > 2 * _LEAST_LIKENESS * math.sqrt(own * other) and own > 0.05 * patch**2:
                votes[int(after <= before)] += 1
    return votes
