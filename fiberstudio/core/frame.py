"""The space that fibers are measured in."""

from dataclasses import dataclass
from typing import Literal

from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Spacing

ASSUMED_Z_STEP = 3.0
"""In pixels: what a confocal stack typically has."""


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

    @classmethod
    def of(cls, shape: Shape, spacing: Spacing, *, planar: bool = False) -> "Frame":
        planar = planar or shape[0] == 1
        if spacing.x is None:
            return cls(shape, planar=planar, z_step_assumed=not planar)
        voxel = (spacing.z or ASSUMED_Z_STEP * spacing.x, spacing.y or spacing.x, spacing.x)
        return cls(shape, voxel, "um", planar, z_step_assumed=spacing.z is None and not planar)
