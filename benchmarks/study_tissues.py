"""Simulated studies with a known answer. `python -m benchmarks.study_tissues FOLDER` writes that of the doses."""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue

GROUPS = {"control": (16, 80), "treated": (30, 80), "dimmer": (16, 32)}
"""The spread of the angles in degrees, and the photons at a fiber."""
DOSES = {"DMSO": 16, "0.1uM": 17, "1uM": 24, "10uM": 34}
"""The spread of the angles."""


def study_tissues(shape=(6, 448, 448), seed=0, count=6):
    """Treated tissues have more widely spread fibers; dimmer ones differ from the controls only in brightness."""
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


def dose_tissues(shape=(5, 320, 320), seed=0, count=6):
    """Striated tissues, each mounted at a random angle and imaged in two fields."""
    random, tissues = np.random.default_rng(seed), {}
    for (dose, spread), number in product(DOSES.items(), range(1, count + 1)):
        own = {"mean_angle": random.uniform(-90, 90), "spread": spread * random.lognormal(0, 0.1)}
        for field in 1, 2:
            tissues[f"2027-01-05_{dose}_EHT{number}_field{field}"] = Tissue(
                shape=shape, seed=int(random.integers(2**31)), density=0.2, fiber_width=5, striation_period=7, **own
            )
    return tissues


def write_tissues(folder, tissues):
    """Returns the true fibers of each."""
    folder.mkdir(parents=True, exist_ok=True)
    truths = {}
    for name, tissue in tissues.items():
        volume = SimulatedVolume(tissue)
        write_tiff(folder / f"{name}.tif", volume.read(), volume.shape, volume.dtype, volume.spacing)
        truths[name] = volume.truth
    return truths


def write_study(folder, tissues):
    """With one further treated file, which is cut short."""
    write_tissues(folder, tissues)
    whole = (folder / "treated_1.tif").read_bytes()
    (folder / "treated_7.tif").write_bytes(whole[: len(whole) // 2])


if __name__ == "__main__":
    write_tissues(Path(sys.argv[1]), dose_tissues())
