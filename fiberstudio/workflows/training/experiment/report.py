"""The tables and figures of the experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.progress import Progress
from fiberstudio.export.experiment_figures import write_masks, write_refiners, write_sweeps
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.score_plots import write_distributions
from fiberstudio.export.tables import Dialect, write_csv
from fiberstudio.metrics.distributions import TRUTH, distribution_table
from fiberstudio.results.ownership import report_folder
from fiberstudio.workflows.training.experiment.trials import DESCRIBED

OURS = "FiberStudio"
_COUNTS = ("tp", "fp", "fn", "tn")
_FIRST = ("network", "refiner", "low_cut", "threshold", "tp", "fp", "fn", "dice", "mse", "centerline_f1", "fiber_f1")


@dataclass(frozen=True)
class Trial:
    """A row of the table: a network alone, or with a refiner."""

    network: str
    refiner: str
    """The rule that it was trained by, or `none`."""
    low_cut: float | None
    card: ModelCard
    """Of the last network."""
    rows: pl.DataFrame
    """A row an image and threshold."""
    threshold: float | None = None
    """None stands for the best."""

    @property
    def title(self) -> str:
        return self.network if self.refiner == "none" else f"{self.network} + {self.refiner} refiner"

    @property
    def scores(self) -> pl.DataFrame:
        labels = {"network": self.network, "refiner": self.refiner}
        labelled = self.rows.drop(*DESCRIBED).with_columns(**{name: pl.lit(text) for name, text in labels.items()})
        return labelled.with_columns(low_cut=pl.lit(self.low_cut, pl.Float64)).select(*_FIRST, pl.exclude(_FIRST))

    @property
    def by_threshold(self) -> pl.DataFrame:
        """Counts are summed, and scores averaged over the images."""
        groups = self.scores.drop("name").group_by(_FIRST[:4], maintain_order=True)
        means = groups.agg(pl.exclude(_COUNTS).mean(), pl.col(_COUNTS).sum())
        return means.select(*_FIRST, pl.exclude(_FIRST)).sort("threshold")

    def chosen(self, measure: str) -> float:
        return self.threshold or self.by_threshold.sort(measure, descending=True, maintain_order=True)["threshold"][0]

    def at_chosen(self, rows: pl.DataFrame, measure: str) -> pl.DataFrame:
        return rows.filter(pl.col("threshold") == self.chosen(measure))


def summary_table(trials: Sequence[Trial], measure: str) -> pl.DataFrame:
    return pl.concat(
        trial.at_chosen(trial.by_threshold, measure).with_columns(
            steps=pl.lit(trial.card.training.get("steps"), pl.Int64),
            training_seconds=pl.lit(trial.card.training.get("seconds"), pl.Float64),
            model_hash=pl.lit(trial.card.sha256),
        )
        for trial in trials
    )


def caveats(trials: Sequence[Trial], measure: str) -> list[str]:
    """Which rows say more about the budget, or about the thresholds that were tried, than about their networks."""
    blind, cut_short = [], []
    for trial in (trial for trial in trials if trial.threshold is None):
        tried = trial.by_threshold["threshold"]
        if not trial.by_threshold["tp"].sum():
            blind.append(trial.title)
        elif len(tried) > 1 and trial.chosen(measure) in (tried[0], tried[-1]):
            cut_short.append(trial.title)
    causes = {
        "These found no fiber at any threshold, and need longer training": blind,
        "These did best at the lowest or highest threshold tried, so others may change their order": cut_short,
    }
    return [f"{cause}: {', '.join(titles)}." for cause, titles in causes.items() if titles]


def write_report(
    folder: Path,
    labelled: pl.DataFrame,
    trials: Sequence[Trial],
    sweeps: pl.DataFrame,
    measure: str,
    dialect: Dialect,
    progress: Progress,
) -> list[Path]:
    """Returns the figures. The last trial is our own model."""
    chosen = {trial.title: trial.at_chosen(trial.rows, measure) for trial in trials}
    by_threshold = pl.concat(trial.by_threshold for trial in trials)
    distributions = distribution_table(
        [(title, table) for title, rows in {TRUTH: labelled, **chosen}.items() for table in _components(rows)]
    )
    tables = {
        "table": summary_table(trials, measure),
        "thresholds": by_threshold,
        "scores": pl.concat(trial.scores for trial in trials),
        "sweeps": sweeps,
        "distributions": distributions,
    }
    with report_folder(folder, "experiment", progress) as new:
        for name, table in tables.items():
            write_csv(table, new / f"{name}.csv", dialect)
        write_sweeps(sweeps, measure, {trial.network: trial.low_cut for trial in trials}, new / "sweeps.png")
        write_refiners(by_threshold.filter(pl.col("network") != OURS), new / "refiners.png")
        for name in "distributions", "masks":
            (new / name).mkdir()
        for network in sweeps["network"].unique(maintain_order=True):
            progress.update(0.5, "Drawing figures")
            sources = [TRUTH, *(trial.title for trial in trials if trial.network in (network, OURS))]
            own = distributions.filter(pl.col("source").is_in(sources))
            write_distributions(own, new / "distributions" / f"{network}.png", of_components=True)
        shown = labelled.drop_nulls("image")
        for index, name in enumerate(safe_folder_names(shown["name"])):
            masks = [(f"{title}, at {rows['threshold'][0]:g}", rows["mask"][index]) for title, rows in chosen.items()]
            panels = [(shown["name"][index], shown["image"][index]), ("Labels", shown["mask"][index])]
            write_masks([*panels, masks[-1], *masks[:-1]], new / "masks" / f"{name}.png")
        return [
            folder / path.relative_to(new) for pattern in ("*.png", "*/*.png") for path in sorted(new.glob(pattern))
        ]


def _components(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """A table for each unit, with a row a component."""
    lists = "lengths", "angles", "junctions"
    return [
        own.select(pl.col(lists).explode(empty_as_null=False)).select(
            pl.col("lengths").alias(f"length_{unit}"),
            angle_deg=pl.col("angles").fill_nan(None),
            junction_count="junctions",
        )
        for (unit,), own in rows.group_by("unit", maintain_order=True)
    ]
