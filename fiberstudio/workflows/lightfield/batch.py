"""Many captures, or the frames of a series, as one batch: a folder each, a summary, and with groups a study."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError, InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.lightfield.capture import Lenslets
from fiberstudio.lightfield.objects import object_summary
from fiberstudio.lightfield.record import LightFieldRun
from fiberstudio.lightfield.result import Reconstruction, find_objects
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.project.captures import network_hashes, wanted_run
from fiberstudio.project.sample_files import locate_samples
from fiberstudio.project.samples import read_samples
from fiberstudio.project.staleness import digest_of
from fiberstudio.results.captures import as_record, saved_capture_run, why_capture_out_of_date, why_kept
from fiberstudio.results.ledger import RECORD
from fiberstudio.results.names import Image
from fiberstudio.results.ownership import Owner
from fiberstudio.results.record import SavedRun, record_of
from fiberstudio.workflows.batch import Options, Outcome, Source, StudyResult, run_batch
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.lightfield.captures import capture_name, lenslets_of, read_capture
from fiberstudio.workflows.lightfield.reconstruct import predict, survey_series
from fiberstudio.workflows.lightfield.results import trace_fibers, write_files
from fiberstudio.workflows.runners import Task

_OF_A_SAMPLE = ("time", "channel", "pixel_size", "z_step")


@dataclass
class Captures(Source):
    """Writes each capture's folder. Its run.json is that of a volume and of a light field at once."""

    extras: Collection[str] = ()
    fibers: bool = False

    def images(
        self, samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun], progress: Progress
    ) -> list[Image]:
        images, seen = [], set()
        digests = {file: digest_of(file) if earlier else None for file in {sample.file for sample in samples}}
        for sample, recipe in zip(samples, recipes, strict=True):
            if (listing := (sample.file, sample.entry, recipe.time, recipe.channel)) in seen:
                raise InputError(f"{sample.file} is listed twice. Remove one, or give each its own time or channel.")
            seen.add(listing)
            parts: dict[str, object] = {"series": 1, "time": recipe.time, "channel": recipe.channel}
            images.append(Image(capture_name(Path(sample.file)), parts, sample.file, digests[sample.file]))
        return images

    def holds(self, task: Task, run: SavedRun, wanted: LightFieldRun) -> bool:
        earlier = saved_capture_run(task.folder)
        is_whole = earlier and (set(earlier.extras), "fiber_count" in run.summary) == (set(self.extras), self.fibers)
        return bool(earlier and is_whole and not why_capture_out_of_date(earlier, wanted))

    def write(self, result: Reconstruction, task: Task, progress: Progress) -> None:
        run = result.run.model_copy(update={"extras": tuple(self.extras)})
        summary = {"name": task.name, **object_summary(result.objects, run.scale)}
        saved = SavedRun(**dict(as_record(run)), summary=summary, dialect=task.dialect, kinds=task.kinds)
        owner = Owner(task.folder, is_nested=True, is_precious=bool(run.edits))
        with owner.replacing(keep=why_kept(task.folder, run), progress=progress) as new:
            if self.fibers:
                analysis = trace_fibers(result, progress=progress.part(0, 0.5))
                save_result(analysis, new, dialect=task.dialect, progress=progress.part(0.5, 0.7))
                traced = record_of(analysis)
                saved = saved.model_copy(update={"summary": summary | traced.summary, "frame": traced.frame})
            write_files(result, new, self.extras, task.dialect, progress.part(0.7, 1))
            (new / RECORD).write_text(json.dumps(saved.model_dump(mode="json") | run.model_dump(mode="json")), "utf-8")


