"""Junctions, from the geometry of finished fibers: where one ends on another, and where two cross."""

import math
from dataclasses import replace

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.network import FiberNetwork, Junctions, offsets_from_counts
from fiberstudio.tracing.lines import Lines, X, Y, Z, cosine, distance, is_closed, subdivide
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, in_chunks, index_points, near
from fiberstudio.tracing.settings import APART

NARROWEST = 4.0
"""Pixels. Fibers meet within one typical width, but no microscope tells less than this apart."""
END_REACH = 1.25
"""In widths: a fiber that stops this near another, before or beyond it, ends on it."""
DEPTH_RESOLUTION = 0.7
"""In slices: fibers that are closer in depth meet, however coarse the z step."""
SIDE_BY_SIDE = math.cos(math.radians(35))
"""A line of a sheet does not meet a fiber that runs within this angle of it."""
LONGEST_STEP = 1.25
"""In widths."""
STEEP = math.sin(math.radians(53))
STEEP_REACH = 0.7
"""Seen from above, a steep fiber crosses nothing, so it meets what comes within this many widths."""
SHORTEST_LOOP = 5.0
"""In widths: a fiber meets itself only after this much of its length."""


def meeting_width(network: FiberNetwork) -> float:
    """The distance within which fibers meet, in the frame's unit."""
    known = network.widths[np.isfinite(network.widths) & ~network.in_sheet]
    return max(float(np.median(known)) if len(known) else 0.0, NARROWEST * max(network.frame.voxel[1:]))


def connect(network: FiberNetwork, width: float | None = None) -> FiberNetwork:
    """The same fibers with their junctions. `width` stands in for their own `meeting_width`."""
    frame = network.frame
    width = width or meeting_width(network)
    # In these units the width is 1.
    scale = np.array(frame.voxel, np.float32) / np.float32(width)
    scale[Z] = APART if frame.planar else min(scale[Z], 1 / DEPTH_RESOLUTION)
    points, offsets, sources = subdivide(frame.registered(network.points) * scale, network.offsets, LONGEST_STEP)
    owners, index = Lines(points, offsets).owners(), index_points(points, 5.0)
    arcs = _arcs(points, offsets)
    contacts = in_chunks(
        lambda start, stop: _contacts(points, offsets, start, stop, owners, arcs, index, network.in_sheet), len(network)
    )
    if not len(contacts):
        return replace(network, junctions=Junctions())

    places = contacts[:, :3].astype(np.float32)
    groups = np.unique(_group(places, index_points(places, 2.0)), return_inverse=True)[1]
    sizes = np.bincount(groups)
    centres = np.column_stack([np.bincount(groups, contacts[:, axis]) / sizes for axis in range(3)])

    # A fiber is a member once for each time that it comes by.
    junction, row = np.divmod(np.unique(groups[:, None] * len(points) + contacts[:, 3:].astype(np.int64)), len(points))
    again = (np.diff(junction) == 0) & (np.diff(owners[row]) == 0) & (np.diff(arcs[row]) < SHORTEST_LOOP)
    visits = np.flatnonzero(np.concatenate([[True], ~again]))
    arms = _arms(
        points, offsets, owners, arcs, row[visits], row[np.append(visits[1:], len(row)) - 1], centres[junction[visits]]
    )
    junction, row = junction[visits], row[visits]
    degrees = np.bincount(junction, arms).astype(np.int32)
    real = degrees >= 3
    row = row[real[junction]]
    places = (centres[real] / scale).astype(np.float32)
    junctions = Junctions(
        points=places + frame.shifts_at(places[:, 0]) if frame.shifts else places,
        degrees=degrees[real],
        is_crossing=np.bincount(junction, arms == 2)[real] >= 2,
        offsets=offsets_from_counts(np.bincount(junction)[real]),
        members=owners[row].astype(np.int64),
        member_points=sources[row].astype(np.int64),
    )
    return replace(network, junctions=junctions)


