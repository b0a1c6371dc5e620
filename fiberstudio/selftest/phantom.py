"""Straight fibers whose number, length and angle are known."""

import math
from pathlib import Path

import numpy as np

from fiberstudio.core.result import Result
from fiberstudio.core.volume import Spacing
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.selftest import expect

SPACING = Spacing(1.0, 0.5, 0.5)
SHAPE = (9, 224, 256)
FIBERS, LENGTH_UM, ANGLE_DEG = 5, 80.0, 30.0
_PIXELS_LONG, _PIXELS_APART, _SIGMA = 160, 24, 1.5


def brightness() -> np.ndarray:
    """(z, y, x), and 1 on the centerlines, which lie in the middle slice."""
    z, y, x = np.indices(SHAPE) - (np.array(SHAPE) // 2).reshape(3, 1, 1, 1)
    cos, sin = math.cos(math.radians(ANGLE_DEG)), math.sin(math.radians(ANGLE_DEG))
    along, across = x * cos - y * sin, x * sin + y * cos
    across -= _PIXELS_APART * np.clip(np.round(across / _PIXELS_APART), -(FIBERS // 2), FIBERS // 2)
    beyond = np.maximum(np.abs(along) - _PIXELS_LONG / 2, 0)
    return np.exp(-(across**2 + beyond**2) / (2 * _SIGMA**2) - z**2 / 2)


def photons() -> np.ndarray:
    return np.random.default_rng(0).poisson(10 + 200 * brightness()).astype(np.uint16)


def write_phantom(folder: Path) -> Path:
    write_tiff(folder / "phantom.tif", photons(), SHAPE, np.uint16, SPACING)
    return folder / "phantom.tif"


def expect_truth(result: Result) -> str:
    count, length, angle = (result.summary[name] for name in ("fiber_count", "total_length_um", "mean_angle_deg"))
    expect(count == FIBERS, f"found {count} fibers instead of {FIBERS}")
    seen = (
        f"{count} fibers, {length:.1f} um (true: {FIBERS * LENGTH_UM:g}) at {angle:.1f} degrees (true: {ANGLE_DEG:g})"
    )
    expect(math.isclose(length, FIBERS * LENGTH_UM, rel_tol=0.05) and abs(angle - ANGLE_DEG) < 1, seen)
    return seen
