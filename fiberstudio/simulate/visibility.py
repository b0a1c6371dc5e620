"""Where a simulated fiber can really be made out, which is where it is labelled.

A model that is also asked for the fibers it cannot see learns to guess, and then finds them in any dense texture.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z
from fiberstudio.simulate.muscle import Layer
from fiberstudio.simulate.optics import STRIPE_GAIN
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue

_SPECK_GLARE = 9


@dataclass(frozen=True)
class Exposure:
    """The noise-free stages of some slices' image."""

    structure: np.ndarray
    """Fibers, debris and clutter."""
    shading: np.ndarray
    light: np.ndarray
    """The shaded structure on its background."""
    hidden: np.ndarray
    """Where bodies leave no room for a fiber."""
    z_step: float
    photons: float
    black: float
    white: float
    background: np.ndarray
    spread: np.ndarray
    """The local levels that a model would see it through, for each voxel."""

    def noisiness(self, z: int) -> np.ndarray:
        """From 0 to 1 for each pixel: how far shot noise comes up to the local contrast."""
        return _ramp(
            np.sqrt((self.background[z].clip(0) / self.spread[z] + 1) / (self.spread[z] * self.photons)), 0.18, 0.9
        )


def visibility(strands: Strands, tissue: Tissue, exposure: Exposure, zoom: float) -> np.ndarray:
    """From 0 to 1 for each point."""
    rows, (depth, height, width) = strands.rows, exposure.light.shape
    slices = rows[:, Z] / tissue.z_step
    z = slices.round().clip(0, depth - 1).astype(int)
    steepness = np.abs(strands.course()[:, Z])
    side = strands.sideways() * (0.85 * np.hypot(rows[:, WIDTH], FWHM_PER_SIGMA * tissue.psf_sigma)[:, None] + 0.5)

    def at(image: np.ndarray, shift: np.ndarray | int = 0) -> np.ndarray:
        y, x = (rows[:, [Y, X]] + shift).round().clip(0, (height - 1, width - 1)).astype(int).T
        return image[z, y, x] if image.ndim == 3 else image[y, x]

    striped = ~np.isnan(rows[:, PHASE])
    lit = tissue.stripe_floor + (STRIPE_GAIN - tissue.stripe_floor) * tissue.stripe_duty
    own = rows[:, BRIGHTNESS] * np.where(striped, lit, 1)
    # A steep fiber shines from all the depth of focus at once.
    own *= 1 + steepness**2 * tissue.apparent_thickness / tissue.apparent_width
    around = np.maximum(at(exposure.structure) - at(exposure.background) / at(exposure.shading), 0)
    share = _along(np.minimum(own / (around + 1e-3), 1), strands, 4)

    light = np.maximum(ndimage.gaussian_filter(exposure.light, zoom, truncate=2, axes=(1, 2)), exposure.black)
    centre, left, right = (_along(at(light, shift), strands, 1) for shift in (0, side, -side))
    # Stripes show a fiber even where its neighbours are as bright.
    ridge = np.minimum(centre - (left + right) / 2, 3 * (centre - np.maximum(left, right)))
    own *= at(exposure.shading)
    contrast = np.minimum(own, np.where(striped, 1.5 * (centre - exposure.black), ridge))
    clarity = contrast * np.sqrt(exposure.photons * 12 * rows[:, WIDTH] / (np.abs(centre) + 1e-3))
    # People leave out what is very faint beside the rest. Noise plays no part: a dim image has the same fibers.
    level, spread = np.maximum(centre - at(exposure.background), contrast), at(exposure.spread)
    shade = np.arcsinh(2 * level / spread) - np.arcsinh(2 * (level - contrast) / spread)
    # The eye follows a wide or a straight fiber at a lower contrast than a thin and curly one.
    faintest = np.clip(0.13 * (60 * zoom / tissue.bend_length) ** 0.5 * (3 / tissue.fiber_width) ** 0.8, 0.04, 0.22)
    stands_out = _ramp(shade / (faintest if depth == 1 and not tissue.striation_period else 0.05), 1, 2.5)
    # In a stack, the neighbouring slices tell a fiber from what outshines it here.
    own_share = _ramp(share, 0.2, 0.38) if depth == 1 else _ramp(share, 0.07, 0.18)
    seen = own_share * _ramp(clarity, 1.3, 2.6) * stands_out
    # Nothing shows within a wide saturated patch.
    seen *= np.minimum(at(light, 4 * side), at(light, -4 * side)) < exposure.white
    if depth == 1:
        # In a single image, a wide stub is a body and no fiber.
        widths = np.repeat(strands.counts, strands.counts) * max(2.0, tissue.fiber_width / 2) / rows[:, WIDTH]
        seen *= np.maximum(_ramp(widths, 3.5, 6), _ramp(-rows[:, WIDTH], -6, -4))
    # A crossing or a short gap does not end a fiber.
    reach = 4 if tissue.gaps else 3
    return _along(-_highest(-_highest(seen, strands, reach), strands, reach), strands, 1)


def layer_visibility(layer: Layer, blur: float, exposure: Exposure) -> np.ndarray:
    """(y, x), from 0 to 1: whether the layer's stripes show. `blur` is the sigma of the lens in pixels."""
    muscle, (depth, *_) = layer.muscle, exposure.light.shape
    wave = 2 * np.abs(np.fft.rfft(layer.profile)[1]) / len(layer.profile) * (1 - muscle.floor)
    contrast = wave * math.exp(-2 * (math.pi * blur / muscle.period) ** 2) * layer.strength * exposure.shading
    slices = np.rint(layer.depth / exposure.z_step).clip(0, depth - 1).astype(np.intp)[None]
    light, spread = (np.take_along_axis(each, slices, 0)[0] for each in (exposure.light, exposure.spread))
    side = 2 * round(muscle.period / 2) + 1
    contrast = ndimage.maximum_filter(contrast, side // 2)
    # A bright speck hides only what it covers.
    clear = ~ndimage.maximum_filter(exposure.hidden.any(axis=0), _SPECK_GLARE) + np.float32(1e-6)

    def mean_of(image: np.ndarray, window: int) -> np.ndarray:
        return np.abs(ndimage.uniform_filter(image * clear, window) / (ndimage.uniform_filter(clear, window) + 1e-3))

    mean = mean_of(light, side)
    clarity = contrast * np.sqrt(exposure.photons / (mean + 1e-3)) * muscle.period
    unclipped = (ndimage.maximum_filter(light, side) > exposure.black) & (mean < exposure.white + 0.5 * contrast)
    # Stripes that are faint beside the rest of the texture cannot be told from it.
    texture = np.sqrt(mean_of((light - mean) ** 2, 2 * side)) + 1e-6
    return (
        _ramp(contrast / texture, 0.2, 0.45)
        * _ramp(contrast / spread, 0.02, 0.05)
        * _ramp(clarity, 0.8, 1.7)
        * unclipped
    )


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)


def _along(values: np.ndarray, strands: Strands, reach: int) -> np.ndarray:
    return values[strands.neighbours(reach)].mean(axis=0)


def _highest(values: np.ndarray, strands: Strands, reach: int) -> np.ndarray:
    return values[strands.neighbours(reach)].max(axis=0)
