"""What shines in a tissue and is no fiber: nuclei, cell bodies and their edges, puncta and bright specks."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.simulate.variety import Dice


class Bodies(NamedTuple):
    """(z, y, x), at the depths that were asked for."""

    light: np.ndarray
    hidden: np.ndarray
    """From 0 to 1: where they leave no room for a fiber."""
    compact: np.ndarray
    """1 on cells and nuclei, and 0 on cytoplasm and puncta."""


def scatter_bodies(dice: Dice, depths: np.ndarray, side: int, zoom: float, *, alone: bool) -> Bodies:
    """With `alone` there are no fibers, so nearly always some bodies."""
    bodies = Bodies(*np.zeros((3, len(depths), side, side), np.float32))
    extent = float(np.ptp(depths))
    for kind, among_fibers, by_itself in (
        (_nuclei, 0.14, 0.45),
        (_cells, 0.13, 0.3),
        (_spindles, 0.28, 0.7),
        (_specks, 0.08, 0.15),
    ):
        if dice.chance(by_itself if alone else among_fibers):
            kind(bodies, dice, depths - depths[0], extent, zoom)
    bodies.compact[:] = bodies.light > 0.004
    if dice.chance(0.4):
        bodies.light[:] += _cytoplasm(dice, side, zoom) * _slab(dice, depths, zoom)
    if dice.chance(0.35):
        size = dice.scale(0.6, 1.6) * zoom
        dots = np.zeros_like(bodies.light)
        places = dice.random.integers(dots.size, size=int(dots.size * dice.scale(3e-4, 0.04) / size**2))
        dots.ravel()[places] = dice.random.exponential(dice.scale(0.1, 0.7) * 2 * math.pi * size**2, len(places))
        patches = np.exp(dice.between(0, 1.2) * dice.clouds(side, 40 * zoom)).clip(max=3)
        bodies.light[:] += ndimage.gaussian_filter(dots * patches, size, truncate=2.5, axes=(1, 2))
    return bodies


def _slab(dice: Dice, depths: np.ndarray, zoom: float) -> np.ndarray:
    middle = dice.between(depths[0], depths[-1])
    return np.exp(-(((depths - middle) / (dice.scale(5, 50) * zoom)) ** 2), dtype=np.float32)[:, None, None]


def _cytoplasm(dice: Dice, side: int, zoom: float) -> np.ndarray:
    """A spread cell: mottled, with a sharp edge that may be a little brighter."""
    size = dice.scale(30, 110) * zoom
    inside = (
        dice.clouds(side, size)
        + dice.between(-0.7, 1.4)
        + dice.maybe(0.7, 0.02, 0.2) * dice.clouds(side, size / dice.between(4, 12))
    )
    inside *= size / 1.3
    mottle = sum(
        dice.between(0.03, 0.25) * dice.clouds(side, dice.scale(*sizes) * zoom) for sizes in ((1.2, 4), (4, 20))
    )
    ruffles = np.exp(0.5 * dice.clouds(side, dice.scale(4, 20)))
    rim = dice.maybe(0.5, 0.15, 1.2) * ruffles * np.exp(-np.abs(inside) / (dice.scale(2, 10) * zoom))
    return (
        dice.scale(0.08, 1.6)
        * np.clip(inside / (1 if dice.chance(0.5) else dice.scale(1, 25)), 0, 1)
        * np.exp(mottle)
        * (1 + rim)
    )


def _nuclei(bodies: Bodies, dice: Dice, depths: np.ndarray, extent: float, zoom: float) -> None:
    side, radius = bodies.light.shape[1], dice.scale(2.5, 24) * zoom**0.5
    count = 1 + dice.scale(0.01, 0.6) * side**2 / (math.pi * radius**2) * (1 + extent / (3 * radius))
    brightness, rim = dice.scale(0.3, 4) * dice.chance(0.8), dice.maybe(0.3, 0.2, 1.2)
    texture = np.exp(dice.between(0.02, 0.4) * dice.clouds(side, max(1.3, radius * dice.scale(0.07, 0.4))))
    stretch, soft = dice.between(1.05, 1.6) if dice.chance(0.6) else dice.between(1.6, 3), dice.scale(0.03, 0.5)
    for _ in range(min(int(count), 90)):
        box, radii = _outline(dice, side, radius * dice.scale(0.7, 1.3), stretch * dice.scale(0.85, 1.2), pointed=0)
        glow = brightness * dice.scale(0.5, 1.5) * texture[box] * (1 + rim * np.minimum(radii, 1) ** 4)
        _add(bodies, box, radii, glow, (depths - dice.between(0, extent)) / radius, soft, hides=True)


def _cells(bodies: Bodies, dice: Dice, depths: np.ndarray, extent: float, zoom: float) -> None:
    """Spindles and stars, most with a dark nucleus."""
    side, size = bodies.light.shape[1], dice.scale(3.5, 18) * zoom
    texture = np.exp(dice.between(0.03, 0.25) * dice.clouds(side, dice.scale(1.5, 6) * zoom))
    brightness = dice.scale(0.15, 2.5)
    for _ in range(int(dice.scale(1, 10) * (1 + extent / 60))):
        radius = size * dice.scale(0.7, 1.4)
        box, radii = _outline(dice, side, radius, dice.scale(1, 4), pointed=dice.between(0, 1))
        hole = dice.maybe(0.75, 0.25, 0.85) / (1 + (radii / dice.between(0.3, 0.7)) ** 8)
        glow = brightness * dice.scale(0.4, 2) * texture[box] * (1 - hole) * np.exp(-dice.between(0, 1.5) * radii**2)
        _add(bodies, box, radii, glow, (depths - dice.between(0, extent)) / radius, dice.scale(0.06, 0.5), hides=False)


def _spindles(bodies: Bodies, dice: Dice, depths: np.ndarray, extent: float, zoom: float) -> None:
    """Cells that taper into two or three arms, around a nucleus that is dark, or else far brighter than the rest."""
    has_stained_nuclei, brightness = dice.chance(0.45), dice.scale(0.08, 2)
    side, size = bodies.light.shape[1], (dice.scale(2.2, 9) if has_stained_nuclei else dice.scale(3, 22)) * zoom**0.5
    texture = np.exp(dice.between(0.03, 0.25) * dice.clouds(side, dice.scale(1.5, 7) * zoom))
    nucleoli = 1 - dice.maybe(0.6, 0.2, 0.6) * np.clip(2 * dice.clouds(side, max(size / 4, 1.5)) - 1, 0, 1)
    y, x = np.ogrid[:side, :side]
    for _ in range(int(dice.scale(1.5, max(50 / size, 3)) * (1 + extent / 60))):
        radius, heading = size * dice.scale(0.7, 1.4), dice.between(0, 7)
        centre = dice.random.uniform(-0.1 * side, 1.1 * side, 2)
        place = ((x - centre[1] + 1j * (y - centre[0])) * np.exp(1j * heading) / radius).astype(np.complex64)
        cell, roundness = np.zeros((side, side), np.float32), dice.scale(0.25, 1.5)
        for turn in (0, math.pi) if dice.chance(0.75) else (0, 2.1, 4.2):
            arm = place * np.complex64(np.exp(1j * (turn + dice.between(-0.3, 0.3))))
            along = np.maximum(arm.real, 0) / (dice.scale(3, 18) if has_stained_nuclei else dice.scale(1.3, 10))
            half_width = np.maximum(1 - along, 0) ** dice.between(0.6, 2) * (1 + along) + 1e-3
            aside = np.hypot(arm.imag + dice.between(-1.2, 1.2) * along**2, np.minimum(arm.real, 0)) / half_width
            dome = np.maximum(1 - aside**2, 0) ** roundness * half_width ** dice.between(0.3, 1)
            cell = np.maximum(cell, dome * (along < 1))
        off_centre = place - complex(dice.between(-0.6, 0.6), dice.between(-0.2, 0.2))
        radii = np.hypot(off_centre.real / dice.between(1, 2.6), off_centre.imag) / dice.between(0.45, 0.9)
        nucleus = 1 / (1 + np.minimum(radii, 9) ** 10)
        if has_stained_nuclei:
            cell = 5 * (cell * dice.scale(0.01, 0.15) + nucleus * nucleoli)
        else:
            # The cytoplasm is thickest around the nucleus, where it makes bright arcs.
            around = 1 + dice.maybe(0.6, 0.2, 1.5) * np.exp(-(((radii - 1.1) / dice.scale(0.15, 0.8)) ** 2))
            cell *= around * (1 - nucleus) + (1 - dice.maybe(0.85, 0.2, 0.7)) * nucleus * nucleoli
        in_focus = np.exp(-(((depths - dice.between(0, extent)) / radius) ** 2), dtype=np.float32)[:, None, None]
        bodies.light[:] += in_focus * (cell * texture * brightness * dice.scale(0.5, 2))


def _specks(bodies: Bodies, dice: Dice, depths: np.ndarray, extent: float, zoom: float) -> None:
    side, brightness, size = bodies.light.shape[1], dice.scale(2, 60), dice.scale(6.5, 11)
    for _ in range(int(dice.scale(1.5, 14) * (1 + extent / 30))):
        radius = size * dice.scale(0.7, 1.4) * zoom**0.5
        box, radii = _outline(dice, side, radius, dice.scale(1, 1.5), pointed=0)
        heights = (depths - dice.between(0, extent)) / (radius + 2)
        _add(bodies, box, radii, np.full_like(radii, brightness), heights, dice.scale(0.2, 1), hides=True)


def _outline(
    dice: Dice, side: int, radius: float, stretch: float, *, pointed: float
) -> tuple[tuple[slice, slice], np.ndarray]:
    """A box at a random place, and in it the distance from the centre, which is 1 on the outline."""
    centre, reach = dice.random.uniform(0, side, 2), 1.9 * radius * math.sqrt(stretch) + 2
    rows, columns = (slice(max(int(middle - reach), 0), min(int(middle + reach) + 1, side)) for middle in centre)
    y, x = np.ogrid[rows, columns]
    place = ((x - centre[1] + 1j * (y - centre[0])) * np.exp(1j * dice.between(0, 7)) / radius).astype(np.complex64)
    long = place.real / math.sqrt(stretch)
    short = place.imag * math.sqrt(stretch) + dice.between(-0.2, 0.2) * long**2
    radii = np.hypot(long, short * (1 + pointed * long**2))
    lobes = np.cos(dice.random.integers(3, 6) * np.arctan2(short, long) + dice.between(0, 7))
    return (rows, columns), radii * (1 + dice.between(0, 0.05 + 0.15 * pointed) * lobes)


def _add(
    bodies: Bodies,
    box: tuple[slice, slice],
    radii: np.ndarray,
    glow: np.ndarray,
    heights: np.ndarray,
    soft: float,
    *,
    hides: bool,
) -> None:
    """`heights` are the depths from the body's centre, in its radii."""
    near = np.flatnonzero(np.abs(heights) < 1.3)
    if len(near):
        where = slice(near[0], near[-1] + 1), *box
        inside = np.clip(0.5 + (1 - np.hypot(radii, heights[where[0], None, None].astype(np.float32))) / soft, 0, 1)
        bodies.light[where] = np.maximum(bodies.light[where], inside * glow)
        if hides:
            bodies.hidden[where] = np.maximum(bodies.hidden[where], inside)
