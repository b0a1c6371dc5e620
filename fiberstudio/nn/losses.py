"""Losses of (logits, target, weight). Targets may be soft; a pixel of weight 0 has no effect."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

_CREST = 0.8
"""A ridge target is above this within about a pixel of the centerline."""


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    each = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (each * weight).sum() / weight.expand_as(each).sum().clamp(min=1)


def dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """With squares in the denominator (Milletari et al. 2016), so that a soft target is its own best prediction."""
    probability = logits.sigmoid()
    overlap = (weight * probability * target).sum()
    return 1 - (2 * overlap + 1) / ((weight * (probability.square() + target.square())).sum() + 1)


def skeleton_recall(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The share of the true centerline that is missed (Kirchhoff et al. 2024): a gap costs its whole length."""
    crest = weight * (target > _CREST)
    return (crest * (target - logits.sigmoid()).relu()).sum() / crest.sum().clamp(min=1)


def bce_dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return cross_entropy(logits, target, weight) + dice(logits, target, weight)


def continuity(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """For refiners, which would otherwise do best by deleting whatever is doubtful."""
    return bce_dice(logits, target, weight) + 0.3 * skeleton_recall(logits, target, weight)
