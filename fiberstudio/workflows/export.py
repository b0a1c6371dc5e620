"""Writing a result to its folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import polars as pl
from PIL.Image import Image
from pydantic import ValidationError

from fiberstudio.core.errors import SettingError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.frame import Frame
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Result, RunRecord
from fiberstudio.core.volume import Volume
from fiberstudio.export.folder import RECORD, explained, remove_result, replacing_results
from fiberstudio.export.kinds import EXPORT_KINDS, check_kinds
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.overlay import overlay, picture_size, stroke_spacing
from fiberstudio.export.overview import PICTURE_ROOM, write_overview
from fiberstudio.export.tables import Dialect, table_of, write_csv, write_traces
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.metrics.histograms import histogram_table
from fiberstudio.metrics.steps import Steps, map_steps
from fiberstudio.workflows.study.folder import SUMMARY, StudyFolder

__all__ = [
    "EXPORT_KINDS",
    "SavedRun",
    "check_kinds",
    "overlay_picture",
    "remove_result",
    "result_sheets",
    "save_result",
    "save_with_summary",
    "saved_run",
    "saved_runs",
    "settings_table",
]

_ARRAY = "array"
"""What an analysed array is called."""


class SavedRun(RunRecord):
    """run.json: the run, its row of the summary, and the files that belong to it."""

    summary: dict[str, Any]
    dialect: Dialect
    kinds: tuple[str, ...]
    files: tuple[str, ...]
    frame: Frame | None = None


def saved_run(folder: Path) -> SavedRun | None:
    """`None` unless the folder holds a whole result."""
    try:
        run = SavedRun.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None
    return run if all((folder / name).exists() for name in run.files) else None


def overlay_picture(result: Result, room: int | tuple[int, int]) -> Image:
    """The image with its fibers, as large as fits in a square or in a (width, height)."""
    size = picture_size(result.network.frame, (room, room) if isinstance(room, int) else room)
    spacing = stroke_spacing(result, size)

    def strokes(steps: Steps) -> tuple[Any, Any]:
        middles, step, _ = steps.pieces(spacing)
        return middles, steps.angles[step]

    return overlay(result, map_steps(strokes, result.network), size)


def settings_table(run: RunRecord) -> pl.DataFrame:
    """All that run.json records of a run, a row a value."""
    rows = []
    for name, content in run.model_dump(mode="json", include=set(RunRecord.model_fields)).items():
        values = (
            {f"{name}.{key}": part for key, part in content.items()} if isinstance(content, dict) else {name: content}
        )
        for setting, value in values.items():
            rows.append((setting, value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)))
    return pl.DataFrame(rows, {"setting": pl.String, "value": pl.String}, orient="row")


def _tables(result: Result) -> dict[str, pl.DataFrame]:
    standard = {"fibers": result.fibers, "slices": result.slices, "junctions": result.junctions}
    return standard | {"histograms": histogram_table(result)} | result.extra_tables


def result_sheets(result: Result) -> dict[str, pl.DataFrame]:
    """The sheets of one volume's workbook."""
    tables = {"summary": table_of([result.summary])} | _tables(result)
    definitions = definitions_table(column for table in tables.values() for column in table.columns)
    return tables | {"definitions": definitions, "settings": settings_table(result.tracing.run)}


def _write_standard_files(result: Result, folder: Path, dialect: Dialect, progress: Progress) -> None:
    progress.update(0.0, "Writing tables")
    tables = _tables(result)
    for name, table in tables.items():
        progress.check()
        write_csv(table, folder / f"{name}.csv", dialect)
    write_traces(result.network, folder / "traces.csv", dialect, progress.part(0.25, 0.8))
    progress.update(0.8, "Drawing the overview")
    write_overview(result, overlay_picture(result, PICTURE_ROOM), tables["histograms"], folder / "overview.png")


