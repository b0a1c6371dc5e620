"""What the networks are shown of a light field: a few volumes of bytes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fiberstudio.core import separable
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.deconvolve import richardson_lucy
from fiberstudio.lightfield.levels import Levels, measure_levels, smoothed
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.views import LightField

CHANNELS = ("focal stack", "deconvolved", "darkest view", "disagreement", "coverage", "blur a plane", "shared detail")
BACKGROUND, INPUT_STEP = 32, 1 / 64
"""The byte that a network sees as 0, and what each further one adds."""


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Levels from -0.05 to 2.6, on a curve that spends more bytes on dim ones."""
    return np.clip(np.arcsinh(values * np.float32(12)) * np.float32(54) + np.float32(32.5), 0, 255).astype(np.uint8)


def to_input(evidence: np.ndarray) -> np.ndarray:
    """Bytes as a network's input, in which the background is 0."""
    values = np.subtract(evidence, BACKGROUND, dtype=np.float32)
    values *= np.float32(INPUT_STEP)
    return values


def as_bytes(probability: np.ndarray) -> np.ndarray:
    return (probability * np.float32(255) + np.float32(0.5)).astype(np.uint8)


def deconvolved(
    field: LightField, disparities: np.ndarray, levels: Levels, *, is_quick: bool = False, progress: Progress
) -> np.ndarray:
    """Richardson-Lucy of the views, calmed as far as their noise asks, with bright objects at 1."""
    return richardson_lucy(
        _calmed(field, levels), disparities, noise=levels.noise / levels.bright, is_quick=is_quick, progress=progress
    )


def _calmed(field: LightField, levels: Levels) -> LightField:
    scaled = levels.scaled(field)
    return replace(scaled, views=smoothed(scaled, 0.4 + 6 * levels.noise / levels.bright))


def shared_detail(field: LightField, shifts: Shifts, levels: Levels, window: int) -> Callable[[slice], np.ndarray]:
    """For any rows, float32 (plane, row, x): how alike the views' fine detail is there, from 0 (by chance) to 1."""
    field = levels.scaled(field)
    detail, seen = shifts.pad(smoothed(field, 0.9) - smoothed(field, 2.7)), shifts.pad(field.seen)
    floor = np.float32(0.002**2 + (0.05 * levels.noise / levels.bright) ** 2)

    def in_rows(rows: slice) -> np.ndarray:
        around = slice(max(rows.start - window // 2, 0), min(rows.stop + window // 2, field.shape[0]))
        count, total, squares, _ = shifts.statistics(detail, seen, around)
        squares /= np.maximum(count, 1, out=count)
        products = (total**2 / count - squares) / np.maximum(count - 1, 1)
        products, squares = (separable.mean(each, (1, window, window)) for each in (products, squares))
        inner = np.s_[:, rows.start - around.start : rows.stop - around.start]
        return np.clip(products[inner] / (squares[inner] + floor), 0, 1)

    return in_rows


def gather_evidence(field: LightField, disparities: np.ndarray, *, progress: Progress = SILENT) -> np.ndarray:
    """uint8 (plane, channel, y, x), with the channels of `CHANNELS`. The disparities are evenly spaced.

    Deconvolution finds the depth of transparent objects. The darkest view carves out opaque ones, and the views
    agree on a voxel where it lies on a surface. Shared detail places textured objects whatever their shading.
    """
    levels = measure_levels(field)
    evidence = np.empty((len(disparities), len(CHANNELS), *field.shape), np.uint8)
    light = deconvolved(field, disparities, levels, is_quick=True, progress=progress.part(0, 0.9))
    shifts = Shifts(field.positions, disparities, field.shape)
    alike = shared_detail(field, shifts, levels, 5)
    sharp, calm, seen = map(shifts.pad, (levels.scaled(field).views, _calmed(field, levels).views, field.seen))
    blur = (disparities[1] - disparities[0]) * field.baseline
    # The least of several noisy values lies below the background, where bytes end.
    lift = np.float32(0.4 * levels.noise / levels.bright)

    def describe(rows: slice) -> None:
        progress.check()
        focal = shifts.summed(sharp, rows) / np.maximum(shifts.summed(seen, rows), 1e-6)
        count, total, squares, least = shifts.statistics(calm, seen, rows)
        spread = np.sqrt(np.maximum(squares * count - total**2, 0)) / np.maximum(count, 1)
        for channel, values in enumerate([focal, 4 * light[:, rows], (least + lift) * (count > 0), 2 * spread]):
            evidence[:, channel, rows] = to_bytes(values)
        evidence[:, 4, rows] = 160 - count * np.float32(128 / len(seen))
        evidence[:, 5, rows] = np.clip(32 + 40 * np.log(blur / 0.07), 0, 255)
        evidence[:, 6, rows] = 33 - 44 * np.log(1.01 - alike(rows))

    shifts.for_bands(describe)
    return evidence
