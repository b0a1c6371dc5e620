"""Distributions of the measures of fibers and sarcomeres."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Result
from fiberstudio.metrics.steps import Steps, map_steps

ANGLE_EDGES = np.linspace(-90, 90, 37)
_FIXED_EDGES = {
    "angle_deg": ANGLE_EDGES,
    "angle_to_axis_deg": ANGLE_EDGES,
    "elevation_deg": np.linspace(0, 90, 19),
    "straightness": np.linspace(0, 1, 51).round(2),
}
_MOST_BINS = 50


@dataclass(frozen=True)
class Histogram:
    """A bin holds its lower edge, and the last one both. Fibers that lack the measure are in none."""

    column: str
    edges: np.ndarray
    counts: np.ndarray
    lengths: np.ndarray
    """The summed length of the fibers in each bin."""


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, or of their fractions, that is at least `least`."""
    power = 10.0 ** np.floor(np.log10(least))
    return float(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least))


def _round_edges(low: float, high: float) -> np.ndarray:
    width = round_step((high - low or 1) / _MOST_BINS)
    return (np.arange(np.floor(low / width), np.floor(high / width + 1e-9) + 2) * width).round(12)


def _edges(values: pl.Series) -> np.ndarray:
    if values.name in _FIXED_EDGES:
        return _FIXED_EDGES[values.name]
    low, high = float(values.to_numpy().min(initial=0)), float(values.to_numpy().max(initial=0))
    if values.dtype.is_integer():
        return np.arange(low, high + 2) - 0.5
    return _round_edges(low, high)


def histogram(fibers: pl.DataFrame, column: str, edges: np.ndarray | None = None) -> Histogram:
    """Of one column of the fiber table. Unless given, the bins have a round width and cover every value."""
    known = fibers.select(column, pl.col("^length_(um|px)$").alias("weight")).drop_nulls(column)
    edges = _edges(known[column]) if edges is None else edges
    values = known[column].to_numpy()
    held = (values >= edges[0]) & (values <= edges[-1])
    bins = np.minimum(np.searchsorted(edges, values[held], side="right"), len(edges) - 1) - 1
    lengths = np.bincount(bins, known["weight"].to_numpy()[held], len(edges) - 1)
    return Histogram(column, edges, np.bincount(bins, minlength=len(edges) - 1), lengths)


def sarcomere_histogram(result: Result) -> Histogram:
    """Of single sarcomeres. The bins start at the shortest, since all lie far from 0."""
    lengths, column = result.sarcomeres.lengths, f"local_sarcomere_length_{result.network.frame.unit}"
    if not len(lengths):
        return Histogram(column, np.array([0.0, 1.0]), np.zeros(1, np.int64), np.zeros(1))
    edges = _round_edges(float(lengths.min()), float(lengths.max()))
    lengths = lengths.astype(np.float64).clip(edges[0], edges[-1])
    return Histogram(column, edges, np.histogram(lengths, edges)[0], np.histogram(lengths, edges, weights=lengths)[0])


def local_angle_lengths(network: FiberNetwork) -> np.ndarray:
    """The length, as seen from above, that runs in each direction between `ANGLE_EDGES`."""
    count = len(ANGLE_EDGES) - 1

    def lengths(steps: Steps) -> np.ndarray:
        bins = (steps.angles * np.float32(count / 180)).astype(np.int64)
        return np.bincount((bins + count // 2) % count, steps.flat_lengths, count)

    return np.asarray(np.sum(list(map_steps(lengths, network)), axis=0))


def _rows(measure: str, edges: np.ndarray, counts: np.ndarray | None, lengths: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"bin_start": edges[:-1], "bin_end": edges[1:]}).select(
        pl.lit(measure).alias("measure"),
        pl.all(),
        fiber_count=pl.lit(None, pl.Int64) if counts is None else pl.Series(counts, dtype=pl.Int64),
        length_share=pl.Series(lengths / (lengths.sum() or np.nan)).fill_nan(None).round(7),
    )


def histogram_table(result: Result) -> pl.DataFrame:
    """A row a bin, for every measure that some fiber has, and for the sarcomeres."""
    unit = result.network.frame.unit
    columns = [f"length_{unit}", f"width_{unit}", f"sarcomere_length_{unit}", "junction_count", *_FIXED_EDGES]
    found = [histogram(result.fibers, column) for column in columns if column in result.fibers.columns]
    tables = [_rows(one.column, one.edges, one.counts, one.lengths) for one in found if one.counts.any()]
    tables.append(_rows("local_angle_deg", ANGLE_EDGES, None, local_angle_lengths(result.network)))
    if (single := sarcomere_histogram(result)).counts.any():
        rows = _rows(single.column, single.edges, None, single.lengths)
        tables.append(rows.with_columns(sarcomere_count=pl.Series(single.counts, dtype=pl.Int64)))
    return pl.concat(tables, how="diagonal")
