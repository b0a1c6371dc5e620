"""What an image cannot tell. Such a measure is empty and has its reason beside it, never a plausible number."""

import re
from typing import Any

import polars as pl

from fiberstudio.core.result import Unmeasurable

_COLUMNS: dict[Unmeasurable, str] = {
    "amount": r"(total|mean|median)_length_.*|.*_density_.*|connectivity|muscle_share|largest_cluster_share"
    r"|(fiber|junction|branch|crossing|cluster|sarcomere)_count",
    "brightness": r"(mean_)?width_.*|mean_intensity",
    "sarcomeres": r"sarcomere_.*|muscle_share|striated_share",
}
TOO_FEW_STRIPES = "Too few regular stripes were found to tell sarcomeres from chance."


def _is_empty(column: str, unmeasurable: dict[Unmeasurable, str]) -> bool:
    return any(re.fullmatch(_COLUMNS[kind], column) for kind in unmeasurable)


def emptied_summary(summary: dict[str, Any], unmeasurable: dict[Unmeasurable, str]) -> dict[str, Any]:
    reasons = list(dict.fromkeys(unmeasurable.values()))
    if summary["sarcomere_count"] == 0 and "sarcomeres" not in unmeasurable:
        reasons.append(TOO_FEW_STRIPES)
    emptied = {name: None if _is_empty(name, unmeasurable) else value for name, value in summary.items()}
    return {**emptied, "empty_because": " ".join(reasons) or None}


def emptied_table(table: pl.DataFrame, unmeasurable: dict[Unmeasurable, str]) -> pl.DataFrame:
    empty = [name for name in table.columns if _is_empty(name, unmeasurable)]
    return table.with_columns(pl.lit(None, table.schema[name]).alias(name) for name in empty)
