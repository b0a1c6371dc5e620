"""The shipped network: a U-Net that draws centerlines and describes muscle as a field, favouring no direction."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fiberstudio.core.field import COS, FIELD_CELL, INPUTS, SHARES
from fiberstudio.nn.compact import Floats
from fiberstudio.nn.equivariant import (
    CORNERS,
    DOUBLE_ANGLE,
    REGULAR,
    SCALAR,
    SIDES,
    GroupConv,
    Representation,
    direct_sum,
)


def _channels(regular: int, sides: int, corners: int, scalars: int) -> Representation:
    return direct_sum([REGULAR] * regular + [SIDES] * sides + [CORNERS] * corners + [SCALAR] * scalars)


class FieldNet(nn.Module):
    """(n, 8, h, w), as `core.field.input_planes` lists them, to centerline logits (n, 1, h, w).

    With `gives_field` the answer is on the field's cells: the logits of a cell's 16 pixels, then the field's channels.
    The input may come already folded.
    """

    multiple = 16
    margin = 80
    """No output depends on a pixel further away from its 16 x 16 cell."""
    gives_field = False

    def __init__(self) -> None:
        super().__init__()
        fine, middle = _channels(1, 2, 2, 8), _channels(3, 2, 2, 8)
        coarse, deep, last = _channels(8, 2, 2, 16), _channels(14, 4, 4, 16), _channels(1, 0, 2, 0)
        self.stem = GroupConv(_channels(0, 0, 0, INPUTS), fine, 6, 2)
        self.to_middle, self.middle = GroupConv(fine, middle, 2, 2), GroupConv(middle, middle, 3)
        self.to_coarse = GroupConv(middle, coarse, 2, 2)
        self.coarse = nn.ModuleList(GroupConv(coarse, coarse, 3, gain=gain) for gain in (2.0, 0.2))
        self.to_deep = GroupConv(coarse, deep, 2, 2)
        self.deep = nn.ModuleList(GroupConv(deep, deep, 3, gain=gain) for gain in (2.0, 0.2))
        self.from_deep, self.coarse_up = GroupConv(deep, coarse, 1, gain=0.5), GroupConv(coarse, coarse, 3)
        self.from_coarse, self.middle_up = GroupConv(coarse, middle, 1, gain=0.5), GroupConv(middle, middle, 3)
        self.from_middle, self.fine_up = GroupConv(middle, fine, 1, gain=0.5), GroupConv(fine, last, 3)
        self.head = GroupConv(last, CORNERS, 1, gain=0.1, last=True)
        described = _channels(6, 0, 0, 16)
        self.describe, self.describe_coarse = GroupConv(middle, described, 1), GroupConv(coarse, described, 1, gain=1)
        self.field = GroupConv(described, direct_sum([SCALAR] * COS + [DOUBLE_ANGLE]), 1, gain=0.02, last=True)
        with torch.no_grad():
            # Fibers are rare: start from "no". The stem starts blind to brightness, which is all positive.
            self.head.bias.fill_(-2.5)
            self.field.bias[SHARES] = -1.0
            taps = self.stem.weight.view(fine.size, -1, INPUTS)
            taps -= 0.9 * taps.mean(1, keepdim=True)
            taps *= 2

    def forward(self, images: Tensor) -> Tensor:
        corners, *field = self.wiring(Floats, images)
        logits = self.pixels(corners)
        return torch.cat([functional.pixel_unshuffle(logits, FIELD_CELL), field[0].float()], 1) if field else logits

    @staticmethod
    def pixels(corners: Tensor) -> Tensor:
        """(n, 4, h, w) to (n, 1, 2 h, 2 w). With the channels last in memory, two neighbours move as one."""
        count, _, height, width = corners.shape
        pairs = corners.float().permute(0, 2, 3, 1).contiguous().view(count, height, width, 2, 2)
        return torch.view_as_real(torch.view_as_complex(pairs).transpose(2, 3).contiguous()).view(
            count, 1, 2 * height, -1
        )

    def wiring(self, steps: Any, images: Any) -> tuple[Tensor, ...]:
        """The logits of each 2 x 2 pixels as channels, and with `gives_field` the field."""
        fine = steps.conv(self.stem, images)
        middle = steps.conv(self.middle, steps.conv(self.to_middle, fine))
        coarse = steps.conv(self.to_coarse, middle)
        coarse = steps.add(coarse, self.coarse[1], steps.conv(self.coarse[0], coarse), rectify=True)
        deep = steps.conv(self.to_deep, coarse)
        deep = steps.add(deep, self.deep[1], steps.conv(self.deep[0], deep), rectify=True)
        coarse = steps.conv(self.coarse_up, steps.add(coarse, self.from_deep, deep))
        middle = steps.conv(self.middle_up, steps.add(middle, self.from_coarse, coarse))
        fine = steps.conv(self.fine_up, steps.add(fine, self.from_middle, middle))
        corners = steps.head(self.head, fine)
        if not self.gives_field:
            return (corners,)
        described = steps.add(steps.conv(self.describe, middle), self.describe_coarse, coarse, rectify=True)
        return corners, steps.head(self.field, described)


def centerline_of(answer: Tensor) -> Tensor:
    """The logits (n, 1, h, w), out of an answer that has the field too."""
    return functional.pixel_shuffle(answer[:, : FIELD_CELL**2], FIELD_CELL)
