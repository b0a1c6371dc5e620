"""Comparing groups. The tissue is the unit: its fields are averaged first, and its fibers never count as samples."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.design import Design
from fiberstudio.core.dots import Dots
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.contrasts import Row, across_groups, against_reference, described
from fiberstudio.metrics.multiplicity import holm
from fiberstudio.metrics.statistics import ALPHA, axial_mean
from fiberstudio.metrics.study_layout import Layout, chosen_metrics, counted, is_angle, layout_of, tissue_table

_REGION = "region"
_SIDES = ("group", "reference")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("metric", "group", "reference"), pl.String),
    **dict.fromkeys(("n_group", "n_reference"), pl.Int64),
    **dict.fromkeys(("difference", "ci_low", "ci_high", "p_value", "p_adjusted"), pl.Float64),
    **dict.fromkeys(("mean_group", "mean_reference"), pl.Float64),
    **dict.fromkeys(("test", "note", "role"), pl.String),
    **dict.fromkeys((f"{name}_{side}" for name in ("sd", "sem") for side in _SIDES), pl.Float64),
    "p_family": pl.Float64,
}
_ANOVA_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("metric", "role", "effect", "test"), pl.String),
    **dict.fromkeys(("f_value", "df_effect", "df_error", "slope", "p_value", "p_adjusted"), pl.Float64),
    "note": pl.String,
}
_GROUP_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("metric", "group"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("mean", "sd", "sem"), pl.Float64),
}


@dataclass(frozen=True)
class Comparison:
    table: pl.DataFrame
    """A row for each measure and each group other than the reference."""
    tissues: pl.DataFrame
    """A row a tissue: the values that were tested."""
    means: pl.DataFrame
    """A row for each measure and group: n, mean, SD and SEM."""
    anova: pl.DataFrame
    """The tests across all groups. Two groups have none."""
    primary: list[str]
    exploratory: list[str]
    layout: Layout
    design: Design
    of_regions: bool

    @property
    def groups(self) -> list[str]:
        """The reference comes first. With a second factor, a group is there once for each of its levels."""
        return self.layout.cells

    @property
    def metrics(self) -> list[str]:
        return [*self.primary, *self.exploratory]


def compare_groups(volumes: pl.DataFrame, design: Design) -> Comparison:
    """`volumes` is the summary with each row's labels and channel. A sample with no result is a row with no name."""
    return _compare(layout_of(volumes, design), design, "second factor")


def compare_regions(regions: pl.DataFrame, design: Design) -> Comparison:
    """Like `compare_groups`, from a row for each volume and `region`. Regions are compared within tissues."""
    cells = layout_of(regions, design)
    fields = cells.fields.with_columns(group="cell", factor="region")
    design = design.model_copy(update={"reference": cells.cells[0]})
    return _compare(layout_of(fields, design, within_tissues=True), design, _REGION)


def _compare(layout: Layout, design: Design, factor: str) -> Comparison:
    kept = counted(layout.fields)
    primary, exploratory = chosen_metrics(kept, design.metrics)
    metrics = [*primary, *exploratory]
    tissues = tissue_table(kept, metrics)
    rows: list[Row] = []
    families: list[Hashable] = []
    for metric in metrics:
        for place, family in enumerate(layout.families):
            rows += against_reference(layout, tissues, metric, family, design.test)
            families += [(metric, place)] * (len(family) - 1)
    _adjust(rows, "p_family", primary, families)
    _tell_of_too_many_tests([row for row in rows if row["role"] == "primary"])
    overall = [row for metric in metrics for row in across_groups(layout, tissues, metric, design.test, factor)]
    for effect in {row["effect"] for row in overall}:
        own = [row for row in overall if row["effect"] == effect]
        _adjust(own, "p_value", primary, range(len(own)))
    means = [{"metric": m, "group": cell, **described(tissues, m, cell)} for m in metrics for cell in layout.cells]
    return Comparison(
        pl.DataFrame(rows, _SCHEMA).fill_nan(None),
        tissues,
        pl.DataFrame(means, _GROUP_SCHEMA),
        pl.DataFrame(overall, _ANOVA_SCHEMA),
        primary,
        exploratory,
        layout,
        design,
        factor == _REGION,
    )


def _adjust(rows: list[Row], column: str, primary: list[str], families: Sequence[Hashable]) -> None:
    """Primary measures are corrected together. An exploratory one is corrected for every test."""
    p_values = np.array([row.get(column) for row in rows], float)
    is_primary = np.array([row["metric"] in primary for row in rows], bool)
    planned = holm(np.where(is_primary, p_values, np.nan), families)
    for row, own, adjusted in zip(
        rows, is_primary, np.where(is_primary, planned, holm(p_values, families)), strict=True
    ):
        row["role"] = "primary" if own else "exploratory"
        row["p_adjusted"] = None if np.isnan(adjusted) else float(adjusted)


def _tell_of_too_many_tests(rows: list[Row]) -> None:
    tested = [row for row in rows if row["p_value"] is not None]
    for row in tested:
        if ALPHA / len(tested) < (floor := row["smallest_p"]) <= ALPHA < row["p_adjusted"]:
            note = (
                f"Too few tissues for {len(tested)} tests at once: p cannot fall below {floor:.2g} before correction."
            )
            row["note"] = " ".join(filter(None, [note, row["note"]]))


def plotted_values(comparison: Comparison, metric: str) -> list[Dots]:
    """Each group's tissues and fields that have the measure. Angles stay together: 89 and -89 become 89 and 91."""
    tissues, fields = (
        table.filter(pl.col(metric).cast(pl.Float64).is_finite())
        for table in (comparison.tissues, counted(comparison.layout.fields))
    )
    centre = axial_mean(tissues[metric].to_numpy()) if is_angle(metric) and len(tissues) else 0.0

    def shown(values: Any) -> np.ndarray:
        return (
            centre + wrap_angle(np.asarray(values, float) - centre) if is_angle(metric) else np.asarray(values, float)
        )

    plotted = []
    for row in comparison.means.filter(pl.col("metric") == metric).to_dicts():
        own, own_fields = (table.filter(pl.col("cell") == row["group"]) for table in (tissues, fields))
        names = own["tissue"].to_list()
        own_fields = own_fields.filter(pl.len().over("tissue") > 1)
        plotted.append(
            Dots(
                name=row["group"],
                tissues=names,
                values=shown(own[metric]),
                batches=own["batch"].to_list(),
                pairs=_pairs(own, tissues),
                fields=shown(own_fields[metric]),
                field_tissues=np.array([names.index(name) for name in own_fields["tissue"]], int),
                mean=None if row["mean"] is None else float(shown(row["mean"])),
                sd=row["sd"],
            )
        )
    return plotted


def _pairs(own: pl.DataFrame, tissues: pl.DataFrame) -> list[str]:
    """Batches that hold one tissue of each group are pairs too."""
    are_pairs = not tissues.select("cell", "batch").is_duplicated().any() and tissues["batch"].n_unique() > 1
    return own["batch" if are_pairs else "pair"].to_list()
