"""Comparing groups. The tissue is the unit: its fields are averaged first, and its fibers never count as samples."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.sample import LABELS
from fiberstudio.metrics import statistics
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.metrics.definitions import define
from fiberstudio.metrics.statistics import ALPHA, Difference

Test = Literal["welch", "permutation"]

FEWEST_TISSUES = 3
USUAL_METRICS = ("alignment", "axis_alignment", "mean_angle_to_axis_deg", "connectivity", "mean_straightness")
"""Those that every summary has, whatever its unit."""
_USUAL_REFERENCE = re.compile(r"(controls?|ctrl|ctl|wt|wild.?type|vehicle|untreated|baseline|sham|dmso)\b", re.I)
_ONLY_ON_REQUEST = re.compile(
    r"axis_angle_deg|border_share|mean_intensity|closed_count|cluster_count|largest_cluster_share|striated_share"
    r"|mean_elevation_deg|tissue_(area|volume)_.*"
)
"""They tell of the mounting and the microscope more than of the fibers, and each test costs the others power."""
_FIRST = ("alignment", "axis_alignment", "mean_angle_to_axis", "length_density", "median_length", "mean_width")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("metric", "group", "reference"), pl.String),
    **dict.fromkeys(("n_group", "n_reference"), pl.Int64),
    **dict.fromkeys(("difference", "ci_low", "ci_high", "p_value", "p_adjusted"), pl.Float64),
    **dict.fromkeys(("mean_group", "mean_reference"), pl.Float64),
    **dict.fromkeys(("test", "note"), pl.String),
}


class Design(BaseModel):
    """What to compare, and how.

    Parameters
    ----------
    reference : str, optional
        The group that the others are compared with. Default: one named like a control, or else the first.
    test : {"welch", "permutation"}
        With batches, either compares within them.
    metrics : tuple of str
        Columns of the summary. Default: all that describe the fibers.

    Examples
    --------
    >>> design = fiberstudio.Design(reference="control", metrics=("alignment",))
    """

    model_config = ConfigDict(frozen=True)

    reference: str | None = None
    test: Test = "welch"
    metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    table: pl.DataFrame
    """A row for each measure and each group other than the reference."""
    tissues: pl.DataFrame
    """A row a tissue: the values that were tested."""
    groups: list[str]
    """The reference comes first."""


def is_angle(metric: str) -> bool:
    return "angle" in metric and metric.endswith("_deg")


def ordered_groups(groups: list[str], reference: str | None) -> list[str]:
    """Each group once, the reference first."""
    groups = list(dict.fromkeys(groups))
    if reference is None:
        return sorted(groups, key=lambda group: not _USUAL_REFERENCE.match(group))
    if reference.casefold() not in map(str.casefold, groups):
        raise SettingError(f'There is no group "{reference}". Choose the reference from: {", ".join(groups)}.')
    return sorted(groups, key=lambda group: group.casefold() != reference.casefold())


def checked_groups(groups: list[str], design: Design) -> list[str]:
    """As `ordered_groups`. Refuses a design that they cannot meet, before any work is done."""
    groups = ordered_groups(groups, design.reference) if groups else []
    if design != Design() and len(groups) < 2:
        raise SettingError("There are no two groups to compare. Give a sample sheet with a group column.")
    if unknown := [metric for metric in design.metrics if not define(metric)]:
        raise SettingError(f'There is no measure "{unknown[0]}". Name a column of summary.csv, such as alignment.')
    return groups


def compare_groups(volumes: pl.DataFrame, groups: list[str], design: Design) -> Comparison:
    """`volumes` is the summary with each row's tissue, group and batch; `groups` is from `ordered_groups`."""
    if len(groups) < 2:
        raise InputError(f'The sample table has only the group "{groups[0]}". A comparison needs two.')
    metrics = _metrics(volumes, design.metrics)
    tissues = _tissue_table(volumes, metrics)
    rows = [_row(tissues, metric, group, groups[0], design.test) for group in groups[1:] for metric in metrics]
    p_values = np.array([row.get("p_value") for row in rows], float)
    tests = np.count_nonzero(~np.isnan(p_values))
    for row, adjusted in zip(rows, statistics.holm(p_values), strict=True):
        row["p_adjusted"] = None if np.isnan(adjusted) else adjusted
        floor = row.pop("smallest_p", 0.0)
        if not row["note"] and floor * tests > ALPHA and adjusted > ALPHA:
            row["note"] = (
                f"Too few tissues for {tests} tests at once: p cannot fall below {floor:.2g} before correction."
            )
        sizes = tissues["group"].is_in([row["group"], row["reference"]]).sum()
        if (lacking := sizes - row["n_group"] - row["n_reference"]) and row["n_group"] and row["n_reference"]:
            left_out = f"Only {sizes - lacking} of the {sizes} tissues have this measure; the rest are left out."
            row["note"] = " ".join(filter(None, [row["note"], left_out]))
    return Comparison(pl.DataFrame(rows, _SCHEMA), tissues, groups)


