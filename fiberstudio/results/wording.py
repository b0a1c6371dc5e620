"""A comparison in words, the same in the terminal, the window and the report."""

from typing import Any

import polars as pl

from fiberstudio.export.canvas import readable
from fiberstudio.metrics.comparison import Comparison
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.statistics import ALPHA
from fiberstudio.results.record import SavedRun

MUCH_SATURATED = 0.01
MANY_CUT = 0.5
"""Beyond this share of border-cut fibers, even the median length is that of a cut fiber."""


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
        outcome = f"{len(found) or 'none'} of {tested} measures differ{'s' * (len(found) == 1)} after Holm's correction"
        if tested == 1:
            outcome = f"the one measure tested {'differs' if found else 'does not differ'} significantly"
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
    noted = comparison.table.drop_nulls("note").group_by("note", maintain_order=True)
    for note, metrics, groups in noted.agg(pl.col("metric", "group").unique(maintain_order=True)).iter_rows():
        titles = ", ".join(map(metric_title, metrics)) if len(metrics) <= 3 else f"{len(metrics)} measures"
        whose = f" of {', '.join(groups)}" * (len(groups) < len(comparison.groups) - 1)
        lines.append(f"{titles}{whose}: {note}")
    return lines


def comparison_cells(row: dict[str, Any]) -> dict[str, str]:
    """A row of the comparison as people read it, by heading."""
    return {
        "Measure": metric_title(row["metric"]),
        "Group": row["group"],
        "n": f"{row['n_group']} / {row['n_reference']}",
        "Means": f"{readable(row['mean_group'])} / {readable(row['mean_reference'])}",
        "Difference": readable(row["difference"]),
        "95% CI": interval_text(row),
        "p": p_text(row["p_value"]),
        "Adjusted p": p_text(row["p_adjusted"]),
    }


def quality_facts(run: SavedRun, labels: dict[str, str]) -> list[tuple[str, str, bool]]:
    """What a contact sheet says of a volume: a name, a value, and whether it calls for attention."""
    saturated, usable, cut = run.estimates.saturated_share, run.estimates.usable_slices, run.summary.get("border_share")
    depth = f" of {run.frame.shape[0]}" if run.frame else ""
    return [
        *((label.title(), text, False) for label, text in labels.items() if text),
        ("Fibers", readable(run.summary["fiber_count"]), not run.summary["fiber_count"]),
        ("Saturated", f"{saturated:.2%}", saturated > MUCH_SATURATED),
        (
            "Usable slices",
            f"{usable[0]} to {usable[1]}{depth}" if usable else "none",
            not (usable or run.recipe.from_mask),
        ),
        ("Cut by border", readable(None) if cut is None else f"{cut:.0%}", (cut or 0) > MANY_CUT),
    ]
