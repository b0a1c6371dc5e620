"""Cutting fibers where they leave the analysed part of a volume."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fiberstudio.core.network import FiberNetwork, Junctions, gather_runs, offsets_from_counts
from fiberstudio.metrics.steps import Steps, closed_fibers, map_steps, spread

Inside = Callable[[np.ndarray], np.ndarray]
"""Whether each of (3, n) voxel positions is to be kept."""

_PROBE_PIXELS = 4.0
"""A gap in the region narrower than this may be stepped over."""
_HALVINGS = 16
_SLIVER = 1e-3
"""In steps: a shorter piece only touches the region."""


@dataclass(frozen=True)
class Clipped:
    network: FiberNetwork
    traced_ids: np.ndarray
    """For each fiber, the id of the one it was cut from."""
    was_cut: np.ndarray


def _spans_inside(steps: Steps, inside: Inside) -> np.ndarray:
    """(2, n): where each stretch inside begins and ends, as fractional rows of the network's points."""

    def inside_at(rows: np.ndarray) -> np.ndarray:
        whole = rows.astype(np.int64)
        return inside(steps.starts.take(whole, axis=1) + (rows - whole) * steps.moves.take(whole, axis=1))

    counts = np.ceil(np.hypot(steps.moves[1], steps.moves[2]) / _PROBE_PIXELS).astype(np.int64)
    counts = np.maximum(counts, np.ceil(np.abs(steps.moves[0])).astype(np.int64)).clip(1)
    step, rank = spread(counts)
    probes = step + rank / counts[step]
    kept = inside_at(probes)
    firsts = offsets_from_counts(counts)[steps.offsets]
    changes = kept[1:] != kept[:-1]
    changes[firsts[1:-1] - 1] = False
    before = np.flatnonzero(changes)
    leaving = kept[before]
    near, far = probes[before + ~leaving], probes[before + leaving]
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        is_in = inside_at(middle)
        near, far = np.where(is_in, middle, near), np.where(is_in, far, middle)
    begins = np.concatenate([steps.offsets[:-1][kept[firsts[:-1]]], near[~leaving]])
    ends = np.concatenate([steps.offsets[1:][kept[firsts[1:] - 1]] - 1, near[leaving]])
    return np.sort([begins, ends], axis=1) + steps.rows.start


def _point_at(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    low, high = points[np.floor(rows).astype(np.int64)], points[np.ceil(rows).astype(np.int64)]
    return np.asarray(low + (rows % 1)[:, None] * (high - low))


def _kept_junctions(
    junctions: Junctions, inside: Inside, spans: np.ndarray, span_fibers: np.ndarray, row_shifts: np.ndarray
) -> Junctions:
    """Those that lie inside together with the point of each fiber that meets there."""
    if not len(junctions) or not len(span_fibers):
        return Junctions()
    span = np.searchsorted(spans[0], junctions.member_points, side="right") - 1
    survives = (span >= 0) & (junctions.member_points <= spans[1][span])
    kept = inside(junctions.points.T) & np.logical_and.reduceat(survives, junctions.offsets[:-1])
    members, offsets = gather_runs(junctions.offsets, kept)
    return Junctions(
        junctions.points[kept],
        junctions.degrees[kept],
        junctions.is_crossing[kept],
        offsets,
        span_fibers[span[members]],
        junctions.member_points[members] + row_shifts[span[members]],
    )


def clip(network: FiberNetwork, inside: Inside) -> Clipped:
    """The parts of the fibers that lie inside. The first part of a fiber keeps its id; further ones get new ids."""
    spans = np.hstack(list(map_steps(lambda steps: _spans_inside(steps, inside), network)))
    spans = spans[:, spans[1] - spans[0] > _SLIVER]
    begins, ends = spans
    sources = np.asarray(np.searchsorted(network.offsets, begins, side="right")) - 1
    from_start, to_end = begins == network.offsets[sources], ends == network.offsets[sources + 1] - 1

    # A ring has no start: the span that begins at its first point continues the one that ends at its last.
    last_span = np.searchsorted(sources, sources, side="right") - 1
    continues = closed_fibers(network)[sources] & from_start & ~to_end & to_end[last_span]
    order = np.argsort(np.where(continues, last_span + 0.5, np.arange(len(sources))))
    place = np.argsort(order)

    first_rows = np.floor(begins).astype(np.int64) + continues
    counts = np.ceil(ends).astype(np.int64) + 1 - first_rows
    placed = offsets_from_counts(counts[order])
    row_shifts = placed[place] - first_rows
    rows = np.repeat(-row_shifts[order], counts[order])
    rows += np.arange(len(rows))
    points = network.points.take(rows, axis=0)
    points[placed[place][~continues]] = _point_at(network.points, begins[~continues])
    points[placed[place + 1] - 1] = _point_at(network.points, ends)

    opens = ~continues[order]
    leading = order[opens]
    traced = sources[leading]
    ids = network.ids[traced]
    further = np.flatnonzero(np.diff(traced) == 0) + 1
    ids[further] = network.ids.max(initial=0) + 1 + np.arange(len(further))
    clipped = replace(
        network,
        points=points,
        offsets=np.append(placed[:-1][opens], placed[-1]),
        ids=ids,
        widths=network.widths[traced],
        intensities=network.intensities[traced],
        periods=network.periods[traced],
        in_sheet=network.in_sheet[traced],
        junctions=_kept_junctions(network.junctions, inside, spans, (np.cumsum(opens) - 1)[place], row_shifts),
    )
    return Clipped(clipped, network.ids[traced], ~(from_start & to_end)[leading])
