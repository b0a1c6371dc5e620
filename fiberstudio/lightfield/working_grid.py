"""The voxels that the volume network works on, where the user's planes or pixels are unlike those it learned."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

BLUR_A_PLANE = (0.15, 2.0)
"""In pixels: how far a point spreads from one plane to the next."""
_FEWEST_PLANES = 32


@dataclass(frozen=True)
class WorkingGrid:
    disparities: np.ndarray
    """In binned pixels."""
    binning: int

    @classmethod
    def covering(cls, disparities: np.ndarray, baseline: float, binning: int) -> "WorkingGrid":
        wanted = disparities[1] - disparities[0] if len(disparities) > 1 else 0.5 / baseline
        step = wanted
        # Planes are binned like pixels, so that objects keep their shape; coarse steps are cut into equal parts.
        if step * baseline > BLUR_A_PLANE[1] + 1e-6:
            step /= np.ceil(step * baseline / BLUR_A_PLANE[1])
        step = max(step, BLUR_A_PLANE[0] / baseline)
        count = int(np.ceil(np.ptp(disparities) / binning / step - 1e-6)) + 1
        spare = max(_FEWEST_PLANES - count + 1, 0) // 2
        return cls(disparities[0] / binning + step * np.arange(-spare, count + spare), binning)

    def to_planes(self, volume: np.ndarray, disparities: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """A working volume of bytes, interpolated onto the user's planes and pixels."""
        places = np.interp(disparities / self.binning, self.disparities, np.arange(len(volume))).round(4)
        answer = np.empty((len(disparities), *shape), np.uint8)
        for target, place in zip(answer, places, strict=True):
            plane = volume[int(place)]
            if share := np.float32(place % 1):
                plane = (1 - share) * plane + share * volume[int(place) + 1] + 0.5
            if self.binning > 1:
                plane = ndimage.zoom(plane, self.binning, order=1, mode="nearest", grid_mode=True)
            target[:] = plane[: shape[0], : shape[1]]
        return answer