def save_result(
    result: Result,
    folder: Path,
    *,
    kinds: Iterable[str] = (),
    dialect: Dialect = "comma",
    source: Volume | None = None,
    progress: Progress = SILENT,
) -> None:
    """Replace the result in `folder`. If anything fails the earlier one stays, and other files are never touched.

    Masks and probabilities need the image again: `source`, or else the file that the run names.
    """
    kinds = check_kinds(kinds)
    if dialect not in get_args(Dialect):
        raise SettingError(f"There is no CSV dialect called {dialect!r}. Choose comma or semicolon.")
    standard = 1 / (1 + len(kinds))
    with replacing_results(folder) as new:
        _write_standard_files(result, new, dialect, progress.part(0, standard))
        if kinds:
            from fiberstudio.workflows.export_kinds import write_kinds

            write_kinds(result, new, kinds, dialect, source, progress.part(standard, 1))
        files = tuple(sorted(path.name for path in new.iterdir()))
        fields = {name: getattr(result.tracing.run, name) for name in RunRecord.model_fields}
        fields["frame"] = result.network.frame
        run = SavedRun(**fields, summary=result.summary, dialect=dialect, kinds=kinds, files=files)
        with atomic_path(new / RECORD) as draft:
            draft.write_text(run.model_dump_json(indent=2), encoding="utf-8")
        progress.update(1.0, "Saved")


def saved_runs(parent: Path) -> dict[str, SavedRun]:
    return {path.parent.name: run for path in sorted(parent.glob(f"*/{RECORD}")) if (run := saved_run(path.parent))}


def _of_another_file(earlier: RunRecord, run: RunRecord) -> bool:
    if not earlier.input or not run.input:
        return False
    return earlier.input.path != run.input.path and earlier.input.digest != run.input.digest


def _of_another_array(earlier: SavedRun, result: Result) -> bool:
    """All arrays have one name and no identity, so they are told apart by what was found in them."""
    run = result.tracing.run
    if result.tracing.name != _ARRAY or earlier.input or run.input:
        return False
    if earlier.recipe == run.recipe:
        return earlier.summary != result.summary
    return earlier.estimates.noise != run.estimates.noise


def _other_parts(earlier: RunRecord, run: RunRecord) -> str:
    """`_time3` if `run` is of time point 3 and `earlier` of another."""
    pairs = {
        "series": (earlier.recipe.series, run.recipe.series),
        "time": (earlier.recipe.time, run.recipe.time),
        "channel": (earlier.estimates.channel, run.estimates.channel),
    }
    return "".join(f"_{part}{own}" for part, (other, own) in pairs.items() if own != other)


def _folder_name(result: Result, earlier: dict[str, SavedRun]) -> str:
    run, name = result.tracing.run, result.tracing.name
    if (namesake := earlier.get(safe_folder_names([name])[0])) and not _of_another_file(namesake, run):
        name += _other_parts(namesake, run)
    taken = [
        folder
        for folder, saved in earlier.items()
        if _of_another_file(saved, run) or _other_parts(saved, run) or _of_another_array(saved, result)
    ]
    return safe_folder_names([name], taken)[0]


def save_with_summary(result: Result, parent: Path, *, dialect: Dialect = "comma", **options: Any) -> Path:
    """Save to `parent`/<name>, and list every result in `parent` in its summary.csv.

    A result of the same name from another file, array, series, time point or channel is kept: this one gets a suffix.
    """
    study, earlier = StudyFolder(parent), saved_runs(parent)
    study.refuse_foreign([SUMMARY])
    folder = parent / _folder_name(result, earlier)
    save_result(result, folder, dialect=dialect, **options)
    runs = saved_runs(parent)
    if folder.name in earlier and earlier[folder.name].summary != runs[folder.name].summary:
        study.replace_files({})  # A comparison or report would show the numbers that were just replaced.
    with explained(parent):
        write_csv(table_of([run.summary | {"name": name} for name, run in runs.items()]), parent / SUMMARY, dialect)
    return folder
