"""The optimizers of a training run, and their learning rate over time."""

import torch
from torch import nn, optim

from fiberstudio.core.fitting import FitSettings
from fiberstudio.nn.muon import Muon

_WARM_UP = 0.03
_DECAY = 0.6
"""The last share of the budget, over which the rate falls to 0."""


def make_optimizers(module: nn.Module, settings: FitSettings, half: torch.dtype | None) -> list[optim.Optimizer]:
    """Each parameter group has a `share` of the learning rate. A frozen encoder is in none.

    `half` is the 16-bit type that the device computes natively, if any.
    """
    in_encoder = set(getattr(module, "encoder", nn.Identity()).parameters())
    for parameter in in_encoder:
        parameter.requires_grad_(settings.encoder_rate > 0)

    def groups(parameters: list[nn.Parameter]) -> list[dict]:
        encoder = {"params": [each for each in parameters if each in in_encoder], "share": settings.encoder_rate}
        rest = {"params": [each for each in parameters if each not in in_encoder], "share": 1.0}
        return [group for group in (encoder, rest) if group["params"]]

    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if settings.optimizer == "adam":
        return [optim.Adam(groups(trained))]
    if settings.optimizer == "adamax":
        return [optim.Adamax(groups(trained))]
    for_muon = {each for each in trained if settings.optimizer == "muon" and each.ndim == 2}
    optimizers: list[optim.Optimizer] = []
    if matrices := groups([each for each in trained if each in for_muon]):
        # Small gradients would underflow in float16.
        precision = torch.bfloat16 if half == torch.bfloat16 else torch.float32
        optimizers.append(Muon(matrices, settings.weight_decay, precision))
    if others := groups([each for each in trained if each not in for_muon]):
        optimizers.append(optim.AdamW(others, betas=(0.9, 0.99), weight_decay=settings.weight_decay))
    return optimizers


def learning_rate(settings: FitSettings, spent: float, epoch: int) -> float:
    """`spent` is the share of the budget that is used up."""
    if settings.schedule == "constant":
        return settings.learning_rate
    if settings.schedule == "step":
        return settings.learning_rate * 0.1 ** (epoch // 20)
    return settings.learning_rate * max(0.0, min(0.05 + spent / _WARM_UP, 1.0, (1 - spent) / _DECAY))
