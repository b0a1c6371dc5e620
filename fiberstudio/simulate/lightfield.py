"""A simulated Fourier light-field microscope: views with defocus, occlusion, vignetting and noise."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import ndimage

from fiberstudio.core.compiled import vectorised
from fiberstudio.simulate.lightfield_scenes import Pixels, Share, Specimen

Counts = Annotated[float, Field(ge=0, le=65535)]


@dataclass(frozen=True)
class Camera:
    """How a specimen is imaged. Lengths are in pixels."""

    blur: Pixels = 0.7
    """Sigma at disparity 0."""
    defocus: Share = 0.1
    """Further sigma for each pixel of disparity."""
    aberration: Pixels = 0.0
    """Further sigma in the outermost views."""
    halo: Share = 0.0
    """The share of light that is scattered far around."""
    opacity: Share = 0.05
    """The share of light that a voxel of an object stops."""
    vignetting: Share = 0.2
    """The share of light lost in a view's corners, and about that lost by the outermost views."""
    unevenness: Share = 0.0
    """Sigma of smooth errors of gain that differ from view to view."""
    background: Annotated[float, Field(ge=0, le=100)] = 0.03
    """As a share of the bright level, like `haze`, its uneven part."""
    haze: Share = 0.0
    photons: Counts = 500.0
    """At the bright level."""
    read_noise: Counts = 2.0
    offset: Counts = 100.0
    misalignment: Pixels = 0.0
    """Sigma of the error in each view's centre."""
    hot_pixels: Share = 0.0
    """Their share of all pixels."""


@vectorised
def _look_through(emission: np.ndarray, stopped: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Lay the shifted planes over one another, from the first (farthest) to the last."""
    planes, height, width = emission.shape
    image = np.zeros((height, width), np.float32)
    for z in range(planes):
        top, left = int(np.floor(-shifts[z, 0])), int(np.floor(-shifts[z, 1]))
        down, right = np.float32(-shifts[z, 0] - top), np.float32(-shifts[z, 1] - left)
        up, rest = np.float32(1) - down, np.float32(1) - right
        a, b, c, d = up * rest, up * right, down * rest, down * right
        first, last = max(-left, 0), min(width - 1 - left, width)
        for y in range(max(-top, 0), min(height - 1 - top, height)):
            out = image[y, first:last]
            e, f = emission[z, y + top, first + left :], emission[z, y + top + 1, first + left :]
            s, t = stopped[z, y + top, first + left :], stopped[z, y + top + 1, first + left :]
            for x in range(last - first):
                out[x] *= np.float32(1) - (a * s[x] + b * s[x + 1] + c * t[x] + d * t[x + 1])
                out[x] += a * e[x] + b * e[x + 1] + c * f[x] + d * f[x + 1]
    return image


def render_views(
    specimen: Specimen, positions: np.ndarray, disparities: np.ndarray, camera: Camera, seed: int = 0
) -> np.ndarray:
    """float32 (view, y, x) before the sensor. Plane k of the specimen lies at `disparities[k]`."""
    sigmas = np.hypot(camera.blur, camera.defocus * disparities)

    def defocused(volume: np.ndarray) -> np.ndarray:
        planes = [
            ndimage.gaussian_filter(plane, sigma, truncate=3) for plane, sigma in zip(volume, sigmas, strict=True)
        ]
        return np.pad(np.stack(planes), [(0, 0), (0, 1), (0, 1)])

    emission = defocused(specimen.emission)
    stopped = defocused(specimen.occupancy * np.float32(camera.opacity)) if camera.opacity else np.zeros_like(emission)
    rng = np.random.default_rng(seed)
    distances = np.linalg.norm(positions, axis=1)
    halo_sigma = rng.uniform(4, 12)
    views = []
    for position, distance in zip(positions, distances / distances.max(), strict=True):
        shifts = disparities[:, None] * position + rng.normal(0, camera.misalignment, 2)
        view = _look_through(emission, stopped, shifts)[:-1, :-1]
        view = ndimage.gaussian_filter(view, camera.aberration * distance * rng.uniform(0.3, 1, 2))
        views.append(view + camera.halo * (ndimage.gaussian_filter(view, halo_sigma) - view) if camera.halo else view)
    return np.stack(views)


def expose(views: np.ndarray, positions: np.ndarray, camera: Camera, seed: int = 0) -> np.ndarray:
    """uint16 (view, y, x): what the sensor records of rendered views."""
    rng = np.random.default_rng(seed)
    lit = views[views > 0.05 * views.max()]
    light = views / (np.percentile(lit, 98) if lit.size else 1.0)
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in views.shape[1:]), indexing="ij")
    down, across = (np.maximum(1 - np.abs(1.5 * side[:, None] + 1.5 - np.arange(4)), 0) for side in (y[:, 0], x[0]))
    haze = ndimage.gaussian_filter(down @ rng.random((4, 4)) @ across.T, 6)
    distances = np.sum(positions**2, axis=1)
    gains = 1 - camera.vignetting * distances / distances.max() * rng.uniform(0.5, 1, len(views))
    falloff = (1 - camera.vignetting * (x**2 + y**2) / 2) * gains[:, None, None]
    falloff *= np.exp(down @ rng.normal(0, camera.unevenness, (len(views), 4, 4)) @ across.T)
    light = np.maximum(light + camera.background + camera.haze * haze, 0) * falloff
    counts = rng.poisson(light * camera.photons) + rng.normal(camera.offset, camera.read_noise, views.shape)
    counts += (rng.random(views.shape) < camera.hot_pixels) * 2 * camera.photons
    return np.clip(counts.round(), 0, 65535).astype(np.uint16)


def camera_frame(views: np.ndarray, centers: np.ndarray, shape: tuple[int, int], radius: float) -> np.ndarray:
    """float32 (y, x): the views on one sensor, each in a disc around its (y, x) centre."""
    frame = np.zeros(shape, np.float32)
    y, x = np.indices(shape)
    for view, center in zip(views, centers, strict=True):
        share = np.clip(radius + 0.5 - np.hypot(y - center[0], x - center[1]), 0, 1)
        lit = share > 0
        places = np.array([y[lit], x[lit]]) + ((np.array(view.shape) - 1) / 2 - center)[:, None]
        frame[lit] += share[lit] * ndimage.map_coordinates(view, places, np.float32, order=1, mode="nearest")
    return frame


def frame_and_white(views: np.ndarray, positions: np.ndarray, dark: float) -> tuple[np.ndarray, np.ndarray]:
    """The views as a camera records them, on a slightly turned grid, and the white frame that goes with them."""
    pitch = min(views.shape[1:])
    points = positions @ [1j, 1] * pitch * np.exp(-1j * np.radians(0.8))
    centers = np.column_stack([points.imag, points.real])
    centers += 0.6 * pitch - centers.min(axis=0)
    height, width = np.ceil(centers.max(axis=0) + 0.6 * pitch).astype(int)
    frame, white = (
        camera_frame(light, centers, (height, width), 0.49 * pitch) + dark
        for light in (views - dark, np.full_like(views, 1000))
    )
    return frame, white