@compiled
def _arcs(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each point, the length from its fiber's start."""
    arcs = np.zeros(len(points), np.float32)
    for fiber in range(len(offsets) - 1):
        for row in range(offsets[fiber] + 1, offsets[fiber + 1]):
            arcs[row] = arcs[row - 1] + distance(points, row - 1, row)
    return arcs


@uncounted
def _foot(points: np.ndarray, row: int, segment: int) -> tuple[float, float]:
    """How far along the segment that starts at row `segment` its nearest point to `row` is, and how far away."""
    ahead = length2 = away2 = 0.0
    for axis in range(3):
        step = points[segment + 1, axis] - points[segment, axis]
        ahead, length2 = ahead + step * (points[row, axis] - points[segment, axis]), length2 + step * step
    share = min(max(ahead / (length2 + 1e-12), 0.0), 1.0)
    for axis in range(3):
        step = points[segment + 1, axis] - points[segment, axis]
        away2 += (points[segment, axis] + share * step - points[row, axis]) ** 2
    return share, math.sqrt(away2)


@uncounted
def _crossing(points: np.ndarray, a: int, b: int) -> float:
    """How far along segment `b` it crosses segment `a`, seen from above and within a width in depth; else -1."""
    ay, ax = float(points[a + 1, Y] - points[a, Y]), float(points[a + 1, X] - points[a, X])
    by, bx = float(points[b + 1, Y] - points[b, Y]), float(points[b + 1, X] - points[b, X])
    dy, dx = float(points[b, Y] - points[a, Y]), float(points[b, X] - points[a, X])
    area = ax * by - ay * bx
    on_a, on_b = (dx * by - dy * bx) / area, (dx * ay - dy * ax) / area
    if not (-1e-4 <= on_a <= 1.0001 and -1e-4 <= on_b <= 1.0001):
        return -1.0
    depth = points[a, Z] + on_a * (points[a + 1, Z] - points[a, Z]) - points[b, Z]
    return max(on_b, 0.0) if abs(depth - on_b * (points[b + 1, Z] - points[b, Z])) <= 1 else -1.0


@uncounted
def _lie_side_by_side(points: np.ndarray, a: int, b: int) -> bool:
    return cosine(points, a, a + 1, b, b + 1) > SIDE_BY_SIDE


@compiled
def _contacts(
    points: np.ndarray, offsets: np.ndarray, start: int, stop: int, owners: np.ndarray, arcs: np.ndarray, index: Index,
    in_sheet: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Rows of z, y, x and the nearest row of each of the two fibers."""
    contacts = [(0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    found = np.empty(MOST_NEIGHBOURS, np.int32)
    for fiber in range(start, stop):
        first, last = offsets[fiber], offsets[fiber + 1] - 1
        ring = is_closed(points, offsets, fiber)
        for row in range(first, last + 1):
            # A line of a sheet ends where its neighbours leave it no room, which the image does not show.
            is_end = not (ring or in_sheet[fiber]) and row in (first, last)
            steep = row < last and abs(points[row + 1, Z] - points[row, Z]) > STEEP * distance(points, row, row + 1)
            nearest, touched, touched_share = END_REACH if is_end else STEEP_REACH * steep, -1, 0.0
            z, y, x = points[row, Z], points[row, Y], points[row, X]
            for other in found[: near(index, z, y, x, 2 * LONGEST_STEP, found)]:
                apart = abs(arcs[other] - arcs[row])
                if other == offsets[owners[other] + 1] - 1 or (
                    owners[other] == fiber and min(apart, arcs[last] - apart if ring else apart) < SHORTEST_LOOP
                ):
                    continue
                if (in_sheet[fiber] or in_sheet[owners[other]]) and _lie_side_by_side(
                    points, min(row, last - 1), other
                ):
                    continue
                share = _crossing(points, row, other) if row < last and other > row else -1.0
                if share >= 0:
                    contacts.append(_contact(points, row, other, share))
                if is_end or steep:
                    share, away = _foot(points, row, other)
                    if away < nearest:
                        nearest, touched, touched_share = away, other, share
            if touched >= 0:
                contacts.append(_contact(points, row, touched, touched_share))
    table = np.empty((len(contacts), 5))
    for number, contact in enumerate(contacts):
        for column in range(5):
            table[number, column] = contact[column]
    return table


@uncounted
def _contact(points: np.ndarray, row: int, segment: int, share: float) -> tuple[float, float, float, float, float]:
    z = points[segment, Z] + share * (points[segment + 1, Z] - points[segment, Z])
    y = points[segment, Y] + share * (points[segment + 1, Y] - points[segment, Y])
    x = points[segment, X] + share * (points[segment + 1, X] - points[segment, X])
    return z, y, x, float(row), float(segment + int(share > 0.5))


@compiled
def _group(places: np.ndarray, index: Index) -> np.ndarray:
    """Contacts near a group's first are one junction. Groups do not chain, so a dense mesh keeps its junctions."""
    groups = np.full(len(places), -1, np.int64)
    found = np.empty(MOST_NEIGHBOURS, np.int32)
    for place in range(len(places)):
        if groups[place] < 0:
            groups[place] = place
            for other in found[: near(index, places[place, Z], places[place, Y], places[place, X], END_REACH, found)]:
                if groups[other] < 0:
                    groups[other] = place
    return groups


@compiled
def _arms(
    points: np.ndarray,
    offsets: np.ndarray,
    owners: np.ndarray,
    arcs: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    centres: np.ndarray,
) -> np.ndarray:
    """For each visit of rows `first` to `last`: 2 if the fiber goes on both ways, else 1."""
    arms = np.full(len(first), 2, np.int64)
    for visit in range(len(first)):
        fiber = owners[first[visit]]
        for tip, row in ((offsets[fiber], first[visit]), (offsets[fiber + 1] - 1, last[visit])):
            away2 = 0.0
            for axis in range(3):
                away2 += (points[tip, axis] - centres[visit, axis]) ** 2
            if (tip == row or (abs(arcs[tip] - arcs[row]) < SHORTEST_LOOP and away2 <= END_REACH**2)) and not is_closed(
                points, offsets, fiber
            ):
                arms[visit] = 1
    return arms
