"""What the model library and the disk hold now, for `results.freshness` to compare a result with."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.model_file import read_card
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import RunRecord
from fiberstudio.io.identity import identify
from fiberstudio.project.document import StoredResult
from fiberstudio.project.models import find_model
from fiberstudio.results.freshness import MODEL, VERSION, Wanted, why_out_of_date


@lru_cache(maxsize=16)
def _hash_of(model_file: Path, modified: int, size: int) -> str:
    return read_card(model_file).sha256


def _hash(name: str) -> str:
    """A model may be retrained or updated under its name."""
    file = find_model(name)
    return _hash_of(file, file.stat().st_mtime_ns, file.stat().st_size)


def _hashes(names: Iterable[str | None]) -> dict[str, str] | None:
    """The names by their hashes, or None if a model is absent."""
    try:
        return {_hash(name): name for name in names if name}
    except (FiberStudioError, OSError):
        return None


def model_hashes(recipe: Recipe) -> tuple[str, ...]:
    """Of every model that the recipe could use now. One that is absent is an error."""
    names = () if recipe.from_mask else (recipe.model, recipe.refiner)
    return tuple(_hash(name) for name in names if name)


def name_of_model(run: RunRecord) -> str:
    return Path((_hashes([run.recipe.model]) or {}).get(run.model_hash or "", "")).stem


def digest_of(path: str | Path) -> str | None:
    """None where the file cannot be read."""
    try:
        return identify(path).digest
    except (FiberStudioError, OSError):
        return None


def wanted_now(recipe: Recipe, digest: str | None = None) -> Wanted:
    if recipe.from_mask:
        return Wanted(recipe, (), (), digest)
    return Wanted(recipe, _hashes([recipe.model]), _hashes([recipe.refiner]), digest)


def why_stale(result: StoredResult, recipe: Recipe) -> list[str]:
    """The titles of all that changed since a project's volume was traced."""
    facts = result.model_dump(include={"version", "model_hash", "refiner_hash"})
    return why_out_of_date(RunRecord(recipe=result.recipe, **facts), wanted_now(recipe), "tracing")


def is_only_older(reasons: list[str]) -> bool:
    """Whether an upgrade, with the models that it ships, is all that has outdated a result."""
    return VERSION in reasons and set(reasons) <= {VERSION, MODEL}


def why_irreplaceable(run: RunRecord, also_at: str | None = None) -> str:
    """Why an analysis could not give this result again; empty if it could. Its file may be `also_at` a new path."""
    if run.edits:
        return "they hold corrections made by hand"
    if not run.input:
        return "they are not of a file that could be analysed again"
    digests = map(digest_of, filter(None, dict.fromkeys([also_at, run.input.path])))
    if run.input.digest not in digests:
        return "their image has changed or gone"
    wanted = wanted_now(run.recipe)
    changes = why_out_of_date(run, wanted)
    if VERSION in changes:
        return f"FiberStudio {run.version} made them"
    return "their model has changed or gone" if changes or None in (wanted.models, wanted.refiners) else ""
