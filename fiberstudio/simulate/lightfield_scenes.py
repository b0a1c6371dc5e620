"""Scenes for the light-field simulator: cells, small particles, bacteria with pili, fibers, and embryos."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage

from fiberstudio.core.compiled import compiled
from fiberstudio.core.tiles import Shape

Kind = Literal["cells", "particles", "bacteria", "fibers", "embryos"]

USUAL: dict[Kind, tuple[float, float]] = {
    "cells": (0.007, 6.0),
    "particles": (0.002, 2.5),
    "bacteria": (0.023, 10.0),
    "fibers": (0.01, 2.5),
    "embryos": (0.01, 20.0),
}
"""The share of voxels filled (as in the light-field paper, which has the first three) and the radius in pixels."""

Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[float, Field(ge=0, le=100)]

_OUTSIDE = -2.0
_ORGAN = 18.0
_DEBRIS_RADII = 2.0, 6.0


@dataclass(frozen=True)
class Scene:
    """What stands before the microscope."""

    kind: Kind = "cells"
    shape: Shape = (64, 160, 160)
    seed: int = 0
    fill: Annotated[float, Field(ge=0, le=0.3)] | None = None
    radius: Pixels | None = None
    size_spread: Share = 0.2
    """Sigma of the logarithm of the radii; likewise `brightness_spread`."""
    brightness_spread: Share = 0.3
    flattening: Annotated[float, Field(ge=0.1, le=20)] = 1.0
    """The depth of a plane, in pixels."""
    irregularity: Share = 0.15
    """How far cells and particles depart from spheres, and how much fibers bend."""
    texture: Share = 0.2
    streaks: Annotated[float, Field(ge=1, le=100)] = 1.0
    """How many times longer than wide the grains of the texture are."""
    patchiness: Share = 0.0
    """Like `texture`, in patches as large as organs."""
    debris: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Further particles of 2 to 6 px radius among the objects."""
    hollowness: Share = 0.0
    """1 stains only the surface."""
    shading: Share = 0.0
    """1 lights the objects from one side, as a renderer would."""
    thickness: Share = 1.0
    """The share of the depth that objects gather in. Below 1 they lie in a tilted mat."""
    inset: bool = False
    """Keep the centres of objects away from the sides."""


@dataclass(frozen=True)
class Specimen:
    """(z, y, x) volumes."""

    truth: np.ndarray
    occupancy: np.ndarray
    """The share of each voxel inside an object."""
    emission: np.ndarray


Balls = tuple[np.ndarray, np.ndarray]
"""An object as overlapping balls: their offsets from its centre (n, 3) and their radii (n), in pixels."""


def _direction(rng: np.random.Generator, steepness: float = 1.0) -> np.ndarray:
    vector = rng.normal(size=3) * [steepness, 1, 1]
    return vector / np.linalg.norm(vector)


def _strand(rng: np.random.Generator, heading: np.ndarray, length: float, radius: float, bend: float) -> Balls:
    step = max(radius / 3, 0.5)
    count = int(length / step) + 2
    turns = ndimage.gaussian_filter1d(rng.normal(size=(count, 3)), 6 / step + 2, axis=0) * [0.5, 1, 1]
    headings = heading + np.cumsum(turns, axis=0) * bend * np.sqrt(step)
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    return np.cumsum(headings * step, axis=0), np.full(count, radius)


def _ball(_: np.random.Generator, __: Scene, radius: float) -> Balls:
    return np.zeros((1, 3)), np.array([radius])


def _bacterium(rng: np.random.Generator, _: Scene, radius: float) -> Balls:
    body, radii = _strand(rng, _direction(rng, 0.5), radius * rng.uniform(1, 4), radius, 0.02)
    parts = [(body - body.mean(axis=0), radii)]
    for _pilus in range(rng.integers(4, 16)):
        heading = _direction(rng)
        points, widths = _strand(rng, heading, radius * rng.uniform(0.8, 2.2), rng.uniform(0.8, 1.4), 0.08)
        parts.append((points + rng.choice(parts[0][0]) + 0.9 * radius * heading, widths))
    return np.concatenate([points for points, _r in parts]), np.concatenate([widths for _p, widths in parts])


