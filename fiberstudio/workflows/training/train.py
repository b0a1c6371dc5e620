"""Training a fiber model or a refiner, and telling whether that helped."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fiberstudio.core.errors import Cancelled, FiberStudioError, describe
from fiberstudio.core.fitting import FitHistory, FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.verdict import CorrectionVerdict, Verdict
from fiberstudio.nn.device import choose_device
from fiberstudio.project.models import (
    FILTERS,
    WORSE_THAN,
    can_resume,
    checkpoint_folder,
    filters_of,
    find_model,
    new_model_path,
    with_model_filters,
)
from fiberstudio.project.training_folder import close_run, training_folder
from fiberstudio.workflows.training.careless import without_careless_regions
from fiberstudio.workflows.training.driver import Driver, Glimpse
from fiberstudio.workflows.training.examples import Examples, examples_for
from fiberstudio.workflows.training.followed import compare_on_corrections
from fiberstudio.workflows.training.held_out import compare_on_held_out
from fiberstudio.workflows.training.labels import LEARNED, Dataset, open_dataset
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.start import Start, start_of

__all__ = ["Glimpse", "Trained", "train"]

_MAY_CHANGE_ON_RESUME = {"minutes", "epochs", "patience", "clock", "device", "workers"}


@dataclass(frozen=True)
class Trained:
    path: Path
    card: ModelCard
    history: FitHistory
    verdict: Verdict | CorrectionVerdict | None
    """Of the weights that were saved. None if no fibers were held out, or their files are gone."""

    @property
    def is_worse(self) -> bool:
        return bool(self.verdict and self.verdict.is_worse)

    def __str__(self) -> str:
        early = "Training stopped early, since more did not help. " * self.history.stopped_early
        return f"{early}{self.verdict or 'It was not scored on held-out fibers.'}"


def train(
    dataset: Dataset | str | Path,
    out: str | Path,
    settings: TrainSettings | None = None,
    recipe: Recipe | None = None,
    *,
    replace: bool = False,
    compare: bool = True,
    on_glimpse: Callable[[Glimpse], None] = lambda _: None,
    enough: threading.Event | None = None,
    progress: Progress = SILENT,
) -> Trained:
    """Train or fine-tune a model. A run that was cancelled or killed goes on when it is called again.

    Parameters
    ----------
    dataset : Dataset or path
        From `open_dataset`, or what that takes.
    out : str or path
        A name in the model library, or a file.
    settings : TrainSettings, optional
        By default the recipe's model is fine-tuned for two minutes.
    recipe : Recipe, optional
        How images are read and filtered, as in an analysis.
    replace : bool
        Replace a model or an unfinished run of that name.
    compare : bool
        Trace with the old model and the new one at the end, for a verdict.
    on_glimpse : callable, optional
        Gets the loss curves and a sample prediction at each check.
    enough : threading.Event, optional
        Setting it ends the run early, with the best weights so far.
    progress : Progress, optional

    Returns
    -------
    Trained
        Its `path`, `card` and `history`. Printed, it says whether training helped on held-out fibers.

    Examples
    --------
    >>> settings = fiberstudio.TrainSettings(epochs=1, validation_share=0, batch_size=2)
    >>> fiberstudio.train("labelled", "mine", settings).card.name
    'mine'
    """
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    recipe = recipe or Recipe()
    settings = (settings or TrainSettings()).starting_from(recipe.model)
    recipe = recipe.changed(device=settings.device, from_mask=False, refiner=None)
    if trained := settings.refines or settings.start:
        recipe = with_model_filters(recipe.changed(model=trained))
    device, path = choose_device(settings.device), new_model_path(out, replace=replace)
    for note in dataset.notes:
        progress.note(note)
    start = start_of(settings)
    if settings.start and not start.base:
        dataset = without_careless_regions(dataset, recipe, progress.part(0, 0.01))
    settings = settings.changed(validation_share=0) if dataset.is_corrections else settings
    examples = examples_for(dataset, start.card, start.base, settings, recipe, progress.part(0.01, 0.03))
    fitting = settings.for_fit(start.card.architecture)
    card = _card(start, dataset, examples, settings, fitting, recipe)
    plan = [
        settings.model_dump(mode="json", exclude=_MAY_CHANGE_ON_RESUME),
        recipe.model_dump(mode="json", exclude={"device", "model"}),
        [(image.digest, image.labels_digest) for image in dataset.images],
        [start.card.sha256, start.base and start.base.card.sha256],
    ]
    with training_folder(path, plan, replace=replace) as folder:
        kind = f"refiner for {start.base.card.name}" if start.base else "network"
        doing = f"Fine-tuning {start.card.name}" if settings.start else f"Training a new {card.architecture} {kind}"
        going_on = ", from where the last run stopped" * can_resume(path)
        progress.note(f"{doing} on {dataset.description}{going_on}. Device: {device.name} ({device.reason}).")
        driver = Driver(start.module, card, examples.batches, fitting, folder, on_glimpse, enough or threading.Event())
        history = driver.first(progress.part(0.03, 0.93))
        if not history.step:
            raise Cancelled
        candidate = folder / f"best{MODEL_SUFFIX}"
        driver.save(history, candidate)
        new = recipe.changed(**{"refiner" if start.base else "model": str(candidate)})
        verdict = _verdict(dataset, examples, recipe, new, progress.part(0.93, 1)) if compare else None
        card.scores.update(verdict.after if verdict else {})
        if verdict and verdict.is_worse:
            card.training[WORSE_THAN] = verdict.old_name
            if path.exists() and path.samefile(find_model(recipe.model)):
                progress.note(f"{path.stem} was not replaced, since it is the better one.")
                path = checkpoint_folder(path) / f"worse{MODEL_SUFFIX}"
        card = driver.save(history, path)
        close_run(folder)
    return Trained(path, card, history, verdict)


def _verdict(
    dataset: Dataset, examples: Examples, old: Recipe, new: Recipe, progress: Progress
) -> Verdict | CorrectionVerdict | None:
    try:
        if dataset.is_corrections:
            return compare_on_corrections(dataset, old, new, progress)
        return compare_on_held_out(examples.held_out, old, new, progress)
    except (FiberStudioError, OSError) as error:
        progress.note(f"The new model could not be compared with the old. {describe(error)}")
        return None


def _card(
    start: Start, dataset: Dataset, examples: Examples, settings: TrainSettings, fitting: FitSettings, recipe: Recipe
) -> ModelCard:
    learned = sorted({*start.card.training.get(LEARNED, ()), *examples.learned})
    training = settings.model_dump(mode="json") | fitting.model_dump(mode="json")
    facts = {
        "description": f"Mends the output of {start.base.card.name}." if start.base else "",
        "scale": examples.scale,
        "data": dataset.description,
        "parent": f"{start.card.name} ({start.card.sha256[:12]})" if start.card.sha256 else None,
        "training": training | {"method": recipe.method, FILTERS: filters_of(recipe), LEARNED: learned},
        "scores": {},
    }
    return start.card.model_copy(update=facts)
