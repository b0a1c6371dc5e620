"""Where the tissue lies, seen from above: among its fibers, or in the diffuse glow around them.

Every level is relative to the image's own and every distance to the fibers' spacing or the image's size. The margin
around the fibers shrinks bit by bit as the glow becomes surer, so the outline does not jump between the two.
"""

import numpy as np
from scipy import ndimage

GRID_SIDE = 208
"""Cells along a square image."""

_NEIGHBOURS = 2.5
"""The spacing is read off a window that so many other fibers cross."""
_SMALLEST_WINDOW = 5.0
_WINDOWS = _SMALLEST_WINDOW * 1.35 ** np.arange(14)
_REACH, _BLUR, _COVERED = 2.0, 2.5, 0.65
"""Tissue is where most of the area around, within a sigma of so many spacings, is within so many of a fiber."""
_SPARSE = 0.04 * GRID_SIDE
"""Cells. Fibers much further apart outline nothing but chance, so their margin soon takes in the whole frame."""
_LONELIEST, _LONELIER = 0.2, 1.7
"""In a tissue, the loneliest fifth of the fibers lie about so many spacings apart. In an arbor they are its trunk,
which lies much further from the rest, and then sets the margin."""
_ARBOR = 4.5, 7.0
"""From there on it is plainly an arbor, and a glow around its crowded twigs is their blur. A cell with one long
tail reaches 4."""
_BESIDE = 0.5
"""Spacings from a fiber within which the glow is judged."""

_MEDIAN_SIDE = 5
_CLEAR_GLOW = {1: 7.0, 7: 4.0, 13: 3.0}
"""In units of the unevenness left after averaging over so many cells. A dim image needs more, for the same outline."""
_BRIGHTER_GAPS = 0.75
"""A quantile. Beside the fibers on a cell's edge, half of the gaps are dark."""
_FAINTEST_GLOW = 0.015
"""Of the bright level."""
_STRONG_GLOW = 0.31, 0.41
"""Of the fibers' brightness, in the lit gaps: from a mere halo to a body of cytoplasm, which needs no margin."""
_WIDE_GLOW = 0.8, 0.9
"""The same for the lit share of the gaps, however faint the light."""
_FEW_GAPS = 0.1 * GRID_SIDE, 0.15 * GRID_SIDE
"""Spacings over which that ceases to count. Among so few fibers, a faint glow is haze."""
_CONFINED, _ALL_FIBERS = (0.66, 0.76), (0.95, 0.99)
"""Unless it reaches no more than this share of the image, and yet holds that share of the fibers."""
_EDGE_RISE = 1.25, 1.6
"""From a halo to a body, the factor by which it brightens just inside its edge. A slow rise is uneven lighting."""
_INSIDE = 3
"""Cells."""
_NARROWEST_GAP = 0.037 * GRID_SIDE
"""A radius in cells. Narrower gaps in a glowing tissue belong to it."""
_EDGE = 0.45
_WEAK_EDGE = 0.5
"""Of the level that is clear of the noise. What adjoins a clear glow needs less (hysteresis)."""
_SPECK_SHARE = 0.02


