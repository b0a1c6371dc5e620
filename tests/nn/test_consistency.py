import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.nn import functional

from fiberstudio.core.field import FIELD_CELL, INPUTS
from fiberstudio.nn.compact import fold
from fiberstudio.nn.consistency import Views, inconsistency

VIEWS = [(0, 1, 0, 0), (0, 1, 1, -6), (0.7, 1, 3.3, 0), (-0.4, 1.15, -8, 8), (0.2, 0.87, 0, 2.5)]


def view(turn, zoom, *shift):
    return Views(torch.tensor([float(turn)]), torch.tensor([float(zoom)]), torch.tensor([shift], dtype=torch.float32))


def ramp():
    y, x = torch.meshgrid(torch.arange(96.0), torch.arange(96.0), indexing="ij")
    return ((y + 2 * x) / 96).expand(1, INPUTS, 96, 96)


def faithful(folded):
    """A network without strides. Its ridges follow the brightness, its sizes and direction the ramp's slope."""
    image = functional.pixel_shuffle(folded, 2)[:, :1]
    middle = image.shape[-1] // 2
    patch = image[0, 0, middle - 16 : middle + 17 : 32, middle - 16 : middle + 17 : 32]
    slope = complex(patch[0, 1] - patch[0, 0], patch[1, 0] - patch[0, 0])
    size, doubled = -math.log(abs(slope)), (slope / abs(slope)) ** 2
    cells = functional.avg_pool2d(image, FIELD_CELL)
    rest = [torch.full_like(cells, each) for each in (size, size, doubled.real, doubled.imag)]
    return torch.cat([functional.pixel_unshuffle(image - 1.5, FIELD_CELL), cells, cells, *rest], 1)


def test_a_view_is_the_image_turned_as_scipy_turns_it_and_keeps_what_the_model_is_told():
    image = 1 + ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((64, 64), np.float32), 3)
    images = torch.from_numpy(image).repeat(1, INPUTS, 1, 1)
    images[:, -1] = 0.7
    seen = functional.pixel_shuffle(view(math.radians(40), 1, 0, 0).of_inputs(fold(images)), 2)[0]
    np.testing.assert_allclose(seen[0, 4:-4, 4:-4], ndimage.rotate(image, 40, reshape=False)[12:-12, 12:-12], atol=0.01)
    assert seen[0, 0, 0] == 0
    assert (seen[-1] == 0.7).all()


@pytest.mark.parametrize("right", VIEWS)
@pytest.mark.parametrize("error", [(0, 0, 3, 0), (0.05, 0, 0, 0), (0, 0.05, 0, 0)])
def test_answers_that_move_with_the_image_agree_and_those_a_little_off_do_not(right, error):
    folded = fold(ramp())
    right_one, wrong_one = (faithful(view(*each).of_inputs(folded)) for each in (right, np.add(right, error)))
    agreeing, differing = (inconsistency(faithful(folded), each, view(*right)) for each in (right_one, wrong_one))
    assert differing > 10 * agreeing
