"""Losses of (logits, target, weight). Targets may be soft; a pixel of weight 0 has no effect."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from fiberstudio.core.field import COS, FIELD_CHANNELS, PERIOD, SHARES, SIN, WIDTH

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

_CREST = 0.8
"""A ridge target is above this within about a pixel of the centerline."""
_BRIER_WEIGHT = 12


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    each = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (each * weight).sum() / weight.expand_as(each).sum().clamp(min=1)


def brier(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    each = (logits.sigmoid() - target).square()
    return (each * weight).sum() / weight.expand_as(each).sum().clamp(min=1)


def dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """With squares in the denominator (Milletari et al. 2016), which suits soft targets."""
    probability = logits.sigmoid()
    overlap = (weight * probability * target).sum()
    return 1 - (2 * overlap + 1) / ((weight * (probability.square() + target.square())).sum() + 1)


def skeleton_recall(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The share of the true centerline that is missed (Kirchhoff et al. 2024): a gap costs its whole length."""
    crest = weight * (target > _CREST)
    return (crest * (target - logits.sigmoid()).relu()).sum() / crest.sum().clamp(min=1)


def bce_dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return cross_entropy(logits, target, weight) + dice(logits, target, weight)


def bce_brier(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Its best answer is the target itself. That of Dice is the target over the score reached, which is bolder."""
    return cross_entropy(logits, target, weight) + _BRIER_WEIGHT * brier(logits, target, weight)


def continuity(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """For refiners, which would otherwise do best by deleting whatever is doubtful."""
    return bce_dice(logits, target, weight) + 0.3 * skeleton_recall(logits, target, weight)


def centerline_and_field(answer: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """For `FieldNet.gives_field`. `weight` has one channel for the centerline, then one for each of the field's."""
    pixels = answer.shape[1] - FIELD_CHANNELS
    field, true, known = answer[:, pixels:], target[:, pixels:], weight[:, 1:]

    def distance(first: int, last: int) -> Tensor:
        # Not squared: where two directions are possible, the answer is the likelier one and not their mean.
        squares = (field[:, first : last + 1] - true[:, first : last + 1]).square().sum(1)
        return ((squares + 3e-4).sqrt() * known[:, first]).mean()

    return (
        # Dice would flatten crests, and merge neighbours.
        bce_brier(answer[:, :pixels], target[:, :pixels], weight[:, :1])
        + 2.5 * cross_entropy(field[:, SHARES], true[:, SHARES], known[:, SHARES])
        + 2 * distance(COS, SIN)
        + 2 * distance(PERIOD, PERIOD)
        + distance(WIDTH, WIDTH)
    )
