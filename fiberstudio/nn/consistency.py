"""A loss that asks the field network for the same answer wherever its strides fall on an image, and whatever its flaws.

Labels alone do not: where the network is in doubt, as it often is on real images, noise or its lattice decides.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.core.field import COS, FIELD_CELL, PERIOD, SHARES, SIN, TERRITORY, WIDTH
from fiberstudio.nn.compact import fold
from fiberstudio.nn.field_net import FieldNet, centerline_of

_RIM = 2
"""Cells. Beside its border, a crop shows less than the whole image does."""
_RIDGES, _SHARES, _DIRECTIONS, _SIZES = 25.0, 8.0, 6.0, 6.0
"""Weights of the squared differences."""
_LOST_RIDGES = 45.0
"""More for ridges that the crop lacks. Flaws make a network doubt, and what it doubts falls under the threshold."""
_SMOOTH_FIBER = 0.5
"""What a fiber's width counts for beside a myofibril's period."""


def shifted(folded: Tensor, down: int, right: int) -> Tensor:
    """A crop of folded images that starts at this pixel. It is smaller by the network's longest stride."""
    images = functional.pixel_shuffle(folded, 2)
    height, width = (size - FieldNet.multiple for size in images.shape[2:])
    return fold(images[..., down : down + height, right : right + width])


def inconsistency(answer: Tensor, of_crop: Tensor, down: int, right: int) -> Tensor:
    """Between the answers, with their fields, for some images and for `shifted` crops of worse ones."""
    rows, columns = (size - 2 * _RIM for size in of_crop.shape[2:])
    rim, height, width = _RIM * FIELD_CELL, rows * FIELD_CELL, columns * FIELD_CELL
    ridges = centerline_of(answer)[..., down + rim : down + rim + height, right + rim : right + rim + width].sigmoid()
    other_ridges = centerline_of(of_crop)[..., rim:-rim, rim:-rim].sigmoid()
    field, other = (
        _between_cells(_field_of(each), _RIM + y / FIELD_CELL, _RIM + x / FIELD_CELL, rows, columns)
        # Both are read as far from their own cells, so that both are blurred alike.
        for each, y, x in ((answer, down - down % FIELD_CELL / 2, right - right % FIELD_CELL / 2),
                           (of_crop, -(down % FIELD_CELL) / 2, -(right % FIELD_CELL) / 2))
    )  # fmt: skip
    squares = (field - other).square()
    muscle = (field[:, TERRITORY] + other[:, TERRITORY]).detach() / 2
    fibers = functional.max_pool2d(ridges.detach(), FIELD_CELL)[:, 0] * (1 - muscle)
    return (
        _RIDGES * (ridges - other_ridges).square().mean()
        + _LOST_RIDGES * (ridges.detach() - other_ridges).relu().square().mean()
        + _SHARES * squares[:, SHARES].mean()
        + _DIRECTIONS * (muscle * (squares[:, COS] + squares[:, SIN])).mean()
        + _SIZES * (muscle * squares[:, PERIOD] + _SMOOTH_FIBER * fibers * squares[:, WIDTH]).mean()
    )


def _field_of(answer: Tensor) -> Tensor:
    field = answer[:, FIELD_CELL**2 :]
    return torch.cat([field[:, SHARES].sigmoid(), field[:, SHARES.stop :]], 1)


def _between_cells(field: Tensor, top: float, left: float, rows: int, columns: int) -> Tensor:
    """So many rows and columns, interpolated from this place on."""
    y, x = int(top), int(left)
    field = field[..., y : y + rows, :].lerp(field[..., y + 1 : y + 1 + rows, :], top - y)
    return field[..., x : x + columns].lerp(field[..., x + 1 : x + 1 + columns], left - x)
