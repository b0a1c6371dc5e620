"""The compact networks rounded to 8-bit integers.

The sums are exact, so every device gives the same answer, a turned image the turned answer, and a tile the same
answer as the whole.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fiberstudio.core.contrast import BYTES_PER_UNIT, CEILING
from fiberstudio.nn.calibration_image import calibration_images
from fiberstudio.nn.compact import CompactNet, Floats, fold
from fiberstudio.nn.equivariant import GroupConv
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.integer_layers import Engine, Factors, IntegerConv, engine_for
from fiberstudio.nn.whole_weights import rounded_stem

LARGEST_WEIGHT = 63
"""AVX2 adds two products in 16 bits, which a full byte would overflow."""
KEPT_RANGE, KEPT_COARSE_RANGE = 1.3, 2.2
"""Of what a layer reaches on the calibration images. Solid muscle drives the coarse layers far beyond that, and
clipping them would turn its direction."""
_COARSE_SIDE = 12
"""Cells along a calibration image."""
LARGEST_ERROR = 0.04
"""Root mean square, of the probabilities on the ridges of the median image. In any one, a model may be torn between
stripes and fibers, and the least change then tips it."""
_GAIN_UNIT, _LAST_GAIN_UNIT = 2.0**-14, 2.0**-18
"""Whole multiples of these are exact in a 32-bit float: up to 1024 for what becomes a byte, and to 64 for a logit."""
_OFFSET_UNIT, _LAST_OFFSET_UNIT = 2.0**-3, 2.0**-8
_RANGES_AN_OCTAVE = 16
"""Ranges and offsets are rounded coarsely, so that the last bits of a computer's floats do not reach them."""


class Code(NamedTuple):
    """A byte stands for (byte - zero) x step. A code whose zero is 0 rectifies what is put into it."""

    step: float
    zero: int = 0

    @classmethod
    def of(cls, values: Tensor) -> "Code":
        kept = KEPT_COARSE_RANGE if values.shape[-1] <= _COARSE_SIDE else KEPT_RANGE
        low, high = min(kept * float(values.min()), 0), max(kept * float(values.max()), 1e-6)
        span = 2 ** (round(math.log2(high - low) * _RANGES_AN_OCTAVE) / _RANGES_AN_OCTAVE)
        return cls(span / 255, round(-255 * low / (high - low)))


COMPRESSED = Code(math.sqrt(CEILING) / 255)
EQUALIZED = Code(1 / BYTES_PER_UNIT)
FLOAT = Code(1.0)


class Coded(NamedTuple):
    values: Tensor
    code: Code


class Rounding:
    """Runs a network's `wiring` on the calibration images, in floats, and rounds each layer for the range it has."""

    def __init__(self, net: CompactNet | FieldNet, images: Tensor) -> None:
        self.net = net
        self.convs: dict[nn.Module, IntegerConv] = {}
        self.sums: dict[nn.Module, Factors] = {}
        self.exact_logits = net.pixels(net.wiring(self, Coded(images, code_of(net)))[0])

    def conv(self, layer: nn.Module, features: Coded) -> Coded:
        return self._coded(layer, features, Floats.conv(layer, features.values))

    def add(self, onto: Coded, layer: nn.Module, features: Coded, *, rectify: bool = False) -> Coded:
        other = self._coded(layer, features, layer(features.values))
        total = Floats.add(onto.values, nn.Identity(), other.values, rectify=rectify)
        code = Code.of(total)
        own, theirs = (round(each.code.step / code.step / _GAIN_UNIT) * _GAIN_UNIT for each in (onto, other))
        self.sums[layer] = own, theirs, code.zero + 0.5 - own * onto.code.zero - theirs * other.code.zero
        return Coded(total, code)

    def head(self, layer: nn.Module, features: Coded) -> Tensor:
        self.convs[layer] = _rounded(layer, features, FLOAT)
        return Floats.head(layer, features.values)

    def _coded(self, layer: nn.Module, features: Coded, answer: Tensor) -> Coded:
        code = Code.of(answer)
        self.convs[layer] = _rounded(layer, features, code)
        return Coded(answer, code)


def _rounded(layer: nn.Module, example: Coded, gives: Code) -> IntegerConv:
    weight, bias, stride, padding = layer.fast_kernel()  # type: ignore[operator]
    gain_unit, offset_unit = (_LAST_GAIN_UNIT, _LAST_OFFSET_UNIT) if gives is FLOAT else (_GAIN_UNIT, _OFFSET_UNIT)
    weight = weight * (example.code.step / gives.step)
    gains = (weight.abs().amax((1, 2, 3)) / (LARGEST_WEIGHT * gain_unit)).ceil().clamp(min=1) * gain_unit
    units = weight / gains[:, None, None, None]
    whole = rounded_stem(units, LARGEST_WEIGHT) if example.code is EQUALIZED else units.round()
    offsets = bias / gives.step
    if isinstance(layer, GroupConv):
        # Rounding shifts a filter's mean answer, and the offset takes that back (Nagel et al., 2019).
        inputs = example.values if example.values.shape[1] == weight.shape[1] else fold(example.values)
        lost = (weight - whole * gains[:, None, None, None]).sum((2, 3))
        offsets = offsets + layer.tied(lost @ inputs.mean((0, 2, 3)) / example.code.step)
    offsets = (offsets / offset_unit).round() * offset_unit + gives.zero
    weights = whole.to(torch.int8).contiguous()
    return IntegerConv(weights, gains, offsets, example.code.zero, stride, padding, gives is FLOAT)


class Bytes:
    """The steps of a network's `wiring`, from folded bytes on."""

    def __init__(self, rounding: Rounding, engine: Engine) -> None:
        self._net, self._sums, self._engine = rounding.net, rounding.sums, engine
        self._convs = {layer: engine.conv(rounded) for layer, rounded in rounding.convs.items()}

    def __call__(self, folded: Tensor) -> Tensor:
        """The centerline's logits."""
        return self._net.pixels(self.outputs(folded)[0])

    def outputs(self, folded: Tensor) -> tuple[Tensor, ...]:
        return self._net.wiring(self, folded)

    def conv(self, layer: nn.Module, features: Tensor) -> Tensor:
        return self._convs[layer](features)

    head = conv

    def add(self, onto: Tensor, layer: nn.Module, features: Tensor, *, rectify: bool = False) -> Tensor:
        """The sum's code does the rectifying."""
        return self._engine.add(onto, self.conv(layer, features), self._sums[layer])


def to_bytes(images: Tensor, code: Code) -> Tensor:
    return (images / code.step).round_().clamp_(0, 255).to(torch.uint8)


def code_of(net: nn.Module) -> Code:
    """Of the network's input."""
    return EQUALIZED if isinstance(net, FieldNet) else COMPRESSED


@torch.inference_mode()
def in_eight_bits(net: CompactNet | FieldNet, channels: int, device: str = "cpu") -> Bytes | None:
    """None if the weights do not bear the rounding. `net` is on the processor."""
    images = calibration_images(channels, for_field=isinstance(net, FieldNet))
    rounding = Rounding(net, images)
    rounded = Bytes(rounding, engine_for(device))
    found, exact = rounded(fold(to_bytes(images, code_of(net))).to(device)).cpu(), rounding.exact_logits.sigmoid()
    on_ridges = exact > 0.1
    errors = ((found.sigmoid() - exact).square() * on_ridges).sum((1, 2, 3)) / on_ridges.sum((1, 2, 3))
    return rounded if errors.sqrt().nanquantile(0.5) < LARGEST_ERROR else None
