"""Scenes and cameras with every property drawn from a wide range: what the shipped light-field networks learn from."""

from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.tiles import Shape
from fiberstudio.simulate.lightfield import Camera, expose, render_views
from fiberstudio.simulate.lightfield_scenes import Kind, Scene, Specimen, build_specimen

_RANGES: dict[Kind, tuple[tuple[float, float], tuple[float, float]]] = {
    "cells": ((0.003, 0.04), (3.0, 14.0)),
    "particles": ((0.0007, 0.008), (1.4, 4.0)),
    "bacteria": ((0.008, 0.05), (4.0, 14.0)),
    "fibers": ((0.003, 0.04), (1.1, 11.0)),
}
"""Fill and radius."""
_KINDS = [kind for kind, times in zip(_RANGES, (7, 3, 3, 5), strict=True) for _ in range(times)]


@dataclass(frozen=True)
class Capture:
    """Simulated views with the truth behind them."""

    views: np.ndarray
    positions: np.ndarray
    disparities: np.ndarray
    truth: np.ndarray


def photograph(
    specimen: Specimen, positions: np.ndarray, disparities: np.ndarray, camera: Camera, seed: int
) -> Capture:
    views = expose(render_views(specimen, positions, disparities, camera, seed), positions, camera, seed)
    return Capture(views, positions, disparities, specimen.truth)


class _Dice:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 6])

    def between(self, low: float, high: float) -> float:
        """Even on a logarithmic scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def sometimes(self, chance: float, low: float, high: float, otherwise: float = 0.0) -> float:
        return self.between(low, high) if self.rng.random() < chance else otherwise


def _varied_scene(dice: _Dice, shape: Shape, seed: int) -> Scene:
    kind = _KINDS[dice.rng.integers(len(_KINDS))]
    fills, radii = _RANGES[kind]
    flattening = dice.sometimes(0.6 if kind == "fibers" else 0.4, 0.6, 8.0 if kind == "fibers" else 4.0, 1.0)
    return Scene(
        kind,
        shape,
        seed,
        fill=dice.between(*fills) / max(flattening, 1) ** 0.5 * (dice.rng.random() > 0.05),
        radius=dice.between(*radii),
        size_spread=dice.between(0.08, 0.4),
        brightness_spread=dice.sometimes(0.8, 0.1, 0.7),
        flattening=flattening,
        irregularity=dice.sometimes(0.9 if kind == "fibers" else 0.5, 0.05, 0.3),
        texture=dice.sometimes(0.6, 0.08, 0.6),
        hollowness=dice.sometimes(0.15, 0.4, 1.0),
        inset=dice.rng.random() < 0.4,
    )


def _tissue_scene(dice: _Dice, shape: Shape, seed: int) -> Scene:
    """Crowded, wide, textured and only a few planes deep, as real specimens are through a few lenslets."""
    kind: Kind = "fibers" if dice.rng.random() < 0.7 else "cells"
    radius = dice.between(3, 12) if kind == "fibers" else dice.between(7, 30)
    flattening = dice.between(2, 8)
    layers = dice.between(0.2, 0.9)
    return Scene(
        kind,
        shape,
        seed,
        fill=min(layers * 1.5 * max(radius / flattening, 0.8) / shape[0], 0.1),
        radius=radius,
        size_spread=0.3,
        brightness_spread=dice.between(0.2, 0.6),
        flattening=flattening,
        irregularity=dice.between(0.1, 0.3),
        texture=dice.between(0.12, 0.5),
        hollowness=dice.sometimes(0.5, 0.2, 0.8),
        thickness=dice.between(0.15, 0.8),
    )


def _wide_scene(dice: _Dice, shape: Shape, seed: int) -> Scene:
    """One or two bodies that fill much of the view, as an embryo does."""
    scene, radius = _tissue_scene(dice, shape, seed), dice.between(12, 36)
    flattening = dice.between(0.06, 0.25) * radius
    return replace(scene, radius=radius, flattening=flattening, fill=0.6 * radius**2 / flattening / shape[0] / shape[1])


def _varied_camera(dice: _Dice, baseline: float, flaws: float) -> Camera:
    """`flaws` is the chance of each of the faults that real lenses have and most simulations lack."""
    return Camera(
        aberration=dice.sometimes(flaws, 0.4, 1.8),
        halo=dice.sometimes(flaws, 0.08, 0.45),
        unevenness=dice.sometimes(flaws, 0.03, 0.2),
        blur=dice.sometimes(0.85, 0.5, 2.2),
        defocus=dice.sometimes(0.6, 0.02, 0.2) * baseline,
        opacity=dice.sometimes(0.35, 0.01, 0.3, otherwise=float(dice.rng.random() < 0.23)),
        vignetting=dice.sometimes(0.5, 0.05, 0.5),
        background=dice.sometimes(0.7, 0.01, 0.6),
        haze=dice.sometimes(0.3, 0.02, 0.4),
        photons=dice.between(15 + 100 * (flaws > 0.5), 10000),
        read_noise=dice.between(0.5, 5),
        offset=100.0 * (dice.rng.random() < 0.85),
        misalignment=dice.sometimes(flaws + 0.15, 0.05, 0.7),
        hot_pixels=dice.sometimes(0.1, 1e-5, 1e-3),
    )


def varied_capture(seed: int, positions: np.ndarray, shape: Shape, *, is_wide: bool = False) -> Capture:
    dice = _Dice(seed)
    is_tissue = is_wide or dice.rng.random() < (0.3 if len(positions) < 10 else 0.1)
    scene = (_wide_scene if is_wide else _tissue_scene if is_tissue else _varied_scene)(dice, shape, seed)
    baseline = float(np.sqrt(np.mean(np.sum(positions**2, axis=1))))
    camera = _varied_camera(dice, baseline, 0.75 if is_tissue else 0.15)
    if camera.opacity == 1:
        scene = replace(scene, shading=dice.sometimes(0.6, 0.3, 0.9))
    blur_a_plane = min(max(dice.between(0.15, 1.1), dice.between(0.1, 0.5)) * max(scene.flattening, 1) ** 0.5, 2.0)
    if is_tissue:
        blur_a_plane = dice.between(0.4, 1.5)
    elif dice.rng.random() < 0.12:
        blur_a_plane = dice.between(0.9, 2.0)
    disparities = (np.arange(shape[0]) - shape[0] * dice.rng.normal(0.5, 0.1)) * blur_a_plane / baseline
    # Objects also lie beyond the sides of the central view, and sometimes beyond the range of depths.
    rim = 0 if scene.inset else 12
    spare = 8 if dice.rng.random() < 0.15 else 0
    wider = (shape[0] + 2 * spare, shape[1] + 2 * rim, shape[2] + 2 * rim)
    all_disparities = disparities[0] + (np.arange(wider[0]) - spare) * blur_a_plane / baseline
    specimen = build_specimen(replace(scene, shape=wider))
    if dice.rng.random() < 0.3:
        specimen = replace(specimen, emission=specimen.emission / np.maximum(specimen.occupancy, 0.5) * specimen.truth)
    whole = photograph(specimen, positions, all_disparities, camera, seed)
    frame = np.s_[rim : rim + shape[1], rim : rim + shape[2]]
    return Capture(whole.views[:, *frame], positions, disparities, whole.truth[spare : spare + shape[0], *frame])
