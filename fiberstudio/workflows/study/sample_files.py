"""From paths and a sample sheet to the samples of a batch."""

from collections.abc import Sequence
from pathlib import Path

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sample import Sample
from fiberstudio.io.inputs import FolderReading, find_inputs
from fiberstudio.project.sample_files import locate_samples
from fiberstudio.project.samples import read_samples


def gather_samples(
    paths: Sequence[Path], sheet: Path | None, folders: FolderReading = "auto", *, progress: Progress = SILENT
) -> list[Sample]:
    """The volumes at these paths. With a sheet: those that it lists, which also tells slices from separate images."""
    if sheet is None:
        return [Sample(file=str(path)) for path in find_inputs(paths, folders, progress=progress)]
    samples = read_samples(sheet, progress=progress)
    readings: list[FolderReading] = ["auto", "files", "stack"] if folders == "auto" else [folders]
    listings = [find_inputs(paths, reading) for reading in readings]

    def absent(inputs: list[Path]) -> int:
        return sum(not Path(sample.file).exists() for sample in locate_samples(samples, inputs, sheet.parent))

    return locate_samples(samples, min(listings, key=absent), sheet.parent, progress=progress)
