"""What the volumes of a folder show together: their summary, comparison and workbook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.export.tables import read_csv, table_of
from fiberstudio.metrics.comparison import Comparison, compare_groups
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.results.checks import run_differences
from fiberstudio.results.folder import COMPARISON, TISSUES, ResultFolder, StudyRecord
from fiberstudio.results.record import SavedRun, settings_table

_STUDY_COLUMNS = {
    "tissue": "The tissue that the volume shows. Tissues, not volumes or fibers, are what n counts.",
    "group": "The tissue's group.",
    "batch": "The tissue's batch. Groups are compared within batches.",
    "volume_count": "The number of volumes whose mean is this tissue's value.",
    "metric": "The measure that is compared.",
    "reference": "The group that the other is compared with.",
    "n_group": "Tissues of the group that have the measure.",
    "n_reference": "Tissues of the reference that have the measure.",
    "difference": "Group minus reference, in the measure's unit; within batches, if there are any.",
    "ci_low": "Lower limit of the 95% confidence interval of the difference, without correction for multiple tests.",
    "ci_high": "Upper limit of that interval.",
    "p_value": "Two-sided p of this test alone.",
    "p_adjusted": "p after Holm's correction for all tests in the table.",
    "mean_group": "Mean over the group's tissues; for an angle, the circular mean.",
    "mean_reference": "The same for the reference.",
}


@dataclass(frozen=True)
class Row:
    """One volume of the summary."""

    name: str
    measures: dict[str, Any]
    run: SavedRun | None = None
    """None where there is a summary but no folder for the volume."""
    sample: Sample | None = None

    @property
    def labels(self) -> dict[str, str]:
        return self.sample.labels if self.sample else dict.fromkeys(LABELS, "")


@dataclass(frozen=True)
class Findings:
    """Of a study's own volumes, or else of all in the folder."""

    rows: list[Row]
    summary: pl.DataFrame
    comparison: Comparison | None
    missing: list[str]
    """A line for each sample that has no result."""
    cautions: list[str]
    """What could make the volumes unfit to compare."""


def rows_in(folder: ResultFolder, record: StudyRecord) -> list[Row]:
    runs = folder.runs
    return [
        Row(name, runs[name].summary, runs[name], record.samples.get(name)) for name in record.listed if name in runs
    ]


def findings_of(rows: list[Row], record: StudyRecord) -> Findings:
    members = [row for row in rows if row.labels["group"]]
    rows = members or rows
    if not rows:
        return Findings([], pl.DataFrame(), None, record.missing, [])
    table = _labelled_table(rows)
    cautions = [*record.cautions, *run_differences({row.name: row.run for row in rows if row.run})]
    comparison = compare_groups(table, record.groups, record.design) if members and len(record.groups) > 1 else None
    return Findings(rows, _without_empty_labels(table), comparison, record.missing, cautions)


def read_findings(path: Path) -> Findings:
    """What the folder's report shows."""
    folder = ResultFolder(path)
    return findings_of([] if folder.unfinished else rows_in(folder, folder.record), folder.record)


def _labelled_table(rows: list[Row]) -> pl.DataFrame:
    measures = ({key: value for key, value in row.measures.items() if key not in ("name", *LABELS)} for row in rows)
    return table_of([{"name": row.name, **row.labels, **own} for row, own in zip(rows, measures, strict=True)])


def _without_empty_labels(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(label for label in LABELS if (table[label] == "").all())


def summary_table(rows: list[Row]) -> pl.DataFrame:
    """A label that a volume lacks is an empty cell."""
    table = _without_empty_labels(_labelled_table(rows))
    return table.with_columns(pl.col(label).replace("", None) for label in LABELS if label in table.columns)


def comparison_tables(comparison: Comparison) -> dict[str, pl.DataFrame]:
    return {COMPARISON: comparison.table, TISSUES: _without_empty_labels(comparison.tissues)}


def write_study_workbook(folder: Path, findings: Findings, path: Path, *, progress: Progress) -> None:
    """The volumes' tables are read one at a time, as the sheets are written: together they may not fit in memory."""
    from fiberstudio.export.workbook import write_workbook

    runs = [(row, row.run) for row in findings.rows if row.run]
    labels = [label for label in LABELS if label in findings.summary.columns]
    small = {"summary": findings.summary}
    if comparison := findings.comparison:
        small |= {"comparison": comparison.table, "tissues": _without_empty_labels(comparison.tissues)}
    columns = dict.fromkeys(column for table in small.values() for column in table.columns)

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
        own = [(column, None, None, meaning) for column, meaning in _STUDY_COLUMNS.items() if column in columns]
        yield pl.DataFrame(own, defined.schema, orient="row")

    large = {
        name: stacked(name)
        for name in ("fibers", "slices", "junctions", "histograms")
        if any((folder / row.name / f"{name}.csv").exists() for row, _ in runs)
    }
    settings = {"settings": (_named(settings_table(run), row, ()) for row, run in runs)} if runs else {}
    write_workbook(path, {**small, **large, "definitions": definitions(), **settings}, progress=progress)


def _named(table: pl.DataFrame, row: Row, labels: Sequence[str]) -> pl.DataFrame:
    front = {"name": row.name} | {label: row.labels[label] for label in labels}
    return table.with_columns(**{name: pl.lit(text) for name, text in front.items()}).select(*front, *table.columns)
