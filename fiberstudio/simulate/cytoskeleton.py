"""The actin of a spread cell: its packed stress fibers, the bundles along its hollow edges, and its ruffled lobes."""

import math

import numpy as np
from scipy import ndimage

from fiberstudio.simulate.geometry import Strands
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.simulate.variety import Dice


def combed(dice: Dice, tissue: Tissue) -> Strands:
    """Fibers that lie closer than grown ones can, and run into each other. Unlike stripes, they are unevenly spaced."""
    depth, side, _ = tissue.shape
    arcs = np.arange(-0.8 * side, 0.8 * side, 2.0)
    pitch, unevenness = tissue.apparent_width * dice.scale(1.35, 2.8), dice.between(0.25, 0.5)
    fanning, curving = dice.random.normal(0, (0.4, 0.25)) / side
    askew, z = math.radians(dice.scale(0.8, 5)), dice.between(0, depth - 1) * tissue.z_step
    offsets = np.cumsum([-side, *pitch * dice.random.lognormal(0, unevenness, int(2 * side / pitch) + 2)])
    lines = []
    for offset in offsets[offsets < dice.between(0.1, 2) * side]:
        ends = np.cumsum(dice.random.gamma(2, tissue.fiber_length / 4, 12) + 12).astype(int) - 20
        for along in (each for each in np.split(arcs, ends[ends > 0]) if len(each) > 5):
            own = dice.random.normal(0, askew) * (along - along.mean())
            across = offset * np.exp(fanning * along) + curving * along**2 + own
            places = (along + 1j * across) * np.exp(-1j * math.radians(tissue.mean_angle)) + side / 2 * (1 + 1j)
            flicker = tissue.flicker * np.sin(along / dice.scale(4, 25) + dice.between(0, 7))
            light = dice.random.lognormal(0, 0.6 * tissue.brightness_spread) * np.exp(flicker)
            width = tissue.fiber_width * dice.random.lognormal(0, tissue.width_spread)
            its_z = z + dice.random.normal(0, tissue.apparent_width) * (depth > 1)
            lines.append(np.column_stack(np.broadcast_arrays(its_z, places.imag, places.real, light, width, math.nan)))
    return Strands.of_lines(lines)


def edge_bundles(dice: Dice, tissue: Tissue, z: float, brightness: float, zoom: float) -> tuple[Strands, np.ndarray]:
    """The thick arcs that span a cell's hollow edges, and from 0 to 1 the room that they leave to the cell."""
    side = tissue.shape[1]
    y, x = np.ogrid[:side, :side]
    room, arcs, lines = np.ones((side, side), np.float32), np.arange(-0.8 * side, 0.8 * side, 2.0), []
    for way in (0, math.pi)[: 1 + dice.chance(0.4)]:
        outward = np.exp(1j * (math.radians(90 - tissue.mean_angle + dice.random.normal(0, 20)) + way))
        radius, width = zoom * dice.scale(90, 900), zoom * dice.scale(2.5, 11)
        centre = side / 2 * (1 + 1j) + outward * (radius + dice.between(0.05, 0.4) * side)
        rim = radius - width * dice.between(0, 0.7)
        room *= np.clip(0.5 + (np.abs(x + 1j * y - centre) - rim) / (zoom * dice.scale(1, 3)), 0, 1)
        places = centre - outward * radius * np.exp(1j * arcs / radius)
        swell = np.sin(arcs / (zoom * dice.scale(15, 60)) + dice.between(0, 7)) * dice.between(0, 0.4)
        light = max(brightness, 0.7) * dice.scale(0.4, 3) * np.exp(swell)
        lines.append(np.column_stack(np.broadcast_arrays(z, places.imag, places.real, light, width, math.nan)))
    return Strands.of_lines(lines), room


def lamella(dice: Dice, side: int, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1 a cell with lobed, ragged edges, and how much brighter their rim is. It looks like a fiber."""
    size = zoom * dice.scale(45, 140)
    outline = dice.clouds(side, size) + dice.between(0.05, 0.15) * dice.clouds(side, size / 4)
    outline -= np.quantile(outline[::4, ::4], dice.between(0.15, 0.65))
    within = ndimage.distance_transform_edt(outline > 0) - ndimage.distance_transform_edt(outline <= 0)
    within += zoom * dice.between(0.5, 2) * dice.clouds(side, zoom * dice.scale(2.5, 9))
    ruffles = np.exp(dice.between(0.2, 0.6) * dice.clouds(side, zoom * dice.scale(3, 20)))
    rim = dice.scale(0.5, 3.5) * ruffles * np.exp(-((within / (zoom * dice.scale(2, 9))) ** 2))
    return np.clip(within / zoom, 0, 1).astype(np.float32), rim.astype(np.float32)
