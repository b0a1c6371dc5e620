"""The steps of a network in 8-bit integers, computed in two ways that give the same bits.

x86 processors have instructions for them. Every other device keeps the same whole numbers in 32-bit floats. Factors
are fixed-point numbers, so no product or sum is rounded, in whatever order a device takes them.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.core.compiled import compiled

_TYPICAL_SIDE = 256

Factors = tuple[float, float, float]
"""A sum is floor(first x one byte + second x the other + third)."""


class IntegerConv(NamedTuple):
    """gains x the convolution of (byte - zero) + offsets; rounded to a byte again, unless it is the last."""

    weights: Tensor
    gains: Tensor
    offsets: Tensor
    zero: int
    stride: int
    padding: int
    is_last: bool


class Engine(Protocol):
    def conv(self, layer: IntegerConv) -> Callable[[Tensor], Tensor]: ...

    def add(self, onto: Tensor, other: Tensor, factors: Factors) -> Tensor:
        """`other` is enlarged to fit. Neither is used again."""


class InBytes:
    """Two to three times as fast as floats."""

    def conv(self, layer: IntegerConv) -> Callable[[Tensor], Tensor]:
        geometry = [layer.stride] * 2, [layer.padding] * 2, [1, 1], 1
        # Without an input's shape, some weights are packed for another routine and packed anew at every call.
        typical = [1, layer.weights.shape[1], _TYPICAL_SIDE, _TYPICAL_SIDE]
        packed = torch.ops.onednn.qconv_prepack(layer.weights, layer.gains, 1.0, layer.zero, *geometry, typical)
        kernel = packed, layer.gains, torch.zeros(len(layer.gains), dtype=torch.int64), layer.offsets
        gives = 1.0, 0, torch.float32 if layer.is_last else None
        return lambda features: torch.ops.onednn.qconv2d_pointwise(
            features, 1.0, layer.zero, *kernel, *geometry, *gives, "none", [], ""
        )

    def add(self, onto: Tensor, other: Tensor, factors: Factors) -> Tensor:
        for pixels, others in zip(onto.permute(0, 2, 3, 1).numpy(), other.permute(0, 2, 3, 1).numpy(), strict=True):
            _add_pixels(pixels, others, np.array(factors, np.float32))
        return onto


class InFloats:
    def __init__(self, device: str) -> None:
        self._device = device

    def conv(self, layer: IntegerConv) -> Callable[[Tensor], Tensor]:
        weights = layer.weights.to(self._device, torch.float32, memory_format=torch.channels_last)
        gains, offsets = (each.to(self._device)[:, None, None] for each in (layer.gains, layer.offsets))

        def run(features: Tensor) -> Tensor:
            centred = features.float() - layer.zero if layer.zero else features.float()
            # Winograd's way of convolving leaves small errors in the sums.
            sums = functional.conv2d(centred, weights, None, layer.stride, layer.padding).round_()
            torch.addcmul(offsets, sums, gains, out=sums)
            return sums if layer.is_last else sums.round_().clamp_(0, 255)

        return run

    def add(self, onto: Tensor, other: Tensor, factors: Factors) -> Tensor:
        other = other.mul_(factors[1]).add_(factors[2])
        if other.shape != onto.shape:
            other = functional.interpolate(other, scale_factor=2.0, mode="nearest")
        return other.add_(onto, alpha=factors[0]).floor_().clamp_(0, 255)


def engine_for(device: str) -> Engine:
    return InBytes() if device == "cpu" and _has_byte_operators() else InFloats(device)


@cache
def _has_byte_operators() -> bool:
    """Found by trying: they are private, so another torch may have changed them."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    layer = IntegerConv(torch.full((8, 8, 3, 3), 63, dtype=torch.int8), torch.ones(8), torch.ones(8), 5, 1, 0, True)
    try:
        answer = InBytes().conv(layer)(torch.full((1, 8, 3, 3), 255, dtype=torch.uint8))
    except (AttributeError, RuntimeError):
        return False
    return bool((answer == 8 * 9 * 63 * 250 + 1).all())


@compiled
def _add_pixels(onto: np.ndarray, other: np.ndarray, factors: np.ndarray) -> None:
    (height, width, channels), zoom = onto.shape, len(onto) // len(other)
    own, theirs, offset = factors[0], factors[1], factors[2]
    enlarged = np.empty(width * channels, np.uint8)
    # A pixel's channels are moved eight at a time.
    words, each = enlarged.view(np.uint64), channels // 8
    places = np.array([np.uint32(word // each // zoom * each + word % each) for word in range(len(words))])
    for y in range(height):
        if y % zoom == 0:
            source = other[y // zoom].reshape(-1).view(np.uint64)
            for word in range(len(words)):
                words[word] = source[places[word]]
        line = onto[y].reshape(-1)
        for index in range(len(line)):
            total = np.float32(line[index]) * own + np.float32(enlarged[index]) * theirs + offset
            line[index] = min(max(np.int32(total), np.int32(0)), np.int32(255))
