"""Every setting of a training run. The command's options and the window's form follow from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fiberstudio.core.fitting import FitSettings, Minutes, Optimizer, Rate
from fiberstudio.core.recipe import Position
from fiberstudio.core.settings import in_any_case, setting
from fiberstudio.project.recipes import NAMED_RECIPES

Architecture = Literal["auto", "compact", "unet", "attention-unet", "unet++"]
RefinerRule = Literal["unseen", "thesis"]
UNETS = ("unet", "attention-unet")
"""The architectures that have a width."""
BatchSize = Annotated[int, Field(ge=1, le=256)]
PatchSize = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]
UnetWidth = Annotated[int, Field(ge=2, le=128)]
Workers = Annotated[int, Field(ge=0, le=32)]
WORKERS_HELP = "Further processes that draw simulated images, so that a graphics card need not wait for them."


class TrainSettings(FitSettings):
    """Every setting of `train`. The keywords are the options of ``fiberstudio train --help``.

    `auto` and `None` are filled in to suit the network, and whether it is new or fine-tuned.

    Examples
    --------
    >>> settings = fiberstudio.TrainSettings(architecture="compact", minutes=10)
    """

    init: str | None = setting(
        None,
        "Training",
        "Start from",
        "The model to fine-tune, by name or as a file. Default: the model in use, unless an architecture is chosen.",
    )
    architecture: Architecture = setting(
        "auto",
        "Training",
        "Architecture",
        "Train a new network of this kind. auto keeps that of the model to start from.",
    )
    minutes: Minutes | None = setting(
        None, "Training", "Minutes", "How long to train. Default: 2, or no limit if a number of epochs is given."
    )
    refines: str | None = setting(
        None,
        "Network",
        "Refiner for",
        "Train a refiner that mends the output of this model, rather than a fiber model.",
    )
    refiner_rule: RefinerRule = setting(
        "unseen",
        "Network",
        "Refiner learns",
        "unseen: from the model's output on images that are new to it, and from broken labels. "
        "thesis: from its output alone, on the training images.",
    )
    unet_width: UnetWidth | None = setting(
        None, "Network", "U-Net width", "Filters in the first layer of a new U-Net or Attention U-Net. Default: 64."
    )
    encoder: str = setting("resnet34", "Network", "Encoder", "The encoder of a new U-Net++: the name of a timm model.")
    pretrained: bool = setting(
        False, "Network", "ImageNet weights", "Start the encoder of a new U-Net++ from ImageNet, downloaded once."
    )

    patience: Position | None = setting(
        10, "Stopping", "Patience", "Stop early after this many checks in a row without a better validation loss."
    )
    optimizer: Literal["auto", Optimizer] = setting(  # type: ignore[assignment]
        "auto", "Optimizer", "Optimizer", "The rule that updates the weights."
    )
    learning_rate: Rate | None = setting(  # type: ignore[assignment]
        None, "Optimizer", "Learning rate", "The largest size of an update. Default: suited to the network."
    )
    encoder_rate: float | None = setting(  # type: ignore[assignment]
        None,
        "Optimizer",
        "Encoder rate",
        "The encoder's share of the learning rate; 0 freezes it. Default: 0.3 if it comes from ImageNet, else 1.",
        ge=0,
        le=1,
    )

    validation_share: float = setting(
        0.2, "Examples", "Held out", "The share of images, or of each image, kept for validation.", ge=0, le=0.5
    )
    batch_size: BatchSize | None = setting(
        None,
        "Examples",
        "Batch size",
        "Patches in one update. Default: 8, or 2 for the large networks on a processor, where steps are scarce.",
    )
    patch_size: PatchSize = setting(
        128, "Examples", "Patch size", "The side of a patch in pixels. A simulated image that is smaller is used whole."
    )
    augment: bool = setting(
        True, "Examples", "Augment", "Turn, mirror, stretch and relight the patches, so that few images go far."
    )
    workers: Workers = setting(0, "Computer", "Workers", WORKERS_HELP)

    _any_case = in_any_case("architecture", "refiner_rule", "optimizer", "schedule", "clock", "device")

    @field_validator("checkpoint_epochs", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        """`for_fit` gives it one."""
        return self

    @property
    def start(self) -> str | None:
        """The model to fine-tune, or None for a new network."""
        return self.init or ("default" if self.architecture == "auto" and not self.refines else None)

    def starting_from(self, model: str) -> Self:
        """With the model in use as the start, where neither another nor a new network is asked for."""
        return self.changed(init=model) if self.start and not self.init else self

    def for_fit(self, architecture: str) -> FitSettings:
        optimizer = self.optimizer if self.optimizer != "auto" else "muon" if architecture == "compact" else "adamw"
        rate = (4e-3 if architecture == "compact" else 2e-3) / (6 if self.start else 1)
        encoder_rate = self.encoder_rate if self.encoder_rate is not None else 0.3 if self.pretrained else 1.0
        chosen: dict[str, Any] = {
            "optimizer": optimizer,
            "learning_rate": self.learning_rate or rate,
            "encoder_rate": encoder_rate,
        }
        chosen["minutes"] = self.minutes or (None if self.epochs else FitSettings().minutes)
        return FitSettings.model_validate(self.model_dump(include=set(FitSettings.model_fields)) | chosen)


PRESETS = {
    "default": TrainSettings(),
    "thesis": TrainSettings(
        architecture="unet",
        refiner_rule="thesis",
        epochs=1200,
        patience=None,
        checkpoint_epochs=(500, 1000),
        optimizer="adam",
        learning_rate=1e-4,
        schedule="constant",
        validation_share=0.2,
        batch_size=8,
        patch_size=256,
        augment=False,
    ),
}
PRESET_RECIPES = {name: NAMED_RECIPES[name].model_dump(exclude_unset=True) for name in PRESETS}
"""The recipe's part of each preset."""
