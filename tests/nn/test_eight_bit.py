import numpy as np
import pytest
import torch

from fiberstudio import Recipe, analyze
from fiberstudio.nn import predict
from fiberstudio.nn.compact import CompactNet, fold
from fiberstudio.nn.eight_bit import in_eight_bits, to_bytes
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.examples import training_example
from fiberstudio.simulate.tissue import Tissue

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="only x86 processors compute in 8 bits"
)


@pytest.fixture(scope="module")
def images():
    return torch.from_numpy(np.stack([training_example(seed)[0] for seed in range(8)]))


def shipped(name="default"):
    return load_module(find_model(name))[0]


@pytest.mark.parametrize("name", ["default", "striated"])
def test_the_shipped_models_bear_the_rounding(name, images):
    net = shipped(name)
    with torch.no_grad():
        exact = net(images).sigmoid()
    error = (in_eight_bits(net, 5)(fold(to_bytes(images))).sigmoid() - exact)[exact > 0.1]
    assert error.square().mean().sqrt() < 0.04
    assert abs(error.mean()) < 0.02


def test_a_turned_image_and_a_tile_give_the_same_bits(images):
    quick = in_eight_bits(shipped(), 5)

    def logits(given):
        return quick(fold(to_bytes(given)))

    whole = logits(images)
    assert torch.equal(logits(images.rot90(1, (2, 3))), whole.rot90(1, (2, 3)))
    assert torch.equal(logits(images[..., 32:])[..., CompactNet.margin :], whole[..., 32 + CompactNet.margin :])


def test_weights_that_do_not_bear_it_stay_floats():
    net = shipped()
    with torch.no_grad():
        # The same function, but one filter now takes up the whole range of a byte.
        net.to_middle.weight[0] *= 300
        net.to_middle.bias[0] *= 300
        net.middle.weight.view(-1, 48, 9)[:, :4] /= 300
    assert in_eight_bits(net, 5) is None


def test_lengths_agree_with_floats(monkeypatch, tmp_path):
    volume = SimulatedVolume(Tissue(shape=(8, 256, 256), seed=3))
    quick = analyze(volume).summary
    monkeypatch.setattr(predict, "in_eight_bits", lambda *_: None)
    copy = tmp_path / "floats.safetensors"
    copy.write_bytes(find_model("default").read_bytes())
    exact = analyze(volume, Recipe(model=str(copy))).summary
    assert quick["total_length_um"] != exact["total_length_um"]
    assert quick["total_length_um"] == pytest.approx(exact["total_length_um"], rel=0.01)
