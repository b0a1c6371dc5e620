"""What a training run starts from: a new network or a trained one, and for a refiner the model that it mends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fiberstudio.core.errors import SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import build
from fiberstudio.nn.predict import Predictor, load_predictor
from fiberstudio.nn.weights import load_module
from fiberstudio.project.models import find_model
from fiberstudio.simulate.examples import SLICES
from fiberstudio.workflows.training.settings import UNETS, TrainSettings

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Start:
    module: "nn.Module"
    card: ModelCard
    """It has a hash only if the network is a trained one."""
    base: Predictor | None


def start_of(settings: TrainSettings) -> Start:
    init, purpose, base = settings.start, "refiner" if settings.refines else "fibers", None
    if (settings.pretrained or settings.encoder != "resnet34") and (init or settings.architecture != "unet++"):
        raise SettingError("Only a new U-Net++ has a choice of encoder and ImageNet weights. Choose that architecture.")
    if settings.unet_width and (init or settings.architecture not in UNETS):
        raise SettingError("Only a new U-Net or Attention U-Net has a choice of width. Choose such an architecture.")
    if settings.refines:
        base = load_predictor(find_model(settings.refines), settings.device)
        if base.card.purpose != "fibers":
            raise SettingError(f"{settings.refines} is a {base.card.purpose} model. A refiner mends a fiber model.")
    if not init:
        card = _new_card(settings, purpose).model_copy(update={"local_levels": bool(base and base.card.has_field)})
        return Start(build(card, pretrained=settings.pretrained, seed=settings.seed), card, base)
    module, card = load_module(find_model(init))
    if card.purpose != purpose:
        raise SettingError(f"{init} is a {card.purpose} model, so it cannot be the start of a {purpose} model.")
    if settings.architecture not in ("auto", card.architecture):
        raise SettingError(f"{init} is a {card.architecture} network, not {settings.architecture}. Leave one out.")
    return Start(module, card, base)


def _new_card(settings: TrainSettings, purpose: str) -> ModelCard:
    architecture = "compact" if settings.architecture == "auto" else settings.architecture
    if purpose == "refiner":
        channels = 1 if settings.refiner_rule == "thesis" else 2
    else:
        channels = SLICES if architecture == "compact" else 1
    width = {"width": settings.unet_width} if settings.unet_width else {}
    options = {"encoder": settings.encoder} if architecture == "unet++" else width
    facts = {"purpose": purpose, "architecture": architecture, "in_channels": channels, "options": options}
    return ModelCard.model_validate({"name": "new", **facts})
