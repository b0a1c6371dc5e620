"""From files to a folder of results: each volume's own, the summary, and for a study its comparison and report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError, InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import PARTS_OF_A_FILE, Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.io import open_input
from fiberstudio.io.masks import as_analysed
from fiberstudio.io.source import volume_name
from fiberstudio.project.staleness import digest_of, model_hashes, wanted_now
from fiberstudio.results.freshness import why_out_of_date
from fiberstudio.results.ledger import RECORD
from fiberstudio.results.names import Image
from fiberstudio.results.record import SavedRun
from fiberstudio.workflows.analyze import analyze
from fiberstudio.workflows.batch import Options, Outcome, Source, StudyResult, run_batch
from fiberstudio.workflows.export import save_result
from fiberstudio.workflows.measure import measure
from fiberstudio.workflows.prepare import choose_channel
from fiberstudio.workflows.regions import with_regions
from fiberstudio.workflows.runners import Runner, Task, run_here
from fiberstudio.workflows.study.sample_files import gather_samples

__all__ = ["Files", "Options", "Outcome", "StudyResult", "run_study"]


class Files(Source):
    """Each volume is analysed by itself, so its numbers never depend on its companions."""

    def images(
        self, samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun], progress: Progress
    ) -> list[Image]:
        runs, listings = defaultdict(list), Counter(sample.file for sample in samples)
        for run in earlier.values():
            for key in (run.input.path, run.input.digest) if run.input else ():
                runs[key].append(run)
        images, seen, depths = [], set(), defaultdict(set)
        for sample, recipe in zip(samples, recipes, strict=True):
            depths[_part_of(sample, recipe)].add((recipe.first_slice, recipe.last_slice))
        for sample, recipe in zip(samples, recipes, strict=True):
            path = Path(sample.file)
            progress.update(0.0, f"Checking {path.name}")
            parts = {part: getattr(recipe, part) for part in PARTS_OF_A_FILE}
            depth = recipe.first_slice, recipe.last_slice
            if (listing := (sample.file, sample.entry, *parts.values(), depth)) in seen:
                raise InputError(f"{path} is listed twice. Remove one row, or give each its own series or slices.")
            seen.add(listing)
            digest = digest_of(path) if earlier else None
            relatives = [*runs[sample.file], *runs[digest or ""]]
            parts["channel"] = _channel(path, recipe, relatives) if relatives or listings[sample.file] > 1 else None
            suffix = f"_z{depth[0] or 1}-{depth[1] or 'end'}" * (
                any(depth) and len(depths[_part_of(sample, recipe)]) > 1
            )
            images.append(Image(volume_name(path) + suffix, parts, sample.file, digest))
        return images

    def is_finished(self, task: Task, image: Image, run: SavedRun) -> bool:
        """Large files are hashed in samples, so their date counts too."""
        return (
            image.digest is not None
            and run.input is not None
            and run.input.path == image.path
            and not why_out_of_date(run, wanted_now(task.recipe, image.digest))
            and task.path.stat().st_mtime_ns <= (task.folder / RECORD).stat().st_mtime_ns
        )

    def work(self, task: Task, progress: Progress) -> None:
        with open_input(task.path, task.recipe) as volume:
            analysis = with_regions(analyze(volume, task.recipe, progress=progress.part(0, 0.9)), measure)
            saving = progress.part(0.9, 1)
            save_result(analysis, task.folder, kinds=task.kinds, dialect=task.dialect, source=volume, progress=saving)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's workers need the work, not the connection to them."""
        return {}


def _part_of(sample: Sample, recipe: Recipe) -> tuple[object, ...]:
    return sample.file, *(getattr(recipe, part) for part in PARTS_OF_A_FILE)


def _channel(path: Path, recipe: Recipe, relatives: list[SavedRun]) -> object:
    """The number of the channel that the recipe will analyse. An earlier run saves looking at the image."""
    if isinstance(recipe.channel, int):
        return recipe.channel
    for run in relatives:
        if all(getattr(run.recipe, name) == getattr(recipe, name) for name in (*PARTS_OF_A_FILE, "from_mask")):
            return run.estimates.channel
    with suppress(FiberStudioError, OSError), open_input(path, recipe) as volume:
        return choose_channel(as_analysed(volume, recipe), recipe) + 1
    return recipe.channel or 0  # No result has it: a volume that is going to fail takes none's folder.


def run_study(
    samples: Sequence[Sample] | str | PathLike[str],
    recipe: Recipe | None,
    out: str | PathLike[str],
    options: Options | None = None,
    *,
    runner: Runner = run_here,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    progress: Progress = SILENT,
) -> StudyResult:
    """Analyse many volumes into one folder, and compare their groups if they have any.

    What is in the folder already and up to date is not redone. A volume that fails is reported, and the others finish.

    Parameters
    ----------
    samples : sequence of Sample, or path
        From `gather_samples`, or a sample sheet whose paths lead to the files.
    recipe : Recipe or None
        The settings that all volumes share.
    out : path
        The output folder.
    options : Options, optional
        What to compare and what to write.
    runner : callable, optional
        Does the work; by default here, one volume after the other.
    on_outcome : callable, optional
        Told of each volume as it ends.
    progress : Progress, optional

    Returns
    -------
    StudyResult
        `.failures` has a line for each volume that failed. `.comparison.table` is comparison.csv, and
        `.findings.cautions` says what could make the volumes unfit to compare.

    Examples
    --------
    >>> samples = fiberstudio.gather_samples(["tissues"], "samples.csv")
    >>> study = fiberstudio.run_study(samples, fiberstudio.Recipe(), "study")
    >>> study.failures, study.comparison.groups
    ([], ['control', 'treated'])
    """
    if isinstance(samples, str | PathLike):
        samples = gather_samples([], samples, progress=progress)
    recipe, files = recipe or Recipe(), Files()
    model_hashes(recipe)  # A missing model is one mistake, not a failure of each volume.
    files.runner = runner
    samples = [sample.model_copy(update={"file": str(Path(sample.file).absolute())}) for sample in samples]
    return run_batch(files, samples, recipe, Path(out), options or Options(), on_outcome=on_outcome, progress=progress)
