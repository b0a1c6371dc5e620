"""A tracing as one file of plain arrays."""

import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, Junctions
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing

_NETWORK_ARRAYS = [field.name for field in fields(FiberNetwork) if field.name not in ("frame", "junctions")]
_JUNCTION_ARRAYS = [field.name for field in fields(Junctions)]


class _Header(BaseModel):
    format_version: Literal[1] = 1
    name: str
    frame: Frame
    thumbnail_step: tuple[float, float, float]
    run: RunRecord


def save_tracing(tracing: Tracing, path: Path) -> None:
    network = tracing.network
    header = _Header(name=tracing.name, frame=network.frame, thumbnail_step=tracing.thumbnail.step, run=tracing.run)
    arrays: dict[str, Any] = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "thumbnail": tracing.thumbnail.voxels,
        **{name: getattr(network, name) for name in _NETWORK_ARRAYS},
        **{f"junction_{name}": getattr(network.junctions, name) for name in _JUNCTION_ARRAYS},
    }
    if tracing.components is not None:
        arrays["components"] = tracing.components
    with atomic_path(path) as draft:
        np.savez(draft, **arrays)


def load_tracing(path: Path) -> Tracing:
    """The archive's checksums catch any damage to the arrays."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            header = _Header.model_validate_json(stored["header"].tobytes())
            junctions = Junctions(**{name: stored[f"junction_{name}"] for name in _JUNCTION_ARRAYS})
            arrays = {name: stored[name] for name in _NETWORK_ARRAYS}
            thumbnail, components = Thumbnail(stored["thumbnail"], header.thumbnail_step), stored.get("components")
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise InputError(f"The stored result {path} is missing or damaged. Analyse the volume again.") from None
    network = FiberNetwork(header.frame, junctions=junctions, **arrays)
    return Tracing(header.name, network, thumbnail, header.run, components)
