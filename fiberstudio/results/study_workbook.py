"""A study's workbook: first the sheets to read, then its tables under the names that the CSV files have."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import LABELS
from fiberstudio.export.prism import prism_table
from fiberstudio.export.tables import read_csv
from fiberstudio.export.workbook import write_workbook
from fiberstudio.metrics.comparison import Comparison, plotted_values
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.results.overview import Findings, Row, tested_tissues
from fiberstudio.results.record import settings_table
from fiberstudio.results.wording import metric_title

_STUDY_COLUMNS = {
    "tissue": ("Tissue", "The tissue that the volume shows. Tissues, not volumes or fibers, are what n counts."),
    "group": ("Group", "The tissue's group."),
    "batch": ("Batch", "The tissue's batch. Groups are compared within batches."),
    "factor": ("Second factor", "The tissue's level of the second factor."),
    "dose": ("Dose", "The group's dose."),
    "region": ("Region", "The name of the region that was measured."),
    "excluded": ("Excluded because", "Why the volume is left out of all comparisons."),
    "volume_count": ("Fields", "The number of volumes whose mean is this tissue's value."),
    "metric": ("Measure", "The measure that is compared."),
    "role": ("Role", "primary: planned, and corrected together. exploratory: corrected for all measures."),
    "reference": ("Reference", "The group that the other is compared with."),
    "n": ("n", "Tissues that have the measure."),
    "mean": ("Mean", "Mean over tissues; for an angle, the circular mean."),
    "sd": ("SD", "Standard deviation over tissues."),
    "sem": ("SEM", "Standard error of the mean."),
    **{
        f"{name}_{side}": (f"{title}, {side}", f"{title} of the {side}.")
        for side in ("group", "reference")
        for name, title in {"n": "n", "mean": "Mean", "sd": "SD", "sem": "SEM"}.items()
    },
    "difference": ("Difference", "Group minus reference, in the measure's unit; within pairs or batches, if any."),
    "ci_low": ("95% CI, from", "Lower limit of the 95% confidence interval of the difference, not adjusted."),
    "ci_high": ("95% CI, to", "Upper limit of that interval."),
    "effect": ("Effect", "What the ANOVA tests."),
    "f_value": ("F", "The ANOVA's statistic."),
    "df_effect": ("df, effect", "Degrees of freedom of the effect. They are fractional where spreads may differ."),
    "df_error": ("df, error", "Degrees of freedom of the error."),
    "slope": ("Change per dose step", "Of a trend: the slope from one dose to the next."),
    "p_value": ("p", "Two-sided p of this test alone."),
    "p_family": ("p, this measure", "p adjusted for this measure's comparisons with the reference (Dunnett)."),
    "p_adjusted": ("p, adjusted", "p also adjusted across measures (Holm). This is the one to report."),
    "test": ("Test", "The test that ran."),
    "note": ("Note", "What the test does not rest on, or why there is none."),
}
_RESULT_COLUMNS = (
    *("metric", "role", "group", "reference", "n_group", "n_reference", "mean_group", "mean_reference", "difference"),
    *("ci_low", "ci_high", "p_value", "p_family", "p_adjusted", "test", "note"),
)


def _readable(table: pl.DataFrame) -> pl.DataFrame:
    if "metric" in table.columns:
        table = table.with_columns(pl.Series("metric", list(map(metric_title, table["metric"])), pl.String))
    return table.rename(lambda column: _STUDY_COLUMNS[column][0] if column in _STUDY_COLUMNS else metric_title(column))


def _sheets_to_read(comparison: Comparison, prefix: str) -> dict[str, pl.DataFrame]:
    tables = {
        "Results": comparison.table.select(_RESULT_COLUMNS),
        "ANOVA": comparison.anova,
        "Means": comparison.means,
        "By tissue": tested_tissues(comparison),
    }
    prism = prism_table({metric_title(metric): plotted_values(comparison, metric) for metric in comparison.metrics})
    sheets = {name: _readable(table) for name, table in tables.items() if len(table)} | {"Prism": prism}
    return {prefix + name: table for name, table in sheets.items()}


def write_study_workbook(folder: Path, findings: Findings, path: Path, *, progress: Progress) -> None:
    """The volumes' tables are read one at a time, as the sheets are written: together they may not fit in memory."""
    runs = [(row, row.run) for row in findings.rows if row.run]
    labels = [label for label in LABELS if label in findings.summary.columns]
    front: dict[str, pl.DataFrame] = {}
    small, shown = {"summary": findings.summary}, []
    for prefix, comparison in ("", findings.comparison), ("Regions, ", findings.regions):
        if comparison:
            front |= _sheets_to_read(comparison, prefix)
            shown += [comparison.table, comparison.anova, comparison.means]
    if findings.comparison:
        front["By image"] = _readable(findings.summary)
        small |= {"comparison": findings.comparison.table, "tissues": tested_tissues(findings.comparison)}
    columns = dict.fromkeys(column for table in (*small.values(), *shown) for column in table.columns)

    def stacked(name: str) -> Iterator[pl.DataFrame]:
        filled = False
        present = [row for row, _ in runs if (folder / row.name / f"{name}.csv").exists()]
        for number, row in enumerate(present, 1):
            table = _named(read_csv(folder / row.name / f"{name}.csv"), row, labels)
            columns.update(dict.fromkeys(table.columns))
            filled = filled or len(table) > 0
            if len(table) or (number == len(present) and not filled):  # An empty table's columns have no true types.
                yield table

    def definitions() -> Iterator[pl.DataFrame]:
        yield (defined := definitions_table(columns))
        own = [(column, title, None, text) for column, (title, text) in _STUDY_COLUMNS.items() if column in columns]
        yield pl.DataFrame(own, defined.schema, orient="row")

    large = {
        name: stacked(name)
        for name in ("regions", "fibers", "slices", "junctions", "histograms", "nuclei", "times", "beats")
        if any((folder / row.name / f"{name}.csv").exists() for row, _ in runs)
    }
    settings = {"settings": (_named(settings_table(run), row, ()) for row, run in runs)} if runs else {}
    sheets: dict[str, pl.DataFrame | Iterator[pl.DataFrame]] = {
        **front,
        **small,
        **large,
        "definitions": definitions(),
        **settings,
    }
    write_workbook(path, sheets, unrounded=[name for name in front if name.endswith("Prism")], progress=progress)


def _named(table: pl.DataFrame, row: Row, labels: Sequence[str]) -> pl.DataFrame:
    front = {"name": row.name} | {label: row.labels[label] for label in labels}
    # The table of time points holds whole summaries, and so a name already.
    return table.with_columns(**{name: pl.lit(text) for name, text in front.items()}).select(*front, pl.exclude(*front))
