"""The voxels that the networks work on. They follow from the views, never from the planes that are asked for."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.errors import InputError
from fiberstudio.lightfield.settings import MAX_VOXELS
from fiberstudio.lightfield.views import LightField

_STEPS = np.array([0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 4, 8])
_BLUR_A_PLANE = 0.45
"""In pixels: how far a point should spread from one plane to the next."""
_COARSEST_FOR_PLANES = 0.25
"""F, H and V see only the focal stack, and take objects for too deep where few views meet coarser planes."""
_STRIDE = 8
"""The network's answer is the same only for volumes that start a multiple of this many planes apart."""
_FEWEST_PLANES = 32


def round_step(baseline: float, at_least: float = 0.0) -> float:
    """The step in disparity that suits views of this baseline."""
    return float(_STEPS[min(int(np.searchsorted(_STEPS, max(_BLUR_A_PLANE / baseline, at_least))), len(_STEPS) - 1)])


def working_step(baseline: float, *, for_planes: bool) -> float:
    """Between the planes that the volume network sees, or F, H and V."""
    return min(round_step(baseline), _COARSEST_FOR_PLANES if for_planes else np.inf)


def check_size(planes: float, field: LightField) -> None:
    if planes * field.shape[0] * field.shape[1] > MAX_VOXELS:
        raise InputError(f"The volume would have over {MAX_VOXELS:,} voxels. Choose a narrower range of disparities.")


@dataclass(frozen=True)
class WorkingGrid:
    """Planes at whole multiples of `step`. They are binned like the pixels, so that objects keep their shape."""

    step: float
    binning: int
    wanted: range
    """The multiples that cover the range which was asked for."""

    @classmethod
    def covering(
        cls, disparities: np.ndarray, field: LightField, binning: int, *, for_planes: bool = False
    ) -> "WorkingGrid":
        step = working_step(field.baseline, for_planes=for_planes) * binning
        first, last = np.floor(disparities[0] / step + 1e-6), np.ceil(disparities[-1] / step - 1e-6)
        grid = cls(step, binning, range(int(first), int(last) + 1))
        check_size(max(len(grid.wanted), len(grid._padded) / binning**2), field)
        return grid

    @property
    def _padded(self) -> range:
        spare = max(_FEWEST_PLANES - len(self.wanted), 0) // 2
        first, stop = self.wanted.start - spare, self.wanted.stop + spare
        return range(first - first % _STRIDE, stop + -stop % _STRIDE)

    @property
    def binned_disparities(self) -> np.ndarray:
        """Of the planes that the network sees, in binned pixels."""
        return np.array(self._padded) * self.step / self.binning

    @property
    def disparities(self) -> np.ndarray:
        """Of the planes that `unbinned` gives."""
        return np.array(self.wanted) * self.step

    def unbinned(self, volume: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """The wanted planes of the network's answer, with the pixels of the views."""
        volume = volume[self.wanted.start - self._padded.start :][: len(self.wanted)]
        if self.binning == 1:
            return volume
        planes = (ndimage.zoom(plane, self.binning, order=1, mode="nearest", grid_mode=True) for plane in volume)
        return np.stack([plane[: shape[0], : shape[1]] for plane in planes])


def places_among(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted disparity lies among the known ones, as a fractional index."""
    return np.interp(wanted, known, np.arange(len(known))).round(4)


def plane_at(volume: np.ndarray, place: float) -> np.ndarray:
    """A volume of bytes, interpolated between two of its planes."""
    if share := np.float32(place % 1):
        return ((1 - share) * volume[int(place)] + share * volume[int(place) + 1] + np.float32(0.5)).astype(np.uint8)
    return volume[int(place)]


def resampled(volume: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A volume of bytes with a plane for each known disparity, at the wanted ones."""
    return np.stack([plane_at(volume, place) for place in places_among(known, wanted)])
