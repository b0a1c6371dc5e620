"""The summary, comparison and workbook of a folder of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from fiberstudio.core.progress import Progress
from fiberstudio.export.tables import Dialect, read_csv, table_of, write_csv
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.workflows.compare import Comparison, Design, compare_groups
from fiberstudio.workflows.export import SavedRun, settings_table
from fiberstudio.workflows.samples import LABELS, Sample
from fiberstudio.workflows.study_checks import run_differences
from fiberstudio.workflows.study_folder import COMPARISON, REPORT, SUMMARY, TISSUES, WORKBOOK, StudyFolder, Writer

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
        from fiberstudio.workflows.study_report import report_files

        writers |= report_files(folder.path, findings, progress.part(0, 0.3))
    folder.replace_files(writers)


def _write_workbook(findings: Findings, path: Path, *, progress: Progress) -> None:
    from fiberstudio.export.workbook import write_workbook

    saved = [row for row in findings.rows if row.run]
    labels = [label for label in LABELS if label in findings.summary.columns]
    sheets: dict[str, pl.DataFrame] = {"summary": findings.summary}
    if findings.comparison:
        sheets["comparison"] = findings.comparison.table
        sheets["tissues"] = _without_empty_labels(findings.comparison.tissues)
    for table in ("fibers", "slices", "junctions", "histograms") if saved else ():
        progress.update(0.0, f"Gathering the {table}")
        sheets[table] = _stacked(saved, [read_csv(path.parent / row.name / f"{table}.csv") for row in saved], labels)
    columns = dict.fromkeys(column for sheet in sheets.values() for column in sheet.columns)
    defined = definitions_table(columns)
    own = [(column, None, None, meaning) for column, meaning in _STUDY_COLUMNS.items() if column in columns]
    sheets["definitions"] = pl.concat([defined, pl.DataFrame(own, defined.schema, orient="row")])
    if saved:
        sheets["settings"] = _stacked(saved, [settings_table(row.run) for row in saved if row.run], [])
    write_workbook(path, sheets, progress=progress)


def _stacked(rows: Sequence[Row], tables: Sequence[pl.DataFrame], labels: Sequence[str]) -> pl.DataFrame:
    """One table from those of each volume, with the volume's name and labels in front."""
    named = [
        table.select(pl.lit(row.name).alias("name"), *(pl.lit(row.labels[key]).alias(key) for key in labels), pl.all())
        for row, table in zip(rows, tables, strict=True)
    ]
    return pl.concat([table for table in named if len(table)] or named, how="diagonal_relaxed")
