"""A simulated tissue as a volume that is imaged slice by slice, on demand."""

from functools import cached_property, lru_cache

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Volume
from fiberstudio.simulate.geometry import grow, true_network
from fiberstudio.simulate.optics import focal_plane, scatter_debris
from fiberstudio.simulate.tissue import Tissue

KEPT_VOXELS = 2**28


def count_photons(light: np.ndarray, photons: float, read_noise: float, random: np.random.Generator) -> np.ndarray:
    """Shot and read noise, in photons."""
    counts = random.poisson(light * photons).astype(np.float32)
    return counts + read_noise * random.standard_normal(light.shape, np.float32)


class SimulatedVolume(Volume):
    def __init__(self, tissue: Tissue) -> None:
        self.tissue = tissue
        self.name = f"tissue_{tissue.seed}"
        self.shape, self.spacing, self.dtype = tissue.shape, tissue.spacing, np.dtype(np.uint16)
        self._strands = grow(tissue)
        self._debris = scatter_debris(tissue)
        self._kept_plane = lru_cache(max(1, KEPT_VOXELS // (tissue.shape[1] * tissue.shape[2])))(self.plane)

    @cached_property
    def truth(self) -> FiberNetwork:
        return true_network(self._strands, self.tissue)

    def plane(self, z: int) -> np.ndarray:
        tissue = self.tissue
        light = focal_plane(self._strands, self._debris, tissue, z)
        photons = tissue.photons * tissue.fading ** (z / max(tissue.shape[0] - 1, 1))
        counts = count_photons(light, photons, tissue.read_noise, np.random.default_rng([tissue.seed, 2, z]))
        return np.clip(np.rint(counts + tissue.offset), 0, np.iinfo(np.uint16).max).astype(np.uint16)

    def _read(self, box: Box, channel: int, time: int, level: int) -> np.ndarray:
        return np.stack([self._kept_plane(z)[box[1:]] for z in range(box[0].start, box[0].stop)])
