"""The space that fibers are measured in."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Spacing

ASSUMED_Z_STEP = 3.0
"""In pixels: what a confocal stack typically has."""
SQUARE_WITHIN = 0.02
"""Pixels whose sides differ by less than this share count as square."""

Shifts = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Frame:
    """A volume's shape and voxel size with nothing left unknown."""

    shape: Shape
    voxel: tuple[float, float, float] = (ASSUMED_Z_STEP, 1.0, 1.0)
    """(z, y, x), in `unit`."""
    unit: Literal["um", "px"] = "px"
    planar: bool = True
    """Each slice stands alone: no fiber or junction spans two."""
    z_step_assumed: bool = False
    shifts: Shifts = ()
    """For each slice of a stack that was out of register: the (y, x) pixels by which its content lay off."""

    @classmethod
    def of(cls, shape: Shape, spacing: Spacing, *, planar: bool = False) -> "Frame":
        planar = planar or shape[0] == 1
        if spacing.x is None:
            return cls(shape, planar=planar, z_step_assumed=not planar)
        voxel = (spacing.z or ASSUMED_Z_STEP * spacing.x, spacing.y or spacing.x, spacing.x)
        return cls(shape, voxel, "um", planar, z_step_assumed=spacing.z is None and not planar)

    def shifts_at(self, z: np.ndarray) -> np.ndarray:
        """(n, 3): what registration takes from points at these depths."""
        slices = np.arange(len(self.shifts))
        return np.stack(
            [0 * z, *(np.interp(z, slices, each) for each in np.transpose(self.shifts))], -1, dtype=np.float32
        )

    def registered(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) voxel indices of the input, where they lie in the tissue. Lengths and angles are taken there."""
        return points - self.shifts_at(points[:, 0]) if self.shifts else points