def plotted_values(comparison: Comparison, metric: str) -> dict[str, tuple[pl.DataFrame, float | None]]:
    """Each group's tissues that have the measure, and their mean. Angles stay together: 89 and -89 become 89 and 91."""
    known = comparison.tissues.filter(pl.col(metric).is_finite())
    centre = statistics.axial_mean(known[metric].to_numpy()) if is_angle(metric) and len(known) else 0.0
    plotted: dict[str, tuple[pl.DataFrame, float | None]] = {}
    for group in comparison.groups:
        own = known.filter(pl.col("group") == group)
        values = own[metric].to_numpy()
        mean = float(values.mean()) if len(own) else None
        if is_angle(metric) and len(own):
            mean = centre + float(wrap_angle(statistics.axial_mean(values) - centre))
            own = own.with_columns(pl.Series(metric, centre + wrap_angle(values - centre)))
        plotted[group] = own, mean
    return plotted


def _metrics(volumes: pl.DataFrame, wanted: tuple[str, ...]) -> list[str]:
    numeric = [column.name for column in volumes if column.dtype.is_numeric()]
    if unknown := [metric for metric in wanted if metric not in numeric]:
        raise SettingError(f'The summary has no measure "{unknown[0]}". Choose from: {", ".join(numeric)}.')
    usual = [name for name in numeric if not _ONLY_ON_REQUEST.fullmatch(name) and volumes[name].count()]
    return list(dict.fromkeys(wanted)) or sorted(usual, key=_rank)


def _rank(metric: str) -> int:
    return next((place for place, start in enumerate(_FIRST) if metric.startswith(start)), len(_FIRST))


def _tissue_table(volumes: pl.DataFrame, metrics: list[str]) -> pl.DataFrame:
    def mean(metric: str) -> pl.Expr:
        values = pl.col(metric).cast(pl.Float64).fill_nan(None)
        if not is_angle(metric):
            return values.mean()
        doubled = values.radians() * 2
        return (pl.arctan2(doubled.sin().mean(), doubled.cos().mean()).degrees() / 2).alias(metric)

    return volumes.group_by(LABELS, maintain_order=True).agg(pl.len().alias("volume_count"), *map(mean, metrics))


def _row(tissues: pl.DataFrame, metric: str, group: str, reference: str, test: Test) -> dict[str, Any]:
    known = tissues.filter(pl.col("group").is_in([group, reference]) & pl.col(metric).is_finite())
    values, in_group = known[metric].to_numpy(), (known["group"] == group).to_numpy()
    blocks = np.unique(known["batch"].to_list(), return_inverse=True)[1]
    mean = statistics.axial_mean if is_angle(metric) else np.mean
    row: dict[str, Any] = {"metric": metric, "group": group, "reference": reference}
    for side, own in ("group", values[in_group]), ("reference", values[~in_group]):
        row |= {f"n_{side}": len(own), f"mean_{side}": float(mean(own)) if len(own) else None}
    fewest = min(row["n_group"], row["n_reference"])
    if not fewest:
        return row | {"note": "No tissue of one group has this measure."}

    shared = np.isin(blocks, np.intersect1d(blocks[in_group], blocks[~in_group]))
    if not shared.any():
        note = "No batch holds both groups, so the difference may be that of the batches. It is not tested."
        return row | {"difference": _test(values, in_group, blocks * 0, metric, test).estimate, "note": note}
    found = _test(values, in_group, blocks, metric, test)
    row |= {"difference": found.estimate}
    if fewest < 2:
        return row | {"note": "Too few tissues: a test needs at least two in each group."}
    row |= {"ci_low": found.ci_low, "ci_high": found.ci_high, "p_value": found.p_value, "test": found.test}
    return row | {"smallest_p": found.smallest_p, "note": _caution(found, fewest, int(np.sum(~shared)))}


def _test(values: np.ndarray, in_group: np.ndarray, blocks: np.ndarray, metric: str, test: Test) -> Difference:
    if is_angle(metric):
        return statistics.axial_permutation(values, in_group, blocks)
    if test == "permutation":
        return statistics.permutation(values, in_group, blocks)
    return statistics.blocked_t(values, in_group, blocks) if blocks.any() else statistics.welch(values, in_group)


def _caution(found: Difference, fewest: int, unmatched: int) -> str | None:
    if found.p_value is None:
        return "Too few tissues for these batches, or no variation between tissues: there is nothing to test against."
    if found.smallest_p > ALPHA:
        return f"Too few tissues: this test cannot give a p below {found.smallest_p:.2g}."
    if fewest < FEWEST_TISSUES:
        return "Too few tissues to rely on: with two in a group, the spread is barely known."
    if unmatched:
        return f"{unmatched} of the tissues are in batches without the other group, and add nothing to the difference."
    return None
