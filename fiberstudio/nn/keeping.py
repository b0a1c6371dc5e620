"""Fine-tuning without forgetting: where labels say nothing, the network is held to its former answers.

That is learning without forgetting (Li and Hoiem, 2016).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from fiberstudio.core.field import FIELD_CELL, SHARES, TERRITORY
from fiberstudio.nn.field_net import FieldNet, centerline_of
from fiberstudio.nn.losses import Loss

_LABEL_WEIGHT = 4.0
"""Of a labelled pixel, against one that is held to its former answer."""


@contextmanager
def keeping(module: nn.Module, loss: Loss, *, unlabelled: bool = False) -> Iterator[Loss]:
    """`loss`, plus the distance from what the module gave before: in its field, and if asked at pixels of weight 0."""
    has_field = isinstance(module, FieldNet)
    if not (has_field or unlabelled):
        yield loss
        return
    _give_field(module, True)
    teacher, answers = deepcopy(module).eval(), {}

    def centerline(answer: Tensor) -> Tensor:
        return centerline_of(answer) if has_field else answer

    def ask_teacher(_: nn.Module, inputs: tuple[Tensor]) -> None:
        if module.training:
            with torch.no_grad():
                answers["before"] = teacher.to(inputs[0].device)(inputs[0]).float()

    def take_answer(_: nn.Module, inputs: tuple[Tensor], answer: Tensor) -> Tensor:
        answers["now"] = answer.float()
        return centerline(answer)

    def with_former(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        if not module.training:
            return loss(logits, target, weight)
        before, now = answers.pop("before"), answers.pop("now")
        if unlabelled:
            # One loss over both: Dice on deletions alone would be best served by finding nothing anywhere.
            target = torch.lerp(centerline(before).sigmoid(), target, weight)
            weight = 1 + (_LABEL_WEIGHT - 1) * weight
        total = loss(logits, target, weight)
        return total + _field_distance(now[:, FIELD_CELL**2 :], before[:, FIELD_CELL**2 :]) if has_field else total

    try:
        with module.register_forward_pre_hook(ask_teacher), module.register_forward_hook(take_answer):
            yield with_former
    finally:
        _give_field(module, False)


def _give_field(module: nn.Module, gives: bool) -> None:
    if isinstance(module, FieldNet):
        module.gives_field = gives


def _field_distance(now: Tensor, before: Tensor) -> Tensor:
    shares = nn.functional.binary_cross_entropy_with_logits(now[:, SHARES], before[:, SHARES].sigmoid())
    rest = (now - before)[:, SHARES.stop :].abs().sum(1) * before[:, TERRITORY].sigmoid()
    return shares + rest.mean()
