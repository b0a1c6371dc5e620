"""The numbers of a whole volume, and the same slice by slice."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.metrics.angles import mean_angle, wrap_angle
from fiberstudio.metrics.fibers import Geometry
from fiberstudio.metrics.sarcomeres import sarcomere_measures
from fiberstudio.metrics.steps import nearest_slice

_LEAST_ALIGNMENT_WITH_ANGLE = 1e-4


@dataclass(frozen=True)
class Tissue:
    """What densities and angles are relative to."""

    footprint: float
    """Area as seen from above."""
    slice_areas: np.ndarray
    slices: range
    axis: float | None
    muscle_areas: np.ndarray | None = None
    """The striated part of `slice_areas`, where it is known."""


def ratio(part: float | None, whole: float | None) -> float | None:
    return float(part / whole) if part is not None and whole and whole > 0 else None


def rounded(row: dict[str, Any]) -> dict[str, Any]:
    return {name: float(f"{value:.8g}") if isinstance(value, float) else value for name, value in row.items()}


def _fiber_measures(unit: str) -> list[pl.Expr]:
    length, period = pl.col(f"length_{unit}"), pl.col(f"sarcomere_length_{unit}")
    return [
        pl.len().cast(pl.Int64).alias("fiber_count"),
        length.mean().alias(f"mean_length_{unit}"),
        length.median().alias(f"median_length_{unit}"),
        pl.col("junction_count").mean().alias("connectivity"),
        pl.col(f"width_{unit}").mean().alias(f"mean_width_{unit}"),
        pl.col("straightness").mean().alias("mean_straightness"),
        pl.col("elevation_deg").mean().alias("mean_elevation_deg"),
        pl.col("mean_intensity").mean(),
        period.median(),
        period.is_not_null().mean().alias("striated_share"),
        pl.col("touches_border").mean().alias("border_share"),
        pl.col("closed").sum().cast(pl.Int64).alias("closed_count"),
    ]


def _row(
    frame: Frame, fibers: pl.LazyFrame, amounts: np.ndarray, is_crossing: np.ndarray, area: float, axis: float | None
) -> dict[str, Any]:
    """`area` is that of the tissue, summed over the slices measured."""
    unit = frame.unit
    of_fibers = fibers.select(_fiber_measures(unit)).collect().row(0, named=True)
    count, crossings = of_fibers.pop("fiber_count"), int(is_crossing.sum())
    length, flat_length, cosine, sine = amounts if count else np.zeros(4)
    resultant = complex(cosine, sine)
    alignment = ratio(min(abs(resultant), flat_length), flat_length)
    angle = float(mean_angle(resultant)) if (alignment or 0) > _LEAST_ALIGNMENT_WITH_ANGLE else None
    along_axis = None if axis is None else ratio((resultant * np.exp(-2j * np.radians(axis))).real, flat_length)
    size, per = (area, f"per_{unit}2") if frame.planar else (area * frame.voxel[0], f"per_{unit}3")
    if frame.planar:
        of_fibers["mean_elevation_deg"] = None
    return {
        "fiber_count": count,
        f"total_length_{unit}": max(float(length), 0.0),
        f"mean_length_{unit}": of_fibers.pop(f"mean_length_{unit}"),
        f"median_length_{unit}": of_fibers.pop(f"median_length_{unit}"),
        "mean_angle_deg": angle,
        "alignment": alignment,
        "junction_count": len(is_crossing),
        "branch_count": len(is_crossing) - crossings,
        "crossing_count": crossings,
        **of_fibers,
        "mean_angle_to_axis_deg": None if angle is None or axis is None else float(wrap_angle(angle - axis)),
        "axis_alignment": along_axis,
        f"tissue_area_{unit}2": float(area),
        f"tissue_volume_{unit}3": None if frame.planar else float(size),
        f"length_density_{unit}_{per}": ratio(length, size),
        f"fiber_density_{per}": ratio(count, size),
        f"junction_density_{per}": ratio(len(is_crossing), size),
    }


def _muscle(sarcomeres: Sarcomeres | None, tissue: Tissue, slices: int | slice, unit: str) -> dict[str, Any]:
    """A result that was traced without sarcomeres keeps the median of its fibers' own periods as their length."""
    measures = sarcomere_measures(sarcomeres, unit)
    if sarcomeres is None:
        del measures[f"sarcomere_length_{unit}"]
    share = (
        None
        if tissue.muscle_areas is None
        else ratio(tissue.muscle_areas[slices].sum(), tissue.slice_areas[slices].sum())
    )
    return {**measures, "muscle_share": share}


def summarize(
    name: str,
    network: FiberNetwork,
    geometry: Geometry,
    fibers: pl.DataFrame,
    tissue: Tissue,
    sarcomeres: Sarcomeres | None = None,
) -> dict[str, Any]:
    frame, amounts = network.frame, geometry.fiber_amounts.sum(axis=1)
    row = _row(frame, fibers.lazy(), amounts, network.junctions.is_crossing, tissue.slice_areas.sum(), tissue.axis)
    if not frame.planar:
        row[f"tissue_area_{frame.unit}2"] = tissue.footprint
    clusters = np.bincount(fibers["cluster_id"].to_numpy() - 1, geometry.fiber_amounts[0])
    row = {
        "name": name,
        **row,
        **_muscle(sarcomeres, tissue, slice(None), frame.unit),
        "nucleus_count": None,
        "cluster_count": len(clusters),
        "largest_cluster_share": ratio(clusters.max(initial=0), clusters.sum()),
        "axis_angle_deg": tissue.axis,
        "mode": "2d" if frame.planar else "3d",
        "z_step_assumed": frame.z_step_assumed,
    }
    return rounded(row)


def slice_table(
    network: FiberNetwork,
    geometry: Geometry,
    fibers: pl.DataFrame,
    tissue: Tissue,
    sarcomeres: Sarcomeres | None = None,
) -> pl.DataFrame:
    """Lengths and angles are of the parts inside a slice; the rest is of the whole fibers that pass through it."""
    frame, junctions = network.frame, network.junctions
    # Just short of the ends, so that a fiber which stops on the face between two slices is in one of them.
    low, high = geometry.z_ranges.astype(np.float64)
    inset = np.minimum(1e-3, (high - low) / 2)
    first, last = nearest_slice(low + inset, frame), nearest_slice(high - inset, frame)
    junction_slices = nearest_slice(junctions.points[:, 0], frame)
    sarcomere_slices = nearest_slice((sarcomeres or Sarcomeres()).middles[:, 0], frame)
    rows = [
        {
            "slice": z + 1,
            "z_px": z,
            **_row(
                frame,
                fibers.lazy().filter(pl.Series((first <= z) & (z <= last))),
                geometry.slice_amounts[:, z],
                junctions.is_crossing[junction_slices == z],
                tissue.slice_areas[z],
                tissue.axis,
            ),
            **_muscle(sarcomeres and sarcomeres.take(sarcomere_slices == z), tissue, z, frame.unit),
        }
        for z in tissue.slices
    ]
    table = pl.DataFrame(list(map(rounded, rows)), infer_schema_length=None).cast({pl.Null: pl.Float64})
    # A planar frame does not say whether its z step is known.
    depth = pl.lit(None, pl.Float64) if frame.planar else (pl.col("z_px") * frame.voxel[0]).round_sig_figs(7)
    return table.insert_column(2, depth.alias(f"depth_{frame.unit}"))
