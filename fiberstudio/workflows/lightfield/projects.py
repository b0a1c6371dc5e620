"""A project's captures: adding, segmenting and measuring them, and writing them out as a batch."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.export.names import safe_folder_names
from fiberstudio.io.identity import identify
from fiberstudio.lightfield.capture import Capture, Lenslets
from fiberstudio.lightfield.result import Prediction, Reconstruction, find_objects
from fiberstudio.lightfield.settings import OF_ONE_CAPTURE
from fiberstudio.project import captures as stored
from fiberstudio.project.document import CaptureEntry
from fiberstudio.project.relink import locate
from fiberstudio.project.store import Project
from fiberstudio.workflows.batch import Options, StudyResult, run_batch
from fiberstudio.workflows.lightfield.batch import Captures
from fiberstudio.workflows.lightfield.captures import (
    capture_name,
    find_lenslets,
    frames_in,
    holds_frames,
    is_known_white,
    is_named_white,
    load_lenslets,
    read_capture,
    read_frame,
)
from fiberstudio.workflows.lightfield.reconstruct import predict
from fiberstudio.workflows.lightfield.results import MASK, mask_settings, read_result, result_folder
from fiberstudio.workflows.runners import Task


def add_paths(
    project: Project, paths: Sequence[Path], *, progress: Progress = SILENT
) -> tuple[list[CaptureEntry], list[str]]:
    """Calibrations, saved results and captures. Gives the entries, and a line for each path that does not open."""
    entries, failures = [], []
    due = deque(sorted(paths, key=lambda path: path.suffix.lower() != ".json"))
    while due:
        progress.check()
        path = due.popleft()
        try:
            if folder := result_folder(path):
                entries.append(add_result(project, folder, progress=progress))
            elif path.suffix.lower() == ".json":
                stored.use_calibration(project, load_lenslets(path, progress=progress))
            elif frames := _frames_of_folder(project, path):
                due.extendleft(reversed(frames))
            else:
                entries += add_capture(project, path, progress=progress)
        except (InputError, OSError) as error:
            failures.append(describe(error))
    return entries, failures


def _frames_of_folder(project: Project, path: Path) -> list[Path]:
    settings = stored.settings_of(project, None)
    if settings.grid or settings.focal_stack or not path.is_dir():
        return []
    lenslets = stored.load_grid(project, project.document.capture_grid)
    return frames_in(path, lenslets) if holds_frames(path, lenslets) else []


def _told_apart(project: Project, name: str, path: Path) -> str:
    """Cameras give their files the same names in every folder."""
    is_taken = any(entry.name == name for entry in project.captures)
    return f"{name} in {path.absolute().parent.name}" if is_taken else name


def add_capture(project: Project, path: Path, *, progress: Progress = SILENT) -> list[CaptureEntry]:
    """An entry for each time point. A white frame becomes none: it is the calibration of the frames that it fits."""
    settings, identity = stored.settings_of(project, None), identify(path)
    capture = read_capture(path, settings, progress=progress)
    shape, grid = capture.frame_shape, project.document.capture_grid
    given = stored.calibration_of(grid)
    fitting = grid if shape and given and Lenslets(given).fits(shape) else None
    has_white = bool(fitting and fitting.white)
    if has_white and is_named_white(path) and is_known_white(path, stored.load_grid(project, fitting)):
        progress.note(f"{capture.name} is a calibration's white frame, and no capture.")
        return []
    # Searching every frame of a batch for a grid would be slow.
    is_settled = not shape or (has_white and not is_named_white(path))
    found = None if is_settled else _own_lenslets(capture, is_needed=not fitting, progress=progress)
    if found and found.white is not None:
        stored.store_lenslets(project, replace(found, white_source=identity))
        progress.note(
            f"{capture.name} is a white frame. It sets the grid and the flat field of the frames that it fits."
        )
        return []
    entries = []
    for time in range(1, capture.timepoints + 1):
        name = capture.name + f" (time {time})" * (capture.timepoints > 1)
        entries.append(
            project.add_capture(_told_apart(project, name, path), identity, time=time, frame_shape=shape, grid=fitting)
        )
        if found and not entries[-1].grid:
            stored.store_lenslets(project, found, only_for=entries[-1].id)
    return entries


def _own_lenslets(capture: Capture, *, is_needed: bool, progress: Progress) -> Lenslets | None:
    try:
        return find_lenslets(capture.planes[0], capture.name, progress=progress if is_needed else SILENT)
    except InputError:
        if is_needed:
            raise
        return None


def use_white_frame(project: Project, path: Path, *, progress: Progress = SILENT) -> None:
    lenslets = find_lenslets(read_frame(path), path.name, progress=progress)
    stored.store_lenslets(
        project, lenslets if lenslets.white is None else replace(lenslets, white_source=identify(path))
    )


def add_result(project: Project, folder: Path, *, progress: Progress = SILENT) -> CaptureEntry:
    """A saved result, with its corrections. It sets the shared settings only if the project has no other captures."""
    prediction = read_result(folder)
    run = prediction.run
    asked, identity = run.asked or run.settings, run.input or identify(folder / "focal_stack.tif")
    is_first, shape = not project.captures, run.calibration.frame_shape if run.calibration else None
    entry = project.add_capture(
        capture_name(Path(identity.path)), identity, time=asked.time, again=True, frame_shape=shape
    )
    if is_first:
        stored.change_settings(project, entry, **dict(asked))
    else:
        shared = stored.settings_of(project, None)
        own = {name for name, value in asked if name in OF_ONE_CAPTURE or value != getattr(shared, name)}
        project.change_capture(entry.id, settings=asked.model_dump(mode="json", include=own))
    if run.calibration:
        is_there = run.white_frame and Path(run.white_frame.path).exists()
        source = identify(run.white_frame.path) if run.white_frame and is_there else None
        white = read_frame(Path(source.path)) if source else None
        stored.store_lenslets(project, Lenslets(run.calibration, white, source), only_for=entry.id)
    progress.check()
    stored.store_prediction(project, entry.id, replace(prediction, run=run.model_copy(update={"is_grid_given": True})))
    stored.set_edits(project, entry.id, run.edits)
    return project.capture(entry.id)


def open_capture(project: Project, entry: CaptureEntry, *, progress: Progress = SILENT) -> Capture:
    capture = read_capture(locate(project, entry.id), stored.settings_of(project, entry), progress=progress)
    return replace(capture, name=entry.name)


def segment_entry(project: Project, entry_id: str, *, progress: Progress = SILENT) -> Prediction:
    """Segment anew. The result replaces the stored one."""
    entry = project.capture(entry_id)
    settings, lenslets = stored.settings_of(project, entry), stored.load_grid(project, entry.grid)
    prediction = predict(open_capture(project, entry, progress=progress), settings, lenslets, progress=progress)
    progress.check()
    stored.store_prediction(project, entry_id, prediction)
    project.autosave()
    return prediction


def measure_entry(project: Project, entry: CaptureEntry, prediction: Prediction | None = None) -> Reconstruction:
    """The stored result, out of date or not, with today's threshold, scale and corrections."""
    prediction = prediction or stored.stored_prediction(project, entry)
    return find_objects(prediction, stored.settings_of(project, entry), stored.edits_of(entry))


