"""The compact networks in 8-bit integers, which x86 processors compute two to three times as fast as floats.

The sums are exact, so a turned image still gives the turned answer, and a tile the same answer as the whole.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.core.compiled import compiled
from fiberstudio.core.contrast import BYTES_PER_UNIT, CEILING, compress, equalize, local_levels
from fiberstudio.core.field import input_planes
from fiberstudio.nn.compact import CompactNet, Floats, fold
from fiberstudio.nn.equivariant import GroupConv
from fiberstudio.nn.field_net import FieldNet

LARGEST_WEIGHT = 63
"""AVX2 adds two products in 16 bits, which a full byte would overflow."""
KEPT_RANGE = 1.05
"""Of what a layer reaches on the test card."""
LARGEST_ERROR = 0.04
"""Root mean square, of the probabilities on the test card's ridges."""


class Code(NamedTuple):
    """A byte stands for (byte - zero) x step. A code whose zero is 0 rectifies what is put into it."""

    step: float
    zero: int = 0

    @classmethod
    def of(cls, values: Tensor) -> "Code":
        low, high = min(KEPT_RANGE * float(values.min()), 0), max(KEPT_RANGE * float(values.max()), 1e-6)
        return cls((high - low) / 255, round(-255 * low / (high - low)))


COMPRESSED = Code(math.sqrt(CEILING) / 255)
EQUALIZED = Code(1 / BYTES_PER_UNIT)
FLOAT = Code(1.0)


class Coded(NamedTuple):
    values: Tensor
    code: Code


class _Conv:
    def __init__(self, layer: nn.Module, example: Coded, gives: Code) -> None:
        takes = example.code
        weight, self.bias, stride, padding = layer.fast_kernel()  # type: ignore[operator]
        steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / LARGEST_WEIGHT
        whole = (weight / steps[:, None, None, None]).round().to(torch.int8).contiguous()
        if isinstance(layer, GroupConv):
            # Rounding shifts a filter's mean answer, and the bias takes that back (Nagel et al., 2019).
            means = (example.values if example.values.shape[1] == weight.shape[1] else fold(example.values)).mean(
                (0, 2, 3)
            )
            self.bias = self.bias + layer.tied((weight - whole * steps[:, None, None, None]).sum((2, 3)) @ means)
        self.takes, self.gives, self.geometry = takes, gives, ([stride] * 2, [padding] * 2, [1, 1], 1)
        packed = torch.ops.onednn.qconv_prepack(whole, steps, *takes, *self.geometry, None)
        self.weight = packed, steps, torch.zeros(len(steps), dtype=torch.int64)

    def __call__(self, features: Tensor) -> Tensor:
        dtype = torch.float32 if self.gives is FLOAT else None
        return torch.ops.onednn.qconv2d_pointwise(
            features, *self.takes, *self.weight, self.bias, *self.geometry, *self.gives, dtype, "none", [], ""
        )


class Bytes:
    """A network's `wiring` in bytes. It is first run on the test card, in floats, to find each layer's range."""

    def __init__(self, net: CompactNet | FieldNet, card: Tensor, image: Code) -> None:
        self._net, self._image = net, image
        self._convs: dict[nn.Module, _Conv] = {}
        self._sums: dict[nn.Module, Code] = {}
        self._learning = True
        net.wiring(self, Coded(card, image))
        self._learning = False

    def __call__(self, folded: Tensor) -> Tensor:
        """The centerline's logits."""
        return self._net.pixels(self.outputs(folded)[0])

    def outputs(self, folded: Tensor) -> tuple[Tensor, ...]:
        return self._net.wiring(self, Coded(folded, self._image))

    def conv(self, layer: nn.Module, features: Coded) -> Coded:
        if self._learning:
            return self._learn(layer, features, Floats.conv(layer, features.values))
        return Coded(self._convs[layer](features.values), self._convs[layer].gives)

    def add(self, onto: Coded, layer: nn.Module, features: Coded, *, rectify: bool = False) -> Coded:
        if self._learning:
            self._learn(layer, features, layer(features.values))
            total = Floats.add(onto.values, layer, features.values, rectify=rectify)
            self._sums[layer] = Code.of(total)
            return Coded(total, self._sums[layer])
        _add(*onto, *self.conv(layer, features), self._sums[layer])
        return Coded(onto.values, self._sums[layer])

    def head(self, layer: nn.Module, features: Coded) -> Tensor:
        if self._learning:
            self._convs[layer] = _Conv(layer, features, FLOAT)
            return Floats.head(layer, features.values)
        return self._convs[layer](features.values)

    def _learn(self, layer: nn.Module, features: Coded, answer: Tensor) -> Coded:
        self._convs[layer] = _Conv(layer, features, Code.of(answer))
        return Coded(answer, self._convs[layer].gives)


