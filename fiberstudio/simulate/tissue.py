"""The settings of a simulated tissue and of the microscope that images it."""

import math

from pydantic import BaseModel, ConfigDict, Field, field_validator

from fiberstudio.core.frame import Frame
from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Spacing

FWHM_PER_SIGMA = 2.3548
LARGEST_PLANE = 2**28
LARGEST_VOLUME = 2**34


class Tissue(BaseModel):
    """Lengths are in pixels and angles in degrees. A `_spread` of a size is the sigma of its logarithm."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    shape: Shape = (12, 512, 512)
    seed: int = Field(default=0, ge=0)
    spacing: Spacing = Spacing(1.0, 0.3, 0.3)

    density: float = Field(default=0.12, ge=0, le=2)
    """The share of a slice that fibers cover."""
    mean_angle: float = 20.0
    spread: float = Field(default=25.0, ge=0)
    """Sigma of the fibers' angles about the mean."""
    tilt: float = Field(default=3.0, ge=0)
    """Sigma of their elevations."""
    mean_elevation: float = 0.0
    fiber_length: float = Field(default=130.0, ge=4)
    fiber_width: float = Field(default=3.5, ge=0.5, le=100)
    width_spread: float = Field(default=0.15, ge=0)
    swelling: float = Field(default=0.08, ge=0)
    """Spread of the width along a fiber."""
    bend: float = Field(default=8.0, ge=0)
    """Sigma of the angle along a fiber."""
    bend_length: float = Field(default=150.0, ge=4)
    branching: float = Field(default=0.1, ge=0, le=1)
    """The share of fibers that start on another."""
    bundling: float = Field(default=0.1, ge=0, le=1)
    """The share that run beside another."""
    clearance: float = Field(default=1.8, ge=0, le=5)
    """How far near-parallel fibers keep apart, in widths."""
    outline: bool = False
    """The tissue is a band along the mean angle rather than filling the frame."""
    depth_margin: float = 1.0
    """Empty slices above and below the tissue. If negative, the tissue goes on beyond the stack."""

    striation_period: float | None = Field(default=None, ge=3)
    striated_share: float = Field(default=1.0, ge=0, le=1)
    stripe_duty: float = Field(default=0.3, gt=0, lt=1)
    """The bright share of a period."""
    stripe_floor: float = Field(default=0.2, ge=0, le=1)
    """Brightness between the stripes."""
    stripe_disorder: float = Field(default=0.2, ge=0)
    flatness: float = Field(default=3.0, ge=1)
    """The exponent of the profile across a fiber: 2 is Gaussian, more is boxier."""
    brightness_spread: float = Field(default=0.3, ge=0)
    flicker: float = Field(default=0.2, ge=0)
    """Spread of the brightness along a fiber."""
    gaps: float = Field(default=0.0, ge=0)
    """Short dark stretches in 100 pixels of fiber."""

    psf_sigma: float = Field(default=0.8, ge=0.3)
    psf_sigma_z: float = Field(default=2.2, ge=0.3)
    defocus: float = Field(default=0.3, ge=0)
    """Widening per pixel of distance from the focal plane."""
    haze: float = Field(default=0.3, ge=0)
    debris: float = Field(default=0.5, ge=0)
    """Blobs in 100 x 100 pixels of a slice."""
    fading: float = Field(default=0.5, gt=0, le=1)
    """Brightness of the last slice against the first."""
    photons: float = Field(default=60.0, gt=0, le=1e6)
    """Counted at the centre of a typical fiber."""
    read_noise: float = Field(default=2.0, ge=0)
    offset: float = Field(default=100.0, ge=0)

    @field_validator("shape")
    @classmethod
    def _within_limits(cls, shape: Shape) -> Shape:
        if min(shape) < 1 or shape[1] * shape[2] > LARGEST_PLANE or math.prod(shape) > LARGEST_VOLUME:
            raise ValueError("sides start at 1, a slice holds at most 2^28 pixels and the volume 2^34 voxels")
        return shape

    @property
    def frame(self) -> Frame:
        return Frame.of(self.shape, self.spacing)

    @property
    def z_step(self) -> float:
        """In pixels."""
        return self.frame.voxel[0] / self.frame.voxel[2]

    @property
    def apparent_width(self) -> float:
        return math.hypot(self.fiber_width, FWHM_PER_SIGMA * self.psf_sigma)

    @property
    def apparent_thickness(self) -> float:
        return max(math.hypot(0.7 * self.fiber_width, FWHM_PER_SIGMA * self.psf_sigma_z), self.z_step)

    def layers_in(self, extent: float) -> float:
        """How many fibers could be told apart, one above the other, in so many pixels of depth."""
        return max(1.0, extent / self.apparent_thickness)
