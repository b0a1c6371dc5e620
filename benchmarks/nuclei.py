"""Nuclei against numbered labels: `python -m benchmarks.nuclei [FOLDER]`, with FOLDER/images and FOLDER/labels."""

import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.metrics import contingency_table

from fiberstudio.core.frame import Frame
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume, Spacing, Volume
from fiberstudio.workflows.nuclei import nucleus_finder
from tests.stained import nucleus_labels, photographed

Case = tuple[Volume, np.ndarray]

STACKS = [
    ((24, 256, 256), (1.0, 0.4, 0.4), 90, (6.0, 3.0, 2.5), 80),
    ((16, 256, 256), (2.0, 0.6, 0.6), 200, (6.0, 3.0, 3.0), 80),
    ((40, 256, 256), (0.5, 0.25, 0.25), 30, (7.0, 2.5, 2.5), 15),
    ((30, 200, 200), (1.0, 0.5, 0.5), 120, (4.0, 4.0, 4.0), 40),
    ((12, 320, 320), (1.0, 0.4, 0.4), 50, (7.0, 5.0, 2.0), 200),
]
"""Shape, voxel size, nuclei, their semi-axes, and photons."""


def simulated() -> Iterator[Case]:
    for seed, (shape, voxel, count, semi_axes, photons) in enumerate(STACKS):
        labels = nucleus_labels(shape, voxel, count, seed, semi_axes)
        yield ArrayVolume(photographed(labels, voxel, seed, photons), Spacing(*voxel)), labels


def labelled(folder: Path) -> Iterator[Case]:
    for path in sorted((folder / "images").iterdir()):
        image, labels = (np.array(Image.open(folder / kind / path.name)) for kind in ("images", "labels"))
        yield ArrayVolume(image), np.unique(labels, return_inverse=True)[1][None]


def counts(volume: Volume, truth: np.ndarray) -> tuple[int, int, int]:
    """Found, true, and pairs whose intersection is over half of their union."""
    nuclei = nucleus_finder(volume, Recipe(), 0, Frame.of(volume.shape, volume.spacing)).find()
    size = volume.shape[2], volume.shape[1]
    planes = (Image.fromarray(nuclei.plane(z, volume.shape)) for z in range(volume.shape[0]))
    found = np.array([plane.resize(size, Image.Resampling.NEAREST) for plane in planes])
    shared = contingency_table(truth, found).toarray()
    overlaps = shared / np.maximum(shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared, 1)
    return len(nuclei), int(truth.max()), int((overlaps[1:, 1:] > 0.5).sum())


def scores(cases: list[Case]) -> str:
    found, true, matched = np.array([counts(*case) for case in cases]).T
    errors, f1 = (found - true) / true, 2 * matched / (found + true)
    return f"count error {np.abs(errors).mean():.1%} (signed {errors.mean():+.1%}), F1 {f1.mean():.3f}"


def cost(tiles: tuple[int, int, int] = (2, 8, 8)) -> str:
    """Of the first stack, repeated."""
    small = next(simulated())[0]
    volume, started = ArrayVolume(np.tile(small.read(), tiles), small.spacing), time.process_time()
    nuclei = nucleus_finder(volume, Recipe(), 0, Frame.of(volume.shape, volume.spacing)).find()
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{len(nuclei):,} nuclei in {volume.shape}: {seconds:.0f} CPU seconds, {peak:.1f} GB with the volume"


if __name__ == "__main__":
    print("simulated stacks:", scores(list(simulated())))
    print(cost())
    for name in sys.argv[1:]:
        print(f"{name}:", scores(list(labelled(Path(name)))))
