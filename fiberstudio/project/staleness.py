"""Whether a stored result still answers to the settings."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.model_file import read_card
from fiberstudio.core.recipe import Recipe, changed_settings
from fiberstudio.project.default_model import models_behind
from fiberstudio.project.document import StoredResult
from fiberstudio.project.models import find_model


@lru_cache(maxsize=16)
def _hash_of(model_file: Path, modified: int) -> str:
    return read_card(model_file).sha256


def is_current_model(name: str, used_hash: str | None) -> bool:
    """A model may be retrained or updated under its name. One that is absent changes nothing."""
    with suppress(FiberStudioError, OSError):
        files = map(find_model, models_behind(name))
        return used_hash is None or used_hash in {_hash_of(file, file.stat().st_mtime_ns) for file in files}
    return True


def stale_settings(result: StoredResult, recipe: Recipe) -> list[str]:
    changed = changed_settings(result.recipe, recipe, "tracing")
    if "model" not in changed and not is_current_model(recipe.model, result.model_hash):
        changed.append("model")
    return [Recipe.model_fields[name].title or name for name in changed]
