"""Where along its fibers a network has nodes."""

from dataclasses import dataclass

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.metrics.steps import closed_fibers, spread


@dataclass(frozen=True)
class Stops:
    """The places at which fibers meet nodes, fiber by fiber and in order along each."""

    fibers: np.ndarray
    positions: np.ndarray
    """Fractional rows of the network's points."""
    nodes: np.ndarray
    places: np.ndarray
    """Of each node: (z, y, x) in the frame's unit. The junctions are the first nodes, and the free ends follow."""


def point_at(network: FiberNetwork, positions: np.ndarray) -> np.ndarray:
    """In the frame's unit, at fractional rows."""
    rows = positions.astype(np.int64)
    here, following = network.points[rows], network.points.take(rows + 1, axis=0, mode="clip")
    shares = (positions - rows).astype(np.float32)[:, None]
    return np.asarray((here + shares * (following - here)) * np.array(network.frame.voxel, np.float32))


def stops_of(network: FiberNetwork, *, bond_crossings: bool) -> Stops:
    junctions, firsts, lasts = network.junctions, network.offsets[:-1], network.offsets[1:] - 1
    centres = (junctions.points * np.array(network.frame.voxel, np.float32)).astype(np.float32)
    nodes, fibers, closed = spread(np.diff(junctions.offsets))[0], junctions.members, closed_fibers(network)
    positions = _nearest_positions(network, centres[nodes])
    to_first, to_last = positions - firsts[fibers], lasts[fibers] - positions
    nearer_tips = point_at(network, np.where(to_last < to_first, lasts[fibers], firsts[fibers]))
    to_tip = np.linalg.norm(nearer_tips - centres[nodes], axis=1)
    ends_here = _ends_at_junction(network, np.where(closed[fibers], np.inf, to_tip))
    kept = np.ones(len(nodes), bool) if bond_crossings else _without_crossings(network, ends_here)

    # What a fiber runs on past the junction that it ends on is no segment, so that tip gets no node.
    is_free = np.ones((2, len(network)), bool)
    ending = np.flatnonzero(ends_here | (np.minimum(to_first, to_last) == 0) & kept)
    is_free[(to_last < to_first)[ending].astype(int), fibers[ending]] = False
    # A ring starts and ends on one node.
    is_free[:, closed] = is_free[:, closed].all(axis=0)
    rings = np.flatnonzero(closed)
    ring_nodes = np.zeros(len(network), np.int64)
    ring_nodes[fibers[ending]] = nodes[ending]
    is_free[1, rings] = False
    tip_fibers = np.nonzero(is_free)[1]
    tips = np.stack([firsts, lasts])[is_free].astype(np.float64)
    tip_nodes = len(junctions) + np.arange(len(tips))
    ring_nodes[tip_fibers] = tip_nodes

    fibers = np.concatenate([fibers[kept], tip_fibers, rings, rings])
    positions = np.concatenate([positions[kept], tips, firsts[rings], lasts[rings]])
    nodes = np.concatenate([nodes[kept], tip_nodes, ring_nodes[rings], ring_nodes[rings]])
    order = np.argsort(positions, kind="stable")
    return Stops(fibers[order], positions[order], nodes[order], np.concatenate([centres, point_at(network, tips)]))


def _nearest_positions(network: FiberNetwork, centres: np.ndarray) -> np.ndarray:
    """For each member of a junction, where it passes closest: found by walking on from where it first came near."""
    junctions = network.junctions
    firsts, lasts = network.offsets[junctions.members], network.offsets[junctions.members + 1] - 1

    def foot(members: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start = point_at(network, steps)
        along, towards = point_at(network, steps + 1) - start, centres[members] - start
        shares = (np.sum(along * towards, axis=1) / np.maximum(np.sum(along**2, axis=1), 1e-20)).clip(0, 1)
        return steps + shares.astype(np.float64), np.linalg.norm(towards - shares[:, None] * along, axis=1)

    origins = np.minimum(junctions.member_points, lasts - 1)
    positions, distances = foot(np.arange(len(origins)), origins)
    for direction in 1, -1:
        members, steps = np.arange(len(origins)), origins
        while len(members):
            steps = steps + direction
            inside = (firsts[members] <= steps) & (steps < lasts[members])
            members, steps = members[inside], steps[inside]
            found, away = foot(members, steps)
            closer = away < distances[members]
            members, steps = members[closer], steps[closer]
            positions[members], distances[members] = found[closer], away[closer]
    return positions


def _ends_at_junction(network: FiberNetwork, to_tip: np.ndarray) -> np.ndarray:
    """A junction's degree tells how many of its members end there. They are the ones nearest to a tip."""
    junctions = network.junctions
    counts = np.diff(junctions.offsets)
    nodes, ranks = spread(counts)
    ends_here = np.empty(len(nodes), bool)
    ends_here[np.lexsort((to_tip, nodes))] = ranks < (2 * counts - junctions.degrees)[nodes]
    return np.asarray(ends_here & np.isfinite(to_tip))


def _without_crossings(network: FiberNetwork, ends_here: np.ndarray) -> np.ndarray:
    """The members that keep their node. A fiber that ends at a crossing stays on the first that passes."""
    junctions = network.junctions
    nodes, _ = spread(np.diff(junctions.offsets))
    passing = np.flatnonzero(~ends_here)
    carriers = np.zeros(len(nodes), bool)
    carriers[passing[np.unique(nodes[passing], return_index=True)[1]]] = True
    return np.asarray(~junctions.is_crossing[nodes] | ends_here | carriers & np.isin(nodes, nodes[ends_here]))
