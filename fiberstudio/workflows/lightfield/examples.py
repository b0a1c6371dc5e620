"""Examples for the light-field networks, kept on disk so that training holds none in memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.examples import example_of
from fiberstudio.lightfield.views import LightField, disc, grid_positions
from fiberstudio.simulate.lightfield_variety import varied_capture

_GRIDS = {"hex7": 0.45, "5x5": 0.38, "3x3": 0.08, "hex19": 0.05, "4x4": 0.02, "9x9": 0.02}
_SHAPES = [(64, 128, 128), (64, 128, 128), (32, 160, 160), (48, 128, 128), (96, 96, 96)]


def stored(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    """The array at `path`, made first if an earlier run has not left it there."""
    if not path.exists():
        with atomic_path(path) as draft:
            np.save(draft, make())
    return np.load(path, mmap_mode="r")


def _varied_example(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    grid = str(rng.choice(list(_GRIDS), p=list(_GRIDS.values())))
    shape = _SHAPES[rng.integers(len(_SHAPES))]
    capture = varied_capture(seed, grid_positions(grid), shape)
    seen = disc(shape[1:], 0.56 * shape[1]) if rng.random() < 0.15 else True
    return example_of(LightField.of(capture.views, capture.positions, seen), capture.disparities, capture.truth)


def simulated_examples(count: int, folder: Path, *, progress: Progress = SILENT) -> list[np.ndarray]:
    """Scenes of every kind, with the seeds 0 to `count` - 1."""
    examples = []
    for seed in range(count):
        progress.update(seed / count, "Simulating scenes")
        examples.append(stored(folder / f"simulated-{seed}.npy", partial(_varied_example, seed)))
    return examples
