"""U-Net (Ronneberger et al. 2015) and Attention U-Net (Oktay et al. 2018), as the thesis uses them."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _normalised_conv(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)]


def _double_conv(inputs: int, middle: int, outputs: int) -> nn.Sequential:
    first, second = _normalised_conv(inputs, middle, 3), _normalised_conv(middle, outputs, 3)
    return nn.Sequential(*first, nn.ReLU(inplace=True), *second, nn.ReLU(inplace=True))


def expect_background(head: nn.Conv2d) -> None:
    """Fibers are rare, so a new network starts from "no" rather than spend its first steps on learning that."""
    assert head.bias is not None
    nn.init.constant_(head.bias, -2.5)


class AttentionGate(nn.Module):
    """Additive attention: each pixel of the skip is scaled by sigmoid(psi(relu(W_x skip + W_g gating)))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_skip = nn.Sequential(*_normalised_conv(channels, channels // 2, 1))
        self.from_gating = nn.Sequential(*_normalised_conv(channels, channels // 2, 1))
        self.psi = nn.Sequential(nn.ReLU(inplace=True), *_normalised_conv(channels // 2, 1, 1), nn.Sigmoid())

    def forward(self, skip: Tensor, gating: Tensor) -> Tensor:
        return skip * self.psi(self.from_skip(skip) + self.from_gating(gating))


class UNet(nn.Module):
    """`width` filters, doubling at each of `depth` poolings but the last, and bilinear upsampling. Returns logits."""

    def __init__(
        self, in_channels: int = 1, out_channels: int = 1, width: int = 64, depth: int = 4, attention: bool = False
    ) -> None:
        super().__init__()
        if not (1 <= depth <= 6 and width >= 2 and width << depth <= 2048):
            raise ValueError("a U-Net has 1 to 6 poolings and 2 to 1024 filters a layer")
        self.multiple = 2**depth
        self.margin = 7 * 2**depth
        widths = [width << level for level in range(depth)]
        down = zip([in_channels, *widths], [*widths, widths[-1]], strict=True)
        self.encoder = nn.ModuleList(_double_conv(inputs, outputs, outputs) for inputs, outputs in down)
        self.gates = nn.ModuleList(AttentionGate(skip) for skip in reversed(widths) if attention)
        self.decoder = nn.ModuleList(_double_conv(2 * skip, skip, max(skip // 2, width)) for skip in reversed(widths))
        self.head = nn.Conv2d(width, out_channels, 1)
        expect_background(self.head)

    def forward(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for stage in self.encoder:
            skips.append(stage(functional.max_pool2d(skips[-1], 2) if skips else images))
        features = skips.pop()
        for level, stage in enumerate(self.decoder):
            features = functional.interpolate(features, scale_factor=2, mode="bilinear")
            skip = self.gates[level](skips.pop(), features) if self.gates else skips.pop()
            features = stage(torch.cat([skip, features], 1))
        return self.head(features)
