"""A loss that asks the field network for the same answer however an image is turned, shifted, scaled or flawed.

Labels alone do not: where the network is in doubt, as it often is on real images, noise or its lattice decides.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.core.field import COS, FIELD_CELL, PERIOD, SHARES, SIN, TERRITORY, WIDTH
from fiberstudio.nn.compact import fold
from fiberstudio.nn.field_net import FieldNet, centerline_of

_RIM = 2
"""Cells. Beside its border, a view shows less than the whole image does."""
_LARGEST_ZOOM = 1.15
_RIDGES, _SHARES, _DIRECTIONS, _SIZES = 17.0, 6.0, 4.0, 4.0
"""Weights of the squared differences."""
_LOST_RIDGES = 32.0
"""More for ridges that the view lacks. Flaws make a network doubt, and what it doubts falls under the threshold."""
_SMOOTH_FIBER = 0.5
"""What a fiber's width counts for beside a myofibril's period."""


class Views(NamedTuple):
    """One for each of some square images, and smaller than they are by the network's longest stride."""

    turn: Tensor
    """Radians, from +x towards +y, by which the image's axes lie ahead of the view's."""
    zoom: Tensor
    shift: Tensor
    """(n, 2): x and y of the view's centre, in pixels from the image's."""

    @classmethod
    def at_random(cls, count: int, device: torch.device) -> "Views":
        turn, zoom, *shift = 2 * torch.rand(4, count, device=device) - 1
        # The network's symmetry covers the larger turns.
        return cls(
            turn * math.pi / 4, (zoom * math.log(_LARGEST_ZOOM)).exp(), torch.stack(shift, 1) * FieldNet.multiple / 2
        )

    def of_inputs(self, folded: Tensor) -> Tensor:
        """Folded again. What lies beyond an image is fill."""
        images = functional.pixel_shuffle(folded, 2)
        planes = self.of(images[:, :-1], 1).clamp(min=0)
        return fold(torch.cat([planes, images[:, -1:, :1, :1].expand_as(planes[:, :1])], 1))

    def of(self, maps: Tensor, cell: int) -> Tensor:
        """Of (n, channels, side, side) values that lie `cell` pixels apart."""
        side = maps.shape[-1] * cell
        count = (side - FieldNet.multiple) // cell
        steps = (torch.arange(count, device=maps.device) - (count - 1) / 2) * cell
        cos, sin = ((each(self.turn) / self.zoom)[:, None, None] for each in (torch.cos, torch.sin))
        x, y = steps, steps[:, None]
        places = torch.stack([cos * x - sin * y, sin * x + cos * y], -1) + self.shift[:, None, None]
        return functional.grid_sample(maps, places * (2 / side), "bicubic", align_corners=False)


def inconsistency(answer: Tensor, of_views: Tensor, views: Views) -> Tensor:
    """Between the answers, with their fields, for some images and for `views` of worse ones."""
    inner = functional.pad(torch.ones_like(answer[:, :1, _RIM:-_RIM, _RIM:-_RIM]), [_RIM] * 4)
    shared = functional.pad(views.of(inner, FIELD_CELL)[..., _RIM:-_RIM, _RIM:-_RIM] > 0.9, [_RIM] * 4)[:, 0]
    ridges, other_ridges = views.of(centerline_of(answer).sigmoid(), 1), centerline_of(of_views).sigmoid()
    field, other = _turned(views.of(_field_of(answer), FIELD_CELL), views), _field_of(of_views)
    squares = (field - other).square()
    muscle = (field[:, TERRITORY] + other[:, TERRITORY]).detach().clamp(0, 2) / 2
    fibers = functional.max_pool2d(ridges.detach(), FIELD_CELL)[:, 0] * (1 - muscle)
    of_ridges = (
        _RIDGES * (ridges - other_ridges).square() + _LOST_RIDGES * (ridges.detach() - other_ridges).relu().square()
    )
    of_cells = (
        functional.avg_pool2d(of_ridges, FIELD_CELL)[:, 0]
        + _SHARES * squares[:, SHARES].mean(1)
        + _DIRECTIONS * muscle * (squares[:, COS] + squares[:, SIN])
        + _SIZES * (muscle * squares[:, PERIOD] + _SMOOTH_FIBER * fibers * squares[:, WIDTH])
    )
    return (of_cells * shared).sum() / shared.sum()


def _field_of(answer: Tensor) -> Tensor:
    field = answer[:, FIELD_CELL**2 :]
    return torch.cat([field[:, SHARES].sigmoid(), field[:, SHARES.stop :]], 1)


def _turned(field: Tensor, views: Views) -> Tensor:
    """With its sizes and directions as the views show them."""
    cos, sin, larger = (
        each[:, None, None] for each in ((2 * views.turn).cos(), (2 * views.turn).sin(), views.zoom.log())
    )
    channels = list(field.unbind(1))
    channels[PERIOD], channels[WIDTH] = field[:, PERIOD] + larger, field[:, WIDTH] + larger
    channels[COS], channels[SIN] = cos * field[:, COS] + sin * field[:, SIN], cos * field[:, SIN] - sin * field[:, COS]
    return torch.stack(channels, 1)
