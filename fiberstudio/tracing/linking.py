"""Chains joined into whole fibers, through junctions and across gaps, along the straightest way."""

import math
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.progress import Progress
from fiberstudio.tracing.lines import STEP, STRENGTH, Lines, X, Y, Z, distance, is_closed, subdivide
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, in_chunks, index_points, near
from fiberstudio.tracing.settings import TraceSettings

CONTACT = 3.6
"""Pixels. A chain that ends this near another cuts it there."""
CHOICES = 4
"""Partners kept for each end."""
MAX_TURN = math.radians(106)
"""Sharper ends are never joined."""
RELIABLE_POINTS = 5
"""A line with fewer has an uncertain direction."""
FEWEST_RING_POINTS = 7
SIDESTEP_SLOPE = 0.04
"""Further pixels aside that cost nothing more, for each pixel of a join's length."""
SUPPORT_REACH = 2.6
"""Pixels around a join in which a crest supports it."""
FULL_SUPPORT = 127
LONGEST_STEP = 1.6 * STEP
"""Points are added along a join that is longer."""

OUTWARD, POINT_COUNT, WINDING = 3, 6, 7
"""The columns of a table of ends, after z, y and x: a unit vector in three, its line's number of points (0 for a
ring, which has no end), and that line's mean turn in radians over three steps."""
COST, END, PARTNER = range(3)
"""The columns of a table of offers."""


class Round(NamedTuple):
    limit: float
    """The dearest join."""
    tip: int
    """Points left out at a joined end, where a line curls towards whatever it met."""


ROUNDS = Round(2.0, 1), Round(4.0, 0), Round(3.0, 3), Round(6.0, 1)
"""Sure joins come first, and give the doubtful ones longer lines to take their direction from. The third round passes
over curled tips. The last takes up what a crowd has left in pieces."""


class Costs(NamedTuple):
    """A join costs 1 for each of `turn` radians, `sidestep` pixels (both squared) and `dark` pixels."""

    turn: float = math.radians(18)
    sidestep: float = 2.0
    dark: float = 13.0
    length_per_point: float = 6.0
    """Longer lines may be joined from further apart."""
    reach: float = 36.0
    """The longest bridge where the map supports it, as along the stretch that two crossing fibers share."""
    tangent_points: int = 4
    support_width: float = 1.6
    sure_points: float = 8.0
    """A shorter line says less about where it goes on, and pays more for darkness."""
    across_support: float = 0.85
    """What a crest counts for where the bridge crosses it rather than follows it."""
    support_depth: float = 0.25
    """What a distance in depth counts for: a crest hides whatever passes a slice above or below it."""
    winding: float = 0.12
    """Radians, for ordinary lines. Those that wind more may turn more at a join, but say less about where they go."""


COSTS = Costs()


class _Evidence(NamedTuple):
    """Every crest that was found, weak ones too."""

    places: Index
    """Flattened by `Costs.support_depth`. Its rows are its own points' numbers."""
    supports: np.ndarray
    """(n, 3) int8: along the crest, and FULL_SUPPORT long where it is as strong as a fiber."""


def link(chains: Lines, settings: TraceSettings, progress: Progress) -> Lines:
    """Chains of crest points in, whole lines out. Ends are paired greedily, cheapest first, in a few rounds."""
    index = index_points(chains.rows[:, :3] * np.array([COSTS.support_depth, 1, 1], np.float32))
    supports = _supports(*chains, settings.keep_level)[index.rows]
    evidence = _Evidence(index._replace(rows=np.arange(len(supports), dtype=np.int32)), supports)
    # Where chains meet, the crest may have gone on into the wrong one: cut it, and pair all arms afresh.
    index = index_points(chains.rows)
    lines = chains.keep_rows(_away_from_contacts(chains.rows, chains.offsets, chains.owners(), index))
    del chains, index
    for done, (limit, tip) in enumerate(ROUNDS):
        progress.update(done / len(ROUNDS), "Joining fibers")
        partners = _pair_ends(lines, evidence, limit, tip, settings.max_gap)
        lines = Lines(*_join(lines.rows, lines.offsets, partners, tip))
        lines = Lines(*subdivide(lines.rows, lines.offsets, LONGEST_STEP)[:2])
    return lines


