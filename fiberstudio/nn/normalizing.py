"""Batch normalization while the field network learns from scratch. It is folded into the weights afterwards."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.nn.equivariant import GroupConv
from fiberstudio.nn.field_net import FieldNet

_MOMENTUM = 0.02
_EPSILON = 1e-5
_ADDED = 0.5
"""The size of what a layer adds to other features."""


class BatchNorms:
    """The running statistics are buffers of the layers, so that a checkpoint has them. A trained network gets none."""

    def __init__(self, net: FieldNet, *, from_scratch: bool = True) -> None:
        plain = net.to_middle, net.middle, net.to_coarse, net.coarse[0], net.to_deep, net.deep[0]
        self._sizes: dict[nn.Module, float] = dict.fromkeys((*plain, net.coarse_up, net.middle_up, net.describe), 1.0)
        added = net.coarse[1], net.deep[1], net.from_deep, net.from_coarse, net.describe_coarse
        self._sizes |= dict.fromkeys(added, _ADDED)
        if not from_scratch:
            self._sizes.clear()
        self._layers = [layer for layer in net.modules() if isinstance(layer, GroupConv)]
        self.frozen = False
        """Whether the running statistics stand in for each batch's, as they will in use."""
        self._hooks = []
        for layer in (layer for layer in self._layers if layer in self._sizes):
            layer.register_buffer("moments", torch.stack([torch.zeros_like(layer.bias), torch.ones_like(layer.bias)]))
            self._hooks.append(layer.register_forward_hook(partial(self._normalized, layer)))

    def _normalized(self, layer: GroupConv, _: nn.Module, __: tuple[Tensor], answer: Tensor) -> Tensor:
        mean, variance = layer.get_buffer("moments")
        if not (learns := layer.training and not self.frozen):
            mean, variance = layer.tied(mean), layer.tied(variance)
        size = torch.full_like(mean, self._sizes[layer])
        return functional.batch_norm(answer, mean, variance, size, layer.tied(layer.bias), learns, _MOMENTUM, _EPSILON)

    @torch.no_grad()
    def fold(self) -> None:
        """Leave a plain network that gives the same answers."""
        for hook in self._hooks:
            hook.remove()
        for layer in self._layers:
            weight, bias = layer.kernel()
            if layer in self._sizes:
                mean, variance = map(layer.tied, layer.get_buffer("moments"))
                gain = self._sizes[layer] / (variance + _EPSILON).sqrt()
                weight, bias = weight * gain[:, None], bias + (bias - mean) * gain
                del layer.moments
            layer.weight.copy_(weight)
            layer.bias.copy_(bias)
