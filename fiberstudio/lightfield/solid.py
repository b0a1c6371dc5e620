"""Pictures of a mask as a lit solid, from any side."""

import numpy as np
from scipy import ndimage

_TILT = np.radians(55)


class Solid:
    """The mask's surface voxels, turning about the depth axis and seen obliquely from above the last plane."""

    def __init__(self, mask: np.ndarray, plane_depth: float) -> None:
        """`plane_depth` is in pixels."""
        places = np.nonzero(mask & ~ndimage.binary_erosion(mask))
        voxel = np.array([plane_depth, 1, 1])
        self.side = int(np.linalg.norm(mask.shape * voxel)) + 4
        self._points = ((np.column_stack(places) - np.array(mask.shape) / 2) * voxel).astype(np.float32)
        self._span = int(np.ceil(plane_depth * np.sin(_TILT))) + 1

    def picture(self, degrees: float) -> np.ndarray:
        """float32 (side, side), from 0 to 1."""
        turn = np.radians(degrees)
        z, y, x = self._points.T
        across, away = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
        down, near = away * np.cos(_TILT) - z * np.sin(_TILT), away * np.sin(_TILT) + z * np.cos(_TILT)
        nearest = np.zeros((self.side, self.side), np.float32)
        pixels = (down + self.side / 2).astype(int), (across + self.side / 2).astype(int)
        np.maximum.at(nearest, pixels, (near + self.side).astype(np.float32))
        nearest = ndimage.maximum_filter(nearest, (self._span, 2))
        slope_down, slope_across = np.gradient(ndimage.gaussian_filter(nearest, 1.2))
        facing = (1 + 0.4 * slope_down + 0.4 * slope_across) / np.sqrt(1.32 * (1 + slope_down**2 + slope_across**2))
        return (nearest > 0) * (0.15 + 0.85 * facing.clip(0, 1)) * (nearest / self.side - 0.25).clip(0, 1)