def join_ends(lines: Lines, settings: TraceSettings) -> Lines:
    """Only the surest joins, with no crests to support them."""
    nothing = _Evidence(index_points(np.empty((0, 3), np.float32)), np.empty((0, 3), np.int8))
    partners = _pair_ends(lines, nothing, *ROUNDS[0], settings.max_gap)
    return Lines(*subdivide(*_join(lines.rows, lines.offsets, partners, ROUNDS[0].tip), LONGEST_STEP)[:2])


def _pair_ends(lines: Lines, evidence: _Evidence, limit: float, tip: int, max_gap: float) -> np.ndarray:
    """For end 2i (the start of line i) and end 2i + 1, the end that it is joined to, or -1."""
    ends = _describe_ends(lines.rows, lines.offsets, tip, COSTS.tangent_points)
    costs = COSTS._replace(
        reach=max(COSTS.reach, max_gap + 2 * STEP), dark=COSTS.dark * max(max_gap / TraceSettings.max_gap, 1)
    )
    index = index_points(ends, costs.reach / 2)
    offers = in_chunks(
        lambda start, stop: _offers(ends, start, stop, index, evidence, limit, max_gap, costs), len(ends)
    )
    return _take_cheapest(offers[np.argsort(offers[:, COST], kind="stable")], len(ends))


@compiled
def _supports(rows: np.ndarray, offsets: np.ndarray, threshold: float) -> np.ndarray:
    supports = np.empty((len(rows), 3), np.int8)
    for line in range(len(offsets) - 1):
        for row in range(offsets[line], offsets[line + 1]):
            before, after = max(row - 1, offsets[line]), min(row + 1, offsets[line + 1] - 1)
            scale = FULL_SUPPORT * min(rows[row, STRENGTH] / threshold, 1.0) / (distance(rows, before, after) + 1e-6)
            for axis in range(3):
                supports[row, axis] = int((rows[after, axis] - rows[before, axis]) * scale)
    return supports


@compiled
def _away_from_contacts(rows: np.ndarray, offsets: np.ndarray, owners: np.ndarray, index: Index) -> np.ndarray:
    kept = np.ones(len(rows), np.bool_)
    found = np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(len(offsets) - 1):
        if offsets[line + 1] - offsets[line] < 4:
            continue
        for tip, inward in ((offsets[line], 1), (offsets[line + 1] - 1, -1)):
            z, y, x = (
                rows[tip, Z],
                1.5 * rows[tip, Y] - 0.5 * rows[tip + inward, Y],
                1.5 * rows[tip, X] - 0.5 * rows[tip + inward, X],
            )
            best, nearest = -1, math.inf
            for row in found[: near(index, z, y, x, CONTACT, found)]:
                away = (rows[row, Z] - z) ** 2 + (rows[row, Y] - y) ** 2 + (rows[row, X] - x) ** 2
                if owners[row] != line and away < nearest:
                    best, nearest = row, away
            if best >= 0 and offsets[owners[best]] + 2 <= best < offsets[owners[best] + 1] - 2:
                kept[best] = False
    return kept


