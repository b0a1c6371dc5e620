"""Junctions after a few fibers changed: found anew around them, and kept everywhere else."""

from dataclasses import replace

import numpy as np

from fiberstudio.core.network import FiberNetwork, Junctions, gather_runs, offsets_from_counts
from fiberstudio.tracing.connect import connect, meeting_width

_CELL_WIDTHS = 8
"""The side of a cell, in fiber widths: several times the reach of a junction."""


def _grown(cells: np.ndarray) -> np.ndarray:
    padded, (rows, columns) = np.pad(cells, 1), cells.shape
    return np.any([padded[y : y + rows, x : x + columns] for y in range(3) for x in range(3)], axis=0)


def _carried(junctions: Junctions, chosen: np.ndarray, source: FiberNetwork, target: FiberNetwork) -> Junctions:
    """The chosen junctions of `source`, pointing at the fibers of the same ids in `target`."""
    rows, offsets = gather_runs(junctions.offsets, chosen)
    before, by_id = junctions.members[rows], np.argsort(target.ids)
    members = by_id[np.searchsorted(target.ids, source.ids[before], sorter=by_id)]
    member_points = junctions.member_points[rows] - source.offsets[before] + target.offsets[members]
    own = junctions.points[chosen], junctions.degrees[chosen], junctions.is_crossing[chosen]
    return Junctions(*own, offsets, members, member_points)


def _together(first: Junctions, second: Junctions) -> Junctions:
    names = ("points", "degrees", "is_crossing", "members", "member_points")
    arrays = {name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names}
    return Junctions(offsets=offsets_from_counts(np.r_[np.diff(first.offsets), np.diff(second.offsets)]), **arrays)


def reconnect(before: FiberNetwork, after: FiberNetwork, changed_ids: list[int]) -> FiberNetwork:
    """`after` with its junctions. Fibers meet within the typical width of `before`, whatever was deleted."""
    frame, old = before.frame, before.junctions
    width = meeting_width(before)
    per_voxel = (np.array(frame.voxel[1:]) / (_CELL_WIDTHS * width)).astype(np.float32)
    shape = (np.array(frame.shape[1:]) * per_voxel).astype(int) + 1

    def cells_of(points: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(
            (points[:, 1 + axis] * per_voxel[axis]).astype(np.int32).clip(0, shape[axis] - 1) for axis in (0, 1)
        )

    was_changed = np.isin(before.ids, changed_ids)
    on_changed = np.repeat(np.arange(len(old)), np.diff(old.offsets))[was_changed[old.members]]
    touched = np.zeros(shape, bool)
    for points in (before.take(was_changed).points, after.take(np.isin(after.ids, changed_ids)).points):
        touched[cells_of(points)] = True
    touched[cells_of(old.points[on_changed])] = True
    redone = _grown(touched)

    is_near = _grown(redone)[cells_of(after.points)]
    nearby = after.take(np.logical_or.reduceat(is_near, after.offsets[:-1]) if len(after) else is_near)
    nearby = connect(nearby, width)
    kept = _carried(old, ~redone[cells_of(old.points)], before, after)
    found = _carried(nearby.junctions, redone[cells_of(nearby.junctions.points)], nearby, after)
    return replace(after, junctions=_together(kept, found))
