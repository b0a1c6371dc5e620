"""Which results of a folder belong to its study, and which have no place in it any more."""

from collections.abc import Collection, Sequence
from pathlib import Path

from fiberstudio import __version__
from fiberstudio.core.recipe import Recipe
from fiberstudio.results.checks import shared_settings
from fiberstudio.results.folder import ResultFolder, StudyRecord
from fiberstudio.results.names import Image


def departed(
    folder: ResultFolder, names: Sequence[str], images: Sequence[Image], scanned: Sequence[Path], *, is_study: bool
) -> dict[str, str]:
    """The results that a batch of these images, with these folders, leaves without a place, each with the reason."""
    inputs = {Path(image.path) for image in images if image.path}
    around_inputs, members = {parent for path in inputs for parent in path.parents}, set(folder.record.members)
    leaving = {}
    for name in sorted(folder.runs.keys() - set(names)):
        identity = folder.runs[name].input
        if is_study and name in members:
            leaving[name] = "their volume has left the study"
        elif identity and any(map((source := Path(identity.path)).is_relative_to, scanned)):
            if not source.exists():
                leaving[name] = "their file has left its folder"
            elif source in around_inputs or not inputs.isdisjoint(source.parents):
                leaving[name] = "their slices are now read in another way"
    return leaving


def updated_record(folder: ResultFolder, batch: StudyRecord, *, without: Collection[str]) -> StudyRecord:
    """The summary lists every result in the folder. A batch with groups becomes its study; others keep that."""
    earlier, present = folder.record, {name: None for name in folder.runs if name not in without}
    others = [name for name in (*earlier.listed, *present) if name in earlier.listed or name not in batch.samples]
    order = [*batch.samples, *others] if batch.groups else [*others, *batch.samples]
    listed = [name for name in dict.fromkeys(order) if name in present]
    if batch.groups:
        return batch.model_copy(update={"listed": listed})
    labelled = {name: sample for name, sample in batch.samples.items() if any(sample.labels.values())}
    samples = earlier.samples | labelled | {name: earlier.samples[name] for name in earlier.members}
    changes = {"listed": listed, "samples": {name: samples[name] for name in samples if name in present}}
    if not any(name in present for name in earlier.members):
        return batch.model_copy(update=changes)
    # A measure is gone once every volume has another unit.
    known = {measure for name in earlier.members if name in present for measure in folder.runs[name].summary}
    design = earlier.design.model_copy(update={"metrics": tuple(m for m in earlier.design.metrics if m in known)})
    return earlier.model_copy(update={**changes, "design": design, "version": __version__})


def about_others(folder: ResultFolder, done: Collection[str], recipe: Recipe) -> list[str]:
    """What the user should know of the rows of the summary that this batch did not make."""
    record = folder.record
    if record.members:
        count = len(record.listed) - len(record.members)
        return [f"The summary lists {count} without a group, which the study leaves out."] * bool(count)
    others = [folder.runs[name] for name in record.listed if name not in done]
    unlike = sum(shared_settings(run.recipe) != shared_settings(recipe) for run in others)
    caution = f", {unlike} of them with other settings" if unlike else ""
    return [f"The summary also lists {len(others)} analysed into this folder earlier{caution}."] * bool(others)