@compiled
def _tip_points(count: int, most: int) -> int:
    return min(most, (count - 1) // 4)


@compiled
def _describe_ends(rows: np.ndarray, offsets: np.ndarray, tip: int, tangent_points: int) -> np.ndarray:
    """The table of ends. Each lies where a join would start."""
    ends = np.zeros((2 * (len(offsets) - 1), WINDING + 1), np.float32)
    for end in range(len(ends)):
        line, inward = end // 2, 1 - 2 * (end % 2)
        count = offsets[line + 1] - offsets[line]
        anchor = (offsets[line] if inward > 0 else offsets[line + 1] - 1) + inward * _tip_points(count, tip)
        inner = anchor + inward * min(tangent_points, count - 1 - _tip_points(count, tip))
        span = distance(rows, anchor, inner) + 1e-9
        for axis in range(3):
            ends[end, axis] = rows[anchor, axis]
            ends[end, OUTWARD + axis] = (rows[anchor, axis] - rows[inner, axis]) / span
        ends[end, POINT_COUNT] = 0 if is_closed(rows, offsets, line) else count
        ends[end, WINDING] = _winding(rows, offsets[line], offsets[line + 1]) if inward > 0 else ends[end - 1, WINDING]
    return ends


@uncounted
def _winding(rows: np.ndarray, start: int, stop: int) -> float:
    """The mean turn in the plane from three steps to the next three. A line too short to tell gets a middling one."""
    turns, count = 0.2, 1
    for row in range(start + 3, stop - 3, 3):
        ay, ax = rows[row, Y] - rows[row - 3, Y], rows[row, X] - rows[row - 3, X]
        by, bx = rows[row + 3, Y] - rows[row, Y], rows[row + 3, X] - rows[row, X]
        turns, count = turns + abs(math.atan2(ax * by - ay * bx, ax * bx + ay * by)), count + 1
    return turns / count


@uncounted
def _relative_winding(ends: np.ndarray, a: int, b: int, costs: Costs) -> float:
    return max((ends[a, WINDING] + ends[b, WINDING]) / (2 * costs.winding), 0.5)


@uncounted
def _shape_cost(ends: np.ndarray, a: int, b: int, costs: Costs) -> float:
    """How far the join is from a straight line or, less dearly, from an arc."""
    tz, ty, tx = (
        ends[a, OUTWARD + Z] - ends[b, OUTWARD + Z],
        ends[a, OUTWARD + Y] - ends[b, OUTWARD + Y],
        ends[a, OUTWARD + X] - ends[b, OUTWARD + X],
    )
    norm = math.sqrt(tz * tz + ty * ty + tx * tx)
    dz, dy, dx = ends[b, Z] - ends[a, Z], ends[b, Y] - ends[a, Y], ends[b, X] - ends[a, X]
    ahead = (dz * tz + dy * ty + dx * tx) / (norm + 1e-9)
    turn = 2 * math.acos(min(norm / 2, 1.0))
    if turn > MAX_TURN or ahead <= 0:
        return math.inf
    aside2 = max(dz * dz + dy * dy + dx * dx - ahead * ahead, 0.0)
    shorter = min(ends[a, POINT_COUNT], ends[b, POINT_COUNT])
    direction_uncertainty = max(0.0, RELIABLE_POINTS - shorter) / 3
    winding = max(_relative_winding(ends, a, b, costs), 1.0)
    turning = (turn / (costs.turn * (1 + direction_uncertainty / 2))) ** 2 / winding + (winding - 1) / 2
    stepping_aside = aside2 / (costs.sidestep + SIDESTEP_SLOPE * ahead) ** 2
    reaching = ahead / (costs.length_per_point * (2 + min(shorter, 2 * RELIABLE_POINTS)))
    return turning + stepping_aside + direction_uncertainty + reaching


@uncounted
def _darkness(ends: np.ndarray, a: int, b: int, evidence: _Evidence, costs: Costs, found: np.ndarray) -> float:
    """The length of the join that no crest supports."""
    length = distance(ends, a, b)
    samples = int(length / STEP) + 1
    dark = 0.0
    for sample in range(samples):
        share = (sample + 0.5) / samples
        z = (ends[a, Z] + share * (ends[b, Z] - ends[a, Z])) * costs.support_depth
        y = ends[a, Y] + share * (ends[b, Y] - ends[a, Y])
        x = ends[a, X] + share * (ends[b, X] - ends[a, X])
        best = 0.0
        for row in found[: near(evidence.places, z, y, x, SUPPORT_REACH, found)]:
            along = strength2 = ahead = away2 = 0.0
            for axis in range(3):
                part, course = evidence.supports[row, axis] / FULL_SUPPORT, (ends[b, axis] - ends[a, axis]) / length
                off = evidence.places.points[row, axis] - (z, y, x)[axis]
                along, strength2 = along + part * course, strength2 + part * part
                ahead, away2 = ahead + off * course, away2 + off * off
            strength = math.sqrt(strength2) + 1e-9
            closeness = min(1.5 - (away2 - ahead * ahead) / costs.support_width**2, 1.0)
            best = max(best, strength * max(costs.across_support, (along / strength) ** 4) * closeness)
        dark += (1 - best) * length / samples
    return dark


@compiled
def _offers(
    ends: np.ndarray, start: int, stop: int, index: Index, evidence: _Evidence,
    limit: float, max_gap: float, costs: Costs,
) -> np.ndarray:  # fmt: skip
    """The cheapest joins that each of these ends could make."""
    offers, count = np.empty((CHOICES * (stop - start), 3)), 0
    others, found = np.empty(MOST_NEIGHBOURS, np.int32), np.empty(MOST_NEIGHBOURS, np.int32)
    for a in range(start, stop):
        if ends[a, POINT_COUNT] == 0:
            continue
        first, half = count, costs.reach / 2 - 1
        z, y, x = (
            ends[a, Z] + half * ends[a, OUTWARD + Z],
            ends[a, Y] + half * ends[a, OUTWARD + Y],
            ends[a, X] + half * ends[a, OUTWARD + X],
        )
        for b in others[: near(index, z, y, x, half + 4, others)]:
            if b <= a or ends[b, POINT_COUNT] == 0 or (b // 2 == a // 2 and ends[a, POINT_COUNT] < FEWEST_RING_POINTS):
                continue
            cost = _shape_cost(ends, a, b, costs)
            if cost > limit:
                continue
            dark = _darkness(ends, a, b, evidence, costs, found)
            doubt = math.sqrt(max(costs.sure_points / min(ends[a, POINT_COUNT], ends[b, POINT_COUNT]), 1.0))
            cost += dark / costs.dark * doubt * _relative_winding(ends, a, b, costs) ** 1.5
            if cost > limit or dark > max_gap:
                continue
            place = count if count < first + CHOICES else first + offers[first:count, COST].argmax()
            if place == count or cost < offers[place, COST]:
                offers[place, COST], offers[place, END], offers[place, PARTNER] = cost, a, b
                count += int(place == count)
    return offers[:count].copy()


@compiled
def _take_cheapest(offers: np.ndarray, ends: int) -> np.ndarray:
    partners = np.full(ends, -1, np.int64)
    for offer in range(len(offers)):
        a, b = int(offers[offer, END]), int(offers[offer, PARTNER])
        if partners[a] < 0 and partners[b] < 0:
            partners[a], partners[b] = b, a
    return partners


@compiled
def _join(rows: np.ndarray, offsets: np.ndarray, partners: np.ndarray, most_tip: int) -> tuple[np.ndarray, np.ndarray]:
    lines = len(offsets) - 1
    out, starts = np.empty((len(rows) + lines, rows.shape[1]), np.float32), np.zeros(lines + 1, np.int64)
    done = np.zeros(lines, np.bool_)
    count = filled = 0
    for rings in (False, True):
        for first in range(2 * lines):
            if done[first // 2] or (not rings and partners[first] >= 0):
                continue
            entry = first
            while entry >= 0 and not done[entry // 2]:
                line = entry // 2
                done[line] = True
                size = offsets[line + 1] - offsets[line]
                tip = _tip_points(size, most_tip)
                for point in range(tip * (partners[entry] >= 0), size - tip * (partners[entry ^ 1] >= 0)):
                    row = offsets[line + 1] - 1 - point if entry % 2 else offsets[line] + point
                    for column in range(rows.shape[1]):
                        out[filled, column] = rows[row, column]
                    filled += 1
                entry = partners[entry ^ 1]
            if rings:
                for column in range(rows.shape[1]):
                    out[filled, column] = out[starts[count], column]
                filled += 1
            count += 1
            starts[count] = filled
    return out[:filled], starts[: count + 1]
