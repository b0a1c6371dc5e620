import pytest
import torch

from fiberstudio.nn.compact import CompactNet, TurningConv
from fiberstudio.nn.scale import ScaleNet


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("network", [lambda: CompactNet(5, 2), ScaleNet], ids=["compact", "scale"])
def test_a_turned_image_gives_the_turned_answer(network):
    network = network()
    images = torch.rand(1, 5 if isinstance(network, CompactNet) else 1, 48, 64)
    torch.testing.assert_close(network(images.rot90(1, (2, 3))), network(images).rot90(1, (2, 3)))


def test_the_margin_covers_all_that_an_output_depends_on():
    images = torch.rand(1, 5, 160, 160, requires_grad=True)
    CompactNet()(images)[..., 72:80, 72:80].sum().backward()
    rows = images.grad.abs().sum((0, 1, 3)).nonzero()
    assert 72 - CompactNet.margin <= rows.min() < 72 - 32
    assert rows.max() < 80 + CompactNet.margin


def test_the_folded_stem_is_the_plain_convolution():
    stem, images = TurningConv(3, 8, 6, 2, first=True), torch.rand(2, 3, 16, 24)
    torch.testing.assert_close(stem(images), torch.nn.functional.conv2d(images, *stem.kernel(), 2, 2))
