"""A study's values as GraphPad Prism takes them: a column a group and a row a tissue."""

from collections.abc import Mapping, Sequence

import polars as pl

from fiberstudio.core.dots import Dots


def prism_table(measures: Mapping[str, Sequence[Dots]]) -> pl.DataFrame:
    """A block of rows for each measure, by its title, and an empty row after it. Paired tissues share a row."""
    rows: list[list[str | float | None]] = []
    names: list[str] = []
    for title, groups in measures.items():
        names = [group.name for group in groups]
        block: dict[str | int, list[str | float | None]] = {}
        for place, group in enumerate(groups):
            for rank, (pair, value) in enumerate(zip(group.pairs, group.values, strict=True)):
                block.setdefault(pair or rank, [title, *[None] * len(groups)])[1 + place] = float(value)
        rows += [*block.values(), [None] * (1 + len(groups))]
    first = "Measure" + " " * ("Measure" in names)
    return pl.DataFrame(rows, {first: pl.String(), **dict.fromkeys(names, pl.Float64())}, orient="row")
