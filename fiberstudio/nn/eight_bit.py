"""The compact network in 8-bit integers, which x86 processors compute twice as fast as floats.

The sums are exact, so a turned image still gives the turned answer, and a tile the same answer as the whole.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.core.compiled import compiled
from fiberstudio.core.contrast import CEILING
from fiberstudio.nn.compact import CompactNet, TurningConv, corners_to_pixels, fold

LARGEST_WEIGHT = 63
"""AVX2 adds two products in 16 bits, which a full byte would overflow."""
KEPT_RANGE = 0.75
"""Of what a layer reaches on the test card. Clipping its rarest values costs less than coarser steps would."""
LARGEST_ERROR = 0.03
"""Root mean square, of the probabilities on the test card's ridges."""


class Code(NamedTuple):
    """A byte stands for (byte - zero) x step. A code whose zero is 0 rectifies what is put into it."""

    step: float
    zero: int = 0

    @classmethod
    def of(cls, values: Tensor) -> "Code":
        low, high = min(KEPT_RANGE * float(values.min()), 0), max(KEPT_RANGE * float(values.max()), 1e-6)
        return cls((high - low) / 255, round(-255 * low / (high - low)))


IMAGE = Code(math.sqrt(CEILING) / 255)
FLOAT = Code(1.0)


class _Conv:
    def __init__(self, layer: TurningConv, takes: Code, gives: Code) -> None:
        weight, self.bias, stride, padding = layer.fast_kernel()
        steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / LARGEST_WEIGHT
        whole = (weight / steps[:, None, None, None]).round().to(torch.int8).contiguous()
        self.takes, self.gives, self.geometry = takes, gives, ([stride] * 2, [padding] * 2, [1, 1], 1)
        packed = torch.ops.onednn.qconv_prepack(whole, steps, *takes, *self.geometry, None)
        self.weight = packed, steps, torch.zeros(len(steps), dtype=torch.int64)

    def __call__(self, features: Tensor) -> Tensor:
        dtype = torch.float32 if self.gives is FLOAT else None
        return torch.ops.onednn.qconv2d_pointwise(
            features, *self.takes, *self.weight, self.bias, *self.geometry, *self.gives, dtype, "none", [], ""
        )


class EightBitNet:
    """Mirrors `CompactNet.forward`, given the codes of each layer's input and of its output before any sum."""

    def __init__(self, net: CompactNet, inputs: dict[nn.Module, Code], outputs: dict[nn.Module, Code]) -> None:
        def conv(layer: nn.Module, reader: nn.Module | None = None) -> _Conv:
            return _Conv(layer, inputs[layer], inputs[reader] if reader else outputs[layer])  # type: ignore[arg-type]

        self.stem, self.to_middle = conv(net.stem, net.to_middle), conv(net.to_middle, net.middle)
        self.middle, self.to_coarse = conv(net.middle, net.to_coarse), conv(net.to_coarse, net.coarse[0])
        self.coarse = [conv(net.coarse[each], None if each % 2 else net.coarse[each + 1]) for each in range(4)]
        self.from_coarse, self.middle_up = conv(net.from_coarse), conv(net.middle_up, net.from_middle)
        self.from_middle, self.fine_up = conv(net.from_middle), conv(net.fine_up, net.head)
        self.head = conv(net.head)

    def __call__(self, folded: Tensor) -> Tensor:
        """Logits, from images that went through `to_bytes` and `fold`."""
        fine = self.stem(folded)
        middle = self.middle(self.to_middle(fine))
        coarse = self.to_coarse(middle)
        for first, second, reader in self.coarse[:3], [*self.coarse[2:], self.from_coarse]:
            _add(coarse, first.takes, second(first(coarse)), second.gives, reader.takes)
        _add(middle, self.middle.gives, self.from_coarse(coarse), self.from_coarse.gives, self.middle_up.takes)
        middle = self.middle_up(middle)
        _add(fine, self.stem.gives, self.from_middle(middle), self.from_middle.gives, self.fine_up.takes)
        return corners_to_pixels(self.head(self.fine_up(fine)))


def to_bytes(images: Tensor) -> Tensor:
    return (images / IMAGE.step).round_().clamp_(0, 255).to(torch.uint8)


@torch.inference_mode()
def in_eight_bits(net: CompactNet, channels: int) -> EightBitNet | None:
    """None where the processor gains nothing, or the weights do not bear the rounding."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return None
    inputs, outputs = {}, {}

    def watch(layer: nn.Module, taken: tuple[Tensor], given: Tensor) -> None:
        inputs[layer], outputs[layer] = Code.of(*taken), Code.of(given)

    hooks = [layer.register_forward_hook(watch) for layer in net.modules() if isinstance(layer, TurningConv)]
    card = _test_card(channels)
    exact = net(card).sigmoid()
    for hook in hooks:
        hook.remove()
    quick = EightBitNet(net, inputs | {net.stem: IMAGE}, outputs | {net.head: FLOAT})
    error = (quick(fold(to_bytes(card))).sigmoid() - exact)[exact > 0.1].square().mean().sqrt()
    return quick if error < LARGEST_ERROR else None


def _test_card(channels: int, side: int = 96) -> Tensor:
    """Winding lines of several widths: level and slanting, smooth and striped, from faint to the brightest."""
    random = np.random.default_rng(0)

    def clouds(cells: int) -> Tensor:
        coarse = torch.from_numpy(random.standard_normal((4, 1, cells, cells), np.float32))
        return functional.interpolate(coarse, side, mode="bicubic")

    slants = torch.outer(torch.tensor([0, 0.4, 0, 0.4]), torch.linspace(-1, 1, channels))
    field = clouds(5) + slants[..., None, None]
    distance = field / torch.hypot(*torch.gradient(field, dim=(2, 3)))
    lines = torch.exp(-((distance / (1.8 + 0.6 * clouds(3).clamp(-1.5, 3))) ** 2))
    lines[2:] *= (torch.arange(side) * math.pi / 8).sin() ** 4
    noise = torch.from_numpy(random.random(lines.shape, np.float32))
    return (lines * torch.exp(0.5 + clouds(4)) + 0.03 * noise).clamp(0, CEILING).sqrt()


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
