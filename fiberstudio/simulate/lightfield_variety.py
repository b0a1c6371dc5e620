"""Scenes and cameras with every property drawn from a wide range: what the shipped light-field networks learn from."""

from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.tiles import Shape
from fiberstudio.simulate.lightfield import Camera, expose, render_views
from fiberstudio.simulate.lightfield_scenes import Kind, Scene, Specimen, build_specimen

_RANGES: dict[Kind, tuple[tuple[float, float], tuple[float, float]]] = {
    "cells": ((0.003, 0.04), (3.0, 14.0)),
    "particles": ((0.002, 0.012), (1.8, 5.0)),
    "bacteria": ((0.008, 0.05), (4.0, 14.0)),
    "fibers": ((0.006, 0.04), (1.2, 7.0)),
}
"""Fill and radius."""
_KINDS = [kind for kind, times in zip(_RANGES, (5, 7, 2, 6), strict=True) for _ in range(times)]
_FLATTENED: dict[Kind, float] = {"cells": 0.3, "particles": 0.15, "bacteria": 0.4, "fibers": 0.3}
"""The share of scenes whose planes are not one pixel deep. The views hardly show how deep a small object reaches, so a
network draws it as flat as its examples were."""
_GOOD_CAMERAS = 0.55
"""Their share. Only a sharp, bright image can teach where a small object ends."""
_USUAL_BLUR = 0.5
"""Pixels by which a point spreads from one plane to the next, where the real specimens' flattening was judged."""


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


