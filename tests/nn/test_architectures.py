import numpy as np
import pytest
import torch

from fiberstudio.core.errors import FiberStudioError, SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import _nested_unet, build
from fiberstudio.nn.device import ChosenDevice, choose_device
from fiberstudio.nn.losses import bce_dice
from fiberstudio.nn.predict import Predictor, load_predictor
from fiberstudio.nn.unet import AttentionGate, UNet
from fiberstudio.nn.weights import load_module, save_model

SMALL = {
    "compact": {},
    "unet": {"width": 4, "depth": 2},
    "attention-unet": {"width": 4, "depth": 2},
    "unet++": {"encoder": "test_resnet"},
}


def small(architecture):
    torch.manual_seed(0)
    card = ModelCard(name="small", architecture=architecture, options=SMALL[architecture])
    module = build(card)
    module(torch.rand(2, 1, 64, 64))  # gives the batch norms statistics worth folding
    return module.eval(), card


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(ChosenDevice, "half_precision", None)


@pytest.mark.parametrize("architecture", SMALL)
def test_every_weight_gets_a_gradient(architecture):
    module, _ = small(architecture)
    images = torch.rand(2, 1, 64, 64)
    bce_dice(module.train()(images), (images > 0.8).float(), torch.ones_like(images)).backward()
    assert [name for name, weight in module.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("architecture", SMALL)
def test_a_saved_model_predicts_as_stock_torch_does(architecture, tmp_path):
    module, card = small(architecture)
    images = torch.rand(1, 1, 64, 96)
    save_model(module, card, tmp_path / "small")
    path = tmp_path / "small.safetensors"
    with torch.no_grad():
        assert torch.equal(load_module(path)[0](images), module(images))
        expected = module(images).sigmoid().numpy()
    assert np.abs(load_predictor(path, "cpu")(images.numpy()) - expected).mean() < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (5, 70), (33, 31)])
def test_any_size_is_predicted(shape):
    probability = Predictor(*small("attention-unet"), "cpu")(np.ones((2, 1, *shape), ">f4"))
    assert probability.shape == (2, 1, *shape)
    assert ((probability >= 0) & (probability <= 1)).all()


@pytest.mark.parametrize("architecture", ["compact", "unet", "attention-unet"])
def test_the_margin_makes_tiles_seamless(architecture, float32):
    predictor = Predictor(*small(architecture), "cpu")
    images = np.random.default_rng(0).random((1, 1, 32, 256), np.float32)
    start = 128 - predictor.margin // predictor.multiple * predictor.multiple
    np.testing.assert_allclose(predictor(images[..., start:])[..., -128:], predictor(images)[..., -128:], atol=1e-5)


def test_the_unet_has_the_published_size():
    with torch.device("meta"):
        assert sum(weight.numel() for weight in UNet().parameters()) == pytest.approx(17.26e6, rel=1e-3)


def test_an_attention_gate_scales_all_channels_of_a_pixel_alike_by_the_coarser_signal():
    torch.manual_seed(0)
    gate, skip = AttentionGate(8).eval(), torch.rand(1, 8, 6, 6) + 1
    first, second = (gate(skip, 5 * torch.randn(1, 8, 6, 6)) / skip for _ in range(2))
    assert torch.allclose(first, first[:, :1].expand_as(first), atol=1e-6)
    assert first.min() > 0 and first.max() < 1
    assert not torch.allclose(first, second, atol=1e-2)


@pytest.mark.parametrize("encoder", ["resnet35", "hf-hub:someone/model"])
def test_an_unknown_encoder_is_refused(encoder):
    with pytest.raises(SettingError, match="Unknown encoder"):
        build(ModelCard(name="x", architecture="unet++", options={"encoder": encoder}))


def test_imagenet_weights_offline_give_a_clear_message(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FiberStudioError, match="could not be downloaded"):
        build(ModelCard(name="x", architecture="unet++", options=SMALL["unet++"]), pretrained=True)


def test_a_missing_device_names_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SettingError, match="Choose auto or cpu"):
        choose_device("cuda")


def test_prediction_halves_a_batch_that_does_not_fit():
    class OneAtATime(torch.nn.Module):
        def forward(self, images):
            if len(images) > 1 or images.shape[-1] > 16:
                raise torch.OutOfMemoryError
            return images

    predictor = Predictor(OneAtATime(), ModelCard(name="x", architecture="unet"), "cpu")
    logits = np.arange(3, dtype=np.float32)[:, None, None, None] * np.ones((1, 16, 16), np.float32)
    np.testing.assert_allclose(predictor(logits), 1 / (1 + np.exp(-logits)), atol=1e-6)
    with pytest.raises(FiberStudioError, match="smaller block size"):
        predictor(np.zeros((1, 1, 32, 32), np.float32))


def test_a_download_that_a_proxy_refuses_names_the_cause_and_the_remedy(monkeypatch):
    class ProxyError(Exception):
        pass

    def refused(*_, **__):
        raise ProxyError("407 Proxy Authentication Required")

    monkeypatch.setattr("timm.models._builder.load_pretrained", refused)
    with pytest.raises(FiberStudioError, match=r"Hugging Face \(407 Proxy.*HTTPS_PROXY"):
        _nested_unet(1, 1, True, "resnet10t")
