"""What is known about a model without loading it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class ModelCard(BaseModel):
    """Stored inside a model's safetensors file."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    name: str
    purpose: Literal["fibers", "refiner", "lightfield"] = "fibers"
    architecture: str
    in_channels: int = Field(default=1, ge=1, le=1024)
    """For a fiber model: an odd number of neighbouring slices, with the one to predict in the middle; with a
    field, what `core.field.input_planes` lists.

    For a refiner: the first model's probability, then the image's slice if there are two.
    """
    out_channels: int = Field(default=1, ge=1, le=1024)
    options: dict[str, Any] = {}
    """Further arguments of the architecture."""
    local_levels: bool = False
    """For a refiner: it sees the image as a model with a field does."""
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

    @property
    def has_field(self) -> bool:
        """Whether it also describes muscle. Such a model sees the image through local levels."""
        return bool(self.options.get("field"))

    @property
    def middle_channel(self) -> int:
        """The input that is the slice to predict."""
        return (self.in_channels - 1) // 2