def to_bytes(images: Tensor, code: Code) -> Tensor:
    return (images / code.step).round_().clamp_(0, 255).to(torch.uint8)


def code_of(net: nn.Module) -> Code:
    """Of the network's input."""
    return EQUALIZED if isinstance(net, FieldNet) else COMPRESSED


@torch.inference_mode()
def in_eight_bits(net: CompactNet | FieldNet, channels: int) -> Bytes | None:
    """None where the processor gains nothing, torch lacks the operators, or the weights do not bear the rounding."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return None
    card = _test_card(net, channels)
    try:
        quick = Bytes(net, card, code_of(net))
        found = quick(fold(to_bytes(card, code_of(net))))
    except (AttributeError, RuntimeError):  # The operators are private, so another torch may have changed them.
        return None
    exact = net.pixels(net.wiring(Floats, card)[0]).sigmoid()
    return quick if (found.sigmoid() - exact)[exact > 0.1].square().mean().sqrt() < LARGEST_ERROR else None


def _test_card(net: nn.Module, channels: int, side: int = 96) -> Tensor:
    """Winding lines of several widths: level and slanting, smooth and striped, faint and bright; and wide sheets."""
    random = np.random.default_rng(0)

    def clouds(cells: int) -> Tensor:
        coarse = torch.from_numpy(random.standard_normal((6, 1, cells, cells), np.float32))
        return functional.interpolate(coarse, side, mode="bicubic")

    slants = torch.outer(torch.tensor([0, 0.4] * 3), torch.linspace(-1, 1, channels))
    field = clouds(5) + slants[..., None, None]
    distance = field / torch.hypot(*torch.gradient(field, dim=(2, 3)))
    widths = (1.8 + 0.6 * clouds(3).clamp(-1.5, 3)) * torch.tensor([1, 1, 1, 1, 9, 9]).view(-1, 1, 1, 1)
    lines = torch.exp(-((distance / widths) ** 2))
    lines[2:] *= (torch.arange(side) * math.pi / 8 + clouds(3)[2:]).sin() ** 4
    stacks = (lines * torch.exp(0.5 + clouds(4))).numpy() + 0.03 * random.random(lines.shape, np.float32)
    if not isinstance(net, FieldNet):
        return torch.from_numpy(compress(stacks))
    inputs = []
    for index, stack in enumerate(stacks):
        levels = local_levels(stack, planar=False).floored(0.1)
        planes = [equalize(plane, levels, z) for z, plane in enumerate(stack)]
        inputs.append(input_planes(planes.__getitem__, channels // 2, channels, 3.0 if index % 2 else None))
    return torch.from_numpy(np.array(inputs, np.float32) / np.float32(BYTES_PER_UNIT))


def _add(onto: Tensor, code: Code, other: Tensor, other_code: Code, total: Code) -> None:
    """In place, and recoded. `other` is enlarged to fit."""
    own, theirs = code.step / total.step, other_code.step / total.step
    factors = np.array([own, theirs, total.zero + 0.5 - own * code.zero - theirs * other_code.zero], np.float32)
    for pixels, others in zip(onto.permute(0, 2, 3, 1).numpy(), other.permute(0, 2, 3, 1).numpy(), strict=True):
        _add_pixels(pixels, others, factors)


@compiled
def _add_pixels(onto: np.ndarray, other: np.ndarray, factors: np.ndarray) -> None:
    (height, width, channels), zoom = onto.shape, len(onto) // len(other)
    own, theirs, offset = factors[0], factors[1], factors[2]
    enlarged = np.empty(width * channels, np.uint8)
    # A pixel's channels are moved eight at a time.
    words = enlarged.view(np.uint64).reshape(width // zoom, zoom, channels // 8)
    for y in range(height):
        if y % zoom == 0:
            source = other[y // zoom].reshape(-1).view(np.uint64).reshape(width // zoom, channels // 8)
            for x in range(width // zoom):
                for copy in range(zoom):
                    for word in range(channels // 8):
                        words[x, copy, word] = source[x, word]
        line = onto[y].reshape(-1)
        for index in range(len(line)):
            total = np.float32(line[index]) * own + np.float32(enlarged[index]) * theirs + offset
            line[index] = min(max(np.int32(total), np.int32(0)), np.int32(255))
