"""Length, angle and connectivity of traced fibers against those of the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.metrics.angles import mean_angle, wrap_angle
from fiberstudio.metrics.histograms import histogram

TRUTH = "truth"
_LENGTH = pl.col("^length_(um|px)$")
_ANGLE_EDGES = np.linspace(-90, 90, 19)


def _resultant(fibers: pl.DataFrame) -> complex | None:
    """The length-weighted mean of exp(2i x angle) over whole fibers."""
    angles, lengths = fibers.select("angle_deg", _LENGTH).drop_nulls().to_numpy().T
    return complex(np.average(np.exp(2j * np.radians(angles)), weights=lengths)) if lengths.sum() else None


def measure_errors(traced: pl.DataFrame, truth: pl.DataFrame) -> dict[str, Any]:
    """From two fiber tables. Ratios and differences have no unit, so images of any calibration can be pooled."""
    own, true = (
        fibers.select(total=_LENGTH.sum(), median=_LENGTH.median(), links=pl.col("junction_count").mean()).row(0)
        for fibers in (traced, truth)
    )
    found, wanted = _resultant(traced), _resultant(truth)
    angle_error = float(abs(wrap_angle(mean_angle(found) - mean_angle(wanted)))) if found and wanted else None
    return {
        "fiber_count": len(traced),
        "true_fiber_count": len(truth),
        "total_length_ratio": own[0] / true[0] if true[0] else None,
        "median_length_ratio": own[1] / true[1] if own[1] and true[1] else None,
        "angle_error_deg": angle_error,
        "connectivity": own[2],
        "true_connectivity": true[2],
    }


def distribution_table(fibers: Sequence[tuple[str, pl.DataFrame]]) -> pl.DataFrame:
    """Fiber counts of each source in common bins, pooled over images. Lengths in um and in px are kept apart."""
    rows: list[tuple[str, str, float, float, int]] = []
    for measure in "length_um", "length_px", "angle_deg", "junction_count":
        tables = [(source, table) for source, table in fibers if measure in table.columns]
        if not tables:
            continue
        # `histogram` also sums a column of lengths, which is not used here.
        lengths = {} if measure.startswith("length") else {"length_px": 1.0}
        pooled = pl.concat([table.select(measure, source=pl.lit(source), **lengths) for source, table in tables])
        edges = _ANGLE_EDGES if measure == "angle_deg" else histogram(pooled, measure).edges
        for source in dict.fromkeys(source for source, _ in tables):
            counts = histogram(pooled.filter(pl.col("source") == source), measure, edges).counts
            bins = zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True)
            rows += [(measure, source, *values) for values in bins]
    return pl.DataFrame(rows, ["measure", "source", "bin_start", "bin_end", "fiber_count"], orient="row")
