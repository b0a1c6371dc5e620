"""A simulated study with a known answer: `python -m benchmarks.study_tissues FOLDER`.

Treated tissues have more widely spread fibers than controls; dimmer ones differ only in brightness. Every tissue is
mounted at a random angle, and one further treated file is cut short.
"""

import sys
from pathlib import Path

import numpy as np

from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue

GROUPS = {"control": (16, 80), "treated": (30, 80), "dimmer": (16, 32)}
"""The spread of the angles in degrees, and the photons at a fiber."""


def study_tissues(shape=(6, 448, 448), seed=0, count=6):
    random = np.random.default_rng(seed)
    return {
        f"{group}_{number}": Tissue(
            shape=shape,
            seed=int(random.integers(2**31)),
            mean_angle=random.uniform(-90, 90),
            spread=spread * random.lognormal(0, 0.1),
            photons=photons,
            density=0.16,
            fiber_length=90,
            outline=True,
            debris=0.2,
        )
        for group, (spread, photons) in GROUPS.items()
        for number in range(1, count + 1)
    }


def write_study(folder, tissues):
    """Returns the true fibers of each tissue."""
    folder.mkdir(parents=True, exist_ok=True)
    truths = {}
    for name, tissue in tissues.items():
        volume = SimulatedVolume(tissue)
        write_tiff(folder / f"{name}.tif", volume.read(), volume.shape, volume.dtype, volume.spacing)
        truths[name] = volume.truth
    whole = (folder / "treated_1.tif").read_bytes()
    (folder / "treated_7.tif").write_bytes(whole[: len(whole) // 2])
    return truths


if __name__ == "__main__":
    write_study(Path(sys.argv[1]), study_tissues())
