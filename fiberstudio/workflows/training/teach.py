"""One round of teaching: a few seconds of fine-tuning on a project's marks and corrections, and what it changes."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX, Weights, read_model, write_model
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_between, box_shape, box_start, clip_box
from fiberstudio.export.verdict import CorrectionVerdict, Verdict
from fiberstudio.io import open_input
from fiberstudio.metrics.likeness import Places
from fiberstudio.project.models import free_name, new_model_path
from fiberstudio.project.relink import locate
from fiberstudio.project.store import Project
from fiberstudio.workflows.training.followed import likeness_in
from fiberstudio.workflows.training.labels import feed_of, project_dataset
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.train import train

ROUND = TrainSettings(minutes=8 / 60, patch_size=64, batch_size=6, learning_rate=1e-3)
_NAME = "taught"
_LARGEST_VIEW = 1024


@dataclass(frozen=True)
class Changes:
    """(y, x) points along the fibers in a box of one slice."""

    box: Box
    same: np.ndarray
    gained: np.ndarray
    lost: np.ndarray


@dataclass(frozen=True)
class Taught:
    """Nothing is stored until `keep` is called."""

    weights: Weights
    card: ModelCard
    verdict: Verdict | CorrectionVerdict | None
    changes: Changes

    def keep(self) -> str:
        """Puts the model into the library, and returns its name there."""
        return write_model(self.weights, self.card, new_model_path(free_name(_NAME))).name


def teach(
    project: Project, entry_id: str, view: Box, settings: TrainSettings | None = None, *, progress: Progress = SILENT
) -> Taught:
    """Fine-tune the project's model, and trace `view`, a box in one slice of this volume, with the old and the new."""
    dataset, recipe = project_dataset(project, corrections_only=True), project.recipe_for(entry_id)
    settings = (settings or ROUND).changed(device=recipe.device)
    with TemporaryDirectory() as folder:
        path = Path(folder) / f"{_NAME}{MODEL_SUFFIX}"
        trained = train(dataset, path, settings, project.recipe, progress=progress.part(0, 0.9))
        progress.update(0.9, "Tracing with the new model")
        changes = _changes(locate(project, entry_id), recipe, trained.path, view, progress)
        return Taught(*read_model(trained.path), trained.verdict, changes)


def _changes(image: Path, recipe: Recipe, model: Path, view: Box, progress: Progress) -> Changes:
    with open_input(image, recipe) as volume:
        feed = feed_of(volume, recipe, progress)
        size = np.minimum(box_shape(view), _LARGEST_VIEW * max(feed.grid.step[2], 1)).astype(int)
        corner = box_start(view) + (box_shape(view) - size) // 2
        box = clip_box(box_between(corner, corner + size), volume.shape)
        old, new = (Places.along(each.fibers([box])[0]) for each in (feed, feed.changed(model=str(model))))
    are_in, before, after = likeness_in(feed), old.seen_in(box), new.seen_in(box)
    is_kept = are_in(before, new)
    parts = before[is_kept], after[~are_in(after, old)], before[~is_kept]
    return Changes(box, *(part.points[:, 1:] for part in parts))
