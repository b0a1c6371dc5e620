"""What a .fiberproj file holds."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from fiberstudio import __version__
from fiberstudio.core.edits import Edit, PlacedEdit
from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Identity
from fiberstudio.project.renumbering import renumber_tiles
from fiberstudio.project.traced_captures import point_to_masks

SUFFIX = ".fiberproj"
FORMAT_VERSION = 2
MAX_BYTES = 256 * 2**20

Token = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


def new_token() -> str:
    return uuid4().hex[:12]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StoredResult(_Part):
    """A tracing in the project's folder, as it was found, and the corrections made to it since."""

    token: Token
    recipe: Recipe
    model_hash: str | None = None
    refiner_hash: str | None = None
    version: str = __version__
    edits: tuple[Edit, ...] = ()
    lapsed: tuple[PlacedEdit, ...] = ()
    """Corrections of earlier tracings that do not apply to this one. Each new analysis tries them again."""


class _Entry(_Part):
    id: Token
    name: str
    identity: Identity
    """Its path is where the file was last seen."""
    relative_path: str | None = None
    """From the project file, for when the project and its data move together."""


class VolumeEntry(_Entry):
    settings: dict[str, JsonValue] = {}
    result: StoredResult | None = None


class StoredGrid(_Part):
    """A lenslet calibration. Like a capture's other parts, it is checked when the light-field stage is loaded."""

    calibration: dict[str, JsonValue]
    white: Token | None = None
    """The white frame, in the project's folder."""
    white_source: Identity | None = None


class StoredPrediction(_Part):
    token: Token
    run: dict[str, JsonValue]


class CaptureEntry(_Entry):
    """One time point of a light-field capture."""

    frame_shape: tuple[int, int] | None = None
    """None unless it is a camera frame."""
    group: str = ""
    settings: dict[str, JsonValue] = {}
    grid: StoredGrid | None = None
    result: StoredPrediction | None = None
    edits: tuple[dict[str, JsonValue], ...] = ()


class OutputFolder(_Part):
    """Where a project's study writes. A copy of the project must not write there too."""

    path: str
    project: str
    """The project file that it belongs to."""
    relative_path: str | None = None

    @classmethod
    def of(cls, folder: Path, project: Path) -> Self:
        relative = Path(os.path.relpath(folder, project.parent)).as_posix() if folder.drive == project.drive else None
        return cls(path=str(folder), project=str(project), relative_path=relative)

    def seen_from(self, project: Path) -> Path | None:
        """The folder that travelled with the project, or else the first one, unless the original still uses that."""
        folder, owner = Path(self.path), Path(self.project)
        if owner.resolve() == project.resolve():
            return folder
        beside = Path(os.path.normpath(project.parent / self.relative_path)) if self.relative_path else folder
        if beside.resolve() != folder.resolve() and beside.is_dir():
            return beside
        return None if owner.exists() else folder


class Document(_Part):
    format_version: Literal[2] = 2
    version: str = __version__
    folder: str = ""
    """The name that the folder beside the file had when it was saved."""
    recipe: Recipe = Recipe()
    volumes: tuple[VolumeEntry, ...] = ()
    captures: tuple[CaptureEntry, ...] = ()
    capture_settings: dict[str, JsonValue] = {}
    capture_grid: StoredGrid | None = None
    """The calibration that was given last, for the frames that are added next."""
    out: OutputFolder | None = None
    extras: dict[str, JsonValue] = {}

    @property
    def tokens(self) -> set[str]:
        """Of the files in the project's folder that it needs."""
        results = [*(entry.result for entry in self.volumes), *(entry.result for entry in self.captures)]
        grids = [self.capture_grid, *(entry.grid for entry in self.captures)]
        return {own.token for own in results if own} | {grid.white for grid in grids if grid and grid.white}

    @model_validator(mode="after")
    def _volumes_fit(self) -> Self:
        ids = [*(entry.id for entry in self.volumes), *(entry.id for entry in self.captures)]
        if len(set(ids)) < len(ids):
            raise ValueError("two volumes have the same id")
        for entry in self.volumes:
            Recipe.model_validate({**self.recipe.model_dump(), **entry.settings})
        return self


def _upgraded(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """From format 1, whose study wrote the scale that it estimated into the user's settings."""
    study = content.get("extras", {}).get("study", {})
    results = [entry["result"] for entry in content.get("volumes", ()) if entry.get("result")]
    for result in results:
        result["version"] = content.get("version", "0.1.0")
    for name, estimate in (study.pop("scale", None) or {}).items():
        for recipe in (content["recipe"], *(result["recipe"] for result in results)):
            if recipe.get(name) == estimate:
                recipe[name] = None
    if (out := study.pop("out", "")) and (former := _former_path(content, path, Path(out))):
        content["out"] = OutputFolder.of(Path(out), former)
    renumber_tiles(content, path)
    point_to_masks(content, path)
    return content | {"format_version": 2}


def _former_path(content: dict[str, Any], path: Path, out: Path) -> Path | None:
    """Where a project of format 1 was saved, which only the paths inside it can tell."""
    name = Path(content.get("folder") or path.name).stem + SUFFIX
    for entry in content.get("volumes", ()):
        whole, inside = Path(entry["identity"]["path"]).parts, Path(entry.get("relative_path") or "..").parts
        if whole[-len(inside) :] == inside:
            return Path(*whole[: -len(inside)], name)
    return path.with_name(name) if out.is_relative_to(path.parent) else None


def read_document(path: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than any project ({MAX_BYTES >> 20} MB). Choose a {SUFFIX} file.")
    try:
        content: Any = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was saved by a newer FiberStudio ({content.get('version', 'version unknown')}). "
                "Update FiberStudio to open it."
            )
        if content["format_version"] == 1:
            content = _upgraded(content, path)
        return Document.model_validate(content)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else "it is cut short, or is not a project"
        raise InputError(f"{path} is damaged: {cause}. Open a backup, or start a new project.") from None
