"""Training images, each from a tissue and a microscope drawn at random from wide ranges."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.contrast import compress
from fiberstudio.core.volume import Spacing
from fiberstudio.simulate.confocal import count_photons
from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z, grow
from fiberstudio.simulate.optics import focal_plane, scatter_debris
from fiberstudio.simulate.targets import draw_ridges
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue

SLICES = 5
SIDE = 160


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng([seed, 3])

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def maybe(self, probability: float, low: float, high: float) -> float:
        return self.scale(low, high) if self.chance(probability) else 0.0

    def clouds(self, side: int, size: float) -> np.ndarray:
        """A smooth random field of about unit sigma."""
        cells = int(side / size) + 3
        places = (np.arange(side) / size + 1 + self.between(0, 1))[:, None] - np.arange(cells)
        spread = np.exp(-(places**2)).astype(np.float32) / 1.12
        return spread @ self.random.standard_normal((cells, cells), np.float32) @ spread.T


@dataclass(frozen=True)
class Example:
    images: np.ndarray
    """(slices, y, x), as a model is fed them."""
    target: np.ndarray
    """(y, x), for the middle slice."""
    width: float
    """The apparent width of a typical fiber in pixels; NaN if none shows."""
    period: float


def training_example(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs (5, y, x), target (1, y, x) and weight (1, y, x). A lone image is five equal slices."""
    dice = Dice(seed)
    example = random_example(dice, stack=dice.chance(0.42))
    images = np.broadcast_to(example.images, (SLICES, SIDE, SIDE)).copy()
    return images, example.target[None], np.ones((1, SIDE, SIDE), np.float32)


def random_example(dice: Dice, *, stack: bool, zoom: float = 1.0, side: int = SIDE) -> Example:
    """`zoom` enlarges everything but the noise."""
    section = stack or dice.chance(0.4)
    tissue = _random_tissue(dice, (SLICES if section else 1, side, side), zoom)
    middle = tissue.shape[0] // 2
    slices = np.arange(SLICES) if stack else np.array([middle])
    if stack and dice.chance(0.2):
        # The top or bottom of a stack, where the last slice is repeated.
        slices = np.maximum(slices, dice.random.integers(1, 3))[:: dice.random.choice([-1, 1])]
    strands, debris = grow(tissue), scatter_debris(tissue)
    shading = np.exp(dice.maybe(0.6, 0.1, 0.7) * dice.clouds(side, dice.scale(25, 120) * zoom))
    distinct, order = np.unique(slices, return_inverse=True)
    light = np.stack([focal_plane(strands, debris, tissue, z) for z in distinct]) * shading
    light = _add_surroundings(light, dice, tissue, zoom)
    light *= np.exp(dice.between(0, 0.06) * dice.random.standard_normal((len(light), 1, 1), np.float32))
    images = _record(light, dice, tissue, zoom)[order]

    points = strands.rows[:, :3] / np.array([tissue.z_step, 1, 1]) - (middle, 0, 0)
    heights = np.ones(len(points))
    if not stack:
        sigma_z = np.hypot(tissue.psf_sigma_z, 0.7 * strands.rows[:, WIDTH] / FWHM_PER_SIGMA)
        off_focus = np.abs(strands.rows[:, Z] - middle * tissue.z_step) / sigma_z
        heights = np.clip((2.0 - off_focus) / 0.7, 0, 1)
        points[:, 0] = 0
    target = draw_ridges(points, strands.offsets, heights, (1, side, side))[0]
    if dice.chance(0.06):
        # The blank corner of a turned or stitched image.
        outside = dice.clouds(side, 2.0 * side) > 0.5
        images[:, outside], target[outside] = 0, 0
    return Example(images, target, *_typical_sizes(strands, heights, tissue))


def _random_tissue(dice: Dice, shape: tuple[int, int, int], zoom: float) -> Tissue:
    striated = dice.chance(0.36)
    wiry = not striated and dice.chance(0.22)
    period = dice.scale(5, 11.5)
    width = period * dice.scale(0.3, 1.25) if striated else dice.scale(1.2, 6.5)
    z_step = dice.scale(1.5, 10)
    return Tissue(
        shape=shape,
        seed=int(dice.random.integers(10**6, 2**31)),
        spacing=Spacing(z_step * zoom, 1, 1),
        density=0 if dice.chance(0.04) else dice.scale(0.1, 0.7) if striated else dice.scale(0.04, 0.45),
        mean_angle=dice.between(0, 180),
        spread=dice.scale(5, 120),
        tilt=dice.scale(15, 60) if wiry or dice.chance(0.15) else dice.scale(1, 12),
        fiber_length=zoom * (dice.scale(20, 120) if wiry else dice.scale(70 if striated else 30, 400)),
        fiber_width=zoom * width,
        width_spread=dice.between(0.05, 0.45),
        swelling=dice.between(0.1, 0.45) if wiry else dice.between(0, 0.2),
        bend=dice.scale(15, 45) if wiry else dice.scale(2, 18 if striated else 32),
        bend_length=zoom * (dice.scale(70, 300) if striated else max(dice.scale(25, 80 if wiry else 250), 9 * width)),
        branching=dice.between(0.2, 0.55) if wiry else dice.between(0, 0.25),
        bundling=dice.maybe(0.6, 0.1, 0.5),
        clearance=dice.between(0.9, 1.8) if dice.chance(0.9) else 0,
        depth_margin=-2,
        striation_period=zoom * period if striated else None,
        striated_share=1 if dice.chance(0.75) else dice.between(0.5, 1),
        stripe_duty=dice.between(0.15, 0.4) if dice.chance(0.7) else dice.between(0.4, 0.75),
        stripe_floor=dice.between(0, 0.25) if dice.chance(0.7) else dice.between(0.25, 0.9),
        stripe_disorder=dice.between(0, 0.55),
        flatness=dice.between(2.5, 8) if striated else dice.scale(1.7, 5),
        brightness_spread=dice.between(0.1, 0.8),
        flicker=dice.between(0.03, 0.55),
        gaps=dice.maybe(0.25, 0.1, 0.8) / zoom,
        psf_sigma=dice.scale(0.45, 1.0 if striated else 1.3) * zoom ** dice.between(0.4, 1),
        psf_sigma_z=zoom * max(dice.scale(1.0, 5.5), 0.33 * z_step),
        defocus=dice.between(0, 0.7),
        haze=dice.maybe(0.8, 0.05, 1.2),
        debris=dice.maybe(0.65, 0.2, 6) / zoom**2,
        photons=dice.scale(6, 120) if dice.chance(0.75) else dice.scale(100, 5000),
    )


