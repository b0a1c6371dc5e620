"""The one rule for whether a result is out of date, in a project or in a folder."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from fiberstudio import __version__
from fiberstudio.core.recipe import Recipe, changed_settings
from fiberstudio.core.result import RunRecord
from fiberstudio.core.settings import Stage

if TYPE_CHECKING:  # It loads polars, which the window does without until there is a result.
    from fiberstudio.results.record import SavedRun

MODEL, REFINER = (str(Recipe.model_fields[name].title) for name in ("model", "refiner"))
INPUT, VERSION, CORRECTIONS = "Image file", "Version of FiberStudio", "Corrections"


@dataclass(frozen=True)
class Wanted:
    """What a result would be made from now. `None` is what cannot be known, and outdates nothing."""

    recipe: Recipe
    models: Collection[str | None] | None = None
    """The hashes of every model that the recipe could use."""
    refiners: Collection[str | None] | None = None
    digest: str | None = None
    edits: tuple[dict[str, Any], ...] = ()
    version: str = __version__

    @classmethod
    def like(cls, run: RunRecord) -> Self:
        digest = run.input.digest if run.input else None
        return cls(run.recipe, [run.model_hash], [run.refiner_hash], digest, run.edits, run.version)


def why_out_of_date(run: RunRecord, wanted: Wanted, stage: Stage = "measures") -> list[str]:
    """The titles of all that has changed since `run`, and that this stage depends on."""

    def is_replaced(used: str | None, available: Collection[str | None] | None) -> bool:
        return used is not None and available is not None and used not in available

    changed = {
        MODEL: is_replaced(run.model_hash, wanted.models),
        REFINER: is_replaced(run.refiner_hash, wanted.refiners),
        INPUT: run.input is not None and wanted.digest not in (None, run.input.digest),
        VERSION: run.version != wanted.version,
        CORRECTIONS: stage == "measures" and run.edits != wanted.edits,
    }
    titles = [str(Recipe.model_fields[name].title) for name in changed_settings(run.recipe, wanted.recipe, stage)]
    return list(dict.fromkeys([*titles, *(title for title, is_changed in changed.items() if is_changed)]))


def is_same_result(first: "SavedRun", second: "SavedRun") -> bool:
    return first.summary == second.summary and not why_out_of_date(first, Wanted.like(second))
