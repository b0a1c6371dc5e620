"""The images that a network's ranges are measured on, before it is rounded to 8 bits."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.core.contrast import BYTES_PER_UNIT, compress, equalize, local_levels
from fiberstudio.core.field import input_planes

_SIDE = 96


def calibration_images(channels: int, *, for_field: bool) -> Tensor:
    """Winding lines of several widths: level and slanting, smooth and striped, faint and bright; and wide sheets.

    They are drawn in 64-bit floats, so that every computer rounds them to the same bytes.
    """
    random = np.random.default_rng(0)

    def clouds(cells: int) -> Tensor:
        coarse = torch.from_numpy(random.standard_normal((6, 1, cells, cells), np.float32)).double()
        return functional.interpolate(coarse, _SIDE, mode="bicubic")

    slants = torch.from_numpy(np.outer([0, 0.4] * 3, np.linspace(-1, 1, channels)))
    field = clouds(5) + slants[..., None, None]
    distance = field / torch.hypot(*torch.gradient(field, dim=(2, 3)))
    widths = (1.8 + 0.6 * clouds(3).clamp(-1.5, 3)) * torch.tensor([1, 1, 1, 1, 9, 9]).view(-1, 1, 1, 1)
    lines = torch.exp(-((distance / widths) ** 2))
    lines[2:] *= (torch.arange(_SIDE).double() * math.pi / 8 + clouds(3)[2:]).sin() ** 4
    stacks = (lines * torch.exp(0.5 + clouds(4))).float().numpy() + 0.03 * random.random(lines.shape, np.float32)
    if not for_field:
        return torch.from_numpy(compress(stacks))
    inputs = []
    for index, stack in enumerate(stacks):
        levels = local_levels(stack, planar=False).floored(0.1)
        planes = [equalize(plane, levels, z) for z, plane in enumerate(stack)]
        inputs.append(input_planes(planes.__getitem__, channels // 2, channels, 3.0 if index % 2 else None))
    return torch.from_numpy(np.array(inputs, np.float32) / np.float32(BYTES_PER_UNIT))
