"""The summary, comparison and workbook of a folder of results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.export.tables import Dialect, read_csv, table_of, write_csv
from fiberstudio.metrics.comparison import Comparison, Design, compare_groups
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.workflows.export import SavedRun, settings_table
from fiberstudio.workflows.study.checks import run_differences
from fiberstudio.workflows.study.folder import COMPARISON, REPORT, SUMMARY, TISSUES, WORKBOOK, StudyFolder, Writer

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

    @classmethod
    def of(cls, name: str, run: SavedRun) -> Self:
        return cls(name, run.summary, run)

    @property
    def labels(self) -> dict[str, str]:
        return self.sample.labels if self.sample else dict.fromkeys(LABELS, "")


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    summary: pl.DataFrame
    comparison: Comparison | None
    missing: list[str]
    """A line for each sample that has no result."""
    cautions: list[str]
    """What could make the volumes unfit to compare."""


@dataclass(frozen=True)
class Outputs:
    dialect: Dialect = "comma"
    workbook: bool = True
    report: bool = True
    summary: bool = True

    def names(self, *, compared: bool) -> list[str]:
        wanted = {SUMMARY: self.summary, COMPARISON: compared, TISSUES: compared}
        return [name for name, is_on in (wanted | {WORKBOOK: self.workbook, REPORT: self.report}).items() if is_on]


def findings_of(
    rows: list[Row], groups: list[str], design: Design, missing: list[str], *, is_study: bool, progress: Progress
) -> Findings:
    if not rows:
        return Findings([], pl.DataFrame(), None, missing, [])
    table = table_of(
        [
            {"name": row.name, **row.labels} | {k: v for k, v in row.measures.items() if k not in ("name", *LABELS)}
            for row in rows
        ]
    )
    runs = {row.name: row.run for row in rows if row.run}
    cautions = run_differences(runs) if is_study else []
    for caution in cautions:
        progress.note(caution)
    comparison = compare_groups(table, groups, design) if len(groups) > 1 else None
    return Findings(rows, _without_empty_labels(table), comparison, missing, cautions)


def _without_empty_labels(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(label for label in LABELS if (table[label] == "").all())


def write_study_files(folder: StudyFolder, findings: Findings, outputs: Outputs, progress: Progress) -> None:
    tables = {SUMMARY: findings.summary} if outputs.summary and findings.rows else {}
    if findings.comparison:
        tables |= {COMPARISON: findings.comparison.table, TISSUES: _without_empty_labels(findings.comparison.tissues)}
    writers: dict[str, Writer] = {
        name: partial(write_csv, table, dialect=outputs.dialect) for name, table in tables.items()
    }
    if outputs.workbook and findings.rows:
        writers[WORKBOOK] = partial(_write_workbook, findings, progress=progress.part(0.3, 1))
    if outputs.report and findings.rows:
        from fiberstudio.workflows.study.report import report_files

        writers |= report_files(folder.path, findings, progress.part(0, 0.3))
    folder.replace_files(writers)


def _write_workbook(findings: Findings, path: Path, *, progress: Progress) -> None:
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
        for number, (row, _) in enumerate(runs, 1):
            table = _named(read_csv(path.parent / row.name / f"{name}.csv"), row, labels)
            columns.update(dict.fromkeys(table.columns))
            filled = filled or len(table) > 0
            if len(table) or (number == len(runs) and not filled):  # An empty table's columns have no true types.
                yield table

    def definitions() -> Iterator[pl.DataFrame]:
        yield (defined := definitions_table(columns))
        own = [(column, None, None, meaning) for column, meaning in _STUDY_COLUMNS.items() if column in columns]
        yield pl.DataFrame(own, defined.schema, orient="row")

    large = {name: stacked(name) for name in ("fibers", "slices", "junctions", "histograms") if runs}
    settings = {"settings": (_named(settings_table(run), row, ()) for row, run in runs)} if runs else {}
    write_workbook(path, {**small, **large, "definitions": definitions(), **settings}, progress=progress)


def _named(table: pl.DataFrame, row: Row, labels: Sequence[str]) -> pl.DataFrame:
    front = {"name": row.name} | {label: row.labels[label] for label in labels}
    return table.with_columns(**{name: pl.lit(text) for name, text in front.items()}).select(*front, *table.columns)
