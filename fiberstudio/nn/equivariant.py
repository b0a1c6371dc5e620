"""Convolutions that commute with the eight turns and mirrors of a square (the group D4; Cohen and Welling, 2016).

A network that only learns this from examples keeps a bias, and a bias inflates alignment.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.nn.compact import fold

_MIRRORS = (lambda y, x: (-y, x), lambda y, x: (y, -x), lambda y, x: (x, y))
"""Top to bottom, left to right, and about the diagonal. Together they generate the group."""


class Representation(NamedTuple):
    """What each of the three mirrors does to the channels: channel c becomes `signs[m, c]` x `sources[m, c]`."""

    sources: Tensor
    signs: Tensor

    @property
    def size(self) -> int:
        return self.sources.shape[1]


def _orbit(*points: tuple[int, int]) -> Representation:
    """A channel for each of these (y, x) directions, which the mirrors permute."""
    sources = torch.tensor([[points.index(mirror(*point)) for point in points] for mirror in _MIRRORS])
    return Representation(sources, torch.ones(sources.shape))


SCALAR = _orbit((0, 0))
SIDES = _orbit((-1, 0), (0, -1), (0, 1), (1, 0))
CORNERS = _orbit((-1, -1), (-1, 1), (1, -1), (1, 1))
REGULAR = _orbit((-2, -1), (-2, 1), (-1, -2), (-1, 2), (1, -2), (1, 2), (2, -1), (2, 1))
DOUBLE_ANGLE = Representation(torch.tensor([[0, 1]] * 3), torch.tensor([[1.0, -1], [1, -1], [-1, 1]]))
"""The cosine and sine of twice an angle."""


def direct_sum(parts: Sequence[Representation]) -> Representation:
    starts = torch.tensor([0, *(part.size for part in parts)]).cumsum(0)
    sources = [part.sources + start for part, start in zip(parts, starts, strict=False)]
    return Representation(torch.cat(sources, 1), torch.cat([part.signs for part in parts], 1))


class GroupConv(nn.Module):
    """The weight is a plain kernel as a matrix, as the Muon optimizer wants it, and is averaged over the group.

    That of a `last` layer has a third axis, which leaves it to Adam: Muon's even steps make an output jitter.
    """

    orbits: Tensor
    signs: Tensor
    bias_orbits: Tensor
    bias_signs: Tensor

    def __init__(
        self,
        takes: Representation,
        gives: Representation,
        size: int,
        stride: int = 1,
        gain: float = 2.0,
        *,
        last: bool = False,
    ) -> None:
        super().__init__()
        self.stride, self.padding = stride, (size - stride) // 2
        self.kernel_shape = (gives.size, size, size, takes.size)
        for prefix, tied in (("", _tied(takes, gives, size)), ("bias_", _tied(SCALAR, gives, 1))):
            self.register_buffer(f"{prefix}orbits", tied[0], persistent=False)
            self.register_buffer(f"{prefix}signs", tied[1], persistent=False)
        fan_in = takes.size * size * size
        free = torch.randn(len(self.orbits)) * math.sqrt(gain / fan_in)
        self.weight = nn.Parameter((free[self.orbits] * self.signs.sign()).view(gives.size, *[1] * last, fan_in))
        self.bias = nn.Parameter(torch.zeros(gives.size))

    def kernel(self) -> tuple[Tensor, Tensor]:
        """The weight, shaped as it is stored, and the bias, both averaged over the group."""
        return _averaged(self.weight, self.orbits, self.signs).view_as(self.weight), self.tied(self.bias)

    def tied(self, values: Tensor) -> Tensor:
        """A value for each output channel, averaged over the group."""
        return _averaged(values, self.bias_orbits, self.bias_signs)

    def fast_kernel(self) -> tuple[Tensor, Tensor, int, int]:
        """Weight, bias, stride and padding. A 6 x 6 kernel is folded: processors are faster with many channels."""
        weight, bias = self.kernel()
        weight = weight.view(self.kernel_shape).permute(0, 3, 1, 2)
        return (fold(weight), bias, 1, 1) if weight.shape[2] == 6 else (weight, bias, self.stride, self.padding)

    def forward(self, features: Tensor) -> Tensor:
        weight, bias, stride, padding = self.fast_kernel()
        fitting = features if features.shape[1] == weight.shape[1] else fold(features)
        return functional.conv2d(fitting, weight, bias, stride, padding)


def _averaged(weights: Tensor, orbits: Tensor, signs: Tensor) -> Tensor:
    flat = weights.flatten().float() * signs
    return (torch.zeros_like(flat).index_add_(0, orbits, flat).index_select(0, orbits) * signs).to(weights.dtype)


def _tied(takes: Representation, gives: Representation, size: int) -> tuple[Tensor, Tensor]:
    """For each weight: the first one that the group ties it to, and its sign over the root of their number."""
    # In numpy and small types, since each start of the program waits for this.
    shape = gives.size, size, size, takes.size
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    (out_sources, out_signs), (in_sources, in_signs) = ([each.numpy() for each in own] for own in (gives, takes))
    images, flips = [places.ravel()], [np.ones(places.size, np.int8)]
    for mirror, moved in enumerate((places[:, ::-1], places[:, :, ::-1], places.swapaxes(1, 2))):
        source = moved[out_sources[mirror]].take(in_sources[mirror], -1).ravel()
        by_channel = np.outer(out_signs[mirror], in_signs[mirror]).astype(np.int8)
        sign = np.broadcast_to(by_channel[:, None, None], shape).ravel()
        images += [each.take(source) for each in images]
        flips += [each.take(source) * sign for each in flips]
    stacked = np.stack(images)
    first = stacked.min(0)
    reaching = stacked == first
    # A weight that the group ties to its own negative is zero.
    signs = np.sign((np.stack(flips) * reaching).sum(0, np.int8))
    shares = reaching.sum(0, np.int8) / np.float32(len(images))
    return torch.from_numpy(first).long(), torch.from_numpy(signs * np.sqrt(shares))
