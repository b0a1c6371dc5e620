"""The loss of the light-field networks, in which a small object counts as much as a large one."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.nn.losses import cross_entropy, dice

_CELL = 8
"""A window is two cells a side, and windows overlap by one."""
_FEWEST_WINDOWS = 4
_EASY = 0.02
"""An example's loss below which it gains no further weight."""


def _window_sums(values: Tensor) -> Tensor:
    """(n, planes, h, w), each side 1 or a multiple of the cell, to (n, windows)."""
    cells = [min(side, _CELL) for side in values.shape[1:]]
    sides = [part for side, cell in zip(values.shape[1:], cells, strict=True) for part in (side // cell, cell)]
    sums = values.reshape(len(values), 1, *sides).sum((3, 5, 7))
    return functional.avg_pool3d(sums, [min(side, 2) for side in sums.shape[2:]], 1, divisor_override=1).flatten(1)


def windowed_dice(logits: Tensor, target: Tensor) -> Tensor:
    """For each example, the Dice loss of small windows, summed and divided by the number that hold an object.

    Over a whole batch, Dice hardly notices a particle beside a cell, and networks then draw particles too small.
    """
    probability = logits.sigmoid()
    floor = math.sqrt(math.prod(min(side, 2 * _CELL) for side in target.shape[1:])) / 2
    true = _window_sums(target)
    losses = _window_sums((probability - target).square()) / (_window_sums(probability.square()) + true + floor)
    return losses.sum(1) / ((true / (true + floor)).sum(1) + _FEWEST_WINDOWS)


def every_object(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    # The root keeps hopelessly noisy scenes from drowning out those in which a voxel can be gained.
    local = torch.sqrt(windowed_dice(logits, target) + _EASY).mean()
    return 2 * cross_entropy(logits, target, weight) + dice(logits, target, weight) + local