def _fiber(rng: np.random.Generator, scene: Scene, radius: float) -> Balls:
    length = max(scene.shape[1:]) * rng.uniform(0.5, 1.6)
    heading = _direction(rng, 0.3 * scene.flattening**0.7 * scene.thickness)
    points, radii = _strand(rng, heading, length, radius, 0.3 * scene.irregularity)
    return points - points[len(points) // 2], radii


def _embryo(rng: np.random.Generator, scene: Scene, radius: float) -> Balls:
    """A long body that swells and narrows, with lumps and ridges on it."""
    spine = _strand(rng, _direction(rng, 0.2), radius * rng.uniform(1, 7), radius, 0.3 * scene.irregularity)[0]
    spine -= spine.mean(axis=0)
    girths = radius * np.interp(np.linspace(0, 3, len(spine)), range(4), rng.uniform(0.55, 1.15, 4))
    parts = [(spine, girths)]
    for place in rng.integers(len(spine), size=rng.integers(24)):
        width = girths[place] * rng.uniform(0.12, 0.5)
        points, widths = _strand(rng, _direction(rng, 0.4), radius * rng.uniform(0, 1.2), width, 0.05)
        parts.append((points - points[0] + spine[place] + 0.85 * girths[place] * _direction(rng, 0.5), widths))
    return np.concatenate([points for points, _r in parts]), np.concatenate([widths for _p, widths in parts])


_SHAPES: dict[Kind, Callable[[np.random.Generator, Scene, float], Balls]] = {
    "cells": _ball,
    "particles": _ball,
    "bacteria": _bacterium,
    "fibers": _fiber,
    "embryos": _embryo,
}


@compiled
def _stamp(
    depth: np.ndarray, glow: np.ndarray, centres: np.ndarray, radii: np.ndarray, metric: np.ndarray, brightness: float
) -> int:
    """Raise `depth`, the distance below the nearest surface, by ellipsoids. Returns the voxels newly filled."""
    filled = 0
    spans = np.sqrt(np.diag(np.linalg.inv(metric)))
    for ball in range(len(radii)):
        centre, reach = centres[ball], (radii[ball] - _OUTSIDE) * spans
        for z in range(max(int(centre[0] - reach[0]), 0), min(int(centre[0] + reach[0]) + 1, depth.shape[0])):
            for y in range(max(int(centre[1] - reach[1]), 0), min(int(centre[1] + reach[1]) + 1, depth.shape[1])):
                for x in range(max(int(centre[2] - reach[2]), 0), min(int(centre[2] + reach[2]) + 1, depth.shape[2])):
                    a, b, c = z - centre[0], y - centre[1], x - centre[2]
                    square = a * a * metric[0, 0] + b * b * metric[1, 1] + c * c * metric[2, 2]
                    square += 2 * (a * b * metric[0, 1] + a * c * metric[0, 2] + b * c * metric[1, 2])
                    below = radii[ball] - np.sqrt(square)
                    if below > depth[z, y, x]:
                        filled += below > 0 >= depth[z, y, x]
                        depth[z, y, x], glow[z, y, x] = below, brightness
    return filled


def _place_objects(scene: Scene, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    fill, typical = USUAL[scene.kind]
    depth, glow = np.full(scene.shape, _OUTSIDE, np.float32), np.zeros(scene.shape, np.float32)
    voxel = np.array([scene.flattening, 1, 1])
    missing = (fill if scene.fill is None else scene.fill) * depth.size
    middle = np.array(scene.shape) / 2
    tilt = rng.normal(0, 0.04, 2) * (1 - scene.thickness)

    def place(kind: Kind, radius: float) -> float:
        offsets, radii = _SHAPES[kind](rng, scene, radius)
        stretch = np.eye(3)
        if len(radii) == 1:
            turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
            stretch = rng.lognormal(0, scene.irregularity, 3)[:, None] * turn
        # An object thinner than a plane still fills the plane that it lies in.
        stretch = stretch * [min(scene.flattening, radius / 0.8), 1, 1]
        margin = np.minimum((radius + 2) / voxel + 0.05 * np.array(scene.shape), 0.4 * np.array(scene.shape))
        centre = rng.uniform(margin * scene.inset, scene.shape - margin * scene.inset)
        centre[0] = middle[0] + (centre[0] - middle[0]) * scene.thickness
        centres = centre + offsets / voxel
        centres[:, 0] += (centres - middle)[:, 1:] @ tilt
        brightness = rng.lognormal(0, scene.brightness_spread)
        return max(_stamp(depth, glow, centres, radii, stretch.T @ stretch, brightness), radius**2)

    while missing > 0:
        missing -= place(scene.kind, max((scene.radius or typical) * rng.lognormal(0, scene.size_spread), 1.0))
    for _ in range(scene.debris):
        place("particles", rng.uniform(*_DEBRIS_RADII))
    return depth, glow


def build_specimen(scene: Scene) -> Specimen:
    rng = np.random.default_rng(scene.seed)
    depth, glow = _place_objects(scene, rng)
    occupancy = np.clip(depth + 0.5, 0, 1)
    inside = np.nonzero(occupancy)
    glow[inside] *= 1 - scene.hollowness * np.clip(depth[inside] - 1.5, 0, 1)
    places = np.array(inside) * [[scene.flattening], [1], [1]]
    if scene.streaks > 1:
        along = _direction(rng, 0.2)
        places = places - (1 - 1 / scene.streaks) * np.outer(along, along @ places)
    textures = [(grain, scene.texture) for grain in rng.uniform([1.2, 3], [3, 10])]
    for grain, strength in textures + [(_ORGAN, scene.patchiness)] * bool(scene.patchiness):
        pattern = ndimage.map_coordinates(rng.normal(size=(32, 32, 32)), places / grain, order=1, mode="grid-wrap")
        glow[inside] *= np.exp(1.3 * strength * pattern)
    if scene.shading:
        slopes = np.stack([slope[inside] for slope in np.gradient(depth, scene.flattening, 1, 1)], axis=1)
        facing = np.abs(slopes @ _direction(rng, 3)) / (np.linalg.norm(slopes, axis=1) + 1e-6)
        glow[inside] *= 1 - scene.shading * (1 - facing)
    return Specimen(depth > 0, occupancy, occupancy * glow)
