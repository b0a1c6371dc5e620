"""Whether a stored result still answers to the settings."""

from fiberstudio.core.recipe import Recipe
from fiberstudio.project.document import StoredResult

MEASURING_SETTINGS = frozenset({"regions", "rim_margin", "first_slice", "last_slice", "axis_angle"})
"""Applied to the fibers after tracing, so they take effect without tracing again."""

_NEVER_STALE = MEASURING_SETTINGS | {"device", "block_size"}


def changed_settings(before: Recipe, after: Recipe) -> list[str]:
    """The names of the settings that differ and that tracing depends on."""
    names = (name for name in Recipe.model_fields if name not in _NEVER_STALE)
    return [name for name in names if getattr(before, name) != getattr(after, name)]


def stale_settings(result: StoredResult, recipe: Recipe) -> list[str]:
    return [Recipe.model_fields[name].title or name for name in changed_settings(result.recipe, recipe)]
