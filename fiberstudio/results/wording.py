"""A comparison in words, the same in the terminal, the window and the report."""

import math
from typing import Any

import polars as pl

from fiberstudio.export.canvas import readable
from fiberstudio.metrics.comparison import Comparison
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.statistics import ALPHA
from fiberstudio.results.record import SavedRun

_MOST_DECIMALS = 8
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


def mean_text(row: dict[str, Any]) -> str:
    """Mean ± SD (SEM), all to the second digit of the SD."""
    if not row["sd"]:
        return readable(row["mean"]) + "\xa0±\xa00" * (row["sd"] == 0)
    decimals = min(max(1 - math.floor(math.log10(row["sd"])), 0), _MOST_DECIMALS)
    mean, sd, sem = (f"{row[name]:,.{decimals}f}".replace("-", "\N{MINUS SIGN}") for name in ("mean", "sd", "sem"))
    return f"{mean}\xa0±\xa0{sd} ({sem})"


def is_significant(row: dict[str, Any]) -> bool:
    return row["p_adjusted"] is not None and row["p_adjusted"] <= ALPHA


def p_clause(p_value: float) -> str:
    return f"p = {p_text(p_value)}".replace("= <", "<")


def _found(row: dict[str, Any]) -> str:
    interval = "" if row["ci_low"] is None else f"95% CI {interval_text(row)}, "
    difference = "+" * (row["difference"] > 0) + readable(row["difference"])
    return f"  {metric_title(row['metric'])}: {difference} ({interval}adjusted {p_clause(row['p_adjusted'])})"


def verdicts(comparison: Comparison) -> list[str]:
    """For each group: which primary measures differ from its reference. Then what holds across groups, and notes."""
    lines = []
    counts = dict(comparison.tissues["cell"].value_counts().iter_rows())
    primary = comparison.table.filter(role="primary")
    for (group, reference), table in comparison.table.group_by("group", "reference", maintain_order=True):
        own = table.filter(role="primary")
        found, tested = list(filter(is_significant, own.to_dicts())), own["p_value"].count()
        outcome = f"{len(found) or 'none'} of {tested} primary measures differ{'s' * (len(found) == 1)}"
        if comparison.of_regions and not found:
            continue  # Regions make too many comparisons to list.
        if tested == 1:
            outcome = f"the one measure tested {'differs' if found else 'does not differ'} significantly"
        lines.append(
            f"{group} (n = {counts.get(group, 0)}) against {reference} (n = {counts.get(reference, 0)}): "
            f"{outcome if tested else 'nothing could be tested'}."
        )
        lines += map(_found, found)
        if hints := [
            metric_title(r["metric"]) for r in table.filter(role="exploratory").to_dicts() if is_significant(r)
        ]:
            lines.append(f"  Exploratory, and different too: {', '.join(hints)}")
    if comparison.of_regions and not lines:
        lines.append(
            f"Regions ({', '.join(comparison.layout.levels)}): no comparison of a primary measure is significant."
        )
    for row in filter(is_significant, comparison.anova.filter(role="primary").to_dicts()):
        finding = f"differs by {row['effect']} in {row['test']}".replace("differs by interaction", "interaction")
        if row["slope"] is not None:
            finding = f"{'rises' if row['slope'] > 0 else 'falls'} with the dose{row['effect'].removeprefix('trend')}"
        where = " in the regions" * comparison.of_regions
        lines.append(f"{metric_title(row['metric'])}{where}: {finding} (adjusted {p_clause(row['p_adjusted'])}).")
    noted = primary.drop_nulls("note").group_by("note", maintain_order=True)
    for note, metrics, groups in noted.agg(pl.col("metric", "group").unique(maintain_order=True)).iter_rows():
        titles = ", ".join(map(metric_title, metrics)) if len(metrics) <= 3 else f"{len(metrics)} measures"
        whose = f" of {'; '.join(groups)}" * (len(groups) < len(comparison.groups) - 1)
        lines.append(f"{titles}{whose}: {note}")
    return lines


def comparison_cells(row: dict[str, Any]) -> dict[str, str]:
    """A row of the comparison as people read it, by heading."""
    return {
        "Measure": metric_title(row["metric"]),
        "Group": row["group"],
        "Against": row["reference"],
        "n": f"{row['n_group']}\xa0/\xa0{row['n_reference']}",
        "Difference": readable(row["difference"]),
        "95% CI": interval_text(row),
        "p": p_text(row["p_value"]),
        "Adjusted p": p_text(row["p_adjusted"]),
    }


def anova_cells(row: dict[str, Any]) -> dict[str, str]:
    freedoms = "" if row["df_error"] is None else f" ({readable(row['df_effect'])}, {readable(row['df_error'])})"
    slope = "" if row["slope"] is None else f": {readable(row['slope'])} a step"
    return {
        "Measure": metric_title(row["metric"]),
        "Test": row["test"],
        "Effect": row["effect"].replace("trend", "dose", 1) + slope,
        "F (df)": readable(row["f_value"]) + freedoms,
        "p": p_text(row["p_value"]),
        "Adjusted p": p_text(row["p_adjusted"]),
    }


def quality_facts(run: SavedRun, labels: dict[str, str]) -> list[tuple[str, str, bool]]:
    """What a contact sheet says of a volume: a name, a value, and whether it calls for attention."""
    saturated, usable, cut = run.estimates.saturated_share, run.estimates.usable_slices, run.summary.get("border_share")
    depth = f" of {run.frame.shape[0]}" if run.frame else ""
    slices = "Usable slices", f"{usable[0]} to {usable[1]}{depth}" if usable else "none", not usable
    return [
        *((label.title(), text, label == "excluded") for label, text in labels.items() if text),
        ("Fibers", readable(run.summary["fiber_count"]), not run.summary["fiber_count"]),
        ("Saturated", f"{saturated:.2%}", saturated > MUCH_SATURATED),
        *([] if run.recipe.from_mask else [slices]),
        ("Cut by border", readable(None) if cut is None else f"{cut:.0%}", (cut or 0) > MANY_CUT),
    ]
