"""The sample sheet: which file shows which tissue, in which group and batch."""

import re
from pathlib import Path

from pydantic import JsonValue

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import PARTS_OF_A_FILE, Recipe
from fiberstudio.core.sample import LABELS, LISTED_APART, Sample
from fiberstudio.io.sheets import Sheet, is_error, parse_number, plain_heading, read_sheet

SETTING_COLUMNS = tuple(name for name in (*PARTS_OF_A_FILE, *Recipe.names_with(scope="volume")) if name != "regions")
"""Regions come from the column `roi`."""

_OTHER_HEADINGS = {
    "file": ("files", "filename", "file_name", "path", "file_path"),
    "tissue": ("tissue_id", "tissue_name"),
    "group": ("group_name", "condition"),
    "batch": ("batch_id",),
    "factor": ("factor2", "factor_2", "second_factor"),
    "excluded": ("exclude", "exclusion", "exclusion_reason", "reason_for_exclusion", "excluded_because"),
    "time": ("time_point", "timepoint"),
    "pixel_size": ("pixel_size_um", "voxel_size", "voxel_size_um"),
    "z_step": ("z_step_um",),
    "axis_angle": ("axis_angle_deg", "tissue_axis"),
}
_COLUMN_OF = {other: column for column, others in _OTHER_HEADINGS.items() for other in others}
_NOT_EXCLUDED = ("no", "n", "false", "0", "-")


def column_of(heading: str) -> str:
    plain = plain_heading(heading)
    return _COLUMN_OF.get(plain, plain)


def read_samples(
    path: Path, *, tab: str | None = None, factor: str | None = None, progress: Progress = SILENT
) -> list[Sample]:
    """From CSV or XLSX. Each `file` is as written; `locate_samples` finds it. `factor` heads the second factor."""

    def renamed(heading: str) -> str:
        return "factor" if factor and plain_heading(heading) == plain_heading(factor) else column_of(heading)

    sheet = read_sheet(path, "file", renamed, tab)
    if factor and "factor" not in sheet.columns:
        raise InputError(f'{path}: no column is headed "{factor}". It has: {", ".join(sheet.columns)}.')
    return samples_of(sheet, progress=progress)


def samples_of(sheet: Sheet, *, progress: Progress = SILENT) -> list[Sample]:
    samples: dict[tuple[object, ...], tuple[int, Sample]] = {}
    known = ("file", "roi", *LABELS, *SETTING_COLUMNS)
    for number, row in sheet.rows.items():
        if failed := [column for column in known if is_error(row.get(column, ""))]:
            raise sheet.fault(number, f"its {failed[0]} is the error {row[failed[0]]}. Mend the formula, or type it.")
        if row["file"].startswith("#") and not any(row.get(label) for label in LABELS):
            continue
        if not row["file"]:
            raise sheet.fault(number, "it names no file. Fill the cell, or remove the row.")
        sample = _sample(sheet, number)
        key = (sample.file, *(sample.settings.get(part) for part in LISTED_APART))
        earlier, twin = samples.setdefault(key, (number, sample))
        if twin != sample:
            raise sheet.fault(number, f"{sample.file} is also in row {earlier}, with other values. Remove one row.")
    if not samples:
        raise InputError(f"{sheet.source}: it has headings but no samples. Add a row for each file.")
    if unused := [column for column in sheet.columns if column not in known]:
        progress.note(f"{Path(sheet.source).name}: these columns are not used: {', '.join(unused)}.")
    return [sample for _, sample in samples.values()]


def parse_setting(name: str, cell: str) -> JsonValue:
    """A cell's text as the recipe's value."""
    title = Recipe.model_fields[name].title
    if name == "time" and cell.strip().lower() == "all":
        return "all"
    value: JsonValue = cell
    try:
        value = parse_number(re.sub(r"\s*([uµμ]m|°)$", "", cell))
    except ValueError:
        if name != "channel":
            raise SettingError(f'{title}: "{cell}" is not a number{" or all" * (name == "time")}.') from None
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
    labels["excluded"] *= labels["excluded"].casefold() not in _NOT_EXCLUDED
    if "group" not in sheet.columns:
        labels["group"] = labels["dose"]
    return Sample(file=row["file"].replace("\\", "/"), settings=settings, **labels)
