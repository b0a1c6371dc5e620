"""One measure of a study: each group described, compared with its reference, and all tested at once."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.design import Test
from fiberstudio.core.sample import cell_name
from fiberstudio.metrics import anova, statistics
from fiberstudio.metrics.linear_model import Term
from fiberstudio.metrics.multiplicity import dunnett
from fiberstudio.metrics.statistics import ALPHA, Difference
from fiberstudio.metrics.study_layout import Layout, counted, is_angle

FEWEST_TISSUES = 3
Row = dict[str, Any]


def _having(table: pl.DataFrame, metric: str, cells: list[str]) -> pl.DataFrame:
    return table.filter(pl.col("cell").is_in(cells), pl.col(metric).cast(pl.Float64).is_finite())


def _codes(labels: pl.Series) -> np.ndarray:
    return np.asarray(np.unique(labels.to_list(), return_inverse=True)[1])


def _blocks(tissues: pl.DataFrame) -> np.ndarray:
    """The pairs, where these tissues have any, and else the batches."""
    is_paired = tissues["pair"].filter(tissues["pair"] != "").is_duplicated().any()
    return _codes(tissues["pair" if is_paired else "batch"])


def described(tissues: pl.DataFrame, metric: str, cell: str) -> Row:
    """n, mean, SD and SEM over a cell's tissues."""
    values = _having(tissues, metric, [cell])[metric].to_numpy()
    row: Row = {"n": len(values), "mean": None, "sd": None, "sem": None}
    if len(values):
        row["mean"] = statistics.axial_mean(values) if is_angle(metric) else float(values.mean())
    if len(values) > 1:
        row["sd"] = statistics.axial_sd(values) if is_angle(metric) else statistics.sd(values)
        row["sem"] = row["sd"] / math.sqrt(len(values))
    return row


def against_reference(layout: Layout, tissues: pl.DataFrame, metric: str, family: list[str], test: Test) -> list[Row]:
    """A row for each cell of the family but its first. `p_family` is adjusted for the others."""
    reference, rows, differences = family[0], [], []
    for cell in family[1:]:
        row: Row = {"metric": metric, "group": cell, "reference": reference}
        for side, own in ("group", cell), ("reference", reference):
            row |= {f"{name}_{side}": value for name, value in described(tissues, metric, own).items()}
        found, caution = _tested(_having(tissues, metric, family), metric, cell, reference, test)
        notes = [caution, *_gaps(layout.fields, metric, [cell, reference])] if found else [caution]
        found = found or Difference(math.nan, "")
        differences.append(found)
        rows.append(
            row
            | {"difference": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high}
            | {"p_value": found.p_value, "test": found.test or None, "smallest_p": found.smallest_p}
            | {"note": " ".join(filter(None, notes)) or None}
        )
    return [row | {"p_family": p_value} for row, p_value in zip(rows, dunnett(differences), strict=True)]


def _tested(
    family: pl.DataFrame, metric: str, cell: str, reference: str, test: Test
) -> tuple[Difference | None, str | None]:
    both = family.filter(pl.col("cell").is_in([cell, reference]))
    values, in_group, blocks = both[metric].to_numpy(), (both["cell"] == cell).to_numpy(), _blocks(both)
    fewest = min(in_group.sum(), (~in_group).sum())
    if not fewest:
        return None, "No tissue of one group has this measure."
    shared = np.isin(blocks, np.intersect1d(blocks[in_group], blocks[~in_group]))
    blocks = blocks * shared.any()
    if is_angle(metric):
        found = statistics.axial_welch(values, in_group, blocks)
    elif test == "permutation":
        found = statistics.permutation(values, in_group, blocks)
    elif test == "anova" and shared.any():
        cells = np.array(family["cell"].to_list())
        found = statistics.pooled_t(family[metric].to_numpy(), cells, cell, reference, _blocks(family))
    else:
        found = statistics.welch(values, in_group, blocks)
    if not shared.any():
        note = "No batch holds both groups, so the difference may be that of the batches. It is not tested."
        return Difference(found.estimate, ""), note
    if fewest < 2:
        return Difference(found.estimate, ""), "Too few tissues: a test needs at least two in each group."
    return found, _caution(found, fewest, int(np.sum(~shared)))


