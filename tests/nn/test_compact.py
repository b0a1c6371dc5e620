import pytest
import torch

from fiberstudio.core.field import FIELD_CHANNELS, INPUTS
from fiberstudio.nn.compact import CompactNet, TurningConv
from fiberstudio.nn.field_net import FieldNet, centerline_of


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_a_turned_image_gives_the_turned_answer():
    network, images = CompactNet(5, 2), torch.rand(1, 5, 48, 64)
    torch.testing.assert_close(network(images.rot90(1, (2, 3))), network(images).rot90(1, (2, 3)))


@pytest.mark.parametrize(
    ("move", "cos", "sin"),
    [(lambda a: a.flip(3), 1, -1), (lambda a: a.transpose(2, 3), -1, 1), (lambda a: a.rot90(1, (2, 3)), -1, -1)],
    ids=["mirrored", "transposed", "turned"],
)
def test_the_field_turns_and_mirrors_with_the_image(move, cos, sin):
    network, images = FieldNet(), torch.rand(1, INPUTS, 48, 64)
    network.gives_field = True
    with torch.no_grad():
        # Whatever training does to the weights.
        for weights in network.parameters():
            weights += 0.01 * torch.randn_like(weights)
        plain, moved = network(images), network(move(images))
    torch.testing.assert_close(centerline_of(moved), move(centerline_of(plain)))
    signs = torch.tensor([1, 1, 1, 1, cos, sin]).view(-1, 1, 1)
    torch.testing.assert_close(moved[:, -FIELD_CHANNELS:], move(plain[:, -FIELD_CHANNELS:]) * signs)
    assert plain[:, -2:].abs().mean() > 1e-3


@pytest.mark.parametrize(("network", "channels"), [(CompactNet, 5), (FieldNet, INPUTS)])
def test_the_margin_covers_all_that_an_output_depends_on(network, channels):
    images, margin, cell = torch.rand(1, channels, 256, 256, requires_grad=True), network.margin, network.multiple
    network()(images)[..., 112 : 112 + cell, 112 : 112 + cell].sum().backward()
    rows = images.grad.abs().sum((0, 1, 3)).nonzero()
    assert 112 - margin <= rows.min() < 112 - margin + 16
    assert rows.max() < 112 + cell + margin


def test_the_folded_stem_is_the_plain_convolution():
    stem, images = TurningConv(3, 8, 6, 2, first=True), torch.rand(2, 3, 16, 24)
    torch.testing.assert_close(stem(images), torch.nn.functional.conv2d(images, *stem.kernel(), 2, 2))
