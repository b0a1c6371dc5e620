"""A volume that is ready to be traced: read with its flaws removed, in register, and on the model's grid."""

import math
from dataclasses import dataclass, field

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.grid import Grid
from fiberstudio.core.memory import large_array
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Estimates, Unmeasurable
from fiberstudio.core.tiles import Box, box_shape, box_within, clip_box, grow_box
from fiberstudio.core.volume import Volume
from fiberstudio.filters.chain import apply_filters, filter_margin
from fiberstudio.filters.flaws import FLAW_MARGIN, mark_fill, remove_hot_pixels
from fiberstudio.filters.levels import Levels
from fiberstudio.filters.registration import read_registered
from fiberstudio.filters.resample import read_resampled
from fiberstudio.filters.scale import Sizes
from fiberstudio.filters.striping import Striping
from fiberstudio.io.planes import read_slices

_HOT_NOISES = 10.0
_DEEPEST_RING = 0.15
"""Of the bright level. Resampling draws a dark ring around glaring debris, which would pass for the background."""


@dataclass(frozen=True)
class Prepared:
    """One channel and time point."""

    volume: Volume
    recipe: Recipe
    channel: int
    frame: Frame
    levels: Levels
    grid: Grid
    sizes: Sizes = Sizes()  # noqa: RUF009
    zeros_are_fill: bool = False
    striping: dict[tuple[int, int], Striping | None] = field(default_factory=dict)
    """By channel and time point, since it holds for no other."""
    floor: float = 0.0
    ceiling: float = math.inf
    """Of the model's local levels, against the bright level.

    What is far fainter than the fibers stays faint, and what is far brighter does not darken them.
    """
    doubts_stripes: bool = False
    """The user or the pixel size says that stripes here are no sarcomeres."""
    is_blurred: bool = False
    """So much that stripes make no peak in the spectrum."""
    as_recorded: bool = False
    """Nothing is mended, and NaN is read as the background."""
    unmeasurable: dict[Unmeasurable, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def is_filtered(self) -> bool:
        return any(filter_margin(self.recipe, self.voxel, self.frame.voxel[2]))

    @property
    def voxel(self) -> tuple[float, float, float]:
        """The size of a working voxel, in the frame's unit."""
        z, y, x = (size * step for size, step in zip(self.frame.voxel, self.grid.step, strict=True))
        return z, y, x

    @property
    def z_step(self) -> float | None:
        """In working pixels; None where each slice stands alone."""
        return None if self.frame.planar or self.grid.shape[0] == 1 else self.voxel[0] / self.voxel[2]

    @property
    def pixel(self) -> float:
        """The shorter side of the input's pixels, which `sizes` count in."""
        return min(self.frame.voxel[1:])

    @property
    def pixel_um(self) -> float | None:
        return self.pixel if self.frame.unit == "um" else None

    @property
    def gains(self) -> np.ndarray:
        """For each working slice, the factor from values above the background to a bright level of 1."""
        centres = (np.arange(self.grid.shape[0]) + 0.5) * self.grid.step[0] - 0.5
        return np.interp(centres, np.arange(self.frame.shape[0]), self.levels.gains) / self.levels.span

    @property
    def estimates(self) -> Estimates:
        levels, sizes = self.levels, self.sizes
        return Estimates(
            channel=self.channel + 1,
            channel_name=self.volume.channels[self.channel],
            fiber_width=sizes.width and sizes.width * self.pixel,
            striation_period=sizes.period and sizes.period * self.pixel,
            shrink=max(self.grid.step[1:]),
            merge_slices=self.grid.step[0],
            background=levels.background,
            bright_level=levels.bright,
            noise=levels.noise,
            depth_gains=tuple(levels.gains.round(4).tolist()),
            saturated_share=levels.saturated_share,
            usable_slices=levels.usable,
            zeros_are_fill=self.zeros_are_fill,
            striping_removed=any(self.striping.values()),
            slice_shifts=self.frame.shifts,
        )

    def scaled(self, box: Box) -> np.ndarray:
        """Working voxels with the background at 0, the bright level at 1 and fill as NaN.

        For a mask, the share that is fiber.
        """
        box = clip_box(box, self.grid.shape)
        undershoot = math.inf if self.recipe.from_mask else _DEEPEST_RING * abs(self.levels.span)
        block = read_resampled(self._registered, self.grid, box, undershoot)
        if not self.recipe.from_mask:
            for plane, gain in zip(block, self.gains[box[0]], strict=True):
                plane *= np.float32(gain)
        return block

    def filtered(self, box: Box) -> np.ndarray:
        box, pixel = clip_box(box, self.grid.shape), self.frame.voxel[2]
        if not self.is_filtered:
            return self.scaled(box)
        padded = grow_box(box, filter_margin(self.recipe, self.voxel, pixel), self.grid.shape)
        block, inner = self.scaled(padded), box_within(box, padded)
        fill = np.isnan(block[inner])
        block = apply_filters(np.nan_to_num(block, copy=False), self.recipe, self.voxel, pixel)[inner]
        block[fill] = np.nan
        return block

    def _registered(self, box: Box) -> np.ndarray:
        if self.frame.shifts:
            return read_registered(self.mended, self.frame.shifts, self.frame.shape, box)
        return self.mended(box)

    def mended(self, box: Box) -> np.ndarray:
        """Input voxels above the background, without the flaws of the recording."""
        levels = self.levels
        if self.as_recorded or self.recipe.from_mask:
            voxels = self.volume.read(box, self.channel, self.recipe.time - 1)
            if self.recipe.from_mask:
                return voxels >= levels.bright if levels.span > 0 else voxels <= levels.bright
            return np.nan_to_num(_above(voxels, levels.background), copy=False, posinf=0, neginf=0)
        box = clip_box(box, self.frame.shape)
        padded = grow_box(box, (0, FLAW_MARGIN, FLAW_MARGIN), self.frame.shape)
        slices = read_slices(self.volume, padded, self.channel, self.recipe.time - 1)
        inner, out = box_within(box, padded)[1:], large_array(box_shape(box), np.float32)
        for z, (mended, recorded) in enumerate(zip(out, slices, strict=True), box[0].start):
            plane = _above(recorded, levels.background)
            if recorded.dtype.kind == "f":
                plane[np.isinf(plane)] = np.nan
            if self.zeros_are_fill:
                mark_fill(plane, recorded)
            if striping := self.striping.get((self.channel, self.recipe.time)):
                striping.remove(plane, z, padded)
            remove_hot_pixels(plane, max(_HOT_NOISES * levels.noise, 0.2 * abs(levels.span)))
            mended[:] = plane[inner]
        return out


def _above(voxels: np.ndarray, background: float) -> np.ndarray:
    above = np.subtract(voxels, background, dtype=np.result_type(voxels, np.float32))
    return np.ascontiguousarray(above, np.float32)
