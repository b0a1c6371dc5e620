"""The network as a graph: nodes at fiber ends and junctions, and an edge for each segment between two."""

import numpy as np
import polars as pl

from fiberstudio.core.graph import Graph
from fiberstudio.core.network import FiberNetwork, offsets_from_counts
from fiberstudio.metrics.steps import Steps, closed_fibers, map_steps, spread

_EASED_STEPS = 6


def _stops(network: FiberNetwork) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the fibers meet nodes, in order: rows of the points and their nodes; then the row of each free end.

    The junctions are the first nodes, and the free ends follow.
    """
    junctions, firsts, lasts = network.junctions, network.offsets[:-1], network.offsets[1:] - 1
    closed = closed_fibers(network)
    rows, (nodes, _) = junctions.member_points, spread(np.diff(junctions.offsets))
    # A ring's last point is its first.
    rows = np.where(closed[junctions.members] & (rows == lasts[junctions.members]), firsts[junctions.members], rows)
    ends = np.sort(np.concatenate([firsts, lasts[~closed]]))
    ends = ends[~np.isin(ends, rows, kind="table")]
    rows, nodes = np.concatenate([rows, ends]), np.concatenate([nodes, len(junctions) + np.arange(len(ends))])
    order = np.argsort(rows, kind="stable")
    rows, nodes = rows[order], nodes[order]
    fresh = np.append(True, (np.diff(rows) != 0) | (np.diff(nodes) != 0))[: len(rows)]
    rows, nodes = rows[fresh], nodes[fresh]
    at = np.searchsorted(rows, lasts[closed])
    return np.insert(rows, at, lasts[closed]), np.insert(nodes, at, nodes[np.searchsorted(rows, firsts[closed])]), ends


def _distances(network: FiberNetwork, rows: np.ndarray) -> np.ndarray:
    """A length that runs along each fiber, at these sorted rows."""

    def distances(steps: Steps) -> np.ndarray:
        first, last = np.searchsorted(rows, [steps.rows.start, steps.rows.stop])
        return np.append(0, np.cumsum(steps.lengths, dtype=np.float64))[rows[first:last] - steps.rows.start]

    return np.concatenate(list(map_steps(distances, network)))


def _draw_to_nodes(points: np.ndarray, offsets: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Fibers pass a junction's middle at a small distance. Easing them onto it adds no kink, and little length."""
    reach = np.minimum(np.diff(offsets) - 1, _EASED_STEPS)
    for rows, inward, nodes in ((offsets[:-1], 1, starts), (offsets[1:] - 1, -1, ends)):
        pulls = nodes - points[rows]
        points[rows] = nodes
        pulled = np.flatnonzero(pulls.any(axis=1))
        for step in range(1, _EASED_STEPS):
            pulled = pulled[reach[pulled] > step]
            points[rows[pulled] + inward * step] += pulls[pulled] * (1 - step / reach[pulled, None])


def fiber_graph(network: FiberNetwork) -> Graph:
    """Edge lengths are measured along the fibers, so they add up to the total length."""
    frame, junctions, unit = network.frame, network.junctions, network.frame.unit
    rows, stops, ends = _stops(network)
    fibers = np.searchsorted(network.offsets, rows, side="right") - 1
    edges = np.flatnonzero(fibers[1:] == fibers[:-1])
    sources, targets, fibers = stops[edges], stops[edges + 1], fibers[edges]
    voxel = np.array(frame.voxel, np.float32)
    places = np.concatenate([junctions.points, network.points[ends]]).astype(np.float32) * voxel

    offsets = offsets_from_counts(np.maximum(rows[edges + 1] - rows[edges] + 1, 2))
    taken = np.repeat(rows[edges] - offsets[:-1], np.diff(offsets))
    taken += np.arange(len(taken))
    points = network.points.take(taken, axis=0, mode="clip")
    points *= voxel
    _draw_to_nodes(points, offsets, places[sources], places[targets])

    degrees = np.bincount(np.concatenate([sources, targets]), minlength=len(places))
    kinds = np.concatenate([junctions.is_crossing, np.where(degrees[len(junctions) :] == 1, 2, 3)])
    z, y, x = places.T
    nodes = {
        "node_id": np.arange(1, len(places) + 1),
        f"x_{unit}": x,
        f"y_{unit}": y,
        f"z_{unit}": z,
        "degree": degrees,
        "kind": pl.Series(["branch", "crossing", "end", "ring"]).gather(kinds),
    }
    segments = {
        "edge_id": np.arange(1, len(edges) + 1),
        "source": sources + 1,
        "target": targets + 1,
        "fiber_id": network.ids[fibers],
        f"length_{unit}": np.diff(_distances(network, rows))[edges].astype(np.float32),
        f"radius_{unit}": pl.Series(network.widths[fibers] / 2, nan_to_null=True),
    }
    return Graph(pl.DataFrame(nodes), pl.DataFrame(segments), points, offsets, unit)
