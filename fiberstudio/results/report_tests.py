"""The tables and figures of a comparison, for the report."""

from collections.abc import Iterator

import polars as pl

from fiberstudio.core.dots import pair_lines
from fiberstudio.core.progress import Progress
from fiberstudio.export.document import Block, Plots, Table, Text
from fiberstudio.export.figures import Effect, dot_plot
from fiberstudio.export.names import safe_folder_names
from fiberstudio.metrics.comparison import Comparison, plotted_values
from fiberstudio.results.wording import anova_cells, comparison_cells, is_significant, mean_text, metric_title, p_clause


def comparison_blocks(
    comparison: Comparison, metrics: list[str], progress: Progress, *, prefix: str = ""
) -> Iterator[Block]:
    """Of these measures, which are all primary or all exploratory. `prefix` starts the names of the figures' files."""
    chosen, is_primary = pl.col("metric").is_in(metrics), set(metrics) <= set(comparison.primary)
    yield _means(comparison, metrics)
    yield Text("Mean ± SD over tissues, with the SEM in brackets.", muted=True)
    tests, overall = comparison.table.filter(chosen).to_dicts(), comparison.anova.filter(chosen).to_dicts()
    notes = list(dict.fromkeys(row["note"] for row in (*overall, *tests) if row["note"]))
    for rows, cells_of in (overall, anova_cells), (tests, comparison_cells):
        cells = [cells_of(row) for row in rows]
        for own, row in zip(cells, rows, strict=True):
            own["Adjusted p"] += f" [{notes.index(row['note']) + 1}]" if row["note"] else ""
        marked = [number for number, row in enumerate(rows) if is_primary and is_significant(row)]
        if cells:
            yield Table(list(cells[0]), [list(own.values()) for own in cells], marked)
    yield from (Text(f"[{number}] {note}", muted=True) for number, note in enumerate(notes, 1))
    if is_primary:
        yield Text(
            "n counts tissues. A measure that does not stand out has not been shown to be equal: its interval says "
            "how large a difference remains possible.",
            muted=True,
        )
    plots = []
    for done, (metric, name) in enumerate(zip(metrics, safe_folder_names(metrics, ["angles"]), strict=True)):
        progress.update(done / len(metrics), "Drawing the figures")
        dots, effects = plotted_values(comparison, metric), _effects(comparison, metric)
        plots.append(dot_plot(metric_title(metric), f"{prefix}{name}.svg", dots, effects, for_print=is_primary))
    yield Plots(plots)
    if is_primary:
        shown = plotted_values(comparison, metrics[0]) if metrics else []
        fields = ", and the small ones beneath it are its fields" * any(len(group.fields) for group in shown)
        lines = " Lines join paired tissues." * any(pair_lines(shown))
        yield Text(
            f"A dot is a tissue{fields}.{lines} The bars are the mean and SD. P values are adjusted.", muted=True
        )


def _means(comparison: Comparison, metrics: list[str]) -> Table:
    counts = [(comparison.tissues["cell"] == cell).sum() for cell in comparison.groups]
    rows = []
    for metric in metrics:
        cells = [metric_title(metric)]
        for own, count in zip(comparison.means.filter(metric=metric).to_dicts(), counts, strict=True):
            cells.append(mean_text(own) + f", n\xa0=\xa0{own['n']}" * (own["n"] != count))
        rows.append(cells)
    return Table(["Measure", *(f"{c} (n\xa0=\xa0{n})" for c, n in zip(comparison.groups, counts, strict=True))], rows)


def _effects(comparison: Comparison, metric: str) -> list[Effect]:
    rows = comparison.table.filter(metric=metric).to_dicts()
    has_one_reference = len({row["reference"] for row in rows}) == 1
    return [
        Effect(
            row["group"],
            "" if has_one_reference else row["reference"],
            row["difference"],
            None if row["ci_low"] is None else (row["ci_low"], row["ci_high"]),
            "not tested" if row["p_adjusted"] is None else p_clause(row["p_adjusted"]),
        )
        for row in rows
    ]
