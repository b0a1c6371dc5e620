"""Where a graph meets the outside: the tissue's surface, the image's border and the tissue's two ends."""

from dataclasses import replace

import numpy as np
import polars as pl

from fiberstudio.core.graph import Graph
from fiberstudio.core.result import Result

END_SHARE = 0.05
"""Each end of the tissue holds this share of the network."""
REACH_IN_WIDTHS = 2.0
REACH_IN_PIXELS = 6.0
"""A node is on a boundary within the larger of these: tracing stops a little short of an edge."""
_SAMPLED_POINTS = 1_000_000
_SURFACE_CELLS = 200
"""Along each axis, at most."""


def stretch_axis(result: Result) -> float:
    """In degrees: the tissue's axis, or where it has none, the mean angle of its fibers."""
    angles = (result.summary.get(name) for name in ("axis_angle_deg", "mean_angle_deg"))
    return next((float(angle) for angle in angles if angle is not None), 0.0)


def with_boundaries(graph: Graph, result: Result) -> Graph:
    """The nodes gain `on_surface`, `on_border` and `tissue_end`, which is 1 or 2 at the ends of the axis and else 0."""
    from scipy.ndimage import minimum_filter

    frame, places = result.network.frame, graph.places
    radius = graph.edges[f"radius_{graph.unit}"].median()
    reach = max(2 * REACH_IN_WIDTHS * (radius if isinstance(radius, float) else 0), REACH_IN_PIXELS * frame.voxel[2])
    # Slices that stand alone have no top and no bottom.
    reaches = np.array([0 if frame.planar else max(reach / 2, frame.voxel[0]), reach, reach])
    gaps = np.minimum(places, (np.array(frame.shape) - 1) * frame.voxel - places)
    on_border = ((gaps < reaches) & (reaches > 0)).any(axis=1)

    cell = np.multiply(result.tracing.thumbnail.step, frame.voxel)
    interior = minimum_filter(result.tissue, 2 * np.round(reaches / cell).astype(int) + 1, mode="nearest")
    cells = ((places + np.divide(frame.voxel, 2)) / cell).astype(int).clip(0, np.subtract(interior.shape, 1))
    flags = {
        "on_surface": ~interior[tuple(cells.T)] | on_border,
        "on_border": on_border,
        "tissue_end": _tissue_ends(graph, stretch_axis(result)),
    }
    return replace(graph, nodes=graph.nodes.hstack(pl.DataFrame(flags)))


def _tissue_ends(graph: Graph, axis: float) -> np.ndarray:
    ends = np.zeros(len(graph.nodes), np.int64)
    if len(ends):
        direction = np.array([0, -np.sin(np.radians(axis)), np.cos(np.radians(axis))])
        along = graph.places @ direction
        sample = graph.points[:: 1 + len(graph.points) // _SAMPLED_POINTS] @ direction
        low, high = np.quantile(sample, [END_SHARE, 1 - END_SHARE])
        ends[along <= low] = 1
        ends[along >= high] = 2
        order = np.argsort(along, kind="stable")
        ends[order[-1]], ends[order[0]] = 2, 1
    return ends


def tissue_surface(result: Result) -> np.ndarray:
    """(n, 3, 3): the triangles of a closed surface around the analysed tissue, as (z, y, x) in the frame's unit."""
    from skimage.measure import marching_cubes

    frame = result.network.frame
    steps = -(-np.array(result.tissue.shape) // _SURFACE_CELLS)
    tissue = result.tissue[tuple(slice(step // 2, None, step) for step in steps)]
    if not tissue.any():
        return np.empty((0, 3, 3), np.float32)
    # Just off one half, where corners that touch diagonally would give edges shared by four triangles.
    corners, faces, *_ = marching_cubes(np.pad(tissue, 1).astype(np.float32), 0.499, method="lorensen")
    voxels = (corners - 0.5) * np.divide(frame.shape, tissue.shape) - 0.5
    return np.asarray((voxels * frame.voxel).astype(np.float32)[faces])
