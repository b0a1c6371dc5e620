"""The experiment from start to end. Every trained network and every score is kept, so a stopped run goes on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

from fiberstudio import __version__
from fiberstudio.core.errors import FiberStudioError, InputError, SettingError, describe
from fiberstudio.core.model_file import MODEL_SUFFIX, read_card
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.tables import Dialect
from fiberstudio.project.experiment_folder import experiment_folder, remembered
from fiberstudio.project.models import find_model, with_model_filters
from fiberstudio.project.recipes import NAMED_RECIPES
from fiberstudio.workflows.training.experiment.report import OURS, Trial, caveats, summary_table, write_report
from fiberstudio.workflows.training.experiment.settings import ExperimentSettings, Network
from fiberstudio.workflows.training.experiment.trials import labelled_rows, refuse, trial_rows
from fiberstudio.workflows.training.labels import Dataset, open_dataset, was_learned
from fiberstudio.workflows.training.settings import RefinerRule, TrainSettings
from fiberstudio.workflows.training.sweep import Sweep, sweep
from fiberstudio.workflows.training.train import train

_SCORED_SHARE = 0.2
_RULES: tuple[RefinerRule, ...] = get_args(RefinerRule)[::-1]


@dataclass(frozen=True)
class Experiment:
    table: pl.DataFrame
    """A row a network, alone and with each refiner. The last is the recipe's own model."""
    figures: list[Path]
    failures: list[str]


def run_experiment(
    dataset: Dataset,
    folder: Path,
    settings: ExperimentSettings,
    recipe: Recipe,
    *,
    dialect: Dialect = "comma",
    progress: Progress = SILENT,
) -> Experiment:
    """Train, sweep and score each network and its refiners by the thesis's steps, and the recipe's model by ours."""
    recipe = recipe.changed(from_mask=False, method=Recipe().method)
    thesis = NAMED_RECIPES["thesis"].model_dump(include={"method", "mode", "threshold", "model", "refiner"})
    published, ours = recipe.changed(**thesis), with_model_filters(recipe)
    for cut in settings.low_cuts or ():  # Refused now, and not after hours of training.
        published.changed(thesis_low_cut=cut)
    for level in settings.thresholds:
        published.changed(threshold=level)
    own_card = read_card(find_model(ours.model))
    training, scored = _parted(dataset, settings.train_on)
    labelled, failures = labelled_rows(scored, ours, progress.part(0, 0.01))
    readable = set(labelled["digest"])
    scored = replace(scored, images=tuple(image for image in scored.images if image.digest in readable), notes=())
    progress.note(f"Training on {training.description}; scoring on {scored.description}.")
    if any(was_learned(own_card, digest) for digest in readable):
        progress.note(f"{own_card.name} was trained on some of the scored images, so the last row flatters it.")
    plan = {
        "training images": _digests(training),
        "image settings": published.model_dump(mode="json", exclude={"device"}, exclude_defaults=True),
        **settings.budget(recipe),
    }
    with experiment_folder(folder, plan) as models:
        steps = _Steps(training, scored, settings, published, models)
        rows = steps.rows(ours, sorted({*settings.thresholds, ours.threshold}), progress.part(0.01, 0.02))
        trials, sweeps = [], []
        for network, share in zip(
            settings.networks, progress.part(0.02, 0.99).parts(len(settings.networks)), strict=True
        ):
            try:
                swept, own = steps.compare(network, share)
            except SettingError:
                raise
            except FiberStudioError as error:
                failures.append(f"{network} was left out. {describe(error)}")
                continue
            sweeps.append(swept.select(pl.lit(network).alias("network"), pl.all()))
            trials += own
        if not trials:
            raise FiberStudioError(failures[-1])
        trials.append(Trial(OURS, "none", None, own_card, rows, ours.threshold))
        last = progress.part(0.99, 1)
        figures = write_report(folder, labelled, trials, pl.concat(sweeps), settings.measure, dialect, last)
    for caveat in caveats(trials, settings.measure):
        progress.note(caveat)
    return Experiment(summary_table(trials, settings.measure), figures, failures)


