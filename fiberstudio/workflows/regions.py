"""Named regions, each measured by itself."""

from collections.abc import Callable
from dataclasses import replace

from fiberstudio.core.result import Result, Tracing
from fiberstudio.export.tables import table_of


def with_regions(result: Result, measure: Callable[[Tracing], Result]) -> Result:
    """The result with a table `regions`, if it has regions of several names: the summary of each name's own."""
    tracing, recipe = result.tracing, result.tracing.run.recipe
    names = list(dict.fromkeys(region.name for region in recipe.regions if not region.exclude))
    if len(names) < 2 or not any(names):
        return result
    rows = []
    for name in filter(None, names):
        own = tuple(region for region in recipe.regions if region.exclude or region.name == name)
        run = tracing.run.model_copy(update={"recipe": recipe.model_copy(update={"regions": own})})
        summary = measure(replace(tracing, name=f"{tracing.name}, region {name}", run=run)).summary
        rows.append({"region": name} | {key: value for key, value in summary.items() if key != "name"})
    return replace(result, extra_tables=result.extra_tables | {"regions": table_of(rows)})
