"""Which folder each sample's results go to, and which of them are there already."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fiberstudio import __version__
from fiberstudio.core.errors import InputError
from fiberstudio.core.model_file import read_card
from fiberstudio.core.recipe import PARTS_OF_A_FILE, Recipe, settings_with
from fiberstudio.core.sample import Sample
from fiberstudio.export.folder import RECORD
from fiberstudio.export.names import safe_folder_names
from fiberstudio.export.tables import Dialect
from fiberstudio.io.identity import identify
from fiberstudio.io.source import volume_name
from fiberstudio.project.default_model import models_behind
from fiberstudio.project.models import find_model
from fiberstudio.workflows.export import SavedRun

_WITHOUT_EFFECT = set(settings_with(affects="nothing"))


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
    """An image keeps the folder that it had, and never takes that of another image whose file still exists."""
    wanted = _wanted_names(samples, recipes)
    owned = defaultdict(list)
    for name, run in earlier.items():
        if run.input:
            owned[image_of(run.input.path, run.recipe)].append(name)
    kept: dict[int, str] = {}
    for position, (sample, recipe) in enumerate(zip(samples, recipes, strict=True)):
        image, stem = image_of(sample.file, recipe), volume_name(Path(sample.file))
        siblings = [other for other in owned if other[0] == sample.file and other != image]
        pattern = re.escape(safe_folder_names([wanted[position]])[0]) + r"(_series\d+)?(_time\d+)?(_channel\d+)?(_\d+)?"
        if own := next((name for name in owned.get(image, ()) if re.fullmatch(pattern, name)), None):
            owned[image].remove(own)
            kept[position] = own
        elif siblings and wanted[position] == stem:
            for place, part in (1, "series"), (2, "time"):
                wanted[position] += f"_{part}{image[place]}" * any(other[place] != image[place] for other in siblings)
    taken = [*kept.values(), *(name for image, names in owned.items() if Path(image[0]).exists() for name in names)]
    fresh = iter(safe_folder_names((name for position, name in enumerate(wanted) if position not in kept), taken))
    return [kept.get(position) or next(fresh) for position in range(len(samples))]


def image_of(file: str, recipe: Recipe) -> tuple[str, int, int]:
    """Another series or time point is another image; another channel is the same one, analysed anew."""
    return file, recipe.series, recipe.time


def _wanted_names(samples: Sequence[Sample], recipes: Sequence[Recipe]) -> list[str]:
    """Where a file is listed more than once, its names tell the parts apart: `heart_series2`."""
    parts = [tuple(getattr(recipe, part) for part in PARTS_OF_A_FILE) for recipe in recipes]
    parts_of: dict[str, list[tuple[object, ...]]] = defaultdict(list)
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


def model_hashes(recipe: Recipe) -> tuple[str, ...]:
    """Of every model that the recipe could use now."""
    names = () if recipe.from_mask else (*sorted(models_behind(recipe.model)), recipe.refiner)
    return tuple(read_card(find_model(name)).sha256 for name in names if name)


def effective(recipe: Recipe) -> dict[str, object]:
    """The settings that results depend on."""
    return recipe.model_dump(exclude=_WITHOUT_EFFECT)


def is_of_file(run: SavedRun | None, path: Path) -> bool | None:
    """None where there is no run, or the file cannot be read."""
    try:
        return identify(path).digest == run.input.digest if run and run.input else None
    except OSError:
        return None


def is_finished(task: Task, run: SavedRun | None) -> bool:
    """Whether `run` is what the task would write. Large files are hashed in samples, so their date counts too."""
    return (
        run is not None
        and run.version == __version__
        and {run.model_hash, run.refiner_hash} <= {None, *model_hashes(task.recipe)}
        and (set(run.kinds), run.dialect, run.edits) == (set(task.kinds), task.dialect, ())
        and effective(run.recipe) == effective(task.recipe)
        and run.input is not None
        and run.input.path == task.sample.file
        and bool(is_of_file(run, task.path))
        and task.path.stat().st_mtime_ns <= (task.folder / RECORD).stat().st_mtime_ns
    )
