"""How much an image looks like fibers, to choose among channels without loading a model."""

import numpy as np
from scipy import ndimage


def fibrousness(planes: list[np.ndarray]) -> float:
    """The share of the planes' contrast that lies in bright ridges which keep their direction; 0 to 1."""
    planes = [np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0) for plane in planes]
    return max(_ridge_share([plane[::step, ::step] for plane in _blurred(planes, step)]) for step in (1, 2, 4))


def _blurred(planes: list[np.ndarray], step: int) -> list[np.ndarray]:
    return [ndimage.gaussian_filter(plane, 1.3 * step) for plane in planes]


def _ridge_share(planes: list[np.ndarray]) -> float:
    ridges = contrast = 0.0
    for plane in planes:
        if min(plane.shape) < 8:
            continue
        dy, dx = np.gradient(plane)
        (yy, yx), xx = np.gradient(dy), np.gradient(dx, axis=1)
        direction = (xx - yy) + 2j * yx
        # An edge curves as much as a ridge does, but on a slope.
        on_crest = np.clip(-(xx + yy) - np.hypot(dy, dx) / 2, 0, None)
        ridges += float(np.abs(ndimage.gaussian_filter(on_crest * direction, 4)).sum())
        contrast += float((xx**2 + yy**2 + 2 * yx**2).sum())
    return ridges / contrast if contrast else 0.0
