"""The settings of the experiment. The command's options and the window's form follow from them."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, field_validator

from fiberstudio.core.fitting import Minutes
from fiberstudio.core.recipe import Position, Recipe
from fiberstudio.core.settings import setting
from fiberstudio.workflows.training.settings import (
    PRESETS,
    UNETS,
    WORKERS_HELP,
    BatchSize,
    PatchSize,
    RefinerRule,
    TrainSettings,
    UnetWidth,
    Workers,
)

Network = Literal["unet", "attention-unet", "unet++", "unet++imagenet", "compact"]
NETWORKS: tuple[Network, ...] = get_args(Network)
USUAL_MINUTES = 20


class ExperimentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    networks: tuple[Network, ...] = setting(
        NETWORKS[:4], "Experiment", "Networks", f"Which to compare, of {', '.join(NETWORKS)}.", min_length=1
    )
    train_on: str | None = setting(
        None,
        "Experiment",
        "Train on",
        "Other labelled images, or the word simulated. Default: four fifths of the images; the rest are scored.",
    )
    preset: Literal["default", "thesis"] = setting(
        "default", "Experiment", "Training", "thesis trains with the published settings, which need a graphics card."
    )
    minutes: Minutes | None = setting(
        None,
        "Experiment",
        "Minutes each",
        f"How long each network trains. Default: {USUAL_MINUTES}, or no limit if there are epochs.",
    )
    refiner_minutes: Minutes | None = setting(
        None, "Experiment", "Minutes a refiner", "How long each refiner trains. Default: as long as a network."
    )
    epochs: Position | None = setting(
        None, "Experiment", "Epochs", "Passes over the data; simulated, 100 steps. The thesis preset has 1200."
    )
    refiner_epochs: Position | None = setting(
        None, "Experiment", "Epochs a refiner", "The epochs of each refiner. Default: as many as a network."
    )
    clock: Literal["wall", "cpu"] = setting("wall", "Experiment", "Clock", "cpu counts processor time.")
    batch_size: BatchSize | None = setting(None, "Experiment", "Batch size", "Patches in one update, as for train.")
    patch_size: PatchSize | None = setting(None, "Experiment", "Patch size", "The side of a patch, as for train.")
    workers: Workers = setting(0, "Experiment", "Workers", WORKERS_HELP)
    refiner_architecture: Literal["unet", "compact"] = setting(
        "unet", "Experiment", "Refiners", "The network that both rules train as a refiner."
    )
    unet_width: UnetWidth | None = setting(
        None, "Experiment", "U-Net width", "Filters in the first layer of U-Net and Attention U-Net. Default: 64."
    )
    refiner_width: UnetWidth | None = setting(
        None, "Experiment", "Refiner width", "Filters in the first layer of a refiner that is a U-Net. Default: 64."
    )
    measure: Literal["dice", "centerline_f1", "fiber_f1"] = setting(
        "dice", "Experiment", "Judge by", "The score that chooses each network's low cut and threshold."
    )
    thresholds: tuple[float, ...] = setting(
        (0.3, 0.5, 0.7, 0.9), "Experiment", "Thresholds", "Those to try, with commas between them.", min_length=1
    )
    low_cuts: tuple[float, ...] | None = setting(
        None, "Experiment", "Low cuts", "The inner rings to try, in spectrum pixels. Default: nine from 0 to 20."
    )

    @field_validator("networks", "thresholds", "low_cuts", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("networks", "thresholds")
    @classmethod
    def _each_once(cls, value: tuple) -> tuple:
        return tuple(dict.fromkeys(value))

    def training(self, recipe: Recipe) -> TrainSettings:
        """What all its networks and refiners have in common. None stops early, so that their budgets are equal."""
        preset = PRESETS[self.preset]
        epochs = self.epochs or preset.epochs
        minutes = self.minutes or (None if epochs else USUAL_MINUTES)
        sizes = self.model_dump(include={"batch_size", "patch_size"}, exclude_none=True)
        budget = {"minutes": minutes, "epochs": epochs, **sizes}
        return preset.changed(**budget, patience=None, clock=self.clock, workers=self.workers, device=recipe.device)

    def for_network(self, network: Network, recipe: Recipe) -> TrainSettings:
        architecture = network.removesuffix("imagenet")
        training = self.training(recipe).changed(architecture=architecture, pretrained=architecture != network)
        return training.changed(unet_width=self.unet_width if architecture in UNETS else None)

    def for_refiner(self, model: str, rule: RefinerRule, recipe: Recipe) -> TrainSettings:
        training = self.training(recipe).changed(architecture=self.refiner_architecture, refiner_rule=rule)
        budget = {"minutes": self.refiner_minutes or training.minutes, "epochs": self.refiner_epochs or training.epochs}
        width = self.refiner_width if self.refiner_architecture in UNETS else None
        return training.changed(refines=model, unet_width=width, **budget)

    def budget(self, recipe: Recipe) -> dict[str, Any]:
        """All that its trained networks depend on, apart from the images."""
        training = self.training(recipe).model_dump(mode="json", include={"minutes", "epochs"})
        refiners = {"refiner_architecture", "refiner_minutes", "refiner_epochs", "refiner_width"}
        return training | self.model_dump(include={"preset", "batch_size", "patch_size", "unet_width", *refiners})
