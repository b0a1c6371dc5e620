"""Length, angle and connectivity as Vilakathara (2025) defines them: on merged components of a pixel skeleton."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from fiberstudio.core.result import Result
from fiberstudio.metrics.angles import wrap_angle

COMPONENT = np.dtype(
    [("place", np.int32, 3), ("pixels", np.int64), ("angle", np.float64), ("junctions", np.int32), ("fiber", np.int64)]
)
"""`place` is one (z, y, x) pixel of it; `fiber` is the id of the longest fiber traced along it, or 0."""

_TOUCHING = 1.5
_PAIRS_AT_ONCE = 4_000_000

Measured = TypeVar("Measured", bound=Result)


def group_points(points: np.ndarray, distance: float) -> np.ndarray:
    """Labels from 0 for (n, 2) pixels: two share one if a chain of them touch or are closer than `distance`."""
    # Slow to import, and every analysis loads this module.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    labels, tree = np.arange(len(points)), KDTree(points)
    reach = max(distance - 1e-9, _TOUCHING)
    at_once = int(_PAIRS_AT_ONCE / (reach + 2) ** 2)
    for start in range(0, len(points), at_once):
        pairs = KDTree(points[start : start + at_once]).sparse_distance_matrix(tree, reach, output_type="ndarray")
        first, second = labels[start + pairs["i"]], labels[pairs["j"]]
        links = coo_array((np.ones(len(first), bool), (first, second)), (labels.max() + 1,) * 2)
        labels = connected_components(links, directed=False)[1][labels]
    return labels


def highest_of_each(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each label that occurs, in order, the position of its highest score."""
    order = np.lexsort((-scores, labels))
    return order[np.diff(labels[order], prepend=-1) > 0]


def _end_to_end_angles(ends: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Of a component with more than two ends: from the one furthest from its centre to the one furthest from that."""
    start, stop = centres.copy(), centres.copy()
    for tips, origins in (start, centres), (stop, start):
        furthest = highest_of_each(labels, np.linalg.norm(ends - origins[labels], axis=1))
        tips[labels[furthest]] = ends[furthest]
    down, right = (stop - start).T
    return np.where((down == 0) & (right == 0), np.nan, wrap_angle(np.degrees(np.arctan2(-down, right))))


def measure_components(skeleton: np.ndarray, z: int, merge_distance: float) -> tuple[np.ndarray, ...]:
    """For one slice's skeleton: its components (`COMPONENT`), its (n, 2) pixels, and the component of each pixel."""
    pixels = np.argwhere(skeleton).astype(np.int32)
    labels = group_points(pixels, merge_distance)
    padded, (y, x) = np.pad(skeleton, 1), pixels.T
    neighbours = np.sum([padded[y + down, x + right] for down, right in np.ndindex(3, 3)], axis=0) - 1

    sizes = np.bincount(labels)
    centres = np.column_stack([np.bincount(labels, weights) / sizes for weights in (y, x)])
    components = np.zeros(len(sizes), COMPONENT)
    components["pixels"], components["place"][:, 0] = sizes, z
    components["place"][:, 1:] = pixels[highest_of_each(labels, -np.linalg.norm(pixels - centres[labels], axis=1))]
    components["angle"] = _end_to_end_angles(pixels[neighbours == 1], labels[neighbours == 1], centres)
    _, one_of_each = np.unique(group_points(pixels[neighbours > 2], merge_distance), return_index=True)
    components["junctions"] = np.bincount(labels[neighbours > 2][one_of_each], minlength=len(sizes))
    return components, pixels, labels


def _summary_measures(unit: str) -> list[pl.Expr]:
    length = pl.col(f"thesis_length_{unit}")
    return [
        pl.len().alias("thesis_fiber_count"),
        length.sum().alias(f"thesis_total_length_{unit}"),
        length.mean().alias(f"thesis_mean_length_{unit}"),
        pl.col("thesis_angle_deg").mean().alias("thesis_mean_angle_deg"),
        pl.col("thesis_connectivity").sum().alias("thesis_junction_count"),
        pl.col("thesis_connectivity").mean().alias("thesis_mean_connectivity"),
    ]


def with_thesis_measures(result: Measured, holds: Callable[[np.ndarray], np.ndarray]) -> Measured:
    """Add the table `thesis`, and columns to the other tables. `holds` says which (3, n) positions are measured."""
    components, frame = result.tracing.components, result.network.frame
    assert components is not None
    z, y, x = places = components["place"].T
    measures = {
        "thesis_component": np.arange(1, len(components) + 1),
        f"thesis_length_{frame.unit}": np.round(components["pixels"] * frame.voxel[2], 6),
        "thesis_angle_deg": components["angle"],
        "thesis_connectivity": components["junctions"],
    }
    table = pl.DataFrame(
        {**measures, "x_px": x, "y_px": y, "z_px": z, "fiber_id": components["fiber"]}, nan_to_null=True
    )
    table = table.filter(holds(places.astype(float))).with_columns(pl.col("fiber_id").replace(0, None))

    summary = _summary_measures(frame.unit)
    by_slice = table.group_by(slice=pl.col("z_px") + 1).agg(summary).cast({"slice": result.slices["slice"].dtype})
    sums = pl.col("thesis_fiber_count", f"thesis_total_length_{frame.unit}", "thesis_junction_count")
    by_fiber = table.select("fiber_id", *measures).cast({"fiber_id": result.fibers["fiber_id"].dtype})
    return replace(
        result,
        fibers=result.fibers.join(by_fiber, on="fiber_id", how="left", maintain_order="left"),
        slices=result.slices.join(by_slice, on="slice", how="left", maintain_order="left").with_columns(
            sums.fill_null(0)
        ),
        summary=result.summary | table.select(summary).row(0, named=True),
        extra_tables={**result.extra_tables, "thesis": table},
    )
