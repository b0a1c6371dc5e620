"""What a .fiberproj file holds."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from fiberstudio import __version__
from fiberstudio.core.edits import Edit
from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import Identity

SUFFIX = ".fiberproj"
FORMAT_VERSION = 1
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
    edits: tuple[Edit, ...] = ()


class VolumeEntry(_Part):
    id: Token
    name: str
    identity: Identity
    """Its path is where the file was last seen."""
    relative_path: str | None = None
    """From the project file, for when the project and its data move together."""
    settings: dict[str, JsonValue] = {}
    result: StoredResult | None = None


class Document(_Part):
    format_version: Literal[1] = 1
    version: str = __version__
    folder: str = ""
    """The name that the folder beside the file had when it was saved."""
    recipe: Recipe = Recipe()
    volumes: tuple[VolumeEntry, ...] = ()
    extras: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _volumes_fit(self) -> Self:
        if len({entry.id for entry in self.volumes}) < len(self.volumes):
            raise ValueError("two volumes have the same id")
        for entry in self.volumes:
            Recipe.model_validate({**self.recipe.model_dump(), **entry.settings})
        return self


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
        return Document.model_validate(content)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else "it is cut short, or is not a project"
        raise InputError(f"{path} is damaged: {cause}. Open a backup, or start a new project.") from None
