"""Networks to and from model files."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX, Weights, read_model, write_model
from fiberstudio.nn.architectures import build


def weights_of(module: nn.Module) -> Weights:
    """A copy that further training leaves alone."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def set_weights(module: nn.Module, weights: Weights) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})


def save_model(module: nn.Module, card: ModelCard, path: Path, *, half: bool = False) -> ModelCard:
    """Writes NAME.safetensors, which holds the card too. `half` stores 16-bit weights."""
    path = path if path.suffix == MODEL_SUFFIX else path.with_name(path.name + MODEL_SUFFIX)
    weights = weights_of(module)
    if half:
        weights = {name: array.astype(np.float16) if array.ndim > 1 else array for name, array in weights.items()}
    return write_model(weights, card, path)


def load_module(path: Path) -> tuple[nn.Module, ModelCard]:
    """The network in float32 on the CPU, in evaluation mode."""
    weights, card = read_model(path)
    try:
        module = build(card)
        set_weights(module, weights)
    except (SettingError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: its weights do not fit this version's {card.architecture!r} network. "
            "Use the version of FiberStudio that made it, or train it again."
        ) from error
    return module.eval(), card
