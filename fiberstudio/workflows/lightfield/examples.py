"""Examples for the light-field networks, kept on disk so that training holds none in memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fiberstudio.core.files import atomic_path
from fiberstudio.lightfield.examples import example_of, plane_example_of
from fiberstudio.lightfield.planes import focal_bytes
from fiberstudio.lightfield.refocus import refocused
from fiberstudio.lightfield.views import LightField, baseline_of, disc, grid_positions
from fiberstudio.lightfield.working_grid import working_step
from fiberstudio.simulate.lightfield_variety import varied_capture

_GRIDS = {"hex7": 0.45, "5x5": 0.38, "3x3": 0.08, "hex19": 0.05, "4x4": 0.02, "9x9": 0.02}
_SHAPES = [(64, 104, 104), (64, 104, 104), (32, 144, 144), (48, 112, 112), (96, 88, 88)]
_PLANE_SHAPES = [(64, 96, 96), (48, 96, 96)]
_WIDE_SHAPE, _WIDE_PLANE_SHAPE = (48, 128, 128), (96, 112, 112)
_WIDE_SHARE, _WIDE_PLANE_SHARE = 0.07, 0.25
_OTHER_STEP_SHARE = 0.2
"""Of the scenes for F, H and V: a ready focal stack comes with planes of its own."""
_DENSE_SHARE_OF_FEW, _DENSE_SHARE_OF_MANY, _FEW_VIEWS = 0.5, 0.15, 9
_LARGEST_DENSE_SHIFT = 20
"""Dense views take long to make, the more so from many views and where the outer ones shift by more pixels."""


def stored(path: Path, make: Callable[[], np.ndarray]) -> Path:
    """Saves the array at `path`, unless an earlier run has left it there."""
    if not path.exists():
        with atomic_path(path) as draft:
            np.save(draft, make())
    return path


def _varied_example(seed: int, *, for_planes: bool) -> np.ndarray:
    rng, shapes = np.random.default_rng(seed), _PLANE_SHAPES if for_planes else _SHAPES
    positions = grid_positions(str(rng.choice(list(_GRIDS), p=list(_GRIDS.values()))))
    is_wide = rng.random() < (_WIDE_PLANE_SHARE if for_planes else _WIDE_SHARE)
    shape = (_WIDE_PLANE_SHAPE if for_planes else _WIDE_SHAPE) if is_wide else shapes[rng.integers(len(shapes))]
    step = working_step(baseline_of(positions), for_planes=for_planes)
    if for_planes and rng.random() < _OTHER_STEP_SHARE:
        step *= 2 ** rng.uniform(-1, 2)
    capture = varied_capture(seed, positions, step, shape, is_wide=is_wide)
    field = LightField.of(capture.views, positions, disc(shape[1:], 0.56 * shape[1]) if rng.random() < 0.15 else True)
    if not for_planes:
        return example_of(field, capture.disparities, capture.truth)
    shift = np.abs(capture.disparities).max() * np.abs(positions).max()
    share = _DENSE_SHARE_OF_FEW if len(positions) <= _FEW_VIEWS else _DENSE_SHARE_OF_MANY
    stack = refocused(field, capture.disparities, dense=bool(rng.random() < share and shift <= _LARGEST_DENSE_SHIFT))
    return plane_example_of(focal_bytes(stack, field), field, capture.truth)


def simulated_example(folder: Path, seed: int, *, for_planes: bool) -> Path:
    """A scene of any kind, on the planes that the networks will be given. Some for F, H and V have dense views."""
    path = folder / f"simulated-{'planes' if for_planes else 'volume'}-{seed}.npy"
    return stored(path, partial(_varied_example, seed, for_planes=for_planes))