def _parted(dataset: Dataset, train_on: str | None) -> tuple[Dataset, Dataset]:
    """What is trained on, and what is scored. No image is in both."""
    training = open_dataset(train_on) if train_on else dataset
    if training.is_simulated:
        return training, dataset
    digests = sorted({image.digest for image in dataset.images})
    count = len(digests) if train_on else math.ceil(_SCORED_SHARE * len(digests))
    scored = set(np.random.default_rng(0).permutation(digests)[:count])
    training = _only(training, {image.digest for image in training.images} - scored)
    if not training.images:
        raise InputError(
            f"{dataset.description}: no image is left to train on, since the scored ones must be others. "
            "Give two images or more, or train on simulated images."
        )
    return training, _only(dataset, scored)


def _only(dataset: Dataset, digests: set[str]) -> Dataset:
    images = tuple(image for image in dataset.images if image.digest in digests)
    share = f"{len(images)} of the " * (len(images) < len(dataset.images))
    return replace(dataset, images=images, description=f"{share}{dataset.description}")


def _digests(dataset: Dataset) -> list[str]:
    return sorted(f"{image.digest} {image.labels_digest}" for image in dataset.images)


@dataclass(frozen=True)
class _Steps:
    training: Dataset
    scored: Dataset
    settings: ExperimentSettings
    published: Recipe
    folder: Path

    def compare(self, network: Network, progress: Progress) -> tuple[pl.DataFrame, list[Trial]]:
        """Its sweep, and its rows at the low cut that did best."""
        settings, published = self.settings, self.published
        first, *shares = progress.parts(1 + len(_RULES))
        model = self._trained(network, settings.for_network(network, published), first.part(0, 0.8))
        recipe = published.changed(model=model)
        swept = self._swept(recipe, _named(first.part(0.8, 0.97), network))
        cut = Sweep(recipe, settings.measure, "", swept, []).best["low_cut"]

        def trial(rule: str, refiner: str | None, share: Progress) -> Trial:
            rows = self.rows(recipe.changed(thesis_low_cut=cut, refiner=refiner), settings.thresholds, share)
            return Trial(network, rule, cut, read_card(Path(refiner or model)), rows)

        trials = [trial("none", None, _named(first.part(0.97, 1), network))]
        for rule, share in zip(_RULES, shares, strict=True):
            name = f"{network} {rule} refiner"
            refiner = self._trained(name, settings.for_refiner(model, rule, published), share.part(0, 0.95))
            trials.append(trial(rule, refiner, _named(share.part(0.95, 1), name)))
        return swept, trials

    def rows(self, recipe: Recipe, thresholds: Sequence[float], progress: Progress) -> pl.DataFrame:
        return self._once(recipe, ["rows", thresholds], lambda: trial_rows(self.scored, recipe, thresholds, progress))

    def _swept(self, recipe: Recipe, progress: Progress) -> pl.DataFrame:
        cuts, levels = self.settings.low_cuts or (), self.settings.thresholds

        def table() -> pl.DataFrame:
            found = sweep(self.scored, recipe, low_cuts=cuts, thresholds=levels, progress=progress)
            refuse(found.failures)
            return found.table

        return self._once(recipe, ["sweep", cuts, levels], table)

    def _trained(self, name: str, settings: TrainSettings, progress: Progress) -> str:
        path = self.folder / f"{name}{MODEL_SUFFIX}"
        if self.training.is_simulated:
            # Endless images cannot be learned by heart, and the best check on a few would only be the luckiest.
            settings = settings.changed(validation_share=0)
        if not path.exists():
            train(self.training, path, settings, self.published, compare=False, progress=_named(progress, name))
        return str(path)

    def _once(self, recipe: Recipe, step: list, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """Networks count by their hashes, so the folder may move."""
        hashes = [read_card(find_model(name)).sha256 for name in (recipe.model, recipe.refiner) if name]
        others = recipe.model_dump(mode="json", exclude={"model", "refiner", "device"})
        images = [(image.name, image.digest, image.labels_digest) for image in self.scored.images]
        return remembered(self.folder, [__version__, step, hashes, others, images], compute)


def _named(progress: Progress, name: str) -> Progress:
    return replace(progress, on_update=lambda fraction, stage: progress.on_update(fraction, f"{name}: {stage}"))
