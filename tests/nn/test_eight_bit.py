import numpy as np
import pytest
import torch

from fiberstudio import analyze
from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import INPUTS
from fiberstudio.nn import predict
from fiberstudio.nn.compact import fold
from fiberstudio.nn.eight_bit import EQUALIZED, in_eight_bits, to_bytes
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.examples import training_examples
from fiberstudio.simulate.tissue import Tissue

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="only x86 processors compute in 8 bits"
)


@pytest.fixture(scope="module")
def images():
    inputs = [training_examples(seed)[0].inputs for seed in range(12)]
    return torch.from_numpy(np.array(inputs, np.float32) / BYTES_PER_UNIT)


def shipped():
    return load_module(find_model("default"))[0]


def test_the_shipped_model_bears_the_rounding(images):
    net = shipped()
    with torch.no_grad():
        exact = net(images).sigmoid()
    error = (in_eight_bits(net, INPUTS)(fold(to_bytes(images, EQUALIZED))).sigmoid() - exact)[exact > 0.1]
    assert error.square().mean().sqrt() < 0.04
    assert abs(error.mean()) < 0.02


def test_a_turned_image_a_mirrored_one_and_a_tile_give_the_same_bits(images):
    quick = in_eight_bits(shipped(), INPUTS)

    def logits(given):
        return quick(fold(to_bytes(given, EQUALIZED)))

    whole = logits(images)
    assert torch.equal(logits(images.rot90(1, (2, 3))), whole.rot90(1, (2, 3)))
    assert torch.equal(logits(images.flip(2)), whole.flip(2))
    assert torch.equal(logits(images[..., 32:])[..., FieldNet.margin :], whole[..., 32 + FieldNet.margin :])


def test_weights_that_do_not_bear_it_stay_floats():
    net = shipped()
    with torch.no_grad():
        # The same function, but one filter now takes up the whole range of a byte.
        net.to_middle.weight[:8] *= 300
        net.to_middle.bias[:8] *= 300
        net.middle.weight.view(48, 9, 48)[..., :8] /= 300
    assert in_eight_bits(net, INPUTS) is None


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_measures_agree_with_floats_and_the_precision_is_recorded(monkeypatch, precision):
    volume = SimulatedVolume(Tissue(shape=(8, 320, 320), seed=3))
    quick = analyze(volume)
    floats = predict.Predictor(*load_module(find_model("default")), "cpu", precision)
    monkeypatch.setattr(predict, "load_predictor", lambda *_: floats)
    exact = analyze(volume)
    assert (quick.tracing.run.precision, exact.tracing.run.precision) == ("int8", precision)
    assert quick.summary["total_length_um"] != exact.summary["total_length_um"]
    assert quick.summary["total_length_um"] == pytest.approx(exact.summary["total_length_um"], rel=0.01)
    assert quick.summary["alignment"] == pytest.approx(exact.summary["alignment"], abs=0.01)
