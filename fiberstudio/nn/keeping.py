"""Fine-tuning without forgetting: where labels say nothing new, the network is held to its former answers.

That is learning without forgetting (Li and Hoiem, 2016).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import COS, FIELD_CELL, SHARES, SIN, TERRITORY
from fiberstudio.nn.field_net import FieldNet, centerline_of
from fiberstudio.nn.losses import Loss, centerline_and_field
from fiberstudio.nn.patches import DENIED

PROBABILITIES = slice(FIELD_CELL**2 + SHARES.stop)
"""The channels of a field network's answer that are logits, and of its target that are probabilities."""

_LABEL_WEIGHT = 4.0
"""Of a labelled pixel, against one that is held to its former answer."""
_FIBER_WEIGHT = 2.0
"""Of a held pixel that was a fiber. Those are few, and deletions would outvote them."""
_SAME_RIDGE = 5
"""Pixels across. A trace this near a ridge that the network drew confirms it."""
_SOME_MUSCLE = 0.1
"""Denying muscle where there was less would only make the network doubt it everywhere."""
_ALONG = 0.5
"""The cosine of twice the angle up to which a trace runs along a sheet: 30 degrees."""


@contextmanager
def keeping(module: nn.Module, loss: Loss, *, unlabelled: bool = False) -> Iterator[Loss]:
    """`loss`, plus the distance from what the module gave before: in its field, and in patches with no label.

    With `unlabelled`, at all pixels of weight 0.
    """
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
        known = weight.clamp(max=1)
        if not module.training:
            return loss(logits, target, known)
        before, now = answers.pop("before"), answers.pop("now")
        news, of_field = known, logits.new_zeros(())
        if has_field:
            field = before[:, FIELD_CELL**2 :]
            along, across = _traces_in_sheets(field, target * known)
            no_muscle = functional.avg_pool2d((weight == DENIED).float(), FIELD_CELL) >= 0.5
            no_muscle &= field[:, TERRITORY, None].sigmoid() > _SOME_MUSCLE
            of_field = _field_distance(now[:, FIELD_CELL**2 :], field, no_muscle | (across & unlabelled))
            news = known * ~functional.interpolate(along.float(), scale_factor=FIELD_CELL).bool()
        former = centerline(before).sigmoid()
        if not unlabelled:
            rehearsed = known.amax((1, 2, 3), keepdim=True) == 0
            return loss(logits, torch.where(rehearsed, former, target), known + rehearsed) + of_field
        target = torch.lerp(former, target, news * ~_confirmed(former, target * known))
        weight = torch.lerp(1 + (_FIBER_WEIGHT - 1) * former, known * _LABEL_WEIGHT, known)
        return loss(logits, target, weight) + of_field

    try:
        with module.register_forward_pre_hook(ask_teacher), module.register_forward_hook(take_answer):
            yield with_former
    finally:
        _give_field(module, False)


@contextmanager
def context_only(module: nn.Module) -> Iterator[None]:
    """Only the layers that judge a place by its surroundings learn, and those that give the field.

    The others find and draw ridges. A few corrections would bend them to one image, and cost fibers in the next.
    """
    fixed: set[nn.Parameter] = set()
    if isinstance(module, FieldNet):
        context = module.to_deep, module.deep, module.from_deep, module.coarse_up, module.from_coarse
        learning = nn.ModuleList([*context, module.describe, module.describe_coarse, module.field])
        fixed = set(module.parameters()) - set(learning.parameters())
    for parameter in fixed:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in fixed:
            parameter.requires_grad_(True)


@torch.no_grad()
def former_answer(model: FieldNet, folded: np.ndarray) -> np.ndarray:
    """For one input of (h, w, channels) bytes, as a target of `centerline_and_field`."""
    answer = model(torch.from_numpy(folded[None]).permute(0, 3, 1, 2) / BYTES_PER_UNIT)[0]
    answer[PROBABILITIES].sigmoid_()
    return np.asarray(answer.numpy())


def with_held(count: int, hold: float, *batch: Tensor) -> Tensor:
    """`centerline_and_field`, where the last `count` examples together weigh `hold` times as much as the others."""
    corrected, held = zip(*(each.tensor_split([-count]) for each in batch), strict=True)
    return centerline_and_field(*corrected) + hold * centerline_and_field(*held)


def _give_field(module: nn.Module, gives: bool) -> None:
    if isinstance(module, FieldNet):
        module.gives_field = gives


def _confirmed(former: Tensor, traces: Tensor) -> Tensor:
    """Around the traces that the network found already. Learning those would only make it bolder everywhere."""

    def highest(values: Tensor, side: int) -> Tensor:
        # Torch's own pooling is slow with one channel.
        padded = functional.pad(values, [side // 2] * 4)
        return padded.unfold(2, side, 1).amax(-1).unfold(3, side, 1).amax(-1)

    agreed = (traces > 0.5) & (highest(former, _SAME_RIDGE) > 0.5)
    return highest(agreed.float(), _SAME_RIDGE + 2) > 0


def _traces_in_sheets(field: Tensor, traces: Tensor) -> tuple[Tensor, Tensor]:
    """The cells of muscle where a trace runs along the myofibrils, and those where it runs across them."""
    down, right = torch.gradient(traces, dim=(2, 3))
    # The structure tensor: its doubled angle is that of the trace, as the field gives its own.
    tensor = torch.cat([down.square() - right.square(), -2 * down * right], 1)
    direction = functional.avg_pool2d(tensor, 3 * FIELD_CELL, FIELD_CELL, FIELD_CELL)
    agreement = functional.cosine_similarity(direction, field[:, COS : SIN + 1])[:, None]
    in_sheet = (direction.norm(dim=1, keepdim=True) > 1e-3) & (field[:, TERRITORY, None] > 0)
    return in_sheet & (agreement >= _ALONG), in_sheet & (agreement < _ALONG)


def _field_distance(now: Tensor, before: Tensor, no_muscle: Tensor) -> Tensor:
    shares = before[:, SHARES].sigmoid() * ~no_muscle
    weight = 1 + (_LABEL_WEIGHT - 1) * torch.maximum(shares, no_muscle)
    rest = (now - before)[:, SHARES.stop :].abs().sum(1) * shares[:, TERRITORY]
    return functional.binary_cross_entropy_with_logits(now[:, SHARES], shares, weight) + rest.mean()
