"""Finding nuclei in a block: a threshold at half the local height, and then `tracing.clumps` for those that touch.

Every distance is a multiple of the nuclei's own radius and every level a share of their own brightness.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from fiberstudio.core import separable
from fiberstudio.core.compiled import compiled
from fiberstudio.core.tiles import Box, Shape, box_start, grow_box
from fiberstudio.tracing.clumps import quantile, split_clump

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
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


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
    smooth = separable.gaussian(image, np.maximum(scale.spans(scale.smoothing), (0, finest, finest)))
    window = (1, *scale.window(BACKGROUND_REACH)[1:])
    opened = separable.opening(smooth, window)
    smooth -= np.maximum(opened, separable.mean(opened, window), out=opened)
    return smooth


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
    taken = separable.maximum(taken, scale.window(GLARE)) > 0
    rest = _foreground(np.where(taken, 0, image), scale, heights, without=taken)
    return [*found, *_nuclei_in(rest, image, scale, heights, SMALLEST_BESIDE, taken)]


def _rank(scale: Scale) -> int:
    return 3 if scale.half_height else 2


def _foreground(image: np.ndarray, scale: Scale, heights: Heights, without: np.ndarray | None = None) -> np.ndarray:
    top = separable.opening(image, (1, *scale.window(SPECK_REACH)[1:]))
    is_thick = top > heights.floor
    top = separable.mean(separable.maximum(top, scale.window(HEIGHT_REACH)), scale.window(SPECK_REACH))
    low = separable.mean(separable.minimum(image, scale.window(1)), scale.window(0.5))
    mask = np.empty(image.shape, bool)
    for z, plane in enumerate(mask):
        base = low[z].clip(0)
        np.greater(image[z], np.maximum(base + HALF_HEIGHT * (top[z] - base), heights.floor), out=plane)
        if plane.any():
            holes, count = ndimage.label(~plane)
            _fill_holes(plane, holes, count, LARGEST_HOLE * scale.radius**2)
    del top, low
    mask = separable.gaussian(mask, scale.spans(OUTLINE_SMOOTHING)) > 0.5
    return np.asarray(mask if without is None else mask & is_thick & ~without)


@compiled
def _fill_holes(plane: np.ndarray, holes: np.ndarray, count: int, largest: float) -> None:
    """`holes` numbers the parts of the plane's background."""
    sizes, pixels, numbers = np.zeros(count + 1, np.int64), plane.reshape(-1), holes.reshape(-1)
    start = 0
    for index in range(1, len(numbers) + 1):  # By runs, as counting one number over and over stalls the processor.
        if index == len(numbers) or numbers[index] != numbers[start]:
            sizes[numbers[start]] += index - start
            start = index
    for index in range(len(numbers)):
        pixels[index] |= sizes[numbers[index]] < largest


def _nuclei_in(
    mask: np.ndarray,
    image: np.ndarray,
    scale: Scale,
    heights: Heights,
    smallest: float,
    taken: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    clumps = ndimage.label(mask, None if scale.half_height else _IN_PLANE)[0]
    smallest_cut = smallest if taken is not None else SMALLEST_CUT[_rank(scale)]
    margin = (int(bool(scale.half_height)), 2, 2)
    for number, tight in enumerate(ndimage.find_objects(clumps), 1):
        box: Box = grow_box(tight, margin, image.shape)
        clump = clumps[box] == number
        if np.count_nonzero(clump) < max(scale.fewest_voxels, min(smallest, smallest_cut) * scale.size):
            continue
        values, covered = image[box].copy(), clump if taken is None else clump | taken[box]
        for voxels in split_clump(clump, values, scale.spans(1), scale.size):
            own, slopes = values[tuple(voxels.T)], _outline_slopes(voxels, values, covered)
            height = quantile(own, 0.75)
            if height < LEAST_TYPICAL * heights.noise:
                continue
            if len(slopes) and quantile(slopes, 0.75) * scale.radius < LEAST_STEEPNESS * height:
                continue
            voxels = _trimmed(voxels, own > TRIM * height) + box_start(box)
            least = smallest_cut if is_cut(voxels, image.shape, planar=not scale.half_height) else smallest
            if len(voxels) >= max(scale.fewest_voxels, least * scale.size, 1):
                yield voxels


@compiled
def _outline_slopes(voxels: np.ndarray, image: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """The size of the gradient at those voxels that have an uncovered neighbour in their slice."""
    slopes, count = np.empty(len(voxels)), 0
    for index in range(len(voxels)):
        z, y, x = voxels[index, 0], voxels[index, 1], voxels[index, 2]
        up, down, left, right = (
            max(y - 1, 0),
            min(y + 1, image.shape[1] - 1),
            max(x - 1, 0),
            min(x + 1, image.shape[2] - 1),
        )
        if not (covered[z, up, x] and covered[z, down, x] and covered[z, y, left] and covered[z, y, right]):
            slopes[count] = math.hypot(
                (image[z, down, x] - image[z, up, x]) / (down - up),
                (image[z, y, right] - image[z, y, left]) / (right - left),
            )
            count += 1
    return slopes[:count]


def _trimmed(voxels: np.ndarray, is_bright: np.ndarray) -> np.ndarray:
    """Without the faint voxels at the outside. Those that are enclosed in their slice stay."""
    if is_bright.all():
        return voxels
    places = voxels - voxels.min(axis=0) + (0, 1, 1)
    is_faint = np.ones(np.add(places.max(axis=0), (1, 2, 2)), bool)
    is_faint[tuple(places.T)] = ~is_bright
    parts = ndimage.label(is_faint, _IN_PLANE)[0]
    return np.asarray(voxels[parts[tuple(places.T)] != parts[places[:, 0], 0, 0]])


def is_cut(voxels: np.ndarray, shape: tuple[int, ...], *, planar: bool) -> bool:
    """Whether any of these voxels lies on a face of the image."""
    return bool(((voxels == 0) | (voxels == np.subtract(shape, 1)))[:, int(planar) :].any())
