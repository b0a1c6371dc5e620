import pytest
import torch
from torch.nn import functional

from fiberstudio.core.field import FIELD_CELL, FIELD_CHANNELS, INPUTS
from fiberstudio.nn.compact import fold
from fiberstudio.nn.consistency import inconsistency, shifted

SHIFTS = [(0, 0), (1, 6), (8, 3), (15, 15)]


def ramps():
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    return ((y + 2 * x) / 96 - 1).expand(1, INPUTS, 64, 64)


def faithful(folded):
    """A network without strides: every pixel's logit is its brightness, and every cell's field their mean."""
    image = functional.pixel_shuffle(folded, 2)[:, :1]
    cells = functional.avg_pool2d(image, FIELD_CELL).expand(-1, FIELD_CHANNELS, -1, -1)
    return torch.cat([functional.pixel_unshuffle(image, FIELD_CELL), cells], 1)


@pytest.mark.parametrize(("down", "right"), SHIFTS)
def test_a_crop_starts_at_its_shift(down, right):
    images = torch.arange(INPUTS * 64 * 64.0).view(1, INPUTS, 64, 64)
    assert torch.equal(shifted(fold(images), down, right), fold(images[..., down : down + 48, right : right + 48]))


@pytest.mark.parametrize(("down", "right"), SHIFTS)
def test_answers_that_move_with_the_image_agree_and_those_a_pixel_off_do_not(down, right):
    folded = fold(ramps())
    right_one, wrong_one = (faithful(shifted(folded, down, right + off)) for off in (0, 1))
    assert inconsistency(faithful(folded), right_one, down, right) < 1e-6
    assert inconsistency(faithful(folded), wrong_one, down, right) > 1e-3
