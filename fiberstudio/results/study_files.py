"""Keeping the summary, comparison, workbook and report in line with the volumes' folders."""

import hashlib
from collections.abc import Collection
from functools import partial

from fiberstudio import __version__
from fiberstudio.core.progress import Progress
from fiberstudio.export.tables import write_csv
from fiberstudio.results.folder import (
    COMPARISON,
    MEANS,
    PDF,
    REPORT,
    SUMMARY,
    TISSUES,
    WORKBOOK,
    ResultFolder,
    StudyRecord,
    Writer,
)
from fiberstudio.results.overview import (
    Findings,
    Row,
    comparison_tables,
    findings_of,
    rows_in,
    summary_table,
)


def wanted_files(folder: ResultFolder, asked: Collection[str], *, compared: bool) -> set[str]:
    """A workbook or report that the folder has is kept up to date, whoever changes its volumes."""
    present = {name for name in (WORKBOOK, REPORT) if folder.has(name)}
    names = {SUMMARY, *asked, *present, *[COMPARISON, TISSUES, MEANS, WORKBOOK, REPORT] * compared}
    return names | {PDF} if REPORT in names else names


def update_study_files(
    folder: ResultFolder, record: StudyRecord, names: Collection[str], *, progress: Progress
) -> Findings:
    """They are left alone while they are true."""
    rows = rows_in(folder, record)
    findings = findings_of(rows, record)
    facts = [record.model_dump_json(exclude={"basis"}), sorted(names), [row.run and row.run.facts for row in rows]]
    record = record.model_copy(update={"basis": hashlib.sha256(repr(facts).encode()).hexdigest()})
    if record.basis != folder.record.basis or not folder.is_complete():
        keep = f"the folder of {min(folder.lost)} is gone" if folder.lost else _older(folder)
        writers = _writers(folder, rows, findings, record, names, progress) if rows else {}
        folder.replace_files(writers, record, keep=keep, progress=progress)
    folder.finish()
    return findings


def write_comparison(folder: ResultFolder, rows: list[Row], record: StudyRecord, progress: Progress) -> Findings:
    """From these rows of the summary, which stays as it is."""
    findings = findings_of(rows, record)
    writers = _writers(folder, rows, findings, record, (WORKBOOK, REPORT), progress)
    del writers[SUMMARY]
    folder.replace_files(writers, record, keep=_older(folder), untouched=[SUMMARY], progress=progress)
    return findings


def _older(folder: ResultFolder) -> str:
    return "" if folder.record.version == __version__ else "another version of FiberStudio may have made them"


def _writers(
    folder: ResultFolder,
    rows: list[Row],
    findings: Findings,
    record: StudyRecord,
    names: Collection[str],
    progress: Progress,
) -> dict[str, Writer]:
    tables = {SUMMARY: summary_table(rows)} | comparison_tables(findings)
    writers: dict[str, Writer] = {
        name: partial(write_csv, table, dialect=record.dialect) for name, table in tables.items()
    }
    if WORKBOOK in names or findings.regions:
        from fiberstudio.results.study_workbook import write_study_workbook

        writers[WORKBOOK] = partial(write_study_workbook, folder.path, findings, progress=progress.part(0.3, 1))
    if REPORT in names or findings.regions:
        from fiberstudio.results.report import report_files

        writers |= report_files(folder.path, findings, progress.part(0, 0.3))
    return writers
