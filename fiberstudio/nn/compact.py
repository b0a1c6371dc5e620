"""The compact network: a small U-Net at half resolution that favours no direction.

Channels come in fours, one filter at each quarter turn (Cohen and Welling's group convolution), so a turned image
gives the turned answer by construction. A network that only learns this from examples keeps a bias, and a bias
inflates alignment.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

TURNS = 4


def _turned_copies(filters: int, inputs: int, size: int, *, inputs_turn: bool) -> Tensor:
    """For each weight of the full kernel, its place among the free weights."""
    free = torch.arange(filters * inputs * size * size).view(filters, -1, TURNS if inputs_turn else 1, size, size)
    copies = [free.rot90(turn, (3, 4)).roll(turn, 2) for turn in range(TURNS)]
    return torch.stack(copies, 1).reshape(filters * TURNS, inputs, size, size)


class TurningConv(nn.Module):
    """A convolution whose free weights are a matrix, one row a filter, as the Muon optimizer wants them."""

    places: Tensor

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, *, first: bool = False, gain: float = 2.0
    ) -> None:
        super().__init__()
        fan_in = inputs * size * size
        self.stride, self.padding = stride, (size - stride) // 2
        self.weight = nn.Parameter(torch.randn(outputs // TURNS, fan_in) * math.sqrt(gain / fan_in))
        self.bias = nn.Parameter(torch.zeros(outputs // TURNS))
        places = _turned_copies(outputs // TURNS, inputs, size, inputs_turn=not first)
        self.register_buffer("places", places.permute(0, 2, 3, 1).flatten(), persistent=False)
        self.kernel_shape = (outputs, size, size, inputs)

    def kernel(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the plain convolution that this one equals."""
        weight = self.weight.flatten().index_select(0, self.places).view(self.kernel_shape).permute(0, 3, 1, 2)
        return weight, self.bias.repeat_interleave(TURNS)

    def fast_kernel(self) -> tuple[Tensor, Tensor, int, int]:
        """Weight, bias, stride and padding. A 6 x 6 kernel is folded: processors are faster with many channels."""
        weight, bias = self.kernel()
        return (fold(weight), bias, 1, 1) if weight.shape[2] == 6 else (weight, bias, self.stride, self.padding)

    def forward(self, features: Tensor) -> Tensor:
        weight, bias, stride, padding = self.fast_kernel()
        fitting = features if features.shape[1] == weight.shape[1] else fold(features)
        return functional.conv2d(fitting, weight, bias, stride, padding)


def fold(images: Tensor) -> Tensor:
    """Each 2 x 2 cell as one pixel with four times the channels, channels last in memory."""
    corners = [images[..., row::2, column::2].permute(0, 2, 3, 1) for row in (0, 1) for column in (0, 1)]
    return torch.stack(corners, 4).flatten(3).permute(0, 3, 1, 2)


class Floats:
    """The three steps that a network's `wiring` is made of. `eight_bit.Bytes` has the same in integers."""

    @staticmethod
    def conv(layer: nn.Module, features: Tensor) -> Tensor:
        return layer(features).relu_()

    @staticmethod
    def add(onto: Tensor, layer: nn.Module, features: Tensor, *, rectify: bool = False) -> Tensor:
        """The layer's answer, enlarged to fit, plus `onto`, which is not used again."""
        answer = layer(features)
        if answer.shape != onto.shape:
            answer = functional.interpolate(answer, scale_factor=2.0, mode="nearest")
        return answer.add_(onto).relu_() if rectify else answer.add_(onto)

    @staticmethod
    def head(layer: nn.Module, features: Tensor) -> Tensor:
        return layer(features)


class CompactNet(nn.Module):
    """(n, in_channels, h, w) to logits (n, out_channels, h, w); h and w are multiples of 8.

    The input may come already folded.
    """

    multiple = 8
    margin = 48
    """No output depends on a pixel further away from its 8 x 8 cell."""

    def __init__(self, in_channels: int = 5, out_channels: int = 1) -> None:
        super().__init__()
        self.stem = TurningConv(in_channels, 32, 6, 2, first=True)
        self.to_middle = TurningConv(32, 48, 2, 2)
        self.middle = TurningConv(48, 48, 3)
        self.to_coarse = TurningConv(48, 80, 2, 2)
        self.coarse = nn.ModuleList(TurningConv(80, 80, 3, gain=gain) for gain in (2.0, 0.2, 2.0, 0.2))
        self.from_coarse = TurningConv(80, 48, 1, gain=0.5)
        self.middle_up = TurningConv(48, 48, 3)
        self.from_middle = TurningConv(48, 32, 1, gain=0.5)
        self.fine_up = TurningConv(32, 16, 3)
        self.head = TurningConv(16, TURNS * out_channels, 1, gain=0.1)
        # Fibers are rare: start from "no".
        nn.init.constant_(self.head.bias, -2.5)

    def forward(self, images: Tensor) -> Tensor:
        return self.pixels(*self.wiring(Floats, images))

    def wiring(self, steps: Any, images: Any) -> tuple[Tensor, ...]:
        fine = steps.conv(self.stem, images)
        middle = steps.conv(self.middle, steps.conv(self.to_middle, fine))
        coarse = steps.conv(self.to_coarse, middle)
        for first in (0, 2):
            coarse = steps.add(coarse, self.coarse[first + 1], steps.conv(self.coarse[first], coarse), rectify=True)
        middle = steps.conv(self.middle_up, steps.add(middle, self.from_coarse, coarse))
        fine = steps.conv(self.fine_up, steps.add(fine, self.from_middle, middle))
        return (steps.head(self.head, fine),)

    @staticmethod
    def pixels(corners: Tensor) -> Tensor:
        """The four turns of each output are the four pixels of its cell, counter-clockwise from the top left."""
        count, channels, height, width = corners.shape
        turns = corners.unflatten(1, (-1, TURNS))
        pixels = corners.new_empty(count, channels // TURNS, 2 * height, 2 * width)
        for turn, (row, column) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]):
            pixels[:, :, row::2, column::2] = turns[:, :, turn]
        return pixels
