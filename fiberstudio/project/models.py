"""The model library: the models that ship, and the user's own. Nothing here loads torch."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from fiberstudio.core.errors import InputError, SettingError, describe
from fiberstudio.core.files import atomic_path, shipped, user_folder
from fiberstudio.core.fitting import CHECKPOINT_NAME
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX, read_card, read_model, write_model
from fiberstudio.core.recipe import FORMER_REFINER, Recipe

_NAME = re.compile(r"\w([\w +().-]{0,78}[\w+)])?")
_FORMER_DEFAULT = "striated"
"""Version 0.1 shipped a second model for muscle, and stored settings may name it."""
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_SHIPPED_MODEL = Recipe().model
_FOR_NEW_PROJECTS = "for new projects.txt"
_FILTER_SETTINGS = {*Recipe.names_with(group="Filters", affects="tracing"), "thesis_low_cut", "thesis_high_cut"}

FILTERS = "filters"
"""In a card's `training`: the filter settings that the model learned with, where they are not the defaults."""
WORSE_THAN = "worse_than"
"""In a card's `training`: the model that it was compared with, if it came out worse."""


@dataclass(frozen=True)
class LibraryModel:
    """A damaged file has no card but a `problem`, so that it can still be seen and removed."""

    path: Path
    is_shipped: bool
    card: ModelCard | None
    problem: str = ""

    @property
    def name(self) -> str:
        return self.path.stem


def library_folder() -> Path:
    return user_folder() / "models"


def checkpoint_folder(model_path: Path) -> Path:
    """Where the training of this model keeps its checkpoints and loss curve."""
    return model_path.with_suffix(".checkpoints")


def can_resume(model_path: Path) -> bool:
    return (checkpoint_folder(model_path) / CHECKPOINT_NAME).exists()


def discard_unfinished(model_path: Path) -> None:
    (checkpoint_folder(model_path) / CHECKPOINT_NAME).unlink(missing_ok=True)


def list_models() -> list[LibraryModel]:
    """Shipped models first."""
    return [_entry(path) for path in _library_paths()]


def model_names(purpose: str) -> list[str]:
    return [model.name for model in list_models() if model.card and model.card.purpose == purpose]


def find_model(name_or_path: str | Path) -> Path:
    """The file of a model in the library, or at a path given with or without its suffix."""
    candidates = _in_library(str(name_or_path)), Path(name_or_path), Path(f"{Path(name_or_path)}{MODEL_SUFFIX}")
    for path in candidates:
        if path and path.is_file():
            return path
    if str(name_or_path).casefold() == _FORMER_DEFAULT:
        return find_model("default")
    known = ", ".join([*model_names("fibers"), *model_names("refiner")])
    raise InputError(
        f"{name_or_path}: no such model. Give a model file, or a name from `fiberstudio models list`, such as: {known}."
    )


def filters_of(recipe: Recipe) -> dict[str, Any]:
    """Its filter settings that are not the defaults."""
    return recipe.model_dump(mode="json", include=_FILTER_SETTINGS, exclude_defaults=True)


def filters_learned(model: str) -> dict[str, Any]:
    """Empty for a model that cannot be read: whatever runs it says why."""
    with suppress(InputError, OSError):
        learned = read_card(find_model(model)).training.get(FILTERS)
        if isinstance(learned, dict):
            return {name: value for name, value in learned.items() if name in _FILTER_SETTINGS}
    return {}


def filters_brought(recipe: Recipe) -> dict[str, Any]:
    """The filters that the recipe's model learned with, but for those that the recipe was given."""
    learned = {} if recipe.from_mask else filters_learned(recipe.model)
    return {name: value for name, value in learned.items() if name not in recipe.model_fields_set}


def with_model_filters(recipe: Recipe) -> Recipe:
    return recipe.changed(**filters_brought(recipe))


def filters_on_switch(recipe: Recipe, model: str) -> dict[str, Any]:
    """What changes along with a project's model: the new one's filters come, and those of the former go."""
    former = [name for name, value in filters_learned(recipe.model).items() if getattr(recipe, name) == value]
    return {name: Recipe.model_fields[name].default for name in former} | filters_learned(model)


def model_for_new_projects() -> str:
    """The shipped one, unless the user chose another that is still there."""
    note = library_folder() / _FOR_NEW_PROJECTS
    path = _in_library(note.read_text("utf-8", "replace").strip()) if note.is_file() else None
    return path.stem if path else _SHIPPED_MODEL


