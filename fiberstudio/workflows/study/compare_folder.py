"""Comparing results that are already in a folder. The images are not needed, nor more than its summary.csv."""

from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.export.tables import Dialect
from fiberstudio.metrics.comparison import Comparison, Design, ordered_groups
from fiberstudio.project.samples import checked_design, read_samples
from fiberstudio.project.summary_rows import labelled_rows, summary_rows
from fiberstudio.results.folder import SUMMARY, UNFINISHED, StudyRecord, hold_folder
from fiberstudio.results.study_files import write_comparison


def compare_folder(
    path: Path,
    sheet: Path,
    design: Design = Design(),  # noqa: B008
    *,
    dialect: Dialect | None = None,
    progress: Progress = SILENT,
) -> Comparison:
    """Write comparison.csv, tissues.csv, the workbook and the report beside the summary, which stays as it is."""
    samples = checked_design(read_samples(sheet, progress=progress), progress=progress)
    groups = [sample.group for sample in samples if sample.group]
    if len(set(groups)) < 2:
        raise InputError(f"{sheet}: a comparison needs a group column with two groups or more.")
    groups = ordered_groups(groups, design.reference)
    if not ((path / SUMMARY).is_file() or (path / UNFINISHED).exists()):
        raise InputError(f"{path}: it holds no {SUMMARY}. Name the folder that `analyze` wrote to.")
    with hold_folder(path) as folder:
        if folder.unfinished:
            raise InputError(f"{path}: its analysis did not finish. Run the same `analyze` again to complete it.")
        rows, missing = labelled_rows(summary_rows(path), samples, sheet, progress)
        record = StudyRecord(
            listed=folder.record.listed,
            samples={row.name: row.sample for row in rows if row.sample},
            groups=groups,
            design=design,
            dialect=dialect or next((row.run.dialect for row in rows if row.run), "comma"),
            missing=missing,
        )
        findings = write_comparison(folder, rows, record, progress)
    for caution in findings.cautions:
        progress.note(caution)
    assert findings.comparison
    return findings.comparison
