"""Recipes by name, and as JSON files."""

import json
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fiberstudio.core.errors import SettingError, describe
from fiberstudio.core.files import atomic_path
from fiberstudio.core.recipe import Recipe

NAMED_RECIPES = {"default": Recipe(), "thesis": Recipe(method="thesis", mode="2d", threshold=0.5, thesis_low_cut=2)}

_MAX_BYTES = 64 * 2**20


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keys as settings are spelled: `Fiber width`, `--fiber-width` and `fiber_width` are one."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        name = re.sub(r"[\s-]+", "_", key.strip(" -").lower())
        if name in found and found[name] != value:
            raise ValueError(f"{name} is given twice")
        found[name] = value
    return found


def _read_settings(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise SettingError(f"{path}: too large to be a recipe. Choose a saved recipe or a run.json.")
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{path}: not a readable JSON recipe ({error}). Correct it, or save it again.") from None
    if isinstance(content, dict) and "recipe" in content and content.get("format_version", 1) == 1:
        content = content["recipe"]
    if not isinstance(content, dict):
        raise SettingError(f'{path}: not a recipe. It should hold settings, such as {{"fiber_width": 1.5}}.')
    return content


def _or_default(name: str, value: Any) -> Any:
    return Recipe.model_fields[name].default if value is None else value


def load_recipe(name_or_path: str | Path) -> Recipe:
    """Read the settings of an analysis.

    Parameters
    ----------
    name_or_path : str or path
        `default`, `thesis`, a recipe file, or the run.json of an earlier analysis.

    Returns
    -------
    Recipe

    Examples
    --------
    >>> fiberstudio.load_recipe("thesis").mode
    '2d'
    """
    if isinstance(name_or_path, str) and (named := NAMED_RECIPES.get(name_or_path.strip().lower())):
        return named
    path = Path(name_or_path)
    if not path.is_file():
        raise SettingError(f"{path}: no such recipe. Give {', '.join(NAMED_RECIPES)}, a recipe file or a run.json.")
    settings = _read_settings(path)
    if (version := settings.pop("format_version", 1)) not in (1, "1"):
        raise SettingError(f"{path}: the recipe has format version {version}. Update FiberStudio.")
    for name, value in settings.items():
        if name not in Recipe.model_fields:
            similar = get_close_matches(name, Recipe.model_fields, 1)
            remedy = f"Did you mean {similar[0]}?" if similar else "Remove it, or choose a saved recipe or a run.json."
            raise SettingError(f"{path}: there is no setting {name[:60]!r}. {remedy}")
        if isinstance(value, bool) and Recipe.model_fields[name].annotation is not bool:
            raise SettingError(f"{path}: {name} cannot be true or false. Give a value, or null for its default.")
    try:
        return Recipe.model_validate({name: _or_default(name, value) for name, value in settings.items()})
    except ValidationError as error:
        raise SettingError(f"{path}: {describe(error)}. Correct the recipe.") from None


def save_recipe(recipe: Recipe, path: str | Path) -> None:
    """Write a recipe file, with every setting, so that it keeps its meaning if a later version changes a default.

    Parameters
    ----------
    recipe : Recipe
    path : path
        The JSON file to write.

    Examples
    --------
    >>> fiberstudio.save_recipe(fiberstudio.Recipe(fiber_width=1.5), "mine.json")
    >>> fiberstudio.load_recipe("mine.json").fiber_width
    1.5
    """
    with atomic_path(Path(path)) as draft:
        draft.write_text(recipe.model_dump_json(indent=2) + "\n", encoding="utf-8")
