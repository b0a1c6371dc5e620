"""The field network's first layer as whole numbers whose sums stay right.

Its input is bright throughout, one plane is constant, and a single image fills all the others alike. So the errors of
plain rounding would add up, and move the answer more than those of all later layers together.
"""

import torch
from torch import Tensor

from fiberstudio.core.field import INPUTS

_SHIFTS = torch.linspace(-0.5, 0.5, 65)[1:-1]
_FINEST = 2.0**-10
"""Multiples of this add up exactly, in whatever order."""
_PLANES, _TAPS = (1,), (2, 3, 4)


def rounded_stem(weights: Tensor, largest: int) -> Tensor:
    """Folded (outputs, 4 x INPUTS, 3, 3), none of them beyond `largest`."""
    planes = (weights / _FINEST).round().unflatten(1, (INPUTS, -1)) * _FINEST
    slices, constant = planes[:, :-1], planes[:, -1]
    together = slices.sum(_PLANES, keepdim=True)
    together = _with_sums(together, _TAPS, together.sum(_TAPS, keepdim=True))
    whole = constant.round()
    # The middle never lies beyond an image, so on a constant plane it needs no symmetry.
    whole[:, 0, 1, 1] += (constant - whole).sum((1, 2, 3)).round()
    return torch.cat([_with_sums(slices, _PLANES, together).flatten(1, 2), whole.clamp(-largest, largest)], 1)


def _with_sums(values: Tensor, axes: tuple[int, ...], sums: Tensor) -> Tensor:
    """Rounded up from the fraction that comes nearest to these sums. Equal values stay equal, so symmetry holds."""
    ways = (values[..., None] + _SHIFTS).round()
    misses = (ways.sum(axes, keepdim=True) - sums[..., None]).abs() + _FINEST * _SHIFTS.abs()
    return ways.take_along_dim(misses.argmin(-1, keepdim=True), -1)[..., 0]
