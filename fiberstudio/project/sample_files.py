"""Finding the files that a sample sheet names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.sample import Sample
from fiberstudio.io.sheets import folded
from fiberstudio.io.source import volume_name


def match_files(written: Sequence[str], files: Sequence[str], *, progress: Progress = SILENT) -> dict[str, str]:
    """For each name that fits a file, that file.

    A name is the end of a path, with or without the extension, in any case. A path from another computer is matched
    by as much of its end as fits, and a file goes to the name that fits it best.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    for file in dict.fromkeys(files):
        bare = [*_parts(file)[:-1], volume_name(Path(file))]
        for ending in _endings(_parts(file)):
            exact[ending].append(file)
        for ending in {folded(ending) for ending in (*_endings(_parts(file)), *_endings(bare))}:
            loose[ending].append(file)

    endings = {name: _endings(_parts(name)) for name in written}
    matched: dict[str, str] = {}
    shortened = []
    for depth in range(max(map(len, endings.values()), default=0), 0, -1):
        taken = set(matched.values())
        for name in [name for name in endings if name not in matched and len(endings[name]) >= depth]:
            ending = endings[name][-depth]
            found = [file for file in exact.get(ending) or loose[folded(ending)] if file not in taken]
            if len(found) > 1:
                raise InputError(f"{name} in the sample sheet could be {found[0]} or {found[1]}. Give its whole path.")
            if found:
                matched[name] = found[0]
                shortened += [name] * (depth < len(endings[name]))
    if shortened:
        others = f", and likewise {len(shortened) - 1} more" if len(shortened) > 1 else ""
        progress.note(f"{shortened[0]} in the sample sheet is taken to be {matched[shortened[0]]}{others}.")
    return matched


def beside_sheet(samples: Sequence[Sample], folder: Path, files: Sequence[str]) -> list[Sample]:
    """Paths that lead somewhere from the sheet's folder are made absolute, unless a bare name means one of `files`."""
    known, names = set(files), {Path(file).name for file in files}
    placed = []
    for sample in samples:
        path = (folder / sample.file).resolve()
        is_meant = str(path) in known or (sample.file not in names and path.exists())
        placed.append(sample.model_copy(update={"file": str(path)}) if is_meant else sample)
    return placed


def locate_samples(
    samples: Sequence[Sample], inputs: Sequence[Path], folder: Path, *, progress: Progress = SILENT
) -> list[Sample]:
    """The samples with absolute paths: seen from the sheet's `folder`, or among the inputs."""
    files = [str(path) for path in inputs]
    samples = beside_sheet(samples, folder, files)
    present = {sample.file for sample in samples if Path(sample.file).is_absolute() and Path(sample.file).exists()}
    matched = match_files(
        [sample.file for sample in samples if sample.file not in present],
        [file for file in files if file not in present],
        progress=progress,
    )
    located = [
        sample.model_copy(update={"file": matched.get(sample.file, str(folder.resolve() / sample.file))})
        for sample in samples
    ]
    listed = {sample.file for sample in located}
    if unlisted := [Path(file).name for file in files if file not in listed]:
        progress.note(f"Not in the sample sheet, and so left out: {', '.join(unlisted)}.")
    return located


def _parts(file: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", file) if part not in ("", ".", "..")]


def _endings(parts: list[str]) -> list[str]:
    return ["/".join(parts[start:]) for start in range(len(parts))]