class _Draws:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 6])

    def between(self, low: float, high: float) -> float:
        """Even on a logarithmic scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def sometimes(self, chance: float, low: float, high: float, otherwise: float = 0.0) -> float:
        return self.between(low, high) if self.rng.random() < chance else otherwise


def _varied_scene(draws: _Draws, shape: Shape, seed: int) -> Scene:
    kind = _KINDS[draws.rng.integers(len(_KINDS))]
    fills, radii = _RANGES[kind]
    flattening = draws.sometimes(_FLATTENED[kind], 0.6, 8.0 if kind == "fibers" else 4.0, 1.0)
    return Scene(
        kind,
        shape,
        seed,
        fill=draws.between(*fills) / max(flattening, 1) ** 0.5 * (draws.rng.random() > 0.05),
        radius=draws.between(*radii),
        size_spread=draws.between(0.08, 0.4),
        brightness_spread=draws.sometimes(0.8, 0.1, 0.7),
        flattening=flattening,
        irregularity=draws.sometimes(0.9 if kind == "fibers" else 0.5, 0.05, 0.3),
        texture=draws.sometimes(0.6, 0.08, 0.6),
        hollowness=draws.sometimes(0.15, 0.4, 1.0),
        inset=draws.rng.random() < 0.4,
        # Small objects beside large ones are dim too, since light adds up along the line of sight.
        debris=round(draws.sometimes(0.6 * (kind in ("cells", "bacteria")), 4, 24)),
    )


def _tissue_scene(draws: _Draws, shape: Shape, seed: int, blur: float) -> Scene:
    """Crowded, wide, textured and only a few planes deep, as real specimens are through a few lenslets."""
    kind: Kind = "fibers" if draws.rng.random() < 0.7 else "cells"
    radius = draws.between(3, 12) if kind == "fibers" else draws.between(7, 30)
    flattening = draws.between(2, 8) * blur / _USUAL_BLUR
    layers = draws.between(0.2, 0.9)
    return Scene(
        kind,
        shape,
        seed,
        fill=min(layers * 1.5 * max(radius / flattening, 0.8) / shape[0], 0.1),
        radius=radius,
        size_spread=0.3,
        brightness_spread=draws.between(0.2, 0.6),
        flattening=flattening,
        irregularity=draws.between(0.1, 0.3),
        texture=draws.between(0.12, 0.5),
        hollowness=draws.sometimes(0.5, 0.2, 0.8),
        thickness=draws.between(0.15, 0.8),
    )


def _wide_scene(draws: _Draws, shape: Shape, seed: int, blur: float) -> Scene:
    """One body that fills much of the view, and must stay one however it is marked."""
    return Scene(
        "embryos",
        shape,
        seed,
        fill=1e-6,
        radius=draws.between(13, 34),
        flattening=max(draws.between(1.8, 5.5) * blur / _USUAL_BLUR, 1.0),
        irregularity=draws.between(0.05, 0.3),
        texture=draws.between(0.25, 1.0),
        patchiness=draws.sometimes(0.8, 0.4, 1.0),
        streaks=draws.sometimes(0.6, 2, 10, 1.0),
        hollowness=draws.sometimes(0.5, 0.3, 0.95),
        thickness=0.5,
        inset=True,
    )


def _varied_camera(draws: _Draws, baseline: float, flaws: float) -> Camera:
    """`flaws` is the chance of each of the faults that real lenses have and most simulations lack."""
    return Camera(
        aberration=draws.sometimes(flaws, 0.4, 1.8),
        halo=draws.sometimes(flaws, 0.08, 0.45),
        unevenness=draws.sometimes(flaws, 0.03, 0.2),
        blur=draws.sometimes(0.85, 0.5, 2.2),
        defocus=draws.sometimes(0.6, 0.02, 0.2) * baseline,
        opacity=draws.sometimes(0.35, 0.01, 0.3, otherwise=float(draws.rng.random() < 0.23)),
        vignetting=draws.sometimes(0.5, 0.05, 0.5),
        background=draws.sometimes(0.7, 0.01, 0.6),
        haze=draws.sometimes(0.3, 0.02, 0.4),
        photons=draws.between(15 + 100 * (flaws > 0.5), 10000),
        read_noise=draws.between(0.5, 5),
        offset=100.0 * (draws.rng.random() < 0.85),
        misalignment=draws.sometimes(flaws + 0.15, 0.05, 0.7),
        hot_pixels=draws.sometimes(0.1, 1e-5, 1e-3),
    )


def _good_camera(draws: _Draws, baseline: float) -> Camera:
    return Camera(
        blur=draws.sometimes(0.75, 0.4, 1.2),
        defocus=draws.sometimes(0.6, 0.02, 0.08) * baseline,
        opacity=draws.sometimes(0.5, 0.01, 0.12),
        vignetting=draws.sometimes(0.5, 0.05, 0.4),
        background=draws.sometimes(0.7, 0.01, 0.3),
        photons=draws.between(200, 5000),
        misalignment=draws.sometimes(0.3, 0.03, 0.2),
    )


def varied_capture(seed: int, positions: np.ndarray, step: float, shape: Shape, *, is_wide: bool = False) -> Capture:
    """The planes are `step` pixels of disparity apart. `is_wide` asks for one wide body."""
    draws = _Draws(seed)
    baseline = float(np.sqrt(np.mean(np.sum(positions**2, axis=1))))
    is_tissue = is_wide or draws.rng.random() < (0.25 if len(positions) < 10 else 0.08)
    if is_tissue:
        scene = (_wide_scene if is_wide else _tissue_scene)(draws, shape, seed, step * baseline)
    else:
        scene = _varied_scene(draws, shape, seed)
    if is_tissue or draws.rng.random() > _GOOD_CAMERAS:
        camera = _varied_camera(draws, baseline, 0.75 if is_tissue else 0.15)
    else:
        camera = _good_camera(draws, baseline)
    if camera.opacity == 1:
        scene = replace(scene, shading=draws.sometimes(0.6, 0.3, 0.9))
    disparities = (np.arange(shape[0]) - shape[0] * draws.rng.normal(0.5, 0.1)) * step
    # Objects also lie beyond the sides of the central view, and sometimes beyond the range of depths.
    rim = 0 if scene.inset and not is_wide else 12
    spare = 8 if draws.rng.random() < 0.15 else 0
    wider = (shape[0] + 2 * spare, shape[1] + 2 * rim, shape[2] + 2 * rim)
    all_disparities = disparities[0] + (np.arange(wider[0]) - spare) * step
    specimen = build_specimen(replace(scene, shape=wider))
    if draws.rng.random() < 0.3:
        specimen = replace(specimen, emission=specimen.emission / np.maximum(specimen.occupancy, 0.5) * specimen.truth)
    whole = photograph(specimen, positions, all_disparities, camera, seed)
    frame = np.s_[rim : rim + shape[1], rim : rim + shape[2]]
    return Capture(whole.views[:, *frame], positions, disparities, whole.truth[spare : spare + shape[0], *frame])
