"""A sheet of muscle whose sarcomere length, direction and beat are known."""

import math
from pathlib import Path

import numpy as np
import tifffile

from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.selftest import expect
from fiberstudio.workflows.analyze import analyze

_SIDE, _RADIUS, _EMPTY_MARGIN, _PIXEL_UM = 192, 80, 32, 0.2
_SLICES, _LAYER, _Z_STEP_UM = 9, [2, 3, 4], 0.6
SARCOMERE_UM, ANGLE_DEG = 1.9, 30.0
SHORTENING = (0, 0, 0, 0.04, 0.08, 0.04, 0, 0, 0)


def _photons(shortening: float = 0) -> np.ndarray:
    """A disc of unbroken stripes, which run across the muscle."""
    y, x = np.indices((_SIDE, _SIDE)) - _SIDE / 2
    cos, sin = math.cos(math.radians(ANGLE_DEG)), math.sin(math.radians(ANGLE_DEG))
    along, across = (x * cos - y * sin) / (1 - shortening), x * sin + y * cos
    stripes = np.cos(np.pi * along * _PIXEL_UM / SARCOMERE_UM) ** 4
    brightness = (0.1 + stripes) * (np.hypot(along, across) < _RADIUS)
    return np.random.default_rng(0).poisson(5 + 100 * brightness).astype(np.uint16)


def analyse_sheet(_: Path) -> str:
    stitched = np.pad(_photons(), ((0, 0), (0, _EMPTY_MARGIN)))
    result = analyze(ArrayVolume(stitched, Spacing(None, _PIXEL_UM, _PIXEL_UM)))
    length, angle = result.summary["sarcomere_length_um"], result.summary["mean_angle_deg"]
    expect(length and result.fibers["in_sheet"].any(), "no sheet of muscle was found")
    seen = f"sarcomeres of {length:.2f} um (true: {SARCOMERE_UM:g}) at {angle:.1f} degrees (true: {ANGLE_DEG:g})"
    expect(math.isclose(length, SARCOMERE_UM, rel_tol=0.02) and abs(angle - ANGLE_DEG) < 3, seen)
    return seen


def analyse_layer(_: Path) -> str:
    stack = np.random.default_rng(1).poisson(5, (_SLICES, _SIDE, _SIDE)).astype(np.uint16)
    stack[_LAYER] = _photons()
    result = analyze(ArrayVolume(stack, Spacing(_Z_STEP_UM, _PIXEL_UM, _PIXEL_UM)))
    expect(result.fibers["in_sheet"].any(), "no sheet of muscle was found")
    middle, true_middle = float(np.median(result.network.points[:, 0])), np.mean(_LAYER)
    seen = f"a layer around slice {middle + 1:.1f} (true: {true_middle + 1:g})"
    expect(abs(middle - true_middle) < 1, seen)
    return seen


def follow_beat(folder: Path) -> str:
    frames = np.stack([_photons(shortening) for shortening in SHORTENING])
    tifffile.imwrite(folder / "movie.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 0.1})
    beats = analyze(folder / "movie.tif", Recipe(all_times=True, pixel_size=_PIXEL_UM)).extra_tables["beats"]
    expect(len(beats) == 1, f"found {len(beats)} beats instead of 1")
    shortening = beats["shortening"].item()
    seen = f"shortening {shortening:.3f} (true: {max(SHORTENING):g})"
    expect(math.isclose(shortening, max(SHORTENING), abs_tol=0.01), seen)
    return seen
