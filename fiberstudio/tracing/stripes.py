"""Sarcomeres, measured from the image along each line by complex demodulation.

The model only says where to look and about what period to expect. The brightness along the line is multiplied by a
wave of that period and averaged over two periods. What is left is the stripes' own phase, and a stripe lies wherever
that completes a turn.
"""

import math
from collections.abc import Callable

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.tiles import Box, box_between, box_shape, box_start
from fiberstudio.tracing.lines import IN_SHEET, INTENSITY, Lines, X, Y, Z
from fiberstudio.tracing.muscle_field import MuscleField, field_at

MARGIN = 128
"""Working pixels around a block that its sarcomeres depend on."""
SAMPLES = 8
"""In an expected period."""
LEAST_TERRITORY = 0.5
SHORTEST, LONGEST = 0.7, 1.43
"""Against the expected period. Beyond these a stripe was missed, or one too many was seen."""
WEAKEST = 0.2
"""A stripe's wave against those around it, in amplitude."""
LEAST_WAVE_SHARE = 0.08
"""Of the variance along the line, which the stripes' wave must explain."""

LINE, START, END, LENGTH, AGREEMENT, LONG_PERIOD, POWER = 0, 1, 4, 7, 8, 9, 10
"""The columns of a table of sarcomeres. START and END take three, in working voxels; see `core.sarcomeres`."""
COLUMNS = 11

_REACH = 2, 20, 20
"""Working voxels around a line that are sampled, at the longest period."""
_VOXELS_PER_READ = 2**19
"""What starting a read costs, in voxels read."""
_CARRIER = np.exp(-2j * np.pi * np.arange(SAMPLES) / SAMPLES)


def bounds_of(lines: Lines) -> np.ndarray:
    """(2, lines, 3): the least and greatest z, y and x."""
    places = lines.rows[:, :3]
    if not len(places):
        return np.empty((2, 0, 3), np.float32)
    return np.array([extreme.reduceat(places, lines.offsets[:-1]) for extreme in (np.minimum, np.maximum)])


def _lines_in(bounds: np.ndarray, box: Box, pitch: float) -> np.ndarray:
    low, high = (np.array([getattr(part, end) - 0.5 for part in box]) * (pitch, 1, 1) for end in ("start", "stop"))
    return np.flatnonzero(((bounds[1] >= low - 1) & (bounds[0] <= high + 1)).all(axis=1))


def measure_stripes(
    lines: Lines, bounds: np.ndarray, muscle: MuscleField, read: Callable[[Box], np.ndarray], around: Box, core: Box,
    pitch: float,
) -> np.ndarray:  # fmt: skip
    """The sarcomeres that start in `core`, from the image within `around`. It also gives sheets an intensity."""
    limits = np.array([[part.start - 0.5, part.stop - 0.5] for part in core])
    chosen = _lines_in(bounds, core, pitch)
    chosen = chosen[_meet_muscle(*lines, chosen, muscle, pitch)]
    tables = [
        _measure(*lines, own, muscle, read(box), np.array(box_start(box)), limits, pitch)
        for own, box in _readings(chosen, bounds[:, chosen] / (pitch, 1, 1), around)
    ]
    return np.concatenate([np.empty((0, COLUMNS), np.float32), *tables])


def _readings(chosen: np.ndarray, bounds: np.ndarray, around: Box) -> list[tuple[np.ndarray, Box]]:
    """Lines, and the box to read for them. A few specks of muscle are not worth reading a whole block for."""
    start, stop = np.array(box_start(around)), np.add(box_start(around), box_shape(around))
    starts, stops = (
        np.floor(bounds[0] - _REACH).clip(start, stop - 1),
        np.ceil(bounds[1] + _REACH).clip(start + 1, stop),
    )
    if ((stops - starts).prod(axis=1) + _VOXELS_PER_READ).sum() > math.prod(box_shape(around)):
        return [(chosen, around)]
    return list(zip(chosen[:, None], map(box_between, starts, stops), strict=True))


@compiled
def _meet_muscle(
    rows: np.ndarray, offsets: np.ndarray, chosen: np.ndarray, muscle: MuscleField, pitch: float
) -> np.ndarray:
    meet = np.zeros(len(chosen), np.bool_)
    for place, line in enumerate(chosen):
        for point in rows[offsets[line] : offsets[line + 1]]:
            if point[IN_SHEET] > 0.5 or field_at(muscle, point[Z] / pitch, point[Y], point[X])[0] >= LEAST_TERRITORY:
                meet[place] = True
                break
    return meet


