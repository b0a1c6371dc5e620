"""Scoring one model or several on labelled images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fiberstudio.core.errors import FiberStudioError, InputError, SettingError, describe
from fiberstudio.core.model_file import read_card
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import WHOLE, box_shape, box_start
from fiberstudio.export.error_overlay import error_overlay
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.score_plots import write_distributions
from fiberstudio.export.tables import Dialect, table_of, write_csv
from fiberstudio.metrics.distributions import TRUTH, distribution_table, measure_errors
from fiberstudio.project.models import filters_brought, find_model
from fiberstudio.project.recipes import save_recipe
from fiberstudio.results.ownership import report_folder
from fiberstudio.workflows.training.labels import Dataset, was_learned
from fiberstudio.workflows.training.scoring import Scorer, dense_points, measured_fibers

_COUNTS = ("tp", "fp", "fn", "tn", "fiber_count", "true_fiber_count")
_NO_REGION = "scores need a region in which every fiber is marked. Draw one with Region, in the Annotate tab."


@dataclass(frozen=True)
class Evaluation:
    recipe: Recipe
    scores: pl.DataFrame
    """A row an image and model."""
    distributions: pl.DataFrame
    overlays: list[tuple[str, bytes]]
    """Each image's name, and a PNG of the models' errors side by side."""
    failures: list[str]

    @property
    def means(self) -> pl.DataFrame:
        """A row a model: counts are summed, and scores averaged over the images."""
        scores = pl.exclude("name", "model_hash", "trained_on", *_COUNTS)
        by_model = self.scores.group_by("model", maintain_order=True)
        return by_model.agg(pl.len().alias("images"), scores.mean(), pl.col(_COUNTS).sum())

    def save(self, folder: Path, dialect: Dialect = "comma", progress: Progress = SILENT) -> None:
        names = [f"overlays/{name}.png" for name in safe_folder_names(name for name, _ in self.overlays)]
        with report_folder(folder, "evaluation", progress) as new:
            (new / "overlays").mkdir()
            for name, (_, picture) in zip(names, self.overlays, strict=True):
                (new / name).write_bytes(picture)
            save_recipe(self.recipe, new / "recipe.json")
            write_distributions(self.distributions, new / "distributions.png")
            for name, table in ("distributions", self.distributions), ("means", self.means), ("scores", self.scores):
                write_csv(table, new / f"{name}.csv", dialect)


def evaluate(
    dataset: Dataset, recipe: Recipe | None = None, models: Sequence[str] = (), *, progress: Progress = SILENT
) -> Evaluation:
    """`models` default to the recipe's. If the recipe has a refiner, each is scored without and with it."""
    recipe = recipe or Recipe()
    candidates = _candidates(recipe, models or [recipe.model])
    rows: list[dict[str, Any]] = []
    fibers: list[tuple[str, pl.DataFrame]] = []
    overlays = []

    def score(name: str, digest: str, scorer: Scorer) -> None:
        truth, traced, own_fibers = measured_fibers(scorer.truth), {}, []
        own_rows: list[dict[str, Any]] = []
        for label, changes in candidates.items():
            traced[label] = scorer.trace(**changes)
            own_fibers.append((label, measured_fibers(traced[label])))
            card = None if recipe.from_mask else read_card(find_model(recipe.changed(**changes).model))
            own_rows.append(
                {"name": name, "model": label}
                | scorer.line_scores(traced[label])
                | scorer.pixel_scores(scorer.probability(**changes), recipe.threshold)
                | measure_errors(own_fibers[-1][1], truth)
                | {"trained_on": bool(card and was_learned(card, digest)), "model_hash": card.sha256 if card else ""}
            )
        overlays.append((name, _overlay(scorer, traced, [row["centerline_f1"] for row in own_rows])))
        rows.extend(own_rows)
        fibers.extend([(TRUTH, truth), *own_fibers])

    failures = score_each(dataset, recipe, score, progress)
    scores = table_of(rows)
    for (label,), seen in scores.filter("trained_on").group_by("model", maintain_order=True):
        progress.note(f"{label} was trained on {len(seen)} of these images, so its scores there flatter it.")
    return Evaluation(recipe, scores, distribution_table(fibers), overlays, failures)


def score_each(
    dataset: Dataset, recipe: Recipe, score: Callable[[str, str, Scorer], None], progress: Progress
) -> list[str]:
    """Calls `score` with each image's name, digest and scorer. Returns a line for each image that failed."""
    for note in dataset.notes:
        progress.note(note)
    failures, scored = [], 0
    for number, image in enumerate(dataset.images):
        progress.update(number / len(dataset.images), f"Scoring {image.name}")
        try:
            with image.open(recipe) as labels:
                if labels.areas:
                    score(image.name, image.digest, Scorer(labels, WHOLE, progress))
                    scored += 1
        except SettingError:
            raise
        except (FiberStudioError, OSError) as error:
            failures.append(describe(error))
    if not scored:
        raise InputError(failures[0] if failures else f"{dataset.description}: {_NO_REGION}")
    return failures


def _candidates(recipe: Recipe, models: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The label of each model, with and without the refiner, and the settings that choose it."""
    if recipe.from_mask:
        return {"mask": {}}
    paths = {model: find_model(model) for model in models}
    stems = [path.stem for path in paths.values()]
    candidates: dict[str, dict[str, Any]] = {}
    for model, path in paths.items():
        label = path.stem if stems.count(path.stem) == 1 and path.stem != TRUTH else str(path)
        own = {"model": model, **filters_brought(recipe.changed(model=model))}
        candidates[label] = own | {"refiner": None}
        if recipe.refiner:
            candidates[f"{label} + {find_model(recipe.refiner).stem}"] = own | {"refiner": recipe.refiner}
    return candidates


def _overlay(scorer: Scorer, traced: dict[str, FiberNetwork], scores: list[float]) -> bytes:
    """Of the largest area, seen from above."""
    area = max(scorer.areas, key=lambda box: box_shape(box)[1] * box_shape(box)[2])
    feed, frame = scorer.feed, scorer.truth.frame
    image = feed.read(feed.grid.box_to_working(area)).max(axis=0)
    panels = {
        f"{label}: centerline F1 {score:.2f}": dense_points(network) - box_start(area)
        for (label, network), score in zip(traced.items(), scores, strict=True)
    }
    return error_overlay(image, box_shape(area), frame, dense_points(scorer.truth) - box_start(area), panels)
