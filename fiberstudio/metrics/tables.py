"""What the result tables have in common."""

import numpy as np
import polars as pl


def tidy(columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """NaN becomes an empty cell, and digits that single-precision points cannot support are dropped."""
    table = pl.DataFrame(columns).cast({pl.Float32: pl.Float64, pl.Int32: pl.Int64})
    return table.with_columns(pl.col(pl.Float64).fill_nan(None).round_sig_figs(7))


def positions(points: np.ndarray) -> dict[str, np.ndarray]:
    z, y, x = points.astype(np.float64).round(3).T
    return {"x_px": x, "y_px": y, "z_px": z}
