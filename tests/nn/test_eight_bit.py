import numpy as np
import pytest
import torch

from benchmarks.muscle import simulated_muscle
from fiberstudio import analyze
from fiberstudio.core.contrast import BYTES_PER_UNIT, equalize, local_levels
from fiberstudio.core.field import COS, INPUTS, SIN, TERRITORY, input_planes
from fiberstudio.nn import eight_bit, predict
from fiberstudio.nn.calibration_image import calibration_images
from fiberstudio.nn.compact import CompactNet, Floats, fold
from fiberstudio.nn.eight_bit import EQUALIZED, Bytes, Rounding, code_of, in_eight_bits, to_bytes
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.integer_layers import InBytes, InFloats, engine_for
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.examples import training_examples
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.simulate.tissue import Tissue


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
    assert error.square().mean().sqrt() < 0.025
    assert abs(error.mean()) < 0.015


@torch.inference_mode()
def test_the_rounding_leaves_the_muscle_where_it_is(images):
    net = shipped()
    net.gives_field = True
    exact = net.wiring(Floats, images)[1][:, TERRITORY].sigmoid()
    found = in_eight_bits(net, INPUTS).outputs(fold(to_bytes(images, EQUALIZED)))[1][:, TERRITORY].sigmoid()
    assert (found - exact)[exact > 0.2].square().mean().sqrt() < 0.03


def test_a_turned_image_a_mirrored_one_and_a_tile_give_the_same_bits(images):
    quick = in_eight_bits(shipped(), INPUTS)

    def logits(given):
        return quick(fold(to_bytes(given, EQUALIZED)))

    whole = logits(images)
    assert torch.equal(logits(images.rot90(1, (2, 3))), whole.rot90(1, (2, 3)))
    assert torch.equal(logits(images.flip(2)), whole.flip(2))
    assert torch.equal(logits(images[..., 32:])[..., FieldNet.margin :], whole[..., 32 + FieldNet.margin :])


def test_weights_that_do_not_bear_it_run_in_32_bits():
    net, card = load_module(find_model("default"))
    with torch.no_grad():
        # The same function, but one filter now takes up the whole range of a byte.
        net.to_middle.weight[:8] *= 300
        net.to_middle.bias[:8] *= 300
        net.middle.weight.view(len(net.middle.bias), 9, -1)[..., :8] /= 300
    assert predict.Predictor(net, card, "cpu").precision == "float32"


on_x86 = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="only x86 processors compute in bytes"
)


@on_x86
@pytest.mark.parametrize("is_field", [True, False])
@torch.inference_mode()
def test_floats_give_the_bits_that_bytes_give(images, is_field):
    torch.manual_seed(0)
    net = shipped() if is_field else CompactNet(INPUTS)
    net.gives_field = True
    rounding, given = Rounding(net, images[:4]), fold(to_bytes(images, code_of(net)))
    assert isinstance(engine_for("cpu"), InBytes)
    in_bytes, in_floats = (Bytes(rounding, engine).outputs(given) for engine in (InBytes(), InFloats("cpu")))
    assert all(map(torch.equal, in_bytes, in_floats))
    assert in_bytes[0].std() > 0.01


@torch.inference_mode()
def test_the_last_bits_of_a_computers_floats_do_not_change_the_rounding():
    net, images = shipped(), calibration_images(INPUTS, for_field=True)
    plain, nudged = Rounding(net, images), Rounding(net, images.nextafter(torch.tensor(9.0)))
    assert plain.sums == nudged.sums
    for own, other in zip(plain.convs.values(), nudged.convs.values(), strict=True):
        assert all(map(torch.equal, own[:3], other[:3]))


@on_x86
def test_a_computer_without_byte_instructions_gives_the_same_measures(monkeypatch):
    volume = SimulatedVolume(Tissue(shape=(6, 200, 200), seed=3))
    here = analyze(volume)
    monkeypatch.setattr(eight_bit, "engine_for", InFloats)
    other = predict.Predictor(*load_module(find_model("default")), "cpu")
    monkeypatch.setattr(predict, "load_predictor", lambda *_: other)
    there = analyze(volume)
    assert here.tracing.run.precision == there.tracing.run.precision == "int8"
    assert there.summary == here.summary
    assert here.summary["junction_count"] > 0


@torch.inference_mode()
def test_solid_tilted_muscle_keeps_its_direction_in_eight_bits():
    image, _ = simulated_muscle(Muscle(period=7, angle=25, tilt=30, thickness=6, cover=1), 160, 16, 2.5)
    stack = (image - np.float32(100)) / np.float32(np.quantile(image - 100, 0.99))
    levels = local_levels(stack, planar=False).floored(0.3)
    planes = [equalize(plane, levels, z) for z, plane in enumerate(stack)]
    given = fold(torch.from_numpy(np.array([input_planes(planes.__getitem__, z, 16, 2.5) for z in (5, 8, 11)])))
    net = shipped()
    net.gives_field = True
    exact, found = net.wiring(Floats, given / BYTES_PER_UNIT)[1], in_eight_bits(net, INPUTS).outputs(given)[1]
    sums = [torch.complex(each[:, COS], each[:, SIN])[exact[:, TERRITORY] > 0].sum() for each in (exact, found)]
    assert abs((sums[1] / sums[0]).angle().rad2deg() / 2) < 0.7