def _add_surroundings(light: np.ndarray, dice: Dice, tissue: Tissue, zoom: float) -> np.ndarray:
    """What is in real images and is no fiber: grain, cell bodies with sharp edges, puncta and a faint felt."""
    side = light.shape[1]
    if dice.chance(0.5):
        light *= np.exp(dice.between(0.05, 0.35) * dice.clouds(side, dice.scale(1.2, 4) * zoom))
    extra = np.full((side, side), dice.maybe(0.6, 0.01, 0.6), np.float32)
    if dice.chance(0.4):
        body = dice.clouds(side, dice.scale(25, 90) * zoom) + dice.between(-0.7, 1.2)
        mottle = np.exp(dice.between(0.05, 0.35) * dice.clouds(side, dice.scale(2, 14) * zoom))
        extra += dice.scale(0.05, 0.9) * np.clip(body * dice.scale(1, 25), 0, 1) * mottle
    if dice.chance(0.45 if tissue.striation_period else 0.2):
        size = max(tissue.psf_sigma, dice.between(0.6, 1.3) * zoom)
        dots = dice.random.exponential(1, extra.shape) * (
            dice.random.random(extra.shape) < dice.scale(1e-3, 0.03) / zoom**2
        )
        extra += dice.scale(0.1, 0.5) * 2 * math.pi * size**2 * ndimage.gaussian_filter(dots, size)
    if dice.chance(0.3):
        felt = tissue.model_copy(
            update={
                "shape": (1, side, side),
                "seed": tissue.seed + 1,
                "density": dice.between(0.3, 1.0),
                "fiber_length": zoom * dice.scale(8, 40),
                "fiber_width": tissue.fiber_width * dice.between(0.5, 1),
                "brightness_spread": 0.4,
                "clearance": 0.0,
            }
        )
        extra += dice.scale(0.02, 0.14) * focal_plane(grow(felt), np.empty((0, 8)), felt, 0)
    return light + extra


def _record(light: np.ndarray, dice: Dice, tissue: Tissue, zoom: float) -> np.ndarray:
    """The camera, what people do to images afterwards, and the scaling ahead of a model."""
    photons = tissue.photons / zoom ** dice.between(0, 1.5)
    images = count_photons(light, photons, dice.maybe(0.7, 0.05, 0.5) * math.sqrt(photons), dice.random) / photons
    if dice.chance(0.3):
        images = ndimage.gaussian_filter(images, dice.between(0.35, 0.8) * zoom ** dice.between(0, 1), axes=(1, 2))
    if dice.chance(0.3):
        images = np.maximum(images, np.quantile(images[:, ::3, ::3], dice.between(0.05, 0.7)))
    if dice.chance(0.25):
        images = np.minimum(images, images.min() + dice.scale(0.6, 3) + np.median(light[:, ::3, ::3]))
    low, high = np.quantile(images[:, ::2, ::2], [0.01, 0.998])
    # The levels of a whole volume are set by its brightest and darkest parts, which may lie elsewhere.
    gain = dice.scale(0.7, 1.4) if dice.chance(0.6) else dice.scale(0.15, 2)
    scaled = np.maximum(images - low, 0) / max(high - low, 1e-6)
    if dice.chance(0.15):
        scaled **= dice.scale(0.6, 1.5)
    return compress(scaled * gain + dice.maybe(0.35, 0.003, 0.3))


def _typical_sizes(strands: Strands, heights: np.ndarray, tissue: Tissue) -> tuple[float, float]:
    rows = strands.rows
    shown = (heights > 0.5) & ((rows[:, [Y, X]] >= 0) & (rows[:, [Y, X]] < tissue.shape[1])).all(axis=1)
    if shown.sum() < 8:
        return math.nan, math.nan
    weights = rows[shown, BRIGHTNESS]
    width = math.exp(np.average(np.log(rows[shown, WIDTH]), weights=weights))
    striated = np.average(np.isfinite(rows[shown, PHASE]), weights=weights) > 0.3
    period = tissue.striation_period if striated and tissue.striation_period else math.nan
    return math.hypot(width, 0.8 * FWHM_PER_SIGMA * tissue.psf_sigma), period
