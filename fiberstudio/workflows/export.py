"""Writing a result to its folder."""

from pathlib import Path
from typing import Any

from PIL.Image import Image

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.result import Result
from fiberstudio.core.volume import Volume
from fiberstudio.export.movie_picture import write_movie_picture
from fiberstudio.export.nuclei import draw_outlines
from fiberstudio.export.overlay import overlay, picture_size, stroke_spacing
from fiberstudio.export.overview import PICTURE_ROOM, write_overview
from fiberstudio.export.tables import Dialect, write_csv, write_traces
from fiberstudio.metrics.steps import Steps, map_steps
from fiberstudio.project.staleness import name_of_model, why_irreplaceable
from fiberstudio.results.freshness import is_same_result
from fiberstudio.results.ledger import RECORD
from fiberstudio.results.ownership import Owner
from fiberstudio.results.record import record_of, saved_run
from fiberstudio.results.tables import result_tables


def overlay_picture(result: Result, room: int | tuple[int, int]) -> Image:
    """The image with its fibers, as large as fits in a square or in a (width, height)."""
    size = picture_size(result.network.frame, (room, room) if isinstance(room, int) else room)
    spacing = stroke_spacing(result, size)

    def strokes(steps: Steps) -> tuple[Any, Any]:
        middles, step, _ = steps.pieces(spacing)
        return middles, steps.angles[step]

    picture = overlay(result, map_steps(strokes, result.network), size)
    if result.nuclei:
        draw_outlines(picture, result.nuclei, result.network.frame)
    return picture


def _write_standard_files(result: Result, folder: Path, dialect: Dialect, progress: Progress) -> None:
    progress.update(0.0, "Writing tables")
    tables = result_tables(result)
    for name, table in tables.items():
        progress.check()
        write_csv(table, folder / f"{name}.csv", dialect)
    write_traces(result.network, folder / "traces.csv", dialect, progress.part(0.25, 0.8))
    progress.update(0.8, "Drawing the overview")
    write_overview(result, overlay_picture(result, PICTURE_ROOM), tables["histograms"], folder / "overview.png")
    if result.tracing.movie:
        write_movie_picture(result, folder / "times.png")


def save_result(
    result: Result,
    folder: Path,
    *,
    kinds: tuple[str, ...] = (),
    dialect: Dialect = "comma",
    source: Volume | None = None,
    progress: Progress = SILENT,
) -> None:
    """Replace the result in one volume's folder. If anything fails the earlier one stays.

    Masks and probabilities need the image again: `source`, or else the file that the run names.
    """
    run, earlier, keep = record_of(result, kinds, dialect), saved_run(folder), ""
    if earlier and not is_same_result(earlier, run):
        keep = why_irreplaceable(earlier, run.input.path if run.input else None)
        if earlier.recipe.nucleus_edits not in (None, run.recipe.nucleus_edits):
            keep = keep or "they hold corrections of nuclei made by hand"
    standard = 1 / (1 + len(kinds))
    owner = Owner(folder, is_nested=True, is_precious=bool(run.edits or run.recipe.nucleus_edits) or not run.input)
    with owner.replacing(keep=keep, progress=progress) as new:
        _write_standard_files(result, new, dialect, progress.part(0, standard))
        if kinds:
            from fiberstudio.workflows.export_kinds import write_kinds

            write_kinds(result, new, kinds, dialect, source, progress.part(standard, 1))
        named = run.model_copy(update={"model_name": name_of_model(run)})
        (new / RECORD).write_text(named.model_dump_json(), encoding="utf-8")
        progress.update(1.0, "Saved")
