"""The settings of the experiment. The command's options and the window's form follow from them."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, field_validator

from fiberstudio.core.fitting import Minutes
from fiberstudio.core.recipe import Position, Recipe, setting
from fiberstudio.workflows.training.settings import (
    PRESETS,
    WORKERS_HELP,
    BatchSize,
    RefinerRule,
    TrainSettings,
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
    epochs: Position | None = setting(None, "Experiment", "Epochs", "Passes over the data. The thesis preset has 1200.")
    clock: Literal["wall", "cpu"] = setting("wall", "Experiment", "Clock", "cpu counts processor time.")
    batch_size: BatchSize | None = setting(None, "Experiment", "Batch size", "Patches in one update, as for train.")
    workers: Workers = setting(0, "Experiment", "Workers", WORKERS_HELP)
    refiner_architecture: Literal["unet", "compact"] = setting(
        "unet", "Experiment", "Refiners", "The network that both rules train as a refiner."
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
        budget = {"minutes": minutes, "epochs": epochs, "batch_size": self.batch_size or preset.batch_size}
        return preset.changed(**budget, patience=None, clock=self.clock, workers=self.workers, device=recipe.device)

    def for_network(self, network: Network, recipe: Recipe) -> TrainSettings:
        architecture = network.removesuffix("imagenet")
        return self.training(recipe).changed(architecture=architecture, pretrained=architecture != network)

    def for_refiner(self, model: str, rule: RefinerRule, recipe: Recipe) -> TrainSettings:
        training = self.training(recipe).changed(architecture=self.refiner_architecture, refiner_rule=rule)
        return training.changed(refines=model, minutes=self.refiner_minutes or training.minutes)

    def budget(self, recipe: Recipe) -> dict[str, Any]:
        """All that its trained networks depend on, apart from the images."""
        training = self.training(recipe).model_dump(mode="json", include={"minutes", "epochs"})
        return training | self.model_dump(include={"preset", "refiner_architecture", "refiner_minutes", "batch_size"})
