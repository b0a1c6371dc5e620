"""What the tracer needs to know. Lengths are in pixels of the map that it traces."""

from dataclasses import dataclass

import numpy as np

from fiberstudio.core.recipe import Recipe

APART = 1024.0
"""Between slices that are traced alone: further than anything reaches."""
COARSEST_SMEARED = 6.0
"""A z step in pixels. No fiber is five such slices thick."""
SHARPENING = (1.8, 3.0), (0.2, 0.6)
"""Z steps in pixels, and the weight of the unsharp mask at each. In finer slices it would split a thick fiber."""


@dataclass(frozen=True)
class TraceSettings:
    planar: bool
    z_step: float = 3.0
    threshold: float = Recipe().threshold
    min_length: float = 7.0
    max_gap: float = 12.0
    from_mask: bool = False
    drops_stubs: bool = False
    """Whether the shortest fiber also follows each line's own width."""
    steep_shortfall: float = 0.0
    """By how much the map stops short of a vertical fiber's end."""

    @property
    def floor(self) -> float:
        """Crests down to this are followed: too weak to be fibers, they still show where a fiber goes on."""
        return 0.45 if self.from_mask else 0.45 * self.threshold

    @property
    def keep_level(self) -> float:
        return 0.3 if self.from_mask else self.threshold

    @property
    def sharpening(self) -> float:
        """Of the map in depth; 0 where it is left as it is."""
        is_smeared = self.z_step < COARSEST_SMEARED and not (self.planar or self.from_mask)
        return float(np.interp(self.z_step, *SHARPENING)) if is_smeared else 0.0

    @property
    def doubtful(self) -> float:
        """The strength of a line that the model half believes in, once its ridge is sharpened."""
        return 0.65 + 0.45 * self.sharpening

    @property
    def depth_weight(self) -> float:
        """What a slice counts for in a crest's direction. A model's ripples must not make a steep fiber look level."""
        return 1.0 if self.from_mask else 0.35

    @property
    def slice_pitch(self) -> float:
        """The z step while linking. At its true size, a coarse step would turn errors in depth into sharp bends."""
        return APART if self.planar else min(max(self.z_step, 2.0), 3.5)