@uncounted
def _value_at(image: np.ndarray, z: float, y: float, x: float) -> float:
    """Trilinear; NaN beyond the image."""
    depth, height, width = image.shape
    if not (-1 < z < depth and -0.5 <= y <= height - 0.5 and -0.5 <= x <= width - 0.5):
        return math.nan
    z, y, x = min(max(z, 0), depth - 1), min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    top, left, bottom, right, down, across = int(y), int(x), math.ceil(y), math.ceil(x), y - int(y), x - int(x)
    total = 0.0
    for layer in range(int(z), math.ceil(z) + 1):
        upper = image[layer, top, left] * (1 - across) + image[layer, top, right] * across
        lower = image[layer, bottom, left] * (1 - across) + image[layer, bottom, right] * across
        total += (1 - abs(layer - z)) * (upper * (1 - down) + lower * down)
    return total


@uncounted
def _holds(limits: np.ndarray, z: float, y: float, x: float) -> bool:
    return limits[0, 0] <= z < limits[0, 1] and limits[1, 0] <= y < limits[1, 1] and limits[2, 0] <= x < limits[2, 1]


_ARC, _PERIOD, _TERRITORY, _LEFT, _RIGHT = range(3, 8)


@uncounted
def _weighted_period(expected: np.ndarray, start: int, stop: int) -> float:
    """Of these rows of territory and period, by how sure the model is of each."""
    total = weights = 0.0
    for row in range(start, stop):
        total, weights = total + (expected[row, 0] + 1e-3) * expected[row, 1], weights + expected[row, 0] + 1e-3
    return total / weights


@compiled
def _profile(rows: np.ndarray, muscle: MuscleField, image: np.ndarray, origin: np.ndarray, pitch: float) -> np.ndarray:
    """Samples along a line, SAMPLES to the expected period: z, y, x and the five columns above."""
    z_step = 0.0 if math.isinf(muscle.z_step) else muscle.z_step
    expected = np.empty((len(rows), 2))
    for row in range(len(rows)):
        expected[row, 0], _, _, _, expected[row, 1] = field_at(muscle, rows[row, Z] / pitch, rows[row, Y], rows[row, X])
    samples, count, turns, arc = (
        np.empty((16 * len(rows) * int(expected[:, 0].max() >= LEAST_TERRITORY), 8)),
        0,
        0.0,
        0.0,
    )
    for row in range(len(rows) - 1 if len(samples) else 0):
        here, there = rows[row], rows[row + 1]
        dz, dy, dx = (there[Z] - here[Z]) / pitch, there[Y] - here[Y], there[X] - here[X]
        run = math.sqrt(dy * dy + dx * dx) + 1e-6
        length = math.sqrt(run * run + (dz * z_step) ** 2)
        period = _weighted_period(expected, max(row - 3, 0), min(row + 5, len(rows)))
        while count < (turns + length / period) * SAMPLES and count < len(samples):
            share, sample = (count / SAMPLES - turns) * period / length, samples[count]
            z, y, x = here[Z] / pitch + share * dz, here[Y] + share * dy, here[X] + share * dx
            sample[Z], sample[Y], sample[X], sample[_ARC], sample[_PERIOD] = z, y, x, arc + share * length, period
            sample[_TERRITORY] = expected[row, 0] + share * (expected[row + 1, 0] - expected[row, 0])
            z, y, x = z - origin[Z], y - origin[Y], x - origin[X]
            for column, way in ((_LEFT, -1), (_RIGHT, 1)):
                # The two sides share no pixel, so their noise is independent.
                inner, outer = way / run, way * max(0.28 * period, 2) / run
                sample[column] = _value_at(image, z, y + inner * dx, x - inner * dy) + _value_at(
                    image, z, y + outer * dx, x - outer * dy
                )
            count += 1
        turns, arc = turns + length / period, arc + length
    return samples[:count]


@compiled
def _box(values: np.ndarray, side: int, lead: int) -> np.ndarray:
    """Means over `side` values, starting `lead` before each. A window that would pass an end stays within it."""
    means = np.empty_like(values)
    for index in range(len(values)):
        start = min(max(index - lead, 0), len(values) - side)
        total = values[start]
        for other in range(start + 1, start + side):
            total += values[other]
        means[index] = total * (1 / side)
    return means


