"""Comparing results that are already in a folder. The images are not needed, nor more than its summary.csv."""

from pathlib import Path

from fiberstudio.core.design import Design
from fiberstudio.core.errors import InputError
from fiberstudio.core.group_names import ordered_groups
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.export.tables import Dialect
from fiberstudio.metrics.comparison import Comparison
from fiberstudio.project.design import checked_design, settled_design
from fiberstudio.project.samples import read_samples
from fiberstudio.project.summary_rows import labelled_rows, summary_rows
from fiberstudio.results.design_text import design_lines
from fiberstudio.results.folder import SUMMARY, UNFINISHED, StudyRecord, hold_folder
from fiberstudio.results.study_files import write_comparison


def compare_folder(
    path: Path,
    sheet: Path,
    design: Design = Design(),  # noqa: B008
    *,
    dialect: Dialect | None = None,
    tab: str | None = None,
    factor: str | None = None,
    title: str = "",
    progress: Progress = SILENT,
) -> Comparison:
    """Write comparison.csv, tissues.csv, the workbook and the report beside the summary, which stays as it is."""
    samples = checked_design(
        read_samples(sheet, tab=tab, factor=factor, progress=progress), design.group_case, progress=progress
    )
    if len({(sample.group, sample.factor) for sample in samples}) < 2 or not samples[0].group:
        raise InputError(f"{sheet}: a comparison needs a group column with two groups or more.")
    groups, design = (
        ordered_groups([sample.group for sample in samples], design.reference),
        settled_design(samples, design),
    )
    if not ((path / SUMMARY).is_file() or (path / UNFINISHED).exists()):
        raise InputError(f"{path}: it holds no {SUMMARY}. Name the folder that `analyze` wrote to.")
    with hold_folder(path) as folder:
        if folder.unfinished:
            raise InputError(f"{path}: its analysis did not finish. Run the same `analyze` again to complete it.")
        rows, missing, absent = labelled_rows(summary_rows(path), samples, sheet, progress)
        progress.note("\n".join(design_lines([*(row.sample for row in rows if row.sample), *absent], design)))
        record = StudyRecord(
            listed=folder.record.listed,
            samples={row.name: row.sample for row in rows if row.sample},
            groups=groups,
            design=design,
            dialect=dialect or next((row.run.dialect for row in rows if row.run), "comma"),
            missing=missing,
            absent=absent,
            title=title or folder.record.title,
        )
        findings = write_comparison(folder, rows, record, progress)
    for caution in findings.cautions:
        progress.note(caution)
    assert findings.comparison
    return findings.comparison