def footprint_of(picture: np.ndarray, lengths: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """All three are on the same square cells; `lengths` is the fiber in each, in cells. Fill is no edge."""
    fibers = lengths > 0
    away, (spacing, widest) = ndimage.distance_transform_edt(~fibers), _spacings(lengths, imaged)
    beside = (away <= min(_BESIDE * spacing, _NARROWEST_GAP)) & imaged
    gaps = beside & (away >= np.median(away[beside]))
    diffuse = ndimage.median_filter(picture, _MEDIAN_SIDE)
    (glow, rise, extent), darkest = _glow(diffuse, fibers, gaps, imaged), np.quantile(diffuse[imaged], 0.01)
    lit = np.median(diffuse[gaps & glow]) if (gaps & glow).any() else darkest
    strength = (lit - darkest) / max(np.median(picture[fibers]) - darkest, 1e-9)
    confines = np.interp(extent[imaged].mean(), _CONFINED, (1, 0)) * np.interp(glow[fibers].mean(), _ALL_FIBERS, (0, 1))
    is_wide = np.interp(glow[gaps].mean(), _WIDE_GLOW, (0, 1)) * max(np.interp(spacing, _FEW_GAPS, (1, 0)), confines)
    is_body = max(np.interp(strength, _STRONG_GLOW, (0, 1)), is_wide) * np.interp(widest / spacing, _ARBOR, (1, 0))
    # The more surely the glow is the tissue, the less margin the fibers get.
    margin = max(spacing, widest / _LONELIER) * (1 - is_body * np.interp(rise, _EDGE_RISE, (0, 1)))
    margin *= max(margin / _SPARSE, 1) ** 3
    return into_fill(
        _without_gaps(fibers | extent | _among(away, np.clip(margin, 0.1, GRID_SIDE), imaged), imaged), imaged
    )


def into_fill(image: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """With the nearest value of the image wherever there is fill."""
    if imaged.all():
        return image
    return np.asarray(
        image[tuple(ndimage.distance_transform_edt(~imaged, return_distances=False, return_indices=True))]
    )


def _spacings(lengths: np.ndarray, imaged: np.ndarray) -> list[float]:
    """Between fibers where they typically lie, and where they are loneliest, whatever empty space lies elsewhere."""
    there, crossing, shares = lengths > 0, [], (0.5, _LONELIEST)
    for window in _WINDOWS:
        side = 2 * round(window / 2) + 1
        sums, known = (ndimage.uniform_filter(each, side, mode="constant")[there] for each in (lengths, imaged * 1.0))
        crossing.append(side * np.quantile(sums / known, shares, weights=lengths[there], method="inverted_cdf") - 1)
    return [float(np.interp(_NEIGHBOURS, each, _WINDOWS)) / _NEIGHBOURS for each in np.maximum.accumulate(crossing).T]


def _among(away: np.ndarray, spacing: float, imaged: np.ndarray) -> np.ndarray:
    """Where fibers lie about this close together. `away` is from the nearest one."""
    if spacing * _REACH > away.max():
        return imaged
    near, around = (
        ndimage.gaussian_filter(each * 1.0, _BLUR * spacing, mode="constant", truncate=2.5)
        for each in (np.clip(_REACH + 0.5 - away / spacing, 0, 1) * imaged, imaged)
    )
    return np.asarray(near > _COVERED * around)


def _glow(
    without_fibers: np.ndarray, fibers: np.ndarray, gaps: np.ndarray, imaged: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """The clearly lit areas that hold fibers, how much they brighten inside their edge, and how far they reach.

    None if lost in the noise.
    """
    for side, clear in _CLEAR_GLOW.items():
        diffuse = ndimage.uniform_filter(without_fibers, side)
        diffuse -= np.quantile(diffuse[imaged], 0.01)
        # From the smallest differences, since the larger ones are structure.
        steps = np.abs(diffuse - np.roll(diffuse, _MEDIAN_SIDE + side - 1, axis=(0, 1)))
        least = max(_EDGE * clear * 5.6 * np.quantile(steps[imaged], 0.1), _FAINTEST_GLOW)
        floor = np.quantile(diffuse[gaps], _BRIGHTER_GAPS)
        if _EDGE * floor >= least:
            # Dense fibers brighten the middle of a tissue, so its edge is found by its dimmer parts.
            dim = _EDGE * np.quantile(diffuse[(diffuse > floor / 3) & imaged], 0.1)
            edge = max(dim, least)
            lit = (diffuse > edge) & imaged
            glow = ndimage.binary_propagation(lit & fibers, mask=lit)
            rim = glow & ndimage.binary_dilation(~glow & imaged)
            inside = ndimage.maximum_filter(diffuse, 2 * _INSIDE + side)[rim]
            extent = ndimage.binary_propagation(glow, mask=(diffuse > max(dim, _WEAK_EDGE * least)) & imaged)
            return glow, float(np.median(inside) / edge) if rim.any() else 0.0, extent
    return np.zeros_like(fibers), 0.0, np.zeros_like(fibers)


def _without_gaps(occupied: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """What no empty disc covers, which may reach in from beyond the image; without small holes and stray pieces."""
    reach = int(_NARROWEST_GAP) + 1
    centres = ndimage.distance_transform_edt(~np.pad(occupied, reach)) >= reach
    closed = (ndimage.distance_transform_edt(~centres) >= reach)[reach:-reach, reach:-reach] | occupied
    spaces, count = ndimage.label(~closed & imaged)
    is_wide = np.bincount(spaces[ndimage.distance_transform_edt(~occupied) > _NARROWEST_GAP], minlength=count + 1) > 0
    closed |= ~is_wide[spaces]
    pieces, _ = ndimage.label(closed & imaged, np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return np.asarray((sizes >= _SPECK_SHARE * sizes.max())[pieces])
