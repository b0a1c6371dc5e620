"""Fine-tuning on centerlines alone, without forgetting the field that shares the same layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from fiberstudio.core.field import FIELD_CELL, SHARES, TERRITORY
from fiberstudio.nn.field_net import FieldNet, centerline_of
from fiberstudio.nn.losses import Loss


@contextmanager
def keeping_the_field(module: nn.Module, loss: Loss) -> Iterator[Loss]:
    """`loss`, plus the distance of the module's field from the one that it gave before (Li and Hoiem, 2016)."""
    if not isinstance(module, FieldNet):
        yield loss
        return
    teacher, fields = deepcopy(module).eval(), {}
    teacher.gives_field = True

    def ask_teacher(_: nn.Module, inputs: tuple[Tensor]) -> None:
        if module.training:
            with torch.no_grad():
                fields["before"] = teacher.to(inputs[0].device)(inputs[0])[:, FIELD_CELL**2 :].float()

    def take_field(_: nn.Module, inputs: tuple[Tensor], answer: Tensor) -> Tensor:
        fields["now"] = answer[:, FIELD_CELL**2 :].float()
        return centerline_of(answer)

    def with_field(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        if not module.training:
            return loss(logits, target, weight)
        before, now = fields.pop("before"), fields.pop("now")
        shares = nn.functional.binary_cross_entropy_with_logits(now[:, SHARES], before[:, SHARES].sigmoid())
        rest = (now - before)[:, SHARES.stop :].abs().sum(1) * before[:, TERRITORY].sigmoid()
        return loss(logits, target, weight) + shares + rest.mean()

    module.gives_field = True
    try:
        with module.register_forward_pre_hook(ask_teacher), module.register_forward_hook(take_field):
            yield with_field
    finally:
        module.gives_field = False
