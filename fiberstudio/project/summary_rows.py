"""Matching a sample sheet to the rows of a summary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import PARTS_OF_A_FILE
from fiberstudio.core.sample import DEPTH_RANGE, Sample
from fiberstudio.export.tables import read_csv
from fiberstudio.io.sheets import folded
from fiberstudio.io.source import volume_name
from fiberstudio.project.sample_files import beside_sheet, match_files
from fiberstudio.results.folder import SUMMARY
from fiberstudio.results.overview import Row
from fiberstudio.results.record import saved_runs


def summary_rows(folder: Path) -> list[Row]:
    table, runs = read_csv(folder / SUMMARY), saved_runs(folder)
    if "name" not in table.columns:
        raise InputError(f'{folder / SUMMARY}: it has no "name" column. Analyse again to restore it.')
    return [Row(row["name"], row, runs.get(row["name"])) for row in table.drop_nulls("name").iter_rows(named=True)]


def labelled_rows(
    rows: list[Row], samples: Sequence[Sample], sheet: Path, progress: Progress
) -> tuple[list[Row], list[str], list[Sample]]:
    """The rows that the sheet lists, each with its sample, then a line for each sample that has none, and those."""
    of_file, of_name = defaultdict(list), defaultdict(list)
    for position, row in enumerate(rows):
        of_file[_source(row)].append(position)
        of_name[folded(row.name)].append(position)
    files = [file for file in of_file if file]
    samples = beside_sheet(samples, sheet.parent, files)
    by_folder = [sample.file for sample in samples if folded(sample.file) in of_name]
    matched = match_files([sample.file for sample in samples if sample.file not in by_folder], files, progress=progress)

    labelled: dict[int, Row] = {}
    absent = []
    for sample in samples:
        if sample.file in matched:
            found = [place for place in of_file[matched[sample.file]] if _is_part(rows[place], sample)]
            found = [place for place in found if _has_depth_range(rows[place], sample)] or found
        else:
            by_stem = of_name.get(folded(volume_name(Path(sample.file))), ())
            found = of_name.get(folded(sample.file)) or [place for place in by_stem if not _source(rows[place])]
        if not found:
            absent.append(sample)
        for place in found:
            if (twin := labelled.get(place)) and twin.labels != sample.labels:
                raise InputError(
                    f"{sheet}: two rows with different labels both fit the result {twin.name}. Remove one."
                )
            labelled[place] = replace(rows[place], sample=sample)
    if not labelled:
        raise InputError(
            f"{sheet}: none of its files is in {SUMMARY}, which has {rows[0].name if rows else 'no rows'}."
        )
    missing = [f"{sample.file} has no result, and is left out." for sample in absent]
    unlisted = [row.name for place, row in enumerate(rows) if place not in labelled]
    for line in missing + [f"Not in the sample sheet, and so left out: {', '.join(unlisted)}."] * bool(unlisted):
        progress.note(line)
    return list(labelled.values()), missing, absent


def _source(row: Row) -> str:
    return row.run.input.path if row.run and row.run.input else ""


def _has_depth_range(row: Row, sample: Sample) -> bool:
    return bool(row.run and all(getattr(row.run.recipe, end) == sample.settings.get(end) for end in DEPTH_RANGE))


def _is_part(row: Row, sample: Sample) -> bool:
    assert row.run
    recipe, found = row.run.recipe, row.run.estimates
    fitting = {
        "series": [recipe.series],
        "time": [recipe.time],
        "channel": [recipe.channel, found.channel, found.channel_name],
    }
    return all(sample.settings[part] in fitting[part] for part in PARTS_OF_A_FILE if part in sample.settings)  # type: ignore[operator]