@dataclass
class _Files(Captures):
    settings: LightFieldSettings = field(default_factory=LightFieldSettings)
    lenslets: Lenslets | None = None
    series: Collection[str] = ()
    """The files of which every frame is segmented."""
    _surveyed: dict[object, tuple[LightFieldSettings, Lenslets | None]] = field(default_factory=dict)

    def is_finished(self, task: Task, image: Image, run: SavedRun) -> bool:
        if not (image.digest and run.input and run.input.path == image.path):
            return False
        grid, white = (self.lenslets.calibration, self.lenslets.white_source) if self.lenslets else (None, None)
        capture = run.input.model_copy(update={"digest": image.digest})
        is_newer = task.path.stat().st_mtime_ns <= (task.folder / RECORD).stat().st_mtime_ns
        return is_newer and self.holds(task, run, wanted_run(self._asked(task), grid, white, capture))

    def work(self, task: Task, progress: Progress) -> None:
        asked = self._asked(task)
        settings, lenslets = asked, self.lenslets
        if task.sample.file in self.series and not asked.focal_stack:
            settings, lenslets = self._of_series(task.path, asked, progress)
        capture = read_capture(task.path, settings, is_frame=self.lenslets is not None, progress=progress)
        prediction = predict(capture, settings, lenslets, progress=progress.part(0, 0.8))
        run = prediction.run.model_copy(update={"asked": asked, "is_grid_given": self.lenslets is not None})
        self.write(find_objects(replace(prediction, run=run), asked), task, progress.part(0.8, 1))

    def _asked(self, task: Task) -> LightFieldSettings:
        own = task.sample.settings
        return self.settings.changed(**{name: own[name] for name in _OF_A_SAMPLE if name in own})

    def _of_series(
        self, path: Path, asked: LightFieldSettings, progress: Progress
    ) -> tuple[LightFieldSettings, Lenslets | None]:
        """The frames share one grid, channel and range of depths, found once from the first, middle and last."""
        start, is_frame = asked.changed(time=1), self.lenslets is not None
        if (path, start) not in self._surveyed:
            first = read_capture(path, start, is_frame=is_frame, progress=progress)
            times = () if start.disparity else {first.timepoints // 2 + 1, first.timepoints} - {1}
            later = (start.changed(time=time, channel=first.channel) for time in times)
            captures = [first, *(read_capture(path, own, is_frame=is_frame) for own in later)]
            lenslets = self.lenslets or lenslets_of(first, start, progress=progress)
            shared = survey_series(captures, start, lenslets)
            self._surveyed[path, start] = shared, lenslets
            progress.note(
                f"Every frame gets the disparity {shared.disparity}, and is taken to have {shared.shade} objects."
            )
        settings, lenslets = self._surveyed[path, start]
        return settings.model_copy(update={"time": asked.time}), lenslets


def capture_samples(paths: Sequence[Path], sheet: Path | None, *, progress: Progress = SILENT) -> list[Sample]:
    """With a sheet, only the captures that it lists, with its labels."""
    paths = [path.absolute() for path in paths]
    if sheet is None:
        return [Sample(file=str(path)) for path in paths]
    return locate_samples(read_samples(sheet, progress=progress), paths, sheet.parent, progress=progress)


def segment_batch(
    samples: Sequence[Sample],
    settings: LightFieldSettings,
    lenslets: Lenslets | None,
    out: Path,
    *,
    every_time: bool = False,
    extras: Collection[str] = (),
    fibers: bool = False,
    options: Options | None = None,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Segment into a folder each. What is there and up to date is not redone; one that fails costs only itself."""
    network_hashes(settings)  # A missing model is one mistake, not a failure of each capture.
    settings.scales()
    samples = [sample.model_copy(update={"file": str(Path(sample.file).absolute())}) for sample in samples]
    frames, series = [], set()
    for sample in samples:
        is_series = sample.settings.get("all_times") or (every_time and "time" not in sample.settings)
        frames += _frames(sample, settings, lenslets) if is_series else [sample]
        series |= {sample.file} if is_series else set()
    source = _Files(extras, fibers, settings, lenslets, series)
    recipe = Recipe(from_mask=True, time=settings.time, channel=settings.channel)
    return run_batch(source, frames, recipe, out, options or Options(), on_outcome=on_outcome, progress=progress)


def _frames(sample: Sample, settings: LightFieldSettings, lenslets: Lenslets | None) -> list[Sample]:
    count = 1
    with suppress(FiberStudioError, OSError):  # It fails when it is due, and alone.
        count = read_capture(Path(sample.file), settings, is_frame=lenslets is not None).timepoints
    own = {name: value for name, value in sample.settings.items() if name != "all_times"}
    return [sample.model_copy(update={"settings": own | {"time": time + 1}}) for time in range(count)]