def _caution(found: Difference, fewest: int, unmatched: int) -> str | None:
    if found.p_value is None:
        return "Too few tissues for these batches, or no variation between tissues: there is nothing to test against."
    if found.smallest_p > ALPHA:
        return f"Too few tissues: this test cannot give a p below {found.smallest_p:.2g}."
    if fewest < FEWEST_TISSUES:
        return "Too few tissues to rely on: with two in a group, the spread is barely known."
    if unmatched:
        return (
            f"{unmatched} of the tissues have no pair or batch in the other group, and add nothing to the difference."
        )
    return None


def _gaps(fields: pl.DataFrame, metric: str, cells: list[str]) -> Iterator[str]:
    """What a p value of these cells does not rest on, or mixes."""
    planned = fields.filter(pl.col("cell").is_in(cells))
    kept = counted(planned)
    used = _having(kept, metric, cells)
    if len(used) < len(planned):
        excluded = (planned["excluded"] != "").sum()
        causes = {
            "excluded": excluded,
            "with no result": len(planned) - len(kept) - excluded,
            "without this measure": len(kept) - len(used),
        }
        tissues, of_tissues = (table.n_unique(["cell", "tissue"]) for table in (used, planned))
        whole = f" and {tissues} of {of_tissues} tissues" * (tissues < of_tissues)
        why = ", ".join(f"{count} {cause}" for cause, count in causes.items() if count)
        yield f"Rests on {len(used)} of {len(planned)} fields{whole} ({why})."
    if len(channels := used["channel"].filter(used["channel"] != "").unique(maintain_order=True)) > 1:
        yield f"Mixes channels: {', '.join(channels)}."


def across_groups(layout: Layout, tissues: pl.DataFrame, metric: str, test: Test, factor: str) -> Iterator[Row]:
    """ANOVA and trend, where there are more than two cells. `factor` is what the second factor is called."""
    known, pooled = _having(tissues, metric, layout.cells), test == "anova"
    if is_angle(metric) or known["cell"].n_unique() < 3:
        return
    values, blocks = known[metric].to_numpy(), _blocks(known)
    groups, levels = _codes(known["group"]), _codes(known["factor"])
    if groups.any() and levels.any():
        terms = anova.two_way(values, groups, levels, blocks, pooled=pooled)
        for effect, term in zip(["group", factor, "interaction"], terms, strict=True):
            yield _term_row(layout, metric, layout.cells, effect, "two-way ANOVA", term)
    else:
        term = anova.one_way(values, _codes(known["cell"]), blocks, pooled=pooled)
        yield _term_row(layout, metric, layout.cells, "group" if groups.any() else factor, "one-way ANOVA", term)
    for level in layout.levels if layout.doses else ():
        own = known.filter(pl.col("factor") == level)
        if own["group"].n_unique() > 2:
            doses = own["group"].replace_strict(layout.doses).to_numpy()
            slope, term = anova.trend(own[metric].to_numpy(), doses, _blocks(own), pooled=pooled) or (None, None)
            cells = [cell_name(group, level) for group in layout.groups]
            yield _term_row(layout, metric, cells, cell_name("trend", level), "linear trend", term) | {"slope": slope}


def _term_row(layout: Layout, metric: str, cells: list[str], effect: str, test: str, term: Term | None) -> Row:
    row = {"metric": metric, "effect": effect, "test": test}
    if not term:
        return row | {"note": "Too few tissues, or no variation between them: there is nothing to test against."}
    found = {"f_value": term.statistic, "df_effect": term.freedom, "df_error": term.error_freedom}
    return row | found | {"p_value": term.p_value, "note": " ".join(_gaps(layout.fields, metric, cells)) or None}
