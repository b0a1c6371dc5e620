"""The sample sheet: which file shows which tissue, in which group and batch."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import PARTS_OF_A_FILE, Recipe, settings_with
from fiberstudio.core.sample import LABELS, Sample
from fiberstudio.io.sheets import Sheet, folded, parse_number, plain_heading, read_sheet

SETTING_COLUMNS = tuple(name for name in (*PARTS_OF_A_FILE, *settings_with(scope="volume")) if name != "regions")
"""Regions come from the column `roi`."""

_OTHER_HEADINGS = {
    "file": ("files", "filename", "file_name", "path", "file_path"),
    "tissue": ("tissue_id", "tissue_name"),
    "group": ("group_name", "condition"),
    "batch": ("batch_id",),
    "time": ("time_point", "timepoint"),
    "pixel_size": ("pixel_size_um", "voxel_size", "voxel_size_um"),
    "z_step": ("z_step_um",),
    "axis_angle": ("axis_angle_deg", "tissue_axis"),
}
_COLUMN_OF = {other: column for column, others in _OTHER_HEADINGS.items() for other in others}


def column_of(heading: str) -> str:
    plain = plain_heading(heading)
    return _COLUMN_OF.get(plain, plain)


def read_samples(path: Path, *, progress: Progress = SILENT) -> list[Sample]:
    """From CSV or XLSX. Each `file` is as written; `locate_samples` finds it."""
    return samples_of(read_sheet(path, "file", column_of), progress=progress)


def samples_of(sheet: Sheet, *, progress: Progress = SILENT) -> list[Sample]:
    samples: dict[tuple[object, ...], tuple[int, Sample]] = {}
    for number, row in sheet.rows.items():
        if row["file"].startswith("#") and not any(row.get(label) for label in LABELS):
            continue
        if not row["file"]:
            raise sheet.fault(number, "it names no file. Fill the cell, or remove the row.")
        sample = _sample(sheet, number)
        key = (sample.file, *(sample.settings.get(part) for part in PARTS_OF_A_FILE))
        earlier, twin = samples.setdefault(key, (number, sample))
        if twin != sample:
            raise sheet.fault(number, f"{sample.file} is also in row {earlier}, with other values. Remove one row.")
    if not samples:
        raise InputError(f"{sheet.source}: it has headings but no samples. Add a row for each file.")
    known = ("file", "roi", *LABELS, *SETTING_COLUMNS)
    if unused := [column for column in sheet.columns if column not in known]:
        progress.note(f"{Path(sheet.source).name}: these columns are not used: {', '.join(unused)}.")
    return [sample for _, sample in samples.values()]


def parse_setting(name: str, cell: str) -> JsonValue:
    """A cell's text as the recipe's value."""
    title = Recipe.model_fields[name].title
    value: JsonValue = cell
    try:
        value = parse_number(re.sub(r"\s*([uµμ]m|°)$", "", cell))
    except ValueError:
        if name != "channel":
            raise SettingError(f'{title}: "{cell}" is not a number.') from None
    return getattr(Recipe().changed(**{name: value}), name)


def _sample(sheet: Sheet, number: int) -> Sample:
    row = sheet.rows[number]
    try:
        settings = {name: parse_setting(name, row[name]) for name in SETTING_COLUMNS if row.get(name)}
    except SettingError as error:
        raise sheet.fault(number, str(error)) from None
    if row.get("roi"):
        from fiberstudio.io.rois import read_regions

        regions = read_regions(Path(sheet.source).parent / row["roi"].replace("\\", "/"))
        settings["regions"] = [region.model_dump(mode="json") for region in regions]
    labels = {label: row.get(label, "") for label in LABELS}
    return Sample(file=row["file"].replace("\\", "/"), settings=settings, **labels)


def checked_design(samples: Sequence[Sample], *, progress: Progress = SILENT) -> list[Sample]:
    """The samples with one spelling of each label. Refuses labels that could count a tissue twice."""
    if not any(sample.group for sample in samples):
        return list(samples)
    for label in LABELS:
        blank = [sample.file for sample in samples if not getattr(sample, label)]
        if blank and (label != "batch" or len(blank) < len(samples)):
            raise InputError(f"{blank[0]} has no {label} in the sample table. Fill that column in for every file.")
        samples = _one_spelling(samples, label, progress)

    batches, groups = defaultdict(set), defaultdict(set)
    for sample in samples:
        batches[sample.group, sample.tissue].add(sample.batch)
        groups[sample.tissue].add(sample.group)
    for (group, tissue), found in batches.items():
        if len(found) > 1:
            raise InputError(
                f"Tissue {tissue} of group {group} is in the batches {' and '.join(sorted(found))}. "
                "Give different tissues different names, and one tissue one batch."
            )
    is_paired = len({(sample.tissue, sample.batch) for sample in samples}) == len({s.batch for s in samples})
    if not is_paired and (shared := [tissue for tissue, found in groups.items() if len(found) > 1]):
        progress.note(
            f"The tissue name {shared[0]} occurs in more than one group, and is taken to mean different tissues. "
            "If the same tissues were measured twice, put the tissue's name in the batch column to pair them."
        )
    return list(samples)


def _one_spelling(samples: Sequence[Sample], label: str, progress: Progress) -> list[Sample]:
    firsts: dict[str, str] = {}
    spellings = dict.fromkeys(getattr(sample, label) for sample in samples)
    chosen = {text: firsts.setdefault(folded(text), text) for text in spellings}
    for text, first in chosen.items():
        if text != first:
            progress.note(f'The {label} "{text}" is taken to be "{first}".')
    return [sample.model_copy(update={label: chosen[getattr(sample, label)]}) for sample in samples]
