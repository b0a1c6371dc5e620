"""From nuclei to their table, and to the measures of a slice or a volume."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import Nuclei, NucleusEdit, joined, read_edits, runs_of
from fiberstudio.metrics.angles import mean_angle, wrap_angle
from fiberstudio.metrics.channels import AnyResult
from fiberstudio.metrics.steps import nearest_slice
from fiberstudio.metrics.summary import ratio, rounded
from fiberstudio.metrics.tables import positions, tidy

_RADIUS_OF_THE_FIRST = 6.0
"""Pixels: of a nucleus that is added where none was found."""


def with_nuclei(result: AnyResult, holds: Callable[[np.ndarray], np.ndarray]) -> AnyResult:
    """With the corrected nuclei whose center `holds` accepts, their table and their measures."""
    tracing, frame = result.tracing, result.network.frame
    if tracing.nuclei is None:
        return result
    nuclei = corrected(tracing.nuclei, read_edits(tracing.run.recipe.nucleus_edits), frame)
    nuclei = nuclei.take(holds(nuclei.centers.T))
    table = nucleus_table(nuclei, frame)
    by_slice = np.bincount(nearest_slice(nuclei.centers[:, 0], frame), minlength=frame.shape[0])
    return replace(
        result,
        nuclei=nuclei,
        slices=result.slices.with_columns(nucleus_count=by_slice[result.slices["z_px"].to_numpy()]),
        summary=result.summary | _measures(table, result.summary, frame),
        extra_tables={**result.extra_tables, "nuclei": table},
    )


def nucleus_at(nuclei: Nuclei, point: tuple[float, float, float], frame: Frame) -> int | None:
    """The position of the nucleus at these (z, y, x) voxel indices: that with this center, or else that around them."""
    if len(centered := np.flatnonzero((np.abs(nuclei.centers - point) < 0.1).all(axis=1))):
        return int(centered[0])
    (z, y, x), runs = _cell(point, nuclei, frame), nuclei.runs
    rows = np.flatnonzero((runs[:, 0] == z) & (runs[:, 1] == y) & (runs[:, 2] <= x) & (x < runs[:, 3]))
    return int(np.searchsorted(nuclei.offsets, rows[-1], side="right")) - 1 if len(rows) else None


def corrected(nuclei: Nuclei, edits: Iterable[NucleusEdit], frame: Frame) -> Nuclei:
    """A deletion where there is no nucleus does nothing. An addition always counts: it may mend a missed split."""
    last_id = int(nuclei.ids.max(initial=0))
    radius = np.sqrt(np.median(nuclei.covariances[:, 1, 1]) * 4) if len(nuclei) else _RADIUS_OF_THE_FIRST
    for action, at in edits:
        if action == "add" and (np.array(at) < np.array(frame.shape) - 0.5).all():
            last_id += 1
            nuclei = joined([nuclei, _added(last_id, at, radius, nuclei, frame)])
        elif action == "delete" and (place := nucleus_at(nuclei, at, frame)) is not None:
            nuclei = nuclei.take(np.arange(len(nuclei)) != place)
    return nuclei


def _cell(point: tuple[float, float, float], nuclei: Nuclei, frame: Frame) -> np.ndarray:
    cell = ((frame.registered(np.array([point]))[0] + 0.5) / nuclei.step).astype(int)
    return np.asarray(cell.clip(0, np.subtract(nuclei.cell_shape(frame.shape), 1)))


def _added(number: int, at: tuple[float, float, float], radius: float, like: Nuclei, frame: Frame) -> Nuclei:
    reach = max(round(radius / like.step[1]), 1)
    disc = np.argwhere(np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])[None] <= reach + 0.25)
    cells = disc + _cell(at, like, frame) - (0, reach, reach)
    runs = runs_of(cells[((cells >= 0) & (cells < like.cell_shape(frame.shape))).all(axis=1)])
    unknown = np.full((1, 3, 3), np.nan, np.float32)
    ids, centers = np.array([number], np.int32), np.array([at], np.float32)
    return Nuclei(like.step, ids, centers, unknown, unknown[:, 0, 0], np.zeros(1, bool), runs, np.array([0, len(runs)]))


def nucleus_table(nuclei: Nuclei, frame: Frame) -> pl.DataFrame:
    """Shape and angle are as seen from above, where the blur along z has no say."""
    rank = 2 if frame.planar else 3
    spread = nuclei.covariances.astype(np.float64) * np.outer(frame.voxel, frame.voxel)
    # As the direction of a fiber: a complex number whose argument is twice the angle. Rows count downwards.
    resultants = (spread[:, 2, 2] - spread[:, 1, 1]) / 2 - 1j * spread[:, 1, 2]
    middle = (spread[:, 2, 2] + spread[:, 1, 1]) / 2
    long, short = (2 * np.sqrt((rank + 2) * (middle + way * np.abs(resultants))) for way in (1, -1))
    elevations = np.where(nuclei.was_added, np.nan, 0.0)
    if not frame.planar:
        longest = np.linalg.eigh(spread[~nuclei.was_added])[1][:, 0, -1]
        elevations[~nuclei.was_added] = np.degrees(np.arcsin(np.abs(longest).clip(max=1)))
    table = tidy(
        {
            "nucleus_id": nuclei.ids,
            **positions(nuclei.centers),
            "size": nuclei.voxel_counts * np.prod(frame.voxel[-rank:]),
            "elongation": long / short,
            "angle_deg": mean_angle(resultants),
            "elevation_deg": elevations,
            f"long_axis_{frame.unit}": long,
            f"short_axis_{frame.unit}": short,
            "touches_border": nuclei.at_border,
            "added": nuclei.was_added,
        }
    )
    return table.with_columns(size_unit=pl.Series([f"{frame.unit}{rank}"] * len(table), dtype=pl.String))


def _measures(table: pl.DataFrame, summary: dict[str, Any], frame: Frame) -> dict[str, Any]:
    unit, count = frame.unit, len(table)
    kind, power = ("area", f"{unit}2") if frame.planar else ("volume", f"{unit}3")
    tissue, share = summary[f"tissue_{kind}_{power}"], summary["muscle_share"]
    measured = table.filter(~pl.col("added"))
    whole = measured.filter(~pl.col("touches_border"))
    # In a thin stack every nucleus reaches the top or the bottom, and still shows its shape from above.
    shaped = whole if len(whole) or frame.planar else measured
    weights = 1 - 1 / shaped["elongation"].to_numpy()
    resultant = complex(weights @ np.exp(2j * np.radians(shaped["angle_deg"].to_numpy())))
    has_angles = abs(resultant) > 0 and summary["mean_angle_deg"] is not None
    return rounded(
        {
            "nucleus_count": count,
            f"nucleus_density_per_{power}": ratio(count, tissue),
            f"nucleus_{kind}_{power}": whole["size"].median(),
            "nucleus_elongation": shaped["elongation"].median(),
            "nucleus_alignment": ratio(abs(resultant), weights.sum()) if len(shaped) > 1 else None,
            "nucleus_angle_to_fibers_deg": float(wrap_angle(mean_angle(resultant) - summary["mean_angle_deg"]))
            if has_angles
            else None,
            f"length_per_nucleus_{unit}": ratio(summary[f"total_length_{unit}"], count),
            f"muscle_per_nucleus_{power}": None if share is None else ratio(share * tissue, count),
        }
    )
