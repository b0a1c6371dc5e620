"""A small three-dimensional U-Net, for light fields."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class _Conv(nn.Module):
    """Takes and gives (n, y, x, z, channel). The kernel is kept as a matrix, as the Muon optimizer wants it."""

    def __init__(self, inputs: int, outputs: int, size: int, gain: float = 2.0) -> None:
        super().__init__()
        self.size = size
        self.weight = nn.Parameter(torch.randn(outputs, inputs * size**3) * math.sqrt(gain / (inputs * size**3)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        if self.size == 1:
            return functional.linear(features, self.weight, self.bias)
        kernel = self.weight.view(len(self.weight), *(self.size,) * 3, -1).movedim(-1, 1)
        return functional.conv3d(features.movedim(-1, 1), kernel, self.bias, padding=self.size // 2).movedim(1, -1)


def _folded(features: Tensor) -> Tensor:
    """Each cube of 2 x 2 x 2 voxels becomes one voxel with eight times the channels."""
    count, depth, height, width, channels = features.shape
    cubes = features.reshape(count, depth // 2, 2, height // 2, 2, width // 2, 2 * channels)
    return cubes.permute(0, 1, 3, 5, 2, 4, 6).flatten(4)


def _unfolded(features: Tensor) -> Tensor:
    count, depth, height, width, _ = features.shape
    cubes = features.reshape(count, depth, height, width, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6)
    return cubes.reshape(count, 2 * depth, 2 * height, 2 * width, -1)


def _normed(features: Tensor) -> Tensor:
    """Voxel by voxel, so that blocks stay seamless. Without it the deep layers grow without bound under Muon."""
    # In bfloat16, `mean` takes twice as long as `sum`.
    return features * (features.square().sum(-1, keepdim=True) / features.shape[-1] + 0.1).rsqrt()


class VolumeNet(nn.Module):
    """(n, planes x in_channels, h, w) to logits (n, planes, h, w), for any number of planes.

    With the planes stacked as channels, it trains and runs through the same code as the two-dimensional networks.
    """

    multiple = 8
    margin = 48

    def __init__(self, in_channels: int, widths: Sequence[int] = (32, 48, 64)) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.in_channels = in_channels
        self.stem = _Conv(8 * in_channels, fine, 1)
        self.fine = _Conv(fine, fine, 3)
        self.to_middle = _Conv(8 * fine, middle, 1)
        self.middle = _Conv(middle, middle, 3)
        self.to_coarse = _Conv(8 * middle, coarse, 1)
        self.coarse = nn.ModuleList(_Conv(coarse, coarse, 3, gain) for gain in (2.0, 0.2, 2.0, 0.2))
        self.from_coarse = _Conv(coarse, 8 * middle, 1, 0.5)
        self.middle_up = nn.ModuleList(_Conv(middle, middle, 3, gain) for gain in (2.0, 0.2))
        self.from_middle = _Conv(middle, 8 * fine, 1, 0.1)
        self.fine_up = _Conv(fine, fine, 3)
        self.head = _Conv(fine, 8, 1, 0.1)
        # Objects are rare: start from "no".
        nn.init.constant_(self.head.bias, -3.0)

    def forward(self, stacked: Tensor) -> Tensor:
        volumes = stacked.movedim(1, -1).unflatten(-1, (-1, self.in_channels))
        planes = volumes.shape[3]
        if planes % self.multiple:
            volumes = functional.pad(volumes, (0, 0, 0, -planes % self.multiple))
        fine = self.fine(self.stem(_folded(volumes)).relu()).relu()
        middle = _normed(self.middle(_normed(self.to_middle(_folded(fine))).relu())).relu()
        coarse = _normed(self.to_coarse(_folded(middle)))
        for first in (0, 2):
            coarse = _normed(self.coarse[first + 1](_normed(self.coarse[first](coarse)).relu()) + coarse)
        middle = _normed(_unfolded(self.from_coarse(coarse)) + middle)
        middle = _normed(self.middle_up[1](_normed(self.middle_up[0](middle)).relu()) + middle)
        fine = self.fine_up(_unfolded(self.from_middle(middle)) + fine).relu()
        return _unfolded(self.head(fine))[..., :planes, 0].movedim(-1, 1)
