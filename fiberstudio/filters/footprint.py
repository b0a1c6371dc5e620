"""Where the tissue lies, seen from above: among its fibers, or in the diffuse glow around them.

Every level is relative to the image's own and every distance to the fibers' spacing or the image's size. No step is a
yes or no for the whole image, so the outline changes bit by bit when the image does.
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
_BESIDE = 0.5
"""Spacings from a fiber that are tissue in any case."""

_MEDIAN_SIDE = 5
_CLEAR_GLOW = {1: 7.0, 7: 4.0, 13: 3.0}
"""In units of the unevenness left after averaging over so many cells. A dim image needs more, for the same outline."""
_FAINTEST_GLOW = 0.01, 0.03
"""Of the bright level: from no say in the outline to all of it."""
_LIT_FIBERS = 0.92, 0.96
"""The same for the share of fibers that the glow reaches. Light that misses many is uneven illumination."""
_NARROWEST_GAP = 0.037 * GRID_SIDE
"""A radius in cells. Narrower gaps in a glowing tissue belong to it."""
_EDGE = 0.45
_SPECK_SHARE = 0.02


def footprint_of(picture: np.ndarray, lengths: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """All three are on the same square cells; `lengths` is the fiber in each, in cells. Fill is no edge."""
    away = ndimage.distance_transform_edt(lengths == 0)
    spacing = _spacing(lengths, imaged)
    among_fibers, beside = (
        _among(away / spacing, spacing, imaged),
        (away <= min(_BESIDE * spacing, _NARROWEST_GAP)) & imaged,
    )
    glow, say = _glow(picture, lengths, beside & (away >= np.median(away[beside])), imaged)
    if say == 0:
        return into_fill(among_fibers, imaged)
    glowing = _without_gaps((lengths > 0) | glow, imaged)
    return say * _depth_inside(glowing, imaged) + (1 - say) * _depth_inside(among_fibers, imaged) > 0


def into_fill(image: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """With the nearest value of the image wherever there is fill."""
    if imaged.all():
        return image
    return np.asarray(
        image[tuple(ndimage.distance_transform_edt(~imaged, return_distances=False, return_indices=True))]
    )


def _depth_inside(mask: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """The signed distance from the outline. A blend of two such maps is an outline between the two."""
    mask = into_fill(mask, imaged)
    if mask.all():
        return np.full(mask.shape, GRID_SIDE / 4)
    return np.asarray(ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask))


def _spacing(lengths: np.ndarray, imaged: np.ndarray) -> float:
    """Between fibers where they typically lie, whatever empty space there is elsewhere."""
    there, crossing = lengths > 0, []
    for window in _WINDOWS:
        side = 2 * round(window / 2) + 1
        sums, known = (ndimage.uniform_filter(each, side, mode="constant")[there] for each in (lengths, imaged * 1.0))
        crossing.append(side * np.quantile(sums / known, 0.5, weights=lengths[there], method="inverted_cdf") - 1)
    return float(np.interp(_NEIGHBOURS, np.maximum.accumulate(crossing), _WINDOWS)) / _NEIGHBOURS


def _among(away: np.ndarray, spacing: float, imaged: np.ndarray) -> np.ndarray:
    """`away` is from the nearest fiber, in spacings."""
    near, known = (
        ndimage.gaussian_filter(each * 1.0, _BLUR * spacing, mode="constant", truncate=2.5)
        for each in (np.clip(_REACH + 0.5 - away, 0, 1) * imaged, imaged)
    )
    return np.asarray((near > _COVERED * known) | (away <= _BESIDE))


def _glow(picture: np.ndarray, lengths: np.ndarray, gaps: np.ndarray, imaged: np.ndarray) -> tuple[np.ndarray, float]:
    """The lit area that holds the fibers, and how surely even the gaps among them are brighter than the background."""
    fibers = lengths > 0
    without_fibers = ndimage.median_filter(picture, _MEDIAN_SIDE)
    best, best_say = fibers, 0.0
    for side, clear in _CLEAR_GLOW.items():
        diffuse = ndimage.uniform_filter(without_fibers, side)
        floor, darkest = np.quantile(diffuse[gaps], 0.4), np.quantile(diffuse[imaged], 0.01)
        # From the smallest differences, since the larger ones are structure.
        steps = np.abs(diffuse - np.roll(diffuse, _MEDIAN_SIDE + side - 1, axis=(0, 1)))
        noise = 5.6 * np.quantile(steps[imaged], 0.1) + 1e-9
        lit = (diffuse > (darkest + floor) / 2) & imaged
        say = np.interp((floor - darkest) / noise, (0.7 * clear, clear), (0, 1))
        say *= np.interp(floor - darkest, _FAINTEST_GLOW, (0, 1)) * np.interp(
            lengths[lit].sum() / lengths.sum(), _LIT_FIBERS, (0, 1)
        )
        if say > best_say:
            # Dense fibers brighten the middle of a tissue, so its edge is found by its dimmer parts.
            lit = (diffuse > darkest + _EDGE * (np.quantile(diffuse[lit], 0.1) - darkest)) & imaged
            best, best_say = ndimage.binary_propagation(lit & fibers, mask=lit), float(say)
    return best, best_say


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