def add_mask(project: Project, result: Reconstruction, folder: Path, *, progress: Progress = SILENT) -> str:
    """Trace the mask that was saved in `folder`, as a volume of the project that is always analysed as a mask."""
    from fiberstudio.workflows.projects import trace_entry

    path = (folder / MASK).absolute()
    entry = next((own for own in project.volumes if path in project.places_of(own.id)), None)
    entry = entry or project.add_volume(identify(path))
    project.pin_settings(entry.id, f"{result.name} mask", **mask_settings(result, progress))
    trace_entry(project, entry.id, as_it_is_now=True, progress=progress)
    return entry.id


@dataclass
class _Entries(Captures):
    project: Project | None = None

    def work(self, task: Task, progress: Progress) -> None:
        assert self.project
        project, entry, prediction = self.project, self.project.capture(task.sample.entry), None
        if not entry.result or stored.stale_reasons(project, entry):
            prediction = segment_entry(project, entry.id, progress=progress.part(0, 0.8))
        self.write(measure_entry(project, entry, prediction), task, progress.part(0.8, 1))


def _tissues(project: Project) -> dict[Path, str]:
    """Each file is a tissue, also where two have the same name. Its time points are that tissue's fields."""
    files = list(dict.fromkeys(project.path_of(entry.id) for entry in project.captures))
    return dict(zip(files, safe_folder_names([capture_name(file) for file in files]), strict=True))


def export_captures(project: Project, out: Path, *, fibers: bool = False, progress: Progress = SILENT) -> StudyResult:
    """Segment what is missing or out of date, and write all to `out`. The captures' groups make it a study."""
    samples, tissues = [], _tissues(project)
    for entry in project.captures:
        settings, file = stored.settings_of(project, entry), project.path_of(entry.id)
        labels = {"group": entry.group, "tissue": f"{entry.group} {tissues[file]}"} if entry.group else {}
        parts = settings.model_dump(include={"time", "channel"})
        samples.append(Sample(file=str(file), entry=entry.id, settings=parts, **labels))
    return run_batch(_Entries((), fibers, project), samples, Recipe(from_mask=True), out, Options(), progress=progress)
