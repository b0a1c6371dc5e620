"""What is known about a model without loading it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class ModelCard(BaseModel):
    """Stored inside a model's safetensors file."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    name: str
    purpose: Literal["fibers", "refiner", "scale", "lightfield"] = "fibers"
    architecture: str
    in_channels: int = Field(default=1, ge=1, le=1024)
    """For a fiber model: an odd number of neighbouring slices, with the one to predict in the middle.

    For a refiner: the first model's probability, then the image's slice if there are two.
    """
    out_channels: int = Field(default=1, ge=1, le=1024)
    options: dict[str, Any] = {}
    """Further arguments of the architecture."""
    description: str = ""
    scale: str = ""
    """The size of the fibers that it learned from."""
    data: str = ""
    """What it learned from."""
    parent: str | None = None
    """The model it was fine-tuned from."""
    created: str = ""
    training: dict[str, Any] = {}
    """The settings of the training run, and how far it got."""
    scores: dict[str, float] = {}
    """Measured on data held out from training."""
    sha256: str = ""
    """Of the architecture and the weights, so renaming a model does not change it."""
