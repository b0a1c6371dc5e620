"""From paths and a sample sheet to the samples of a batch."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sample import Sample
from fiberstudio.io.inputs import FolderReading, UnclearFolderError, find_inputs
from fiberstudio.project.sample_files import locate_samples
from fiberstudio.project.samples import read_samples


def gather_samples(
    paths: Sequence[str | PathLike[str]],
    sheet: str | PathLike[str] | None = None,
    folders: FolderReading = "auto",
    *,
    tab: str | None = None,
    factor: str | None = None,
    progress: Progress = SILENT,
) -> list[Sample]:
    """The volumes at these paths, as samples for `run_study`.

    Parameters
    ----------
    paths : sequence of path
        Files and folders.
    sheet : path, optional
        A sample sheet. Only the volumes that it lists are taken, with its labels and settings.
    folders : {"auto", "stack", "files"}
        Whether a folder's numbered images are one volume or many. By default their names, or the sheet, tell.
    tab : str, optional
        The tab to read, where several of a workbook hold samples.
    factor : str, optional
        The heading of the sheet's column that is a second factor. Default: `factor`.
    progress : Progress, optional

    Returns
    -------
    list of Sample

    Examples
    --------
    >>> [sample.group for sample in fiberstudio.gather_samples(["tissues"], "samples.csv")]
    ['control', 'treated']
    """
    places = [Path(path) for path in paths]
    if sheet is None:
        return [Sample(file=str(path)) for path in find_inputs(places, folders, progress=progress)]
    samples = read_samples(Path(sheet), tab=tab, factor=factor, progress=progress)
    home = Path(sheet).parent
    readings: list[FolderReading] = ["auto", "files", "stack"] if folders == "auto" else [folders]
    listings = []
    for reading in readings:
        with suppress(UnclearFolderError):  # The sheet will tell.
            listings.append(find_inputs(places, reading))

    def absent(inputs: list[Path]) -> int:
        return sum(not Path(sample.file).exists() for sample in locate_samples(samples, inputs, home))

    return locate_samples(samples, min(listings, key=absent), home, progress=progress)
