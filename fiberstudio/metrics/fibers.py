"""The tables with a row a fiber and a row a junction."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fiberstudio.core.network import FiberNetwork
from fiberstudio.metrics.angles import mean_angle, wrap_angle
from fiberstudio.metrics.steps import Steps, closed_fibers, map_steps, nearest_slice, spread
from fiberstudio.metrics.tables import positions, tidy

_BORDER_PIXELS = 3.0
_BORDER_SLICES = 0.75
_STEEPEST_WITH_ANGLE = np.cos(np.radians(85))
_LEAST_ALIGNMENT_WITH_ANGLE = 0.02


@dataclass(frozen=True)
class Geometry:
    """What one pass over all points gives."""

    fiber_amounts: np.ndarray
    """(4, fibers): see `Steps.amounts`."""
    slice_amounts: np.ndarray
    """(4, slices)."""
    climbs: np.ndarray
    """For each fiber, the distance it travels along z."""
    z_ranges: np.ndarray
    """(2, fibers), in slices."""


def _by_slice(steps: Steps) -> np.ndarray:
    """Each step is shared exactly among the slices that it runs through."""
    depth, z, rise = steps.frame.shape[0], steps.starts[0], steps.moves[0]
    low, high = np.minimum(z, z + rise), np.maximum(z, z + rise)
    first, last = nearest_slice(low, steps.frame), nearest_slice(high, steps.frame)
    totals = np.array([np.bincount(first, amount, depth) for amount in steps.amounts], np.float64)
    through = np.flatnonzero(last > first)
    step, rank = spread((last - first)[through])
    step = through[step]
    entered = first[step] + rank + 1
    beyond = ((high[step] - (entered - 0.5)) / (high[step] - low[step])).clip(0, 1)
    for total, amount in zip(totals, steps.amounts, strict=True):
        moved = amount[step] * beyond
        total += np.bincount(entered, moved, depth) - np.bincount(entered - 1, moved, depth)
    return totals


def measure_geometry(network: FiberNetwork) -> Geometry:
    def measure(steps: Steps) -> Geometry:
        z_ranges = np.array([bound.reduceat(steps.starts[0], steps.offsets[:-1]) for bound in (np.minimum, np.maximum)])
        return Geometry(
            steps.by_fiber(steps.amounts), _by_slice(steps), steps.by_fiber(np.abs(steps.vectors[0])), z_ranges
        )

    parts = list(map_steps(measure, network))
    return Geometry(
        np.hstack([part.fiber_amounts for part in parts]),
        np.sum([part.slice_amounts for part in parts], axis=0),
        np.hstack([part.climbs for part in parts]),
        np.hstack([part.z_ranges for part in parts]),
    )


def _ends_at_border(network: FiberNetwork, ends: np.ndarray, z_ranges: np.ndarray, widths: np.ndarray) -> np.ndarray:
    frame = network.frame
    gaps = np.minimum(ends, np.array(frame.shape) - 1 - ends)
    at_border = (gaps[:, 1:] <= np.fmax(_BORDER_PIXELS, widths[:, None] / frame.voxel[1:])).any(axis=1)
    if frame.planar:
        return np.asarray(at_border)
    # A fiber that lies flat in the first or last slice does not leave through it.
    reach, z = np.fmax(_BORDER_SLICES, widths / 2 / frame.voxel[0]), ends[:, 0]
    through_top = (z <= reach) & (z_ranges[1] - z > 0.5)
    through_bottom = (z >= frame.shape[0] - 1 - reach) & (z - z_ranges[0] > 0.5)
    return np.asarray(at_border | through_top | through_bottom)


def _links(network: FiberNetwork) -> tuple[np.ndarray, np.ndarray]:
    """For each fiber: the number of junctions on it, and its cluster, counted from 1 in the order of the fibers."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    junctions, count = network.junctions, len(network)
    owners, _ = spread(np.diff(junctions.offsets))
    links = csr_array(
        (np.ones(len(owners), np.int8), (junctions.members, owners + count)), shape=(count + len(junctions),) * 2
    )
    return np.diff(links.indptr)[:count], connected_components(links, directed=False)[1][:count] + 1


def fiber_table(
    network: FiberNetwork,
    geometry: Geometry,
    *,
    axis: float | None = None,
    typical_width: float | None = None,
    was_cut: np.ndarray | bool = False,
    traced_ids: np.ndarray | None = None,
) -> pl.DataFrame:
    """`typical_width` stands in for unknown widths when deciding whether a fiber ends at the border."""
    unit, offsets = network.frame.unit, network.offsets
    lengths, flat_lengths, cosines, sines = geometry.fiber_amounts
    starts, ends = network.points[offsets[:-1]], network.points[offsets[1:] - 1]
    resultants = cosines + 1j * sines
    has_angle = (flat_lengths > _STEEPEST_WITH_ANGLE * lengths) & (
        np.abs(resultants) > _LEAST_ALIGNMENT_WITH_ANGLE * flat_lengths
    )
    angles = np.where(has_angle, mean_angle(resultants), np.nan)
    chords = np.linalg.norm(
        (network.frame.registered(ends) - network.frame.registered(starts)) * network.frame.voxel, axis=1
    )
    widths = np.where(np.isnan(network.widths), typical_width or 0.0, network.widths)
    closed = closed_fibers(network)
    at_start, at_end = (_ends_at_border(network, end, geometry.z_ranges, widths) for end in (starts, ends))
    junction_counts, clusters = _links(network)
    return tidy(
        {
            "fiber_id": network.ids,
            f"length_{unit}": lengths,
            "angle_deg": angles,
            "elevation_deg": np.degrees(np.arctan2(geometry.climbs, flat_lengths)),
            "straightness": np.minimum(chords / np.where(lengths > 0, lengths, np.nan), 1),
            f"width_{unit}": network.widths,
            "mean_intensity": network.intensities,
            "junction_count": junction_counts,
            "cluster_id": clusters,
            "touches_border": ((at_start | at_end) & ~closed) | was_cut,
            "closed": closed,
            "in_sheet": network.in_sheet,
            f"sarcomere_length_{unit}": network.periods,
            "angle_to_axis_deg": wrap_angle(angles - (np.nan if axis is None else axis)),
            **positions(
                (
                    network.points[(offsets[:-1] + offsets[1:] - 1) // 2]
                    + network.points[(offsets[:-1] + offsets[1:]) // 2]
                )
                / 2
            ),
            "traced_id": network.ids if traced_ids is None else traced_ids,
        }
    )


def junction_table(network: FiberNetwork) -> pl.DataFrame:
    junctions = network.junctions
    ids = np.arange(1, len(junctions) + 1)
    table = tidy({"junction_id": ids, **positions(junctions.points), "degree": junctions.degrees})
    kinds = pl.Series("kind", ["branch", "crossing"]).gather(junctions.is_crossing.astype(np.uint32))
    return table.with_columns(kinds)
