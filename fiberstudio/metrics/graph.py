"""The network as a graph: nodes at fiber ends and junctions, and an edge for each segment between two.

There is one geometry: a polyline starts and ends on its nodes, and an edge's length is that of its polyline.
"""

import numpy as np
import polars as pl

from fiberstudio.core.graph import Graph
from fiberstudio.core.network import FiberNetwork, gather_runs, offsets_from_counts
from fiberstudio.metrics.graph_stops import Stops, point_at, stops_of

EASING = 6.0
"""A fiber that passes a junction at some distance is eased onto it over this many times that distance."""
SHORTEST_EDGE = 0.05
"""In pixels. Nodes that a shorter edge would join are one node."""
_SAME_POINT = 0.01
"""In steps of a polyline: a point this near to a node is replaced by it."""
_BATCH_EDGES = 100_000


def fiber_graph(network: FiberNetwork, *, bond_crossings: bool = True, largest_cluster: bool = False) -> Graph:
    """Without `bond_crossings`, fibers pass each other with no node. `largest_cluster` keeps only the longest."""
    unit = network.frame.unit
    stops = stops_of(network, bond_crossings=bond_crossings)
    starts = np.flatnonzero(stops.fibers[1:] == stops.fibers[:-1])
    nodes, starts = _without_empty_edges(network, stops, starts)
    sources, targets, fibers = nodes[starts], nodes[starts + 1], stops.fibers[starts]
    points, offsets = _polylines(network, stops.positions[starts], stops.positions[starts + 1])
    _draw_to_nodes(points, offsets, stops.places[sources], stops.places[targets])
    lengths = _arc_lengths(points, offsets)
    clusters = _clusters(len(stops.places), sources, targets, lengths)
    if largest_cluster:
        kept = np.flatnonzero(clusters[sources] == 1)
        rows, offsets = gather_runs(offsets, kept)
        points, sources, targets, fibers, lengths = (
            points[rows],
            sources[kept],
            targets[kept],
            fibers[kept],
            lengths[kept],
        )

    degrees = np.bincount(np.concatenate([sources, targets]), minlength=len(stops.places))
    used, ids = np.flatnonzero(degrees), np.cumsum(degrees > 0)
    is_junction = used < len(network.junctions)
    is_crossing = np.isin(used, np.flatnonzero(network.junctions.is_crossing & bond_crossings))
    kinds = np.select([degrees[used] == 1, is_crossing, is_junction], [0, 1, 2], 3)
    z, y, x = stops.places[used].T
    node_table = {
        "node_id": ids[used],
        f"x_{unit}": x,
        f"y_{unit}": y,
        f"z_{unit}": z,
        "degree": degrees[used],
        "kind": pl.Series(["end", "crossing", "branch", "ring"]).gather(kinds),
        "junction_id": pl.Series(np.where(is_junction, used + 1, 0)).replace(0, None),
        "cluster_id": clusters[used],
    }
    edge_table = {
        "edge_id": np.arange(1, len(sources) + 1),
        "source": ids[sources],
        "target": ids[targets],
        "fiber_id": network.ids[fibers],
        f"length_{unit}": lengths,
        f"radius_{unit}": pl.Series(network.widths[fibers] / 2, nan_to_null=True),
        "cluster_id": clusters[sources],
        f"sarcomere_length_{unit}": pl.Series(network.periods[fibers], nan_to_null=True),
    }
    return Graph(pl.DataFrame(node_table), pl.DataFrame(edge_table), points, offsets, unit)


def _components(count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def _clusters(count: int, sources: np.ndarray, targets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each node's cluster, counted from 1 for the longest."""
    components = _components(count, sources, targets)
    totals = np.bincount(components[sources], lengths, count)
    return np.asarray(np.argsort(np.argsort(-totals, kind="stable"))[components] + 1)


def _without_empty_edges(network: FiberNetwork, stops: Stops, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each stop's node once coincident neighbours are one, and the stops at which an edge still starts."""
    shortest = SHORTEST_EDGE * network.frame.voxel[2]
    sources, targets = stops.nodes[starts], stops.nodes[starts + 1]
    touching = np.linalg.norm(stops.places[sources] - stops.places[targets], axis=1) < shortest
    components = _components(len(stops.places), sources[touching], targets[touching])
    nodes = np.unique(components, return_index=True)[1][components][stops.nodes]
    loops = np.flatnonzero(nodes[starts] == nodes[starts + 1])
    points, offsets = _polylines(network, stops.positions[starts[loops]], stops.positions[starts[loops] + 1])
    is_empty = (np.diff(offsets) < 4) | (_arc_lengths(points, offsets) < shortest)
    return nodes, np.delete(starts, loops[is_empty])


def _polylines(network: FiberNetwork, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces between fractional rows of the network's points, in the frame's unit."""
    before, after = np.floor(starts + _SAME_POINT).astype(np.int64), np.ceil(ends - _SAME_POINT).astype(np.int64)
    offsets = offsets_from_counts(np.maximum(after - before + 1, 2))
    taken = np.repeat(before - offsets[:-1], np.diff(offsets))
    taken += np.arange(len(taken))
    points = network.points.take(taken, axis=0, mode="clip")
    points *= np.array(network.frame.voxel, np.float32)
    points[offsets[:-1]], points[offsets[1:] - 1] = point_at(network, starts), point_at(network, ends)
    return points, offsets


def _draw_to_nodes(points: np.ndarray, offsets: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Fibers pass a junction's middle at a small distance. Easing them onto it adds no kink, and little length."""
    lengths, inner = _arc_lengths(points, offsets), np.diff(offsets) - 2
    for rows, inward, nodes in ((offsets[:-1], 1, starts), (offsets[1:] - 1, -1, ends)):
        pulls = nodes - points[rows]
        reach = np.minimum(EASING * np.linalg.norm(pulls, axis=1), lengths)
        edges = np.flatnonzero(reach > 0)
        previous, travelled, step = points[rows[edges]], np.zeros(len(edges)), 0
        points[rows] = nodes
        while len(edges):
            step += 1
            here = points[rows[edges] + inward * step]
            travelled += np.linalg.norm(here - previous, axis=1)
            going = (travelled < reach[edges]) & (step <= inner[edges])
            edges, previous, travelled = edges[going], here[going], travelled[going]
            points[rows[edges] + inward * step] += pulls[edges] * (1 - travelled / reach[edges])[:, None]


def _arc_lengths(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(offsets) - 1, np.float32)
    for first in range(0, len(lengths), _BATCH_EDGES):
        own = offsets[first : first + _BATCH_EDGES + 1]
        steps = np.append(np.linalg.norm(np.diff(points[own[0] : own[-1]], axis=0), axis=1), 0)
        steps[own[1:] - own[0] - 1] = 0
        lengths[first : first + _BATCH_EDGES] = np.add.reduceat(steps, own[:-1] - own[0], dtype=np.float64)
    return lengths
