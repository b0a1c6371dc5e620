"""What makes real fibers less tidy than grown ones: kinks, fading ends, beads, depth, and the fibrils within."""

import numpy as np
from scipy import ndimage

from fiberstudio.core.network import offsets_from_counts
from fiberstudio.simulate.geometry import BRIGHTNESS, WIDTH, Strands, X, Y, Z, grow
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.simulate.variety import Dice


def projected(tissue: Tissue, dice: Dice) -> Strands:
    """A single image of fibers that wind through a slab. From above they cross freely, and make hooks and knots."""
    slices = max(round(tissue.fiber_width * dice.scale(8, 40) / tissue.z_step), 2)
    depth = (slices - 1) * tissue.z_step
    slab = {"shape": (slices, *tissue.shape[1:]), "tilt": dice.between(15, 55), "depth_margin": 0.0}
    slab["density"] = 1.2 * tissue.density / tissue.layers_in(depth)
    strands = grow(tissue.model_copy(update=slab))
    rows = strands.rows.copy()
    from_focus = rows[:, Z] / depth - dice.between(0, 0.5)
    rows[:, BRIGHTNESS] *= 1.3 * np.exp(-dice.scale(0.3, 5) * from_focus**2)
    rows[:, BRIGHTNESS] *= 1 + dice.between(0, 2) * strands.course()[:, Z] ** 4
    rows[:, Z] = 0
    return Strands(rows, strands.offsets)


def kinked(strands: Strands, dice: Dice, zoom: float) -> Strands:
    rows = strands.rows.copy()
    wander = dice.between(0.2, 0.9) * zoom * _noise(dice, len(rows), dice.between(1.5, 3.5))
    rows[:, [Y, X]] += wander[:, None] * strands.sideways()
    return Strands(rows, strands.offsets)


def tapered(strands: Strands, dice: Dice) -> Strands:
    """Most ends in a real section are fibers that leave the focus."""
    rows, longest = strands.rows.copy(), dice.scale(3, 14)
    for points in _points_from_ends(strands):
        reach = np.repeat(dice.random.uniform(0.1, longest, len(strands.counts)), strands.counts)
        rows[:, BRIGHTNESS] *= np.sin(np.minimum((points + 1) / reach, 1) * np.pi / 2) ** 2
    return Strands(rows, strands.offsets)


def beaded(strands: Strands, dice: Dice) -> Strands:
    """Bright swellings, as the boutons of an axon. Many twigs end in one."""
    rows = strands.rows.copy()
    at_end = np.minimum(*_points_from_ends(strands)) == 1
    beads = dice.random.random(len(rows)) < np.where(at_end, 0.5, dice.scale(0.02, 0.15))
    swell = np.minimum(3 * ndimage.gaussian_filter1d(beads * dice.random.uniform(0.3, 1, len(rows)), 1.0), 1.2)
    rows[:, WIDTH] *= 1 + swell * dice.between(0.2, 1)
    rows[:, BRIGHTNESS] *= 1 + swell * dice.scale(0.3, 3)
    return Strands(rows, strands.offsets)


def frayed(strands: Strands, dice: Dice, zoom: float) -> Strands:
    """What shines where each fiber is a bundle: streaks within it, and faint strays beside it."""
    count, share, sideways = len(strands.rows), dice.between(0.3, 0.8), strands.sideways()
    body = strands.rows.copy()
    body[:, BRIGHTNESS] *= 1 - share
    parts = [body]
    for spread, brightness in [(0.3, share / 4)] * 4 + [(dice.between(0.7, 1.6), dice.between(0.02, 0.1))] * 4:
        fibril = strands.rows.copy()
        fibril[:, [Y, X]] += (spread * body[:, WIDTH] * _noise(dice, count, dice.between(4, 12)))[:, None] * sideways
        fibril[:, WIDTH] = np.maximum(0.3 * body[:, WIDTH], 1.2 * zoom)
        fibril[:, BRIGHTNESS] *= brightness * body[:, WIDTH] / fibril[:, WIDTH] * np.exp(0.5 * _noise(dice, count, 3))
        parts.append(fibril)
    return Strands(np.concatenate(parts), offsets_from_counts(np.tile(strands.counts, len(parts))))


def hollowed(strands: Strands, dice: Dice) -> Strands:
    """What shines where only a tube's wall is stained."""
    lumen = strands.rows.copy()
    lumen[:, WIDTH] *= dice.between(0.45, 0.7)
    lumen[:, BRIGHTNESS] *= -dice.between(0.15, 0.5) * (1 + 0.5 * _noise(dice, len(lumen), 4)).clip(0, 1.5)
    return Strands(np.concatenate([strands.rows, lumen]), offsets_from_counts(np.tile(strands.counts, 2)))


def _noise(dice: Dice, count: int, points: float) -> np.ndarray:
    """Of unit sigma, and smooth over this many points."""
    return ndimage.gaussian_filter1d(dice.random.standard_normal(count), points) * np.sqrt(2 * np.sqrt(np.pi) * points)


def _points_from_ends(strands: Strands) -> tuple[np.ndarray, np.ndarray]:
    from_start = np.arange(len(strands.rows)) - np.repeat(strands.offsets[:-1], strands.counts)
    return from_start, np.repeat(strands.counts, strands.counts) - 1 - from_start
