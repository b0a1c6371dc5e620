"""Finding nuclei in a block: a threshold at half the local height, and then `tracing.clumps` for those that touch.

Every distance is a multiple of the nuclei's own radius and every level a share of their own brightness.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from fiberstudio.core.tiles import Box, Shape, box_start, grow_box
from fiberstudio.tracing.clumps import split_clump

# In radii.
SMOOTHINGS = 0.06, 0.12, 0.25
"""The least that will do for the noise is used."""
BACKGROUND_REACH = 3.0
SPECK_REACH = 0.3
"""Bright spots of chromatin up to this size do not set the local height."""
HEIGHT_REACH = 0.6
OUTLINE_SMOOTHING = 0.05
LARGEST_HOLE = 0.5
"""In square radii. Nucleoli are dark."""
GLARE = 0.2
"""Around a nucleus, where no fainter one is looked for."""
CONTEXT = 6.0
"""Around its center, what a nucleus depends on once the background is gone."""

HALF_HEIGHT = 0.45
FAINTEST = 0.25
"""Of the typical nucleus."""
LEAST_NOISES, LEAST_TYPICAL = 4.0, 6.0
"""In sigmas of the noise: for any voxel of a nucleus, and for the height of a nucleus."""
TRIM = 0.3
"""Of a nucleus's own height: what is fainter is its neighbour's glow or its own."""
LEAST_STEEPNESS = 0.9
"""An outline falls by at least this share of the height in one radius. That of haze or of a cell body does not."""
SMALLEST = {2: 0.01, 3: 0.15}
"""Of the typical nucleus, by dimension. A single section may graze a nucleus, and a stack holds all of it."""
SMALLEST_CUT = {2: 0.02, 3: 0.12}
SMALLEST_BESIDE = 0.2
"""The same for one that the border cuts, and for a faint one beside a bright one."""
_ROUNDS = 3
_FINEST_SMOOTHING = 0.7
"""Pixels."""


@dataclass(frozen=True)
class Scale:
    """Of the typical nucleus, in the voxels of the image at hand."""

    radius: float
    half_height: float
    """Along z; 0 where each slice stands alone."""
    size: float
    fewest_voxels: float = 0.0
    smoothing: float = SMOOTHINGS[0]

    def spans(self, radii: float) -> tuple[float, float, float]:
        return radii * self.half_height, radii * self.radius, radii * self.radius

    @property
    def context(self) -> Shape:
        z, y, x = map(math.ceil, self.spans(CONTEXT))
        return z, y, x

    @property
    def background_context(self) -> Shape:
        """The opening looks twice as far as its window reaches, and its smoothing once more."""
        reach = math.ceil(3 * BACKGROUND_REACH * self.radius)
        return 0, reach, reach

    def window(self, radii: float) -> tuple[int, ...]:
        return tuple(2 * round(span) + 1 for span in self.spans(radii))


@dataclass(frozen=True)
class Heights:
    """Of an image from `without_background`."""

    base: float
    noise: float
    typical: float

    @classmethod
    def of(cls, images: list[np.ndarray]) -> "Heights":
        values = np.concatenate([image.ravel() for image in images])
        if np.ptp(values.clip(0)) == 0:
            return cls(0.0, 0.0, 0.0)
        level = float(threshold_otsu(np.sqrt(values.clip(0)))) ** 2
        for _ in range(_ROUNDS):  # Where there is little but noise, Otsu's level lies in the middle of it.
            rest = values[values <= level]
            base = float(np.median(rest))
            noise = 1.48 * float(np.median(base - rest[rest <= base]))
            level = max(level, base + 3 * noise)
        return cls(base, noise, float(np.median(values[values >= min(level, values.max())])) - base)

    @property
    def floor(self) -> float:
        """Infinite where nothing stands out of the noise."""
        if self.typical <= LEAST_TYPICAL * self.noise:
            return math.inf
        return max(FAINTEST * self.typical, LEAST_NOISES * self.noise)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def blob_radius(planes: list[np.ndarray]) -> float | None:
    """A first guess in pixels, from the strongest maxima of differences of Gaussians (Lindeberg, 1998)."""
    radii, weights = [np.zeros(0)], [np.zeros(0)]
    for plane in planes:
        image = ndimage.gaussian_filter(plane, 1)
        image, step = np.sqrt((image - np.median(image)).clip(0)), 1
        while min(image.shape) >= 8:
            sigmas = 1.5 * 2 ** (np.arange(5) / 2)
            responses = -np.diff([ndimage.gaussian_filter(image, sigma) for sigma in sigmas], axis=0)
            is_peak = (responses == ndimage.maximum_filter(responses, 3))[1:3] & (responses[1:3] > 0)
            own = 1.35 * step * sigmas[1:3][np.nonzero(is_peak)[0]]
            radii.append(own)
            weights.append(responses[1:3][is_peak] ** 3 * own)
            image, step = ndimage.gaussian_filter(image, 0.8)[::2, ::2], 2 * step
    return weighted_median(np.concatenate(radii), np.concatenate(weights)) if sum(map(np.sum, weights)) else None


def without_background(image: np.ndarray, scale: Scale) -> np.ndarray:
    """Smoothed, less the opening of each slice."""
    finest = _FINEST_SMOOTHING * scale.smoothing / SMOOTHINGS[0]
    smooth = ndimage.gaussian_filter(image, np.maximum(scale.spans(scale.smoothing), (0, finest, finest)))
    window = (1, *scale.window(BACKGROUND_REACH)[1:])
    opened = ndimage.grey_opening(smooth, window)
    smooth -= np.maximum(opened, ndimage.uniform_filter(opened, window), out=opened)
    return np.asarray(smooth)


def find_nuclei(image: np.ndarray, scale: Scale, heights: Heights) -> list[np.ndarray]:
    """The (n, 3) voxels of each nucleus in a (z, y, x) image from `without_background`."""
    image = image - np.float32(heights.base)
    if min(image.shape[1:]) < 2 or not image.max() > heights.floor:
        return []
    found = list(_nuclei_in(_foreground(image, scale, heights), image, scale, heights, SMALLEST[_rank(scale)]))
    # A bright nucleus sets the threshold for a faint neighbour too, so those are looked for again without it.
    taken = np.zeros(image.shape, bool)
    for voxels in found:
        taken[tuple(voxels.T)] = True
    taken = ndimage.maximum_filter(taken, scale.window(GLARE))
    rest = _foreground(np.where(taken, 0, image), scale, heights, without=taken)
    return [*found, *_nuclei_in(rest, image, scale, heights, SMALLEST_BESIDE, taken)]


def _rank(scale: Scale) -> int:
    return 3 if scale.half_height else 2


def _foreground(image: np.ndarray, scale: Scale, heights: Heights, without: np.ndarray | None = None) -> np.ndarray:
    top = ndimage.grey_opening(image, (1, *scale.window(SPECK_REACH)[1:]))
    is_thick = top > heights.floor
    top = ndimage.uniform_filter(ndimage.maximum_filter(top, scale.window(HEIGHT_REACH)), scale.window(SPECK_REACH))
    low = ndimage.uniform_filter(ndimage.minimum_filter(image, scale.window(1)), scale.window(0.5)).clip(0)
    mask = image > np.maximum(low + HALF_HEIGHT * (top - low), heights.floor)
    for plane in mask:
        holes = ndimage.label(~plane)[0]
        plane |= (np.bincount(holes.ravel()) < LARGEST_HOLE * scale.radius**2)[holes]
    mask = ndimage.gaussian_filter(mask.astype(np.float32), scale.spans(OUTLINE_SMOOTHING)) > 0.5
    return np.asarray(mask if without is None else mask & is_thick & ~without)


def _nuclei_in(
    mask: np.ndarray,
    image: np.ndarray,
    scale: Scale,
    heights: Heights,
    smallest: float,
    taken: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    in_plane = ndimage.generate_binary_structure(3, 1)
    in_plane[[0, 2]] &= bool(scale.half_height)
    clumps = ndimage.label(mask, in_plane)[0]
    smallest_cut = smallest if taken is not None else SMALLEST_CUT[_rank(scale)]
    margin = (int(bool(scale.half_height)), 2, 2)
    for number, tight in enumerate(ndimage.find_objects(clumps), 1):
        box: Box = grow_box(tight, margin, image.shape)
        clump, values = clumps[box] == number, image[box]
        if clump.sum() < max(scale.fewest_voxels, min(smallest, smallest_cut) * scale.size):
            continue
        covered = clump if taken is None else clump | taken[box]
        is_outline = clump & ~ndimage.binary_erosion(covered, in_plane[1:2], border_value=1)
        slopes = np.hypot(*np.gradient(values, axis=(1, 2))) * scale.radius
        for voxels in split_clump(clump, values, scale.spans(1), scale.size):
            own = values[tuple(voxels.T)]
            height, outline = np.quantile(own, 0.75), slopes[tuple(voxels.T)][is_outline[tuple(voxels.T)]]
            if height < LEAST_TYPICAL * heights.noise:
                continue
            if len(outline) and np.quantile(outline, 0.75) < LEAST_STEEPNESS * height:
                continue
            voxels = _trimmed(voxels, own > TRIM * height) + box_start(box)
            least = smallest_cut if is_cut(voxels, image.shape, planar=not scale.half_height) else smallest
            if len(voxels) >= max(scale.fewest_voxels, least * scale.size, 1):
                yield voxels


def _trimmed(voxels: np.ndarray, is_bright: np.ndarray) -> np.ndarray:
    """Without the faint voxels at the outside. Those that are enclosed in their slice stay."""
    if is_bright.all():
        return voxels
    places = voxels - voxels.min(axis=0)
    bright = np.zeros(places.max(axis=0) + 1, bool)
    bright[tuple(places[is_bright].T)] = True
    filled = ndimage.binary_fill_holes(bright, axes=(1, 2))
    return np.asarray(voxels[filled[tuple(places.T)]])


def is_cut(voxels: np.ndarray, shape: tuple[int, ...], *, planar: bool) -> bool:
    """Whether any of these voxels lies on a face of the image."""
    return bool(((voxels == 0) | (voxels == np.subtract(shape, 1)))[:, int(planar) :].any())
