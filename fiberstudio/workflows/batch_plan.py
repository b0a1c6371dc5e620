"""Which folder each sample's results go to, and which of them are there already."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fiberstudio import __version__
from fiberstudio.core.errors import InputError
from fiberstudio.core.model_file import read_card
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.folder import RECORD
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.tables import Dialect
from fiberstudio.io.identity import identify
from fiberstudio.io.source import volume_name
from fiberstudio.project.models import find_model
from fiberstudio.workflows.export import SavedRun
from fiberstudio.workflows.samples import PARTS_OF_A_FILE, Sample

_WITHOUT_EFFECT = {"device", "block_size"}


@dataclass(frozen=True)
class Task:
    """All that a computer needs to turn one sample into its result folder."""

    sample: Sample
    recipe: Recipe
    folder: Path
    kinds: tuple[str, ...] = ()
    dialect: Dialect = "comma"

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return Path(self.sample.file)


def folder_names(samples: Sequence[Sample], recipes: Sequence[Recipe], earlier: dict[str, SavedRun]) -> list[str]:
    """A file keeps the folder that it had, and never takes that of another file which still exists."""
    wanted = _wanted_names(samples, recipes)
    owned = defaultdict(list)
    for name, run in earlier.items():
        owned[run.input.path if run.input else None].append(name)
    kept: dict[int, str] = {}
    for position, (sample, name) in enumerate(zip(samples, wanted, strict=True)):
        pattern = re.escape(safe_folder_names([name])[0]) + r"(_\d+)?"
        if own := next((folder for folder in owned[sample.file] if re.fullmatch(pattern, folder)), None):
            owned[sample.file].remove(own)
            kept[position] = own
    taken = [*kept.values(), *(name for path, names in owned.items() if path and Path(path).exists() for name in names)]
    fresh = iter(safe_folder_names((name for position, name in enumerate(wanted) if position not in kept), taken))
    return [kept.get(position) or next(fresh) for position in range(len(samples))]


def _wanted_names(samples: Sequence[Sample], recipes: Sequence[Recipe]) -> list[str]:
    """Where a file is listed more than once, its names tell the parts apart: `heart_series2`."""
    parts = [tuple(getattr(recipe, part) for part in PARTS_OF_A_FILE) for recipe in recipes]
    parts_of = defaultdict(list)
    for sample, own in zip(samples, parts, strict=True):
        if own in parts_of[sample.file] and not sample.entry:
            raise InputError(f"{sample.file} is listed twice. Remove one row, or give each its own series or channel.")
        parts_of[sample.file].append(own)
    return [
        volume_name(Path(sample.file))
        + "".join(
            f"_{part}{value or ''}"
            for part, value, values in zip(PARTS_OF_A_FILE, own, zip(*parts_of[sample.file], strict=True), strict=True)
            if len(set(values)) > 1
        )
        for sample, own in zip(samples, parts, strict=True)
    ]


def model_hashes(recipe: Recipe) -> tuple[str | None, str | None]:
    """Of the model and the refiner that the recipe would use now."""
    if recipe.from_mask:
        return None, None
    refiner = read_card(find_model(recipe.refiner)).sha256 if recipe.refiner else None
    return read_card(find_model(recipe.model)).sha256, refiner


def effective(recipe: Recipe) -> dict[str, object]:
    """The settings that results depend on."""
    return recipe.model_dump(exclude=_WITHOUT_EFFECT)


def is_of_file(run: SavedRun, path: Path) -> bool:
    return run.input is not None and identify(path).digest == run.input.digest


def is_finished(task: Task, run: SavedRun | None, hashes: tuple[str | None, str | None]) -> bool:
    """Whether `run` is what the task would write. Large files are hashed in samples, so their date counts too."""
    return (
        run is not None
        and (run.version, run.model_hash, run.refiner_hash) == (__version__, *hashes)
        and (set(run.kinds), run.dialect, run.edits) == (set(task.kinds), task.dialect, ())
        and effective(run.recipe) == effective(task.recipe)
        and run.input is not None
        and run.input.path == task.sample.file
        and task.path.exists()
        and task.path.stat().st_mtime_ns <= (task.folder / RECORD).stat().st_mtime_ns
        and is_of_file(run, task.path)
    )
