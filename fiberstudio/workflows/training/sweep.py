"""Trying low cuts and thresholds on labelled images, to find the best pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.score_plots import TITLES, write_sweep
from fiberstudio.export.tables import Dialect, table_of, write_csv
from fiberstudio.project.models import find_model, with_model_filters
from fiberstudio.project.recipes import save_recipe
from fiberstudio.results.ownership import report_folder
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.training.evaluate import score_each
from fiberstudio.workflows.training.labels import Dataset
from fiberstudio.workflows.training.scoring import Scorer

Measure = Literal["centerline_f1", "fiber_f1", "dice"]

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_TIE = 0.001


@dataclass(frozen=True)
class Sweep:
    recipe: Recipe
    measure: Measure
    unit: str
    """Of the low cut."""
    table: pl.DataFrame
    """A row a low cut and threshold, averaged over the images. A low cut of 0 is none."""
    failures: list[str]

    @property
    def best(self) -> dict[str, Any]:
        """A row of the table. Of those as good as the best, it is the nearest to the recipe."""
        near = self.table.filter(pl.col(self.measure) >= pl.col(self.measure).max() - _TIE)
        other_cut = pl.col("low_cut") != _low_cut(self.recipe)
        return near.sort(other_cut, (pl.col("threshold") - self.recipe.threshold).abs()).row(0, named=True)

    @property
    def best_settings(self) -> dict[str, Any]:
        return {**method_of(self.recipe).with_low_cut(self.best["low_cut"]), "threshold": self.best["threshold"]}

    def __str__(self) -> str:
        best = self.best
        cut = f"low cut {best['low_cut']:g} {self.unit}" if best["low_cut"] else "no low cut"
        return f"Best: threshold {best['threshold']:g} and {cut}, with {TITLES[self.measure]} {best[self.measure]:.3f}."

    def save(self, folder: Path, dialect: Dialect = "comma", progress: Progress = SILENT) -> None:
        with report_folder(folder, "sweep", progress) as new:
            write_sweep(self.table, self.measure, self.unit, self.best, new / "sweep.png")
            save_recipe(self.recipe.changed(**self.best_settings), new / "best_recipe.json")
            write_csv(self.table.with_columns(low_cut_unit=pl.lit(self.unit)), new / "sweep.csv", dialect)


def sweep(
    dataset: Dataset,
    recipe: Recipe | None = None,
    *,
    low_cuts: Sequence[float] = (),
    thresholds: Sequence[float] = (),
    measure: Measure = "centerline_f1",
    progress: Progress = SILENT,
) -> Sweep:
    """Every pair is a real analysis. By default the low cuts follow the first image's fiber width."""
    recipe = with_model_filters(recipe or Recipe())
    method = method_of(recipe)
    find_model(recipe.model)
    cuts, levels = sorted(set(low_cuts)), sorted(set(thresholds or (*THRESHOLDS, recipe.threshold)))
    for cut in cuts:
        recipe.changed(**method.with_low_cut(cut))
    for level in levels:
        recipe.changed(threshold=level)
    rows: list[dict[str, float]] = []
    units: list[str] = []

    def score(name: str, _: str, scorer: Scorer) -> None:
        unit = method.low_cut_unit(scorer.feed.prepared)
        if units and unit != units[0]:
            raise InputError(f"{name} is measured in {unit}, the images before it in {units[0]}. Give --pixel-size.")
        cuts[:] = cuts or sorted({*method.usual_low_cuts(scorer.feed.prepared), _low_cut(recipe)})
        own = []
        for cut in cuts:
            changes = method.with_low_cut(cut)
            probability = scorer.probability(**changes)
            for level in levels:
                lines = scorer.line_scores(scorer.trace(**changes, threshold=level))
                own.append(
                    {"low_cut": float(cut), "threshold": level} | lines | scorer.pixel_scores(probability, level)
                )
        rows.extend(own)
        units.append(unit)

    failures = score_each(dataset, recipe, score, progress)
    # From the mildest cut to the strongest.
    strength = pl.col("low_cut") ** method.low_cut_power
    by_setting = (
        table_of(rows)
        .sort(pl.col("low_cut") > 0, strength, "threshold")
        .group_by("low_cut", "threshold", maintain_order=True)
    )
    counts = "tp", "fp", "fn", "tn"
    return Sweep(recipe, measure, units[0], by_setting.agg(pl.exclude(counts).mean(), pl.col(counts).sum()), failures)


def _low_cut(recipe: Recipe) -> float:
    return getattr(recipe, method_of(recipe).low_cut_setting) or 0.0