def set_model_for_new_projects(name: str) -> Path:
    path = _in_library(name)
    if path is None or read_card(path).purpose != "fibers":
        raise InputError(f"{name}: no such fiber model in the library. `fiberstudio models list` shows what is there.")
    library_folder().mkdir(parents=True, exist_ok=True)
    with atomic_path(library_folder() / _FOR_NEW_PROJECTS) as draft:
        draft.write_text(path.stem, "utf-8")
    return path


def free_name(name: str) -> str:
    """The name, or else that with the next number which no model in the library has."""
    stem = re.sub(r" \d+$", "", name)
    return next(new for new in (f"{stem} {n}" if n > 1 else name for n in count(1)) if not _in_library(new))


def new_model_path(name_or_path: str | Path, *, replace: bool = False) -> Path:
    """Where a new model goes: a bare name into the library, anything else to that path."""
    given = str(name_or_path)
    if Path(given).name != given or given.endswith(MODEL_SUFFIX):
        path = Path(f"{Path(given.removesuffix(MODEL_SUFFIX))}{MODEL_SUFFIX}")
        if path.exists() and not replace:
            raise InputError(f"{path}: this file exists already. Choose another name, or replace it with --replace.")
        return path
    return _free_library_path(given, replace=replace)


def import_model(source: Path, name: str | None = None, *, replace: bool = False) -> Path:
    """Check a model file and copy it into the library."""
    weights, card = read_model(source)
    target = _free_library_path(name or source.stem, replace=replace)
    write_model(weights, card, target)
    return target


def export_model(name: str, target: Path, *, replace: bool = False) -> Path:
    """Write a model as one file, which holds its card too. `target` may be a folder."""
    source = find_model(name)
    target = target / source.name if target.is_dir() else target
    if target.exists() and not replace:
        raise InputError(f"{target}: this file exists already. Choose another name, or replace it with --replace.")
    write_model(*read_model(source), target)
    return target


def rename_model(name: str, new_name: str) -> Path:
    source = _own_model(name, "renamed")
    only_case_changes = new_name.casefold() == source.stem.casefold()
    target = source.with_stem(new_name) if only_case_changes else _free_library_path(new_name, replace=False)
    is_for_new_projects = model_for_new_projects() == source.stem
    source.rename(target)
    if is_for_new_projects:
        set_model_for_new_projects(target.stem)
    if checkpoint_folder(source).is_dir() and not checkpoint_folder(target).exists():
        checkpoint_folder(source).rename(checkpoint_folder(target))
    return target


def remove_model(name: str) -> Path:
    """With its checkpoints."""
    path = _own_model(name, "removed")
    if model_for_new_projects() == path.stem:
        set_model_for_new_projects(_SHIPPED_MODEL)
    path.unlink()
    shutil.rmtree(checkpoint_folder(path), ignore_errors=True)
    return path


def _library_paths() -> list[Path]:
    folders = shipped("resources") / "models", library_folder()
    return [path for folder in folders for path in sorted(folder.glob(f"[!.]*{MODEL_SUFFIX}"))]


def _in_library(name: str) -> Path | None:
    return next((path for path in _library_paths() if path.stem.casefold() == name.casefold()), None)


def _is_shipped(path: Path) -> bool:
    return path.parent != library_folder()


def _entry(path: Path) -> LibraryModel:
    try:
        return LibraryModel(path, _is_shipped(path), read_card(path))
    except (InputError, OSError) as error:
        return LibraryModel(path, _is_shipped(path), None, describe(error))


def _own_model(name: str, action: str) -> Path:
    path = _in_library(name)
    if path is None:
        raise InputError(f"{name}: no such model in the library. `fiberstudio models list` shows what is there.")
    if _is_shipped(path):
        raise InputError(f"{name} ships with FiberStudio and cannot be {action}.")
    return path


def _free_library_path(name: str, *, replace: bool) -> Path:
    if not _NAME.fullmatch(name) or _RESERVED_ON_WINDOWS.fullmatch(name):
        raise SettingError(f"{name!r} cannot be a model's name. Use up to 80 letters, digits, spaces and hyphens.")
    taken = _in_library(name)
    if taken and _is_shipped(taken):
        raise InputError(f"{name} is the name of a model that ships with FiberStudio. Choose another name.")
    if name.casefold() == FORMER_REFINER:
        raise InputError(f"{name} is the name of a model that shipped with FiberStudio 0.1. Choose another name.")
    if taken and not replace:
        raise InputError(
            f"The library already has a model named {name}. Choose another name, or replace it with --replace."
        )
    return taken or library_folder() / f"{name}{MODEL_SUFFIX}"
