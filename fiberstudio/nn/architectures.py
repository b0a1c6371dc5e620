"""From a model's card to its network. Every network maps (n, channels, h, w) to logits."""

import re
from functools import partial

import torch
from torch import nn

from fiberstudio.core.errors import FiberStudioError, SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.unet import UNet, expect_background


def build(card: ModelCard, *, pretrained: bool = False, seed: int | None = None) -> nn.Module:
    """A network with fresh weights. `pretrained` downloads ImageNet weights for the encoder of a U-Net++."""
    if seed is not None:
        torch.manual_seed(seed)
    channels = card.in_channels, card.out_channels
    match card.architecture:
        case "compact" if card.has_field:
            from fiberstudio.nn.field_net import FieldNet

            return FieldNet()
        case "compact":
            from fiberstudio.nn.compact import CompactNet

            return CompactNet(*channels, **card.options)
        case "volume":
            from fiberstudio.nn.volume_net import VolumeNet

            return VolumeNet(card.in_channels, **card.options)
        case "unet" | "attention-unet":
            return UNet(*channels, attention=card.architecture != "unet", **card.options)
        case "unet++":
            return _nested_unet(*channels, pretrained, **card.options)
    raise SettingError(f"Unknown architecture {card.architecture!r}. Choose compact, unet, attention-unet or unet++.")


def tiling(module: nn.Module) -> tuple[int, int]:
    """What the sides of an input must be a multiple of, and the context in pixels that makes tiles seamless."""
    return getattr(module, "multiple", 16), getattr(module, "margin", 64)


def _nested_unet(in_channels: int, out_channels: int, pretrained: bool, encoder: str = "resnet34") -> nn.Module:
    import segmentation_models_pytorch as smp
    import timm

    # timm would take a name such as "hf-hub:..." as an address to fetch a design from.
    if not re.fullmatch(r"[\w.]+", encoder) or not timm.is_model(encoder):
        raise SettingError(f"Unknown encoder {encoder!r}. Give the name of a timm model, such as resnet34 or resnet18.")
    build = partial(smp.UnetPlusPlus, f"tu-{encoder}", in_channels=in_channels, classes=out_channels)
    try:
        module = build(encoder_weights=None)
    except (RuntimeError, ValueError, TypeError) as error:
        raise SettingError(
            f"{encoder} cannot be the encoder of a U-Net++. Choose another, such as resnet34."
        ) from error
    try:
        module = build(encoder_weights=True) if pretrained else module
    except Exception as error:  # A proxy, its certificate and its login page each fail in a library of their own.
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise FiberStudioError(
            f"The ImageNet weights of {encoder} could not be downloaded from Hugging Face ({cause}). Connect to the "
            "internet once, check the proxy in HTTPS_PROXY if you have one, or train without pretrained weights."
        ) from error
    expect_background(module.segmentation_head[0])
    # A ResNet sees further than this in theory, but hardly uses it.
    module.multiple, module.margin = 32, 160
    return module
