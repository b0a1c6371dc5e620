"""The light that fibers and debris send into one focal plane."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.core.compiled import compiled
from fiberstudio.simulate.geometry import BAND_SHARE, BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue

HAZE_CELL = 4
SAMPLE_STEP = 0.7
TABLE = 64
STRIPE_GAIN = 1.5


class _Lens(NamedTuple):
    sigma_z: float
    defocus: float
    floor: float
    disorder: float


def scatter_debris(tissue: Tissue) -> np.ndarray:
    """Rows of z, y, x, brightness, long radius, short radius, angle and edge steepness."""
    random = np.random.default_rng([tissue.seed, 1])
    depth, height, width = tissue.shape
    extent = (depth - 1) * tissue.z_step
    count = random.poisson(tissue.debris * height * width / 1e4 * tissue.layers_in(extent))
    radius = tissue.apparent_width * 0.6 * np.exp(np.minimum(random.exponential(0.55, count), 2.0))
    return np.column_stack(
        [
            random.random((count, 3)) * (extent, height, width),
            random.lognormal(-0.1, 0.7, count),
            radius * random.uniform(1, 1.5, count),
            radius,
            random.uniform(0, math.pi, count),
            random.uniform(1, 3, count),
        ]
    )


def focal_plane(strands: Strands, debris: np.ndarray, tissue: Tissue, z: float) -> np.ndarray:
    """Noise-free float32 (y, x) at slice `z`; a typical fiber in focus is about 1."""
    _, height, width = tissue.shape
    light = np.zeros((height + 2, width + 2), np.float32)
    haze = np.zeros((height // HAZE_CELL + 2, width // HAZE_CELL + 2), np.float32)
    across = np.exp(-math.log(2) * np.linspace(0, 2, TABLE) ** tissue.flatness)
    from_stripe = np.abs(np.arange(TABLE) / TABLE - 0.5)
    stripes = 1 / (1 + np.exp((from_stripe - tissue.stripe_duty / 2) * 40))
    lens = _Lens(tissue.psf_sigma_z, tissue.defocus, tissue.stripe_floor, tissue.stripe_disorder)
    _shine_fibers(light, haze, strands.rows, strands.offsets, z * tissue.z_step, lens, across, stripes)
    light *= tissue.apparent_width / tissue.fiber_width
    _shine_debris(light, debris, z * tissue.z_step, tissue.psf_sigma_z)
    light = ndimage.gaussian_filter(light, tissue.psf_sigma, truncate=3)[1:-1, 1:-1]
    haze = ndimage.gaussian_filter(haze, 1.5 * tissue.apparent_width / HAZE_CELL, truncate=3) * tissue.haze
    if tissue.outline:
        y, x = np.ogrid[: haze.shape[0], : haze.shape[1]]
        angle = math.radians(tissue.mean_angle)
        off_axis = (x * HAZE_CELL - width / 2) * math.sin(angle) + (y * HAZE_CELL - height / 2) * math.cos(angle)
        haze += 0.3 * tissue.haze * (np.abs(off_axis) < BAND_SHARE * min(height, width))
    _add_enlarged(light, haze)
    return light


@compiled
def _add_enlarged(light: np.ndarray, haze: np.ndarray) -> None:
    for y in range(light.shape[0]):
        j, down = y // HAZE_CELL, y % HAZE_CELL / HAZE_CELL
        line = haze[j] * (1 - down) + haze[j + 1] * down
        for x in range(light.shape[1]):
            i, right = x // HAZE_CELL, x % HAZE_CELL / HAZE_CELL
            light[y, x] += line[i] * (1 - right) + line[i + 1] * right


@compiled
def _deposit(image: np.ndarray, y: float, x: float, amount: float) -> None:
    if 0 <= y < image.shape[0] - 1 and 0 <= x < image.shape[1] - 1:
        j, i = int(y), int(x)
        down, right = y - j, x - i
        image[j, i] += amount * (1 - down) * (1 - right)
        image[j, i + 1] += amount * (1 - down) * right
        image[j + 1, i] += amount * down * (1 - right)
        image[j + 1, i + 1] += amount * down * right


@compiled
def _profile_at(across: np.ndarray, widths: float) -> float:
    return across[min(int(abs(widths) * (TABLE - 1) + 0.5), TABLE - 1)]


@compiled
def _jitter(fiber: int, stripe: int, purpose: int) -> float:
    """From -1 to 1, and the same in every plane."""
    mixed = (fiber * 73856093 + stripe * 19349663 + purpose * 83492791) & 0xFFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 1274126177) & 0xFFFFFFF
    return (((mixed ^ (mixed >> 15)) * 668265263 >> 8) & 0xFFFF) / 32768 - 1


@compiled
def _shine_fibers(
    light: np.ndarray, haze: np.ndarray, rows: np.ndarray, offsets: np.ndarray, focus: float, lens: _Lens,
    across: np.ndarray, stripes: np.ndarray,
) -> None:  # fmt: skip
    for fiber in range(len(offsets) - 1):
        for row in range(offsets[fiber], offsets[fiber + 1] - 1):
            here, there = rows[row], rows[row + 1]
            dz, dy, dx = there[Z] - here[Z], there[Y] - here[Y], there[X] - here[X]
            sigma_z = math.sqrt(lens.sigma_z**2 + (0.7 * here[WIDTH] / FWHM_PER_SIGMA) ** 2)
            away = abs(here[Z] + dz / 2 - focus) / sigma_z
            if away > 8:
                continue
            length = math.sqrt(dz * dz + dy * dy + dx * dx)
            glow = here[BRIGHTNESS] * here[WIDTH] * length * (1 - away / 8) ** 2 / HAZE_CELL**2
            _deposit(haze, here[Y] / HAZE_CELL, here[X] / HAZE_CELL, glow)
            if away > 3.2:
                continue
            run = math.sqrt(dy * dy + dx * dx) + 1e-6
            along_y, along_x = dy / run, dx / run
            samples = int(length / SAMPLE_STEP) + 1
            # A steep fiber's cross-section also stretches along its own course in the plane.
            smear = here[WIDTH] * abs(dz) / length * (1 + 0.7 * abs(dz) / length)
            smears, lit = int(smear / SAMPLE_STEP) + 1, 0.0
            for piece in range(smears):
                lit += _profile_at(across, ((piece + 0.5) / smears - 0.5) * smear / here[WIDTH])
            skew = 1.5 * lens.disorder * (there[PHASE] - here[PHASE]) / length
            for sample in range(samples):
                share = (sample + 0.5) / samples
                off_focus = here[Z] + share * dz - focus
                width = here[WIDTH] + share * (there[WIDTH] - here[WIDTH])
                blurred = math.sqrt(width**2 + (lens.defocus * off_focus) ** 2)
                amount = here[BRIGHTNESS] + share * (there[BRIGHTNESS] - here[BRIGHTNESS])
                amount *= math.exp(-0.5 * (off_focus / sigma_z) ** 2) * width / blurred
                amount *= length / samples * SAMPLE_STEP / lit
                phase = here[PHASE] + share * (there[PHASE] - here[PHASE])
                stripe_gain, shift, slant, wobble = 1.0, 0.0, 0.0, 0.0
                if not math.isnan(phase):
                    stripe = math.floor(phase)
                    stripe_gain = STRIPE_GAIN * math.exp(1.2 * lens.disorder * _jitter(fiber, stripe, 0))
                    shift = 0.4 * lens.disorder * width * _jitter(fiber, stripe, 1)
                    slant = skew * (_jitter(fiber, 0, 2) + 0.6 * _jitter(fiber, stripe, 3))
                    wobble = math.pi * _jitter(fiber, stripe, 4)
                reach = int(blurred / SAMPLE_STEP)
                for side in range(-reach, reach + 1):
                    lateral = side * SAMPLE_STEP
                    part = amount
                    if not math.isnan(phase):
                        # Real stripes are beaded and wavy.
                        ragged = lens.disorder * math.sin(8 * lateral * (there[PHASE] - here[PHASE]) / length + wobble)
                        within = phase + slant * lateral + 0.15 * ragged
                        bright = stripes[int((within - math.floor(within)) * TABLE) % TABLE]
                        part *= lens.floor + (stripe_gain * (1 + ragged) - lens.floor) * bright
                    for piece in range(smears):
                        ahead = ((piece + 0.5) / smears - 0.5) * smear
                        y = here[Y] + share * dy + (lateral + shift) * along_x + ahead * along_y
                        x = here[X] + share * dx - (lateral + shift) * along_y + ahead * along_x
                        radius = math.sqrt(lateral * lateral + ahead * ahead)
                        _deposit(light, y + 1, x + 1, part * _profile_at(across, radius / blurred))


@compiled
def _shine_debris(light: np.ndarray, debris: np.ndarray, focus: float, sigma_z: float) -> None:
    for blob in range(len(debris)):
        z, y, x, brightness = debris[blob, 0], debris[blob, 1], debris[blob, 2], debris[blob, 3]
        long, short, angle, steepness = debris[blob, 4], debris[blob, 5], debris[blob, 6], debris[blob, 7]
        brightness *= math.exp(-0.5 * (z - focus) ** 2 / (sigma_z**2 + 0.4 * short**2))
        if brightness < 0.01:
            continue
        cos, sin = math.cos(angle), math.sin(angle)
        for j in range(max(int(y - 2.4 * long), 0), min(int(y + 2.4 * long) + 2, light.shape[0])):
            for i in range(max(int(x - 2.4 * long), 0), min(int(x + 2.4 * long) + 2, light.shape[1])):
                radius2 = (((i - x) * cos + (j - y) * sin) / long) ** 2 + (((j - y) * cos - (i - x) * sin) / short) ** 2
                light[j, i] += brightness * math.exp(-(radius2**steepness))
