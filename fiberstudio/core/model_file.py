"""A model on disk: one safetensors file with its card inside. It holds numbers and text, never code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.model_card import ModelCard

MODEL_SUFFIX = ".safetensors"

Weights = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Weights, metadata: dict[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        draft.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata))


@contextmanager
def open_arrays(path: Path, kind: str, remedy: str) -> Iterator[Any]:
    """A safetensors file. Whatever is wrong with its content becomes one message."""
    path.open("rb").close()  # safetensors' own errors do not name the file
    try:
        with safe_open(path, "numpy") as stored:
            yield stored
    except (SafetensorError, ValidationError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: damaged, or not a {kind} that this version can read. {remedy}") from None


def write_model(weights: Weights, card: ModelCard, path: Path) -> ModelCard:
    """Returns the card as stored, with its hash."""
    card = card.model_copy(update={"name": path.stem, "sha256": _digest(weights, card)})
    write_arrays(path, weights, {"card": card.model_dump_json()})
    return card


def read_card(path: Path) -> ModelCard:
    """Reads the header only. A model is named after its file."""
    with _open_model(path) as stored:
        return _card_of(stored, path)


def read_model(path: Path) -> tuple[Weights, ModelCard]:
    with _open_model(path) as stored:
        card = _card_of(stored, path)
        weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if _digest(weights, card) != card.sha256:
            raise ValueError("wrong hash")
    return weights, card


def _open_model(path: Path) -> Any:
    return open_arrays(path, "FiberStudio model", "Export or copy the model again.")


def _card_of(stored: Any, path: Path) -> ModelCard:
    return ModelCard.model_validate_json(stored.metadata()["card"]).model_copy(update={"name": path.stem})


def _digest(weights: Weights, card: ModelCard) -> str:
    design = [card.purpose, card.architecture, card.in_channels, card.out_channels, card.options]
    digest = hashlib.sha256(json.dumps(design, sort_keys=True).encode())
    for name, array in sorted(weights.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
