"""The Muon optimizer (Jordan et al. 2024), which steps along the orthogonalized momentum of each weight matrix.

torch's own always works in bfloat16. Most processors emulate that, and a training step then takes three times as long.
"""

import math
from typing import Any

import torch
from torch import Tensor, optim

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315
"""Five rounds of this odd polynomial bring all but the smallest singular values near 1."""
_ROUNDS = 5
_ADAMW_STEP = 0.2
"""The root mean square of AdamW's steps. With it one learning rate serves both (Liu et al. 2025)."""


class Muon(optim.Optimizer):
    def __init__(self, groups: list[dict], weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in (each for each in group["params"] if each.grad is not None):
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                direction = _orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM).to(self._precision))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * _ADAMW_STEP * math.sqrt(max(matrix.shape)))


def _orthogonalized(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iteration, on the smaller of the two Gram matrices."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
