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
from fiberstudio.core.sarcomeres import Sarcomeres

_NETWORK_ARRAYS = [field.name for field in fields(FiberNetwork) if field.name not in ("frame", "junctions")]
_JUNCTION_ARRAYS = [field.name for field in fields(Junctions)]
_SARCOMERE_ARRAYS = [field.name for field in fields(Sarcomeres)]


class _Header(BaseModel):
    format_version: Literal[1, 2] = 2
    """Version 1 has no sheets, sarcomeres or map of the muscle."""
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
    if tracing.thumbnail.muscle is not None:
        arrays["muscle"] = tracing.thumbnail.muscle
    if tracing.sarcomeres is not None:
        arrays |= {f"sarcomere_{name}": getattr(tracing.sarcomeres, name) for name in _SARCOMERE_ARRAYS}
    with atomic_path(path) as draft:
        np.savez(draft, **arrays)


def load_tracing(path: Path) -> Tracing:
    """The archive's checksums catch any damage to the arrays."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            header = _Header.model_validate_json(stored["header"].tobytes())
            junctions = Junctions(**{name: stored[f"junction_{name}"] for name in _JUNCTION_ARRAYS})
            older = {"in_sheet": np.zeros(len(stored["ids"]), bool)} if header.format_version == 1 else {}
            arrays = {name: stored[name] for name in _NETWORK_ARRAYS if name not in older} | older
            thumbnail = Thumbnail(stored["thumbnail"], header.thumbnail_step, stored.get("muscle"))
            components, sarcomeres = stored.get("components"), None
            if "sarcomere_lengths" in stored:
                sarcomeres = Sarcomeres(**{name: stored[f"sarcomere_{name}"] for name in _SARCOMERE_ARRAYS})
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise InputError(f"The stored result {path} is missing or damaged. Analyse the volume again.") from None
    network = FiberNetwork(header.frame, junctions=junctions, **arrays)
    return Tracing(header.name, network, thumbnail, header.run, components, sarcomeres)
