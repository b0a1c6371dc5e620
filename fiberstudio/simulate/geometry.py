"""Growing fibers: smooth walks in 3D that branch, run in bundles and do not lie inside one another."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.network import FiberNetwork, offsets_from_counts
from fiberstudio.simulate.tissue import Tissue

Z, Y, X, BRIGHTNESS, WIDTH, PHASE = range(6)
"""The columns of `Strands.rows`. Positions are in pixels, z too; the phase counts stripes and is NaN if smooth."""

HEADINGS = 16
SHALLOW = 2
"""Fibers whose headings are within this many sixteenths of a half turn steer round each other; others cross."""
BAND_SHARE = 0.3
LONGEST = 4096
"""Points in half a fiber."""


@dataclass(frozen=True)
class Strands:
    rows: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_lines(cls, lines: list[np.ndarray]) -> "Strands":
        return cls(np.concatenate(lines).astype(np.float32), offsets_from_counts([len(line) for line in lines]))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def neighbours(self, reach: int) -> np.ndarray:
        """(2 reach + 1, points): the rows around each, within its fiber."""
        first, last = np.repeat(self.offsets[:-1], self.counts), np.repeat(self.offsets[1:] - 1, self.counts)
        return (np.arange(len(self.rows)) + np.arange(-reach, reach + 1)[:, None]).clip(first, last)

    def course(self) -> np.ndarray:
        """Unit (z, y, x) along the fiber."""
        before, _, after = self.neighbours(1)
        steps = self.rows[after, :3] - self.rows[before, :3]
        return steps / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-6)

    def sideways(self) -> np.ndarray:
        """Unit (y, x) across the fiber."""
        course = self.course()
        return course[:, [X, Y]] * (1, -1) / (np.hypot(course[:, Y], course[:, X])[:, None] + 1e-6)


class _Growth(NamedTuple):
    step: float
    length: float
    total_length: float
    angle: float
    spread: float
    elevation: float
    tilt: float
    bend: float
    bend_length: float
    branching: float
    bundling: float
    keep_off: float
    cell: float
    cell_depth: float
    band: float
    width: float
    width_spread: float
    swelling: float
    brightness_spread: float
    flicker: float
    gaps: float
    period: float
    striated_share: float
    disorder: float


def grow(tissue: Tissue) -> Strands:
    """Fibers reach beyond the frame, so that its edges look like the rest."""
    depth, height, width = tissue.shape
    rim = min(tissue.fiber_length / 2, 8 * tissue.apparent_width)
    top = min(tissue.depth_margin, (depth - 1) / 2) * tissue.z_step if depth > 1 else 0.0
    low = np.array([top, -rim, -rim])
    high = np.array([(depth - 1) * tissue.z_step - top, height + rim, width + rim])
    size = high - low
    band = BAND_SHARE * min(height, width) if tissue.outline else math.inf
    area = min(size[1] * size[2], 2 * band * max(size[1], size[2]))
    keep_off = tissue.clearance * tissue.apparent_width
    growth = _Growth(
        step=max(2.0, tissue.fiber_width / 2),
        length=tissue.fiber_length,
        total_length=float(tissue.density * area * tissue.layers_in(size[0]) / tissue.apparent_width),
        angle=math.radians(tissue.mean_angle),
        spread=math.radians(tissue.spread),
        elevation=math.radians(tissue.mean_elevation) if size[0] else 0.0,
        tilt=math.radians(tissue.tilt) if size[0] else 0.0,
        bend=math.radians(tissue.bend),
        bend_length=tissue.bend_length,
        branching=tissue.branching,
        bundling=tissue.bundling,
        keep_off=keep_off,
        cell=max(1.0, keep_off / 3.5),
        cell_depth=tissue.apparent_thickness * max(tissue.clearance, 1.0) / 1.8,
        band=band,
        width=tissue.fiber_width,
        width_spread=tissue.width_spread,
        swelling=tissue.swelling,
        brightness_spread=tissue.brightness_spread,
        flicker=tissue.flicker,
        gaps=tissue.gaps / 100,
        period=tissue.striation_period or math.nan,
        striated_share=tissue.striated_share,
        disorder=tissue.stripe_disorder,
    )
    return Strands(*_grow(growth, low, high, tissue.seed % 2**32))


def true_network(strands: Strands, tissue: Tissue) -> FiberNetwork:
    """The stretches of the fibers inside the frame, without junctions."""
    points = strands.rows[:, :3] / np.array([tissue.z_step, 1, 1], np.float32)
    inside = ((points >= -0.5) & (points <= np.array(tissue.shape) - 0.5)).all(axis=1)
    continues = np.concatenate([[False], inside[:-1]])[: len(inside)]
    continues[strands.offsets[:-1]] = False
    starts = np.flatnonzero(~continues[inside])
    offsets = offsets_from_counts(np.diff(starts, append=inside.sum()))
    network = FiberNetwork.from_arrays(tissue.frame, points[inside], offsets)
    network = network.take(np.diff(offsets) >= 2)
    return FiberNetwork.from_arrays(tissue.frame, network.points, network.offsets)


@compiled
def _random_waves(sigma: float, wavelength: float) -> np.ndarray:
    waves = np.empty((3, 3))
    for wave in waves:
        wave[0] = 0.816 * sigma * np.random.randn()
        wave[1] = 2 * math.pi / (wavelength * math.exp(0.5 * np.random.randn()))
        wave[2] = 2 * math.pi * np.random.random()
    return waves


@compiled
def _wave_at(waves: np.ndarray, arc: float) -> float:
    total = 0.0
    for wave in range(3):
        total += waves[wave, 0] * math.sin(waves[wave, 1] * arc + waves[wave, 2])
    return total


@compiled
def _heading(rows: np.ndarray, row: int) -> float:
    return math.atan2(rows[row, Y] - rows[row + 1, Y], rows[row + 1, X] - rows[row, X])


@compiled
def _is_free(taken: np.ndarray, z: float, y: float, x: float, heading: float, growth: _Growth) -> bool:
    """`taken` has a bit for the heading of each fiber near a cell; positions count from its corner."""
    k, j, i = int(z / growth.cell_depth), int(y / growth.cell), int(x / growth.cell)
    if not (0 <= k < taken.shape[0] and 0 <= j < taken.shape[1] and 0 <= i < taken.shape[2]) or taken[k, j, i] == 0:
        return True
    alike = 0
    for turn in range(-SHALLOW, SHALLOW + 1):
        alike |= 1 << (math.floor(heading / math.pi * HEADINGS) + turn) % HEADINGS
    return taken[k, j, i] & alike == 0


@compiled
def _mark(taken: np.ndarray, rows: np.ndarray, growth: _Growth) -> None:
    reach = int(growth.keep_off / growth.cell + 0.5)
    for row in range(len(rows) - 1):
        heading = 1 << math.floor(_heading(rows, row) / math.pi * HEADINGS) % HEADINGS
        k, j, i = (
            int(rows[row, Z] / growth.cell_depth),
            int(rows[row, Y] / growth.cell),
            int(rows[row, X] / growth.cell),
        )
        for layer in range(max(k - 1, 0), min(k + 2, taken.shape[0])):
            for line in range(max(j - reach, 0), min(j + reach + 1, taken.shape[1])):
                half = int(math.sqrt(reach * reach - (line - j) ** 2))
                for column in range(max(i - half, 0), min(i + half + 1, taken.shape[2])):
                    taken[layer, line, column] |= heading


@compiled
def _off_axis(y: float, x: float, size: np.ndarray, growth: _Growth) -> float:
    return abs((x - size[X] / 2) * math.sin(growth.angle) + (y - size[Y] / 2) * math.cos(growth.angle))


@compiled
def _walk(
    path: np.ndarray, headings: np.ndarray, elevations: np.ndarray, exempt: int,
    taken: np.ndarray, size: np.ndarray, growth: _Growth,
) -> int:  # fmt: skip
    """Walk on from `path[0]`, steering round taken cells after `exempt` steps. Returns the number of points."""
    swerve, upward = 0.0, 1.0
    for step in range(len(headings)):
        z, y, x = path[step, Z], path[step, Y], path[step, X]
        rise = upward * growth.step * math.sin(elevations[step])
        if not 0 <= z + rise <= size[Z]:
            if abs(rise) > 0.25 * growth.step:
                return step + 1
            upward, rise = -upward, 0.0
        run = math.sqrt(growth.step**2 - rise**2)
        swerve *= 0.93
        for attempt in range(10):
            if attempt == 9:
                return step + 1
            turn = 0.06 * ((attempt + 1) // 2) * (1 if attempt % 2 else -1)
            heading = headings[step] + swerve + turn
            dy, dx = -run * math.sin(heading), run * math.cos(heading)
            if step < exempt or _is_free(taken, z + rise, y + 4 * dy, x + 4 * dx, heading, growth):
                swerve += turn
                break
        y, x = y + dy, x + dx
        if not (0 <= y <= size[Y] and 0 <= x <= size[X]) or _off_axis(y, x, size, growth) > growth.band:
            return step + 1
        path[step + 1, Z], path[step + 1, Y], path[step + 1, X] = z + rise, y, x
    return len(headings) + 1


@compiled
def _dress(rows: np.ndarray, anchor: int, phase: float, growth: _Growth) -> None:
    """Fill in brightness, width and striation; point `anchor` has the given phase."""
    width = growth.width * math.exp(growth.width_spread * min(max(np.random.randn(), -2.0), 2.0))
    brightness = math.exp(growth.brightness_spread * min(max(np.random.randn(), -2.0), 2.5))
    flicker = _random_waves(growth.flicker, 14 * growth.width)
    swelling = _random_waves(growth.swelling, 7 * growth.width)
    drift = _random_waves(growth.disorder / 2, 14 * growth.period)
    period = growth.period * math.exp(0.2 * growth.disorder * np.random.randn())
    dark = 0
    for row in range(len(rows)):
        arc = (row - anchor) * growth.step
        if np.random.random() < growth.gaps * growth.step and 6 < row < len(rows) - 10:
            dark = 1 + int(np.random.random() * 4)
        rows[row, BRIGHTNESS] = brightness * math.exp(_wave_at(flicker, arc)) * (0.1 if dark > 0 else 1.0)
        rows[row, WIDTH] = width * math.exp(min(_wave_at(swelling, arc), 0.9))
        rows[row, PHASE] = phase + arc / period + _wave_at(drift, arc) - _wave_at(drift, 0.0)
        dark -= 1


@compiled
def _grow(growth: _Growth, low: np.ndarray, high: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    np.random.seed(seed)
    size = high - low
    taken = np.zeros(
        (int(size[Z] / growth.cell_depth) + 1, int(size[Y] / growth.cell) + 1, int(size[X] / growth.cell) + 1),
        np.uint16,
    )
    wanted = int(growth.total_length / growth.step)
    rows = np.empty((wanted + 2 * LONGEST + 2, 6), np.float32)
    offsets = np.zeros(wanted // 3 + 2, np.int64)
    path = np.empty((2, LONGEST + 1, 3))
    counts = np.zeros(2, np.int64)
    fibers = 0
    for _ in range(20 + int(12 * growth.total_length / growth.length)):
        if offsets[fibers] >= wanted:
            break
        steps = min(int(growth.length * math.exp(0.45 * np.random.randn()) / growth.step / 2) + 2, LONGEST)
        heading = growth.angle + growth.spread * np.random.randn()
        elevation = growth.elevation + growth.tilt * np.random.randn()
        phase = 100 * np.random.random() if np.random.random() < growth.striated_share else math.nan
        for axis in range(3):
            path[:, 0, axis] = np.random.random() * size[axis]
        kind = np.random.random() if offsets[fibers] > 0.2 * wanted else 1.0
        branches = kind < growth.branching
        follows = not branches and kind < growth.branching + growth.bundling
        first = last = fork = 0
        if branches or follows:
            # Early fibers were seeded anywhere; offspring of offspring would pile up in one place.
            parent = int(np.random.random() * (1 + 0.5 * fibers))
            first, last = offsets[parent], offsets[parent + 1] - 2
            fork = first + int((0.2 + 0.6 * np.random.random()) * (last - first))
            side = 1 if np.random.random() < 0.5 else -1
            heading = _heading(rows, fork)
            apart = side * max(growth.keep_off + growth.cell, growth.width) * (1 + 0.3 * np.random.random()) * follows
            path[:, 0, Z] = rows[fork, Z]
            path[:, 0, Y] = rows[fork, Y] + apart * math.cos(heading)
            path[:, 0, X] = rows[fork, X] + apart * math.sin(heading)
            if branches:
                heading += side * (0.5 + 0.8 * np.random.random()) + math.pi * (np.random.random() < 0.5)
            elif np.random.random() < 0.6:
                phase = rows[fork, PHASE] + 0.1 * np.random.randn()
        if not branches and not _is_free(taken, path[0, 0, Z], path[0, 0, Y], path[0, 0, X], heading, growth):
            continue
        bends = _random_waves(growth.bend * (0.3 if follows else 1.0), growth.bend_length)
        dips = _random_waves(growth.tilt / 2, growth.bend_length)
        heading -= _wave_at(bends, 0.0) * branches
        for half in range(2):
            way = 1 - 2 * half
            headings, elevations = np.empty(steps), np.empty(steps)
            for step in range(steps):
                arc, beside = way * step * growth.step, min(max(fork + way * step, first), last)
                course = _heading(rows, beside) if follows else heading
                headings[step] = course + _wave_at(bends, arc) + math.pi * half
                elevations[step] = way * (elevation + _wave_at(dips, arc))
            if branches and half:
                counts[half] = 1
            else:
                exempt = int(2 * growth.keep_off / growth.step) * branches
                counts[half] = _walk(path[half], headings, elevations, exempt, taken, size, growth)
        count = counts[0] + counts[1] - 1
        if count < 4 or count * growth.step < min(growth.length / 3, 8 * growth.width) * abs(math.cos(elevation)):
            continue
        fiber = rows[offsets[fibers] : offsets[fibers] + count]
        for row in range(count):
            place = row - counts[1] + 1
            for axis in range(3):
                fiber[row, axis] = path[int(place < 0), abs(place), axis]
        _dress(fiber, counts[1] - 1, phase, growth)
        if growth.keep_off > 0:
            _mark(taken, fiber, growth)
        fibers += 1
        offsets[fibers] = offsets[fibers - 1] + count
    for row in range(offsets[fibers]):
        for axis in range(3):
            rows[row, axis] += low[axis]
    return rows[: offsets[fibers]], offsets[: fibers + 1]
