"""The voxels that a model works on, which cover the same space as the input's."""

import math
from dataclasses import dataclass

import numpy as np

from fiberstudio.core.tiles import Box, Shape, box_between, clip_box


@dataclass(frozen=True)
class Grid:
    input_shape: Shape
    shape: Shape

    @classmethod
    def shrunk(cls, input_shape: Shape, factors: tuple[float, float, float]) -> "Grid":
        z, y, x = (max(1, round(size / factor)) for size, factor in zip(input_shape, factors, strict=True))
        return cls(input_shape, (z, y, x))

    @property
    def step(self) -> tuple[float, float, float]:
        """Input voxels to a working voxel."""
        z, y, x = (before / after for before, after in zip(self.input_shape, self.shape, strict=True))
        return z, y, x

    def to_input(self, points: np.ndarray) -> np.ndarray:
        step = np.array(self.step, np.float32)
        return points * step + (step - 1) / 2

    def to_working(self, points: np.ndarray) -> np.ndarray:
        step = np.array(self.step, np.float32)
        return (points - (step - 1) / 2) / step

    def box_to_working(self, box: Box) -> Box:
        """The working voxels that overlap a box of input voxels."""
        pairs = list(zip(clip_box(box, self.input_shape), self.step, strict=True))
        start = (math.floor(part.start / step) for part, step in pairs)
        return clip_box(box_between(start, (math.ceil(part.stop / step) for part, step in pairs)), self.shape)
