"""Where a simulated fiber can really be made out, which is where it is labelled.

A model that is also asked for the fibers it cannot see learns to guess, and then finds them in any dense texture.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.contrast import compress
from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z
from fiberstudio.simulate.optics import STRIPE_GAIN
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue


@dataclass(frozen=True)
class Exposure:
    """The noise-free stages of some slices' image."""

    first_slice: int
    structure: np.ndarray
    """Fibers, debris and clutter."""
    shading: np.ndarray
    light: np.ndarray
    """The shaded structure on its background."""
    photons: float
    black: float
    gain: float
    """From light to an image whose bright level is 1."""


def visibility(strands: Strands, tissue: Tissue, exposure: Exposure, zoom: float) -> np.ndarray:
    """From 0 to 1 for each point."""
    rows, (depth, height, width) = strands.rows, exposure.light.shape
    slices = rows[:, Z] / tissue.z_step - exposure.first_slice
    z = slices.round().clip(0, depth - 1).astype(int)
    off_focus = np.abs(slices - z) * tissue.z_step / tissue.apparent_thickness * (depth == 1)
    steepness = np.abs(strands.course()[:, Z])
    side = strands.sideways() * (0.85 * np.hypot(rows[:, WIDTH], FWHM_PER_SIGMA * tissue.psf_sigma)[:, None] + 0.5)

    def at(image: np.ndarray, shift: np.ndarray | int = 0) -> np.ndarray:
        y, x = (rows[:, [Y, X]] + shift).round().clip(0, (height - 1, width - 1)).astype(int).T
        return image[z, y, x] if image.ndim == 3 else image[y, x]

    striped = ~np.isnan(rows[:, PHASE])
    own = rows[:, BRIGHTNESS] * np.exp(-0.5 * (off_focus * FWHM_PER_SIGMA) ** 2)
    own *= np.where(striped, tissue.stripe_floor + (STRIPE_GAIN - tissue.stripe_floor) * tissue.stripe_duty, 1)
    # A steep fiber shines from all the depth of focus at once.
    own *= 1 + steepness**2 * tissue.apparent_thickness / tissue.apparent_width
    share = _along(own / (at(ndimage.gaussian_filter(exposure.structure, zoom, axes=(1, 2))) + 1e-3), strands, 4)

    light = np.maximum(ndimage.gaussian_filter(exposure.light, 1.0 * zoom, axes=(1, 2)), exposure.black)
    centre, left, right = (_along(at(light, shift), strands, 1) for shift in (0, side, -side))
    # Stripes show a fiber even where its neighbours are as bright.
    ridge = np.minimum(centre - (left + right) / 2, 3 * (centre - np.maximum(left, right)))
    own *= at(exposure.shading)
    contrast = np.minimum(own, np.where(striped, 1.5 * (centre - exposure.black), ridge))
    clarity = contrast * np.sqrt(exposure.photons * 12 * rows[:, WIDTH] / (np.abs(centre) + 1e-3))
    # People leave out what is very faint beside the rest, unless it is also very clean.
    level = (centre - exposure.black) * exposure.gain
    shade = compress(level) - compress(level - contrast * exposure.gain)
    stands_out = np.maximum(
        _ramp(shade, 0.025, 0.09) if depth == 1 and not tissue.striation_period else _ramp(shade, 0.015, 0.05),
        _ramp(clarity, 30, 60) * _ramp(contrast * exposure.gain, 0.005, 0.02),
    )
    # In a stack, the neighbouring slices tell a fiber from what outshines it here.
    own_share = _ramp(share, 0.2, 0.38) if depth == 1 else _ramp(share, 0.12, 0.26)
    seen = own_share * _ramp(clarity, 2.0, 4.2) * stands_out * _ramp(-off_focus, -0.9, -0.65)
    # A crossing or a short gap does not end a fiber.
    reach = 4 if tissue.gaps else 3
    return _along(-_highest(-_highest(seen, strands, reach), strands, reach), strands, 1)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)


def _along(values: np.ndarray, strands: Strands, reach: int) -> np.ndarray:
    return values[strands.neighbours(reach)].mean(axis=0)


def _highest(values: np.ndarray, strands: Strands, reach: int) -> np.ndarray:
    return values[strands.neighbours(reach)].max(axis=0)