@compiled
def _demodulated(brightness: np.ndarray) -> np.ndarray:
    """A mean over exactly one period removes the background and every harmonic."""
    mixed = np.empty(len(brightness), np.complex128)
    for index in range(len(mixed)):
        mixed[index] = brightness[index] * _CARRIER[index % SAMPLES]
    return _box(_box(mixed, SAMPLES, SAMPLES // 2), SAMPLES, SAMPLES // 2 - 1)


@compiled
def _sarcomeres_on(samples: np.ndarray, line: int, limits: np.ndarray, found: list) -> None:
    left, right = _demodulated(samples[:, _LEFT]), _demodulated(samples[:, _RIGHT])
    wave, brightness = left + right, samples[:, _LEFT] + samples[:, _RIGHT]
    ripple = (brightness - _box(brightness, SAMPLES, SAMPLES // 2)) ** 2
    powers, last, before = wave.real**2 + wave.imag**2, -1.0, wave[0]
    for index in range(1, len(wave)):
        turned = wave[index] * np.conj(_CARRIER[index % SAMPLES])
        is_stripe = before.imag < 0 <= turned.imag and before.real + turned.real > 0
        earlier, before = before, turned
        if not is_stripe:
            continue
        rise, remaining = math.atan2(-earlier.imag, earlier.real), math.atan2(turned.imag, turned.real)
        first, last = last, index - 1 + rise / (rise + remaining)
        # Within half a period of a line's end, the phase is that of the stripes further in.
        if (
            first < SAMPLES / 2
            or last > len(wave) - 1 - SAMPLES / 2
            or not SHORTEST <= (last - first) / SAMPLES <= LONGEST
        ):
            continue
        middle = int((first + last) / 2 + 0.5)
        start, end = _between(samples, first), _between(samples, last)
        if samples[middle, _TERRITORY] < LEAST_TERRITORY or not _holds(limits, start[Z], start[Y], start[X]):
            continue
        around = slice(max(middle - 2 * SAMPLES, 0), middle + 2 * SAMPLES + 1)
        strength = np.nanmean(powers[around])
        weakest = min(powers[int(first)], powers[middle], powers[int(last)])
        if not (weakest > WEAKEST**2 * strength and 2 * strength > LEAST_WAVE_SHARE * np.nanmean(ripple[around])):
            continue
        agreement = long_period = power = 0.0
        behind, ahead = middle - SAMPLES, middle + SAMPLES
        if behind >= SAMPLES // 2 and ahead < len(wave) - SAMPLES // 2 and np.isfinite(powers[behind] + powers[ahead]):
            lagged = (left[ahead] * np.conj(right[behind]) + right[ahead] * np.conj(left[behind])) / strength
            agreement = abs(lagged)
            long_period = (samples[ahead, _ARC] - samples[behind, _ARC]) / (2 + np.angle(lagged) / (2 * math.pi))
            power = (left[ahead] * np.conj(right[ahead]) + left[behind] * np.conj(right[behind])).real / strength
        length = end[_ARC] - start[_ARC]
        found.append(
            (float(line), start[Z], start[Y], start[X], end[Z], end[Y], end[X], length, agreement, long_period, power)
        )


@compiled
def _between(samples: np.ndarray, place: float) -> np.ndarray:
    return samples[int(place)] + place % 1 * (samples[min(int(place) + 1, len(samples) - 1)] - samples[int(place)])


@compiled
def _measure(
    rows: np.ndarray, offsets: np.ndarray, chosen: np.ndarray, muscle: MuscleField, image: np.ndarray,
    origin: np.ndarray, limits: np.ndarray, pitch: float,
) -> np.ndarray:  # fmt: skip
    found = [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    for line in chosen:
        own = rows[offsets[line] : offsets[line + 1]]
        for point in own:
            z, y, x = point[Z] / pitch, point[Y], point[X]
            if point[IN_SHEET] > 0.5 and _holds(limits, z, y, x):
                point[INTENSITY] = _value_at(image, z - origin[Z], y - origin[Y], x - origin[X])
        samples = _profile(own, muscle, image, origin, pitch)
        if len(samples) > 2 * SAMPLES:
            _sarcomeres_on(samples, line, limits, found)
    table = np.empty((len(found), COLUMNS), np.float32)
    for number, sarcomere in enumerate(found):
        for column in range(COLUMNS):
            table[number, column] = sarcomere[column]
    return table
