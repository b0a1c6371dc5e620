"""The network that reads fiber width and striation period off an image."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.nn.compact import TURNS, TurningConv


class ScaleNet(nn.Module):
    """(n, 1, h, w) to logits (n, 4, 1, 1); `filters.scale` says what the four mean.

    Each part of the image votes with a weight of its own choosing, so empty parts do not count.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [
                TurningConv(1, 16, 6, 2, first=True),
                TurningConv(16, 32, 4, 2),
                TurningConv(32, 48, 4, 2),
                TurningConv(48, 64, 4, 2),
                TurningConv(64, 64, 3),
            ]
        )
        self.mix = nn.Conv2d(64 // TURNS * 2, 64, 1)
        self.votes = nn.Conv2d(64, 5, 1)

    def forward(self, images: Tensor) -> Tensor:
        features = images - functional.adaptive_avg_pool2d(images, 1)
        for layer in self.layers:
            features = layer(features).relu_()
        turns = features.unflatten(1, (-1, TURNS))
        votes = self.votes(self.mix(torch.cat([turns.mean(2), turns.amax(2)], 1)).relu_()).float().flatten(2)
        return (votes[:, 1:] * votes[:, :1].softmax(2)).sum(2)[..., None, None]
