import pytest
import torch

from fiberstudio.core.field import INPUTS
from fiberstudio.nn.whole_weights import rounded_stem


@pytest.mark.parametrize("seed", range(3))
def test_an_even_image_and_a_single_one_meet_the_sums_that_the_floats_have(seed):
    weights = (20 * torch.randn(32, 4 * INPUTS, 3, 3, generator=torch.Generator().manual_seed(seed))).clamp(-63, 63)
    whole = rounded_stem(weights, 63)
    assert torch.equal(whole, whole.round()) and whole.abs().max() <= 63

    def misses(rounded):
        planes = (rounded - weights).unflatten(1, (INPUTS, 4))
        sums = planes[:, -1].sum((1, 2, 3)), planes[:, :-1].sum((1, 2, 3, 4)), planes[:, :-1].sum(1)
        return torch.stack([each.square().mean().sqrt() for each in sums])

    assert (whole - weights)[:, :-4].abs().max() < 1
    assert (misses(whole) < misses(weights.round()) / 2).all()
