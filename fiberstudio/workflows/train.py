"""Training a fiber model or a refiner, and telling whether that helped."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fiberstudio.core.errors import Cancelled, FiberStudioError, SettingError, describe
from fiberstudio.core.fitting import Batch, FitHistory
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.nn import losses
from fiberstudio.nn.architectures import build
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.fit import fit
from fiberstudio.nn.predict import load_predictor
from fiberstudio.nn.weights import load_module, save_model
from fiberstudio.project.models import can_resume, find_model, new_model_path
from fiberstudio.simulate.examples import SLICES
from fiberstudio.workflows.held_out import Verdict, compare_on_held_out
from fiberstudio.workflows.labels import LEARNED, Dataset
from fiberstudio.workflows.train_settings import TrainSettings
from fiberstudio.workflows.training_examples import examples_for
from fiberstudio.workflows.training_folder import close_run, training_folder, write_losses

if TYPE_CHECKING:
    from torch import nn

_MAY_CHANGE_ON_RESUME = {"minutes", "epochs", "patience", "clock", "device"}


@dataclass(frozen=True)
class Glimpse:
    """The state of a run, for live display."""

    history: FitHistory
    sample: tuple[np.ndarray, np.ndarray, np.ndarray] | None
    """A held-out patch, its labels and the prediction for it, each (y, x)."""


@dataclass(frozen=True)
class Trained:
    path: Path
    card: ModelCard
    history: FitHistory
    verdict: Verdict | None
    """None if no fibers were held out, or their files are gone."""


def train(
    dataset: Dataset,
    out: str | Path,
    settings: TrainSettings | None = None,
    recipe: Recipe | None = None,
    *,
    replace: bool = False,
    on_glimpse: Callable[[Glimpse], None] | None = None,
    enough: threading.Event | None = None,
    progress: Progress = SILENT,
) -> Trained:
    """Train a model and save it as `out`: a name in the library, or a path.

    `recipe` says how images are read and filtered, as in an analysis. A run that was cancelled or killed goes on
    when it is called again. Setting `enough` ends it early, with the best weights so far.
    """
    settings, recipe = settings or TrainSettings(), recipe or Recipe()
    recipe = recipe.changed(device=settings.device, from_mask=False)
    device = choose_device(settings.device)
    path = new_model_path(out, replace=replace)
    base = load_predictor(find_model(settings.refines), device.name) if settings.refines else None
    if base and base.card.purpose != "fibers":
        raise SettingError(f"{settings.refines} is a {base.card.purpose} model. A refiner mends a fiber model.")
    module, start = _network(settings, recipe)
    for note in dataset.notes:
        progress.note(note)
    examples = examples_for(dataset, start, base, settings, recipe, progress.part(0, 0.03))
    fitting = settings.for_fit(start.architecture)
    plan = [
        settings.model_dump(mode="json", exclude=_MAY_CHANGE_ON_RESUME),
        recipe.model_dump(mode="json", exclude={"device", "model", "refiner"}),
        [(image.digest, image.labels_digest) for image in dataset.images],
        [start.sha256, base and base.card.sha256],
    ]
    learned = sorted({*start.training.get(LEARNED, ()), *examples.learned})
    facts = {
        "name": path.stem,
        "description": f"Mends the output of {base.card.name}." if base else "",
        "scale": examples.scale,
        "data": dataset.description,
        "parent": f"{start.name} ({start.sha256[:12]})" if start.sha256 else None,
        "created": date.today().isoformat(),
        "training": {**settings.model_dump(mode="json"), **fitting.model_dump(mode="json"), "method": recipe.method},
        "scores": {},
    }
    card = start.model_copy(update=facts)
    card.training[LEARNED] = learned

    with training_folder(path, plan, replace=replace) as folder:

        def on_check(history: FitHistory, found: np.ndarray | None) -> None:
            write_losses(folder, history)
            if on_glimpse:
                on_glimpse(Glimpse(history, None if found is None else _sample(examples.validation[0], found, card)))

        def batches(first_step: int) -> Iterator[Batch]:
            return takewhile(lambda _: not (enough and enough.is_set()), examples.batches(first_step))

        doing = f"Fine-tuning {start.name}" if start.sha256 else f"Training a new {start.architecture} network"
        going_on = ", from where the last run stopped" if can_resume(path) else ""
        progress.note(f"{doing} on {dataset.description}{going_on}. Device: {device.name} ({device.reason}).")
        history = fit(
            module,
            batches,
            fitting,
            loss=losses.continuity if base else losses.bce_dice,
            validation=examples.validation,
            folder=folder,
            card=card,
            epoch_steps=examples.epoch_steps,
            on_check=on_check,
            progress=progress.part(0.03, 0.97),
        )
        if not history.step:
            raise Cancelled
        result = str(folder / f"{'best' if history.best else 'last'}{MODEL_SUFFIX}")
        before = recipe.changed(model=settings.refines or settings.start or recipe.model, refiner=None)
        after = before.changed(**{"refiner" if base else "model": result})
        try:
            verdict = compare_on_held_out(examples.held_out, before, after, progress.part(0.97, 1))
        except (FiberStudioError, OSError) as error:
            verdict = None
            progress.note(f"The new model could not be compared with the old. {describe(error)}")
        card.training.update(steps=history.step, seconds=round(history.seconds, 1), device=device.name)
        card.scores.update(verdict.after if verdict else {})
        card = save_model(module, card, path)
        close_run(folder)
    return Trained(path, card, history, verdict)


def _network(settings: TrainSettings, recipe: Recipe) -> tuple["nn.Module", ModelCard]:
    """The network to start from, and its card, which has a hash only if it is a trained model."""
    purpose = "refiner" if settings.refines else "fibers"
    init = settings.start
    if (settings.pretrained or settings.encoder != "resnet34") and (init or settings.architecture != "unet++"):
        raise SettingError("Only a new U-Net++ has a choice of encoder and ImageNet weights. Choose that architecture.")
    if init:
        module, card = load_module(find_model(init))
        if card.purpose != purpose:
            raise SettingError(f"{init} is a {card.purpose} model, so it cannot be the start of a {purpose} model.")
        if settings.architecture not in ("auto", card.architecture):
            raise SettingError(f"{init} is a {card.architecture} network, not {settings.architecture}. Leave one out.")
        return module, card
    architecture = "compact" if settings.architecture == "auto" else settings.architecture
    if purpose == "refiner":
        channels = 1 if recipe.method == "thesis" else 2
    else:
        channels = SLICES if architecture == "compact" else 1
    options = {"encoder": settings.encoder} if architecture == "unet++" else {}
    card = ModelCard(name="new", purpose=purpose, architecture=architecture, in_channels=channels, options=options)  # type: ignore[arg-type]
    return build(card, pretrained=settings.pretrained, seed=settings.seed), card


def _sample(batch: Batch, found: np.ndarray, card: ModelCard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    inputs, target, weight = (part[0] for part in batch)
    image = inputs[-1 if card.purpose == "refiner" else len(inputs) // 2]
    return image * weight[0], target[0] * weight[0], found[0] * weight[0]
