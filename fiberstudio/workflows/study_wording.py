"""A comparison in words, the same in the terminal, the window and the report."""

from typing import Any

import polars as pl

from fiberstudio.export.canvas import readable
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.statistics import ALPHA
from fiberstudio.workflows.compare import Comparison


def metric_title(metric: str) -> str:
    if not (definition := define(metric)):
        return metric
    return f"{definition.title} ({definition.unit})" if definition.unit else definition.title


def p_text(p_value: float | None) -> str:
    """Never rounded across the 5% level."""
    if p_value is None:
        return readable(None)
    if p_value < 1e-4:
        return "< 0.0001"
    short = f"{p_value:#.2g}"
    return f"{p_value:.4g}" if float(short) == ALPHA else short


def interval_text(row: dict[str, Any]) -> str:
    return readable(None) if row["ci_low"] is None else f"{readable(row['ci_low'])} to {readable(row['ci_high'])}"


def is_significant(row: dict[str, Any]) -> bool:
    return row["p_adjusted"] is not None and row["p_adjusted"] <= ALPHA


def verdicts(comparison: Comparison) -> list[str]:
    """For each group: what differs from the reference, and what could not be tested."""
    lines = []
    counts = dict(comparison.tissues["group"].value_counts().iter_rows())
    reference = comparison.groups[0]
    for group in comparison.groups[1:]:
        table = comparison.table.filter(pl.col("group") == group)
        found = [row for row in table.iter_rows(named=True) if is_significant(row)]
        tested = table["p_value"].count()
        outcome = f"{len(found) or 'none'} of {tested} measures differ after Holm's correction"
        lines.append(
            f"{group} (n = {counts.get(group, 0)}) against {reference} (n = {counts.get(reference, 0)}): "
            f"{outcome if tested else 'nothing could be tested'}."
        )
        for row in found:
            interval = "" if row["ci_low"] is None else f"95% CI {interval_text(row)}, "
            difference = "+" * (row["difference"] > 0) + readable(row["difference"])
            lines.append(
                f"  {metric_title(row['metric'])}: {difference} ({interval}adjusted p {p_text(row['p_adjusted'])})"
            )
        for note, metrics in table.drop_nulls("note").group_by("note", maintain_order=True).agg("metric").iter_rows():
            titles = ", ".join(map(metric_title, metrics)) if len(metrics) <= 3 else f"{len(metrics)} measures"
            lines.append(f"  {titles}: {note}")
    return lines
