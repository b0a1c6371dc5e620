"""What the volumes of a folder show together: their summary and comparison."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.export.tables import table_of
from fiberstudio.metrics.comparison import Comparison, compare_groups, compare_regions
from fiberstudio.results.checks import run_differences
from fiberstudio.results.folder import ANOVA, COMPARISON, MEANS, OF_REGIONS, TISSUES, ResultFolder, StudyRecord
from fiberstudio.results.record import SavedRun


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
    record: StudyRecord
    regions: Comparison | None = None
    """Of the named regions."""


def rows_in(folder: ResultFolder, record: StudyRecord) -> list[Row]:
    runs = folder.runs
    return [
        Row(name, runs[name].summary, runs[name], record.samples.get(name)) for name in record.listed if name in runs
    ]


def findings_of(rows: list[Row], record: StudyRecord) -> Findings:
    members = [row for row in rows if row.labels["group"]]
    rows = members or rows
    if not rows:
        return Findings([], pl.DataFrame(), None, record.missing, [], record)
    compared = [row for row in rows if not row.labels["excluded"]]
    cautions = [*record.cautions, *run_differences({row.name: row.run for row in compared if row.run})]
    comparison = regions = None
    if members:
        design = record.design.model_copy(update={"reference": record.groups[0] if record.groups else None})
        fields = [_labelled(row) | _channel(row) for row in rows]
        absent = [{"name": None, **sample.labels} for sample in record.absent if sample.group]
        groups = {field["group"] for field in (*fields, *absent)}
        design = design if design.reference in groups else design.model_copy(update={"reference": None})
        comparison = compare_groups(table_of([*fields, *absent]), design) if record.is_compared else None
        if by_region := _region_rows(rows):
            regions = compare_regions(table_of(by_region), design)
    summary = _without_empty_labels(_labelled_table(rows))
    return Findings(rows, summary, comparison, record.missing, cautions, record, regions)


def _channel(row: Row) -> dict[str, str]:
    found = row.run.estimates if row.run else None
    return {"channel": found.channel_name or f"Channel {found.channel}" if found else ""}


def _region_rows(rows: list[Row]) -> list[dict[str, Any]]:
    """Of the names that at least half the volumes with named regions have, if there are two such."""
    having = [(row, row.run.regions) for row in rows if row.run and row.run.regions]
    spellings = {own["region"].casefold(): own["region"] for _, regions in having for own in regions}
    counts = Counter(own["region"].casefold() for _, regions in having for own in regions)
    shared = [name for name, count in counts.items() if count >= max(2, len(having) / 2)]
    found = []
    for row in rows if len(shared) > 1 else ():
        measured = {own["region"].casefold(): own for own in (row.run.regions if row.run else ())}
        for name in shared:
            labels = {"name": row.name if name in measured else None, **row.labels, **_channel(row)}
            found.append(measured.get(name, {}) | labels | {"region": spellings[name]})
    return found


def read_findings(path: Path) -> Findings:
    """What the folder's report shows."""
    folder = ResultFolder(path)
    return findings_of([] if folder.unfinished else rows_in(folder, folder.record), folder.record)


def _labelled(row: Row) -> dict[str, Any]:
    measures = {key: value for key, value in row.measures.items() if key not in ("name", *LABELS)}
    return {"name": row.name, **row.labels, **measures}


def _labelled_table(rows: list[Row]) -> pl.DataFrame:
    return table_of(list(map(_labelled, rows)))


def _without_empty_labels(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(label for label in LABELS if label in table.columns and (table[label] == "").all())


def summary_table(rows: list[Row]) -> pl.DataFrame:
    """A label that a volume lacks is an empty cell."""
    table = _without_empty_labels(_labelled_table(rows))
    return table.with_columns(pl.col(label).replace("", None) for label in LABELS if label in table.columns)


def tested_tissues(comparison: Comparison) -> pl.DataFrame:
    return _without_empty_labels(comparison.tissues.drop("cell", "pair"))


def comparison_tables(findings: Findings) -> dict[str, pl.DataFrame]:
    """By the name of their file."""
    tables: dict[str, pl.DataFrame] = {}
    for prefix, own in ("", findings.comparison), (OF_REGIONS, findings.regions):
        if own:
            found = {COMPARISON: own.table, TISSUES: tested_tissues(own), MEANS: own.means, ANOVA: own.anova}
            tables |= {prefix + name: table for name, table in found.items() if len(table) or name != ANOVA}
    return tables
