"""What is known about a model without loading it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class ModelCard(BaseModel):
    """The JSON beside a model's safetensors file."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    name: str
    purpose: Literal["fibers", "refiner", "scale", "lightfield"] = "fibers"
    architecture: str
    in_channels: int = 1
    """For a fiber model: an odd number of neighbouring slices, with the one to predict in the middle."""
    out_channels: int = 1
    options: dict[str, Any] = {}
    """Further arguments of the architecture."""
    sha256: str = ""
