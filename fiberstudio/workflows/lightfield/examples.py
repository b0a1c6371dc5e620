"""Examples for the light-field networks, kept on disk so that training holds none in memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.examples import example_of, plane_example_of
from fiberstudio.lightfield.planes import focal_bytes
from fiberstudio.lightfield.refocus import refocused
from fiberstudio.lightfield.views import LightField, disc, grid_positions
from fiberstudio.simulate.lightfield_variety import varied_capture

_GRIDS = {"hex7": 0.45, "5x5": 0.38, "3x3": 0.08, "hex19": 0.05, "4x4": 0.02, "9x9": 0.02}
_SHAPES = [(64, 128, 128), (64, 128, 128), (32, 160, 160), (48, 128, 128), (96, 96, 96)]
_PLANE_SHAPES = [(64, 96, 96), (48, 96, 96)]
"""Smaller, as dense views take long to make."""
_DENSE_EVERY, _LARGEST_DENSE_SHIFT = 2, 25
"""Every other scene gets dense views, unless its outer views shift by more pixels, which takes too many."""
_WIDE_SHARE = 0.25


def stored(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    """The array at `path`, made first if an earlier run has not left it there."""
    if not path.exists():
        with atomic_path(path) as draft:
            np.save(draft, make())
    return np.load(path, mmap_mode="r")


def _varied_scene(seed: int, *, for_planes: bool) -> tuple[LightField, np.ndarray, np.ndarray]:
    """Views, disparities and truth."""
    rng, shapes = np.random.default_rng(seed), _PLANE_SHAPES if for_planes else _SHAPES
    positions = grid_positions(str(rng.choice(list(_GRIDS), p=list(_GRIDS.values()))))
    shape = shapes[rng.integers(len(shapes))]
    capture = varied_capture(seed, positions, shape, is_wide=for_planes and rng.random() < _WIDE_SHARE)
    seen = disc(shape[1:], 0.56 * shape[1]) if rng.random() < 0.15 else True
    return LightField.of(capture.views, positions, seen), capture.disparities, capture.truth


def _varied_example(seed: int, *, for_planes: bool) -> np.ndarray:
    field, disparities, truth = _varied_scene(seed, for_planes=for_planes)
    if not for_planes:
        return example_of(field, disparities, truth)
    shift = np.abs(disparities).max() * np.abs(field.positions).max()
    dense = bool(seed % _DENSE_EVERY and shift <= _LARGEST_DENSE_SHIFT)
    return plane_example_of(focal_bytes(refocused(field, disparities, dense=dense), field), field, truth)


def simulated_examples(count: int, folder: Path, *, for_planes: bool, progress: Progress = SILENT) -> list[np.ndarray]:
    """Scenes of every kind, with the seeds 0 to `count` - 1. Some of those for F, H and V have dense views."""
    examples, kind = [], "planes" if for_planes else "volume"
    for seed in range(count):
        progress.update(seed / count, "Simulating scenes")
        make = partial(_varied_example, seed, for_planes=for_planes)
        examples.append(stored(folder / f"simulated-{kind}-{seed}.npy", make))
    return examples
