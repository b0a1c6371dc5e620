"""A tracing as one file of plain arrays."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from pydantic import BaseModel

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.frame import Frame
from fiberstudio.core.movie import Movie, Pieces, Spool
from fiberstudio.core.network import FiberNetwork, Junctions
from fiberstudio.core.nuclei import Nuclei
from fiberstudio.core.profiles import Profiles
from fiberstudio.core.result import RunRecord, Thumbnail, Tracing
from fiberstudio.core.sarcomeres import Sarcomeres

_NETWORK_ARRAYS = [field.name for field in fields(FiberNetwork) if field.name not in ("frame", "junctions")]
_MASKS = ("outline", "muscle")
"""The arrays that shrink enough to be worth compressing for each time point."""


class _MovieHeader(BaseModel):
    count: int
    interval: float | None
    piece_side: float
    rows: dict[str, list[dict[str, Any]]]


class _Header(BaseModel):
    format_version: Literal[1, 2] = 2
    """Version 1 has no sheets, sarcomeres, map of the muscle, other channels or time points."""
    name: str
    frame: Frame
    thumbnail_step: tuple[float, float, float]
    run: RunRecord
    axis: float | None = None
    nucleus_step: tuple[float, float, float] | None = None
    profile_channels: dict[int, str] = {}
    movie: _MovieHeader | None = None


def _arrays_of(prefix: str, holder: Any) -> dict[str, np.ndarray]:
    """Those of a dataclass, if there is one."""
    values = {} if holder is None else {field.name: getattr(holder, field.name) for field in fields(holder)}
    return {f"{prefix}_{name}": value for name, value in values.items() if isinstance(value, np.ndarray)}


def _arrays_in(stored: Mapping[str, np.ndarray], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(f"{prefix}_"): stored[name] for name in stored if name.startswith(f"{prefix}_")}


def _write(tracing: Tracing, target: Path | IO[bytes]) -> None:
    network, thumbnail, movie = tracing.network, tracing.thumbnail, tracing.movie
    header = _Header(
        name=tracing.name,
        frame=network.frame,
        thumbnail_step=thumbnail.step,
        run=tracing.run,
        axis=thumbnail.outline[1] if thumbnail.outline else None,
        nucleus_step=None if tracing.nuclei is None else tracing.nuclei.step,
        profile_channels=tracing.profiles.channels if tracing.profiles else {},
    )
    if movie:
        header.movie = _MovieHeader(
            count=len(movie), interval=movie.interval, piece_side=movie.pieces.side, rows=movie.rows
        )
    arrays = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        **({"outline": thumbnail.outline[0]} if thumbnail.outline else {"thumbnail": thumbnail.voxels}),
        "muscle": thumbnail.muscle,
        "components": tracing.components,
        "profiles": tracing.profiles.along(network) if tracing.profiles else None,
        **{name: getattr(network, name) for name in _NETWORK_ARRAYS},
        **_arrays_of("junction", network.junctions),
        **_arrays_of("sarcomere", tracing.sarcomeres),
        **_arrays_of("nucleus", tracing.nuclei),
        **_arrays_of("piece", movie.pieces if movie else None),
    }
    with zipfile.ZipFile(target, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            if array is not None:
                archive.compression = (
                    zipfile.ZIP_DEFLATED if thumbnail.outline and name in _MASKS else zipfile.ZIP_STORED
                )
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
        for index in range(len(movie.frames)) if movie else ():
            archive.writestr(f"time/{index + 1}", movie.frames[index], zipfile.ZIP_STORED)  # type: ignore[union-attr]


def _read(file: IO[bytes]) -> Tracing:
    with np.load(file) as stored:
        header = _Header.model_validate_json(stored["header"].tobytes())
        older = {"in_sheet": np.zeros(len(stored["ids"]), bool)} if header.format_version == 1 else {}
        arrays = {name: stored[name] for name in _NETWORK_ARRAYS if name not in older} | older
        network = FiberNetwork(header.frame, junctions=Junctions(**_arrays_in(stored, "junction")), **arrays)
        outline, values = stored.get("outline"), stored.get("profiles")
        voxels = stored["thumbnail"] if outline is None else np.broadcast_to(np.float32(0), outline.shape)
        tracing = Tracing(
            header.name,
            network,
            Thumbnail(
                voxels, header.thumbnail_step, stored.get("muscle"), None if outline is None else (outline, header.axis)
            ),
            header.run,
            stored.get("components"),
            Sarcomeres(**_arrays_in(stored, "sarcomere")) if "sarcomere_lengths" in stored else None,
            Nuclei(header.nucleus_step, **_arrays_in(stored, "nucleus")) if header.nucleus_step else None,
            None if values is None else Profiles(network, header.profile_channels, values),
        )
        if not (movie := header.movie):
            return tracing
        # A copy, since the project's file is deleted when a new result replaces it, and the old one may be on show.
        frames = Spool()
        for index in range(movie.count):
            frames.append(stored.zip.read(f"time/{index + 1}"))
        pieces = Pieces(movie.piece_side, **_arrays_in(stored, "piece"))
        return replace(tracing, movie=Movie(frames, movie.interval, pieces, movie.rows))


def save_tracing(tracing: Tracing, path: Path) -> None:
    with atomic_path(path) as draft:
        _write(tracing, draft)


def load_tracing(path: Path) -> Tracing:
    """The archive's checksums catch any damage to the arrays."""
    try:
        with path.open("rb") as file:
            return _read(file)
    except (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
        raise InputError(f"The stored result {path} is missing or damaged. Analyse the volume again.") from None


def packed(tracing: Tracing) -> bytes:
    """A time point, for `Movie.frames`."""
    _write(tracing, file := io.BytesIO())
    return file.getvalue()


def unpacked(content: bytes) -> Tracing:
    return _read(io.BytesIO(content))
