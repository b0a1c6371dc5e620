"""Deciding which linked lines are fibers, and where they end."""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.tracing.lines import (
    STEP,
    STRENGTH,
    WIDTH,
    Lines,
    X,
    Y,
    Z,
    concatenate,
    cosine,
    distance,
    is_closed,
    line_lengths,
    neighbour,
)
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, in_chunks, index_points, near
from fiberstudio.tracing.rings import are_rings
from fiberstudio.tracing.settings import TraceSettings

END_LEVEL = 0.75
"""Of the threshold: a fiber that is accepted is followed down to this (hysteresis)."""
STEEP_DISCOUNT = 0.3
"""The threshold is this much lower along z: a slice shows such a fiber as a mere spot, and a model is less sure."""
LEAST_SURPLUS = 0.2
"""Strength above the threshold, summed along a fiber's best stretch, in shortest fibers."""
LANDING = 6.0
"""Pixels. A crest fades where it meets another, so an end that points at a fiber this near is taken up to it."""
TAIL_LEVEL = 0.85
"""Of the strength just inside an end: the ridge's blur carries it on beyond the fiber at less than this."""
LONGEST_TAIL = 0.8
"""Of a step."""
OVERLAP = 2.4
"""Pixels. A stretch this near a longer line is a double of it."""
TOUCH = 6.0
"""Pixels between an end and a line that it connects to."""
RUNG_LENGTHS = 1.5
"""A line up to this many shortest fibers long that only connects two others is a rung, or else a bridge."""
STUB_WIDTHS = 3.5
"""A level line that touches no other and is shorter than this many of its own widths is a body, not a fiber."""
BRIDGE_STRENGTH = 0.7
"""A model draws a faint rung wherever two fibers come close. A real bridge is at least this strong."""
BRIDGE_ANGLE = math.radians(45)
"""The least angle between a bridge and the lines that it connects."""
PARALLEL = math.cos(BRIDGE_ANGLE)


def prune(lines: Lines, settings: TraceSettings) -> Lines:
    """The linked lines that are fibers, without weak tails, rings, doubles, spurs and rungs, with their ends in place.

    A bridge between two fibers stays however short it is, since it changes what is connected.
    """
    level, shortest = settings.keep_level, settings.min_length
    lines = lines.keep_rows(_confident(*lines, level, settings.max_gap, LEAST_SURPLUS * shortest))
    if not (settings.planar or settings.from_mask):
        lines = lines.take(~are_rings(lines, settings.doubtful))
    lengths = line_lengths(*lines)
    is_bridge = _are_bridges(*lines, lines.owners(), lengths, index_points(lines.rows), max(shortest, TOUCH))
    bridges, lines = lines.take(is_bridge), lines.take(~is_bridge & (lengths >= shortest / 2))
    lines = concatenate([lines.keep_rows(_own_rows(lines, shortest)), bridges])
    _land_ends(
        *lines, lines.owners(), index_points(lines.rows), LANDING, not settings.from_mask, settings.steep_shortfall
    )
    lengths = line_lengths(*lines)
    kept = lengths >= shortest
    if settings.drops_stubs:
        kept &= ~_are_stubs(*lines, lines.owners(), lengths, index_points(lines.rows))
    kept[len(kept) - len(bridges.counts) :] = True
    return lines.take(kept)


def _own_rows(lines: Lines, min_length: float) -> np.ndarray:
    index, owners, lengths = index_points(lines.rows), lines.owners(), line_lengths(*lines)
    return in_chunks(
        lambda start, stop: _own_stretch(*lines, start, stop, owners, lengths, index, min_length), len(lengths)
    )


@compiled
def _are_bridges(
    rows: np.ndarray, offsets: np.ndarray, owners: np.ndarray, lengths: np.ndarray, index: Index, min_length: float
) -> np.ndarray:
    """Short, strong lines whose two ends meet two different fibers at a wide angle."""
    are_bridges, found = np.zeros(len(lengths), np.bool_), np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(len(lengths)):
        first, last = offsets[line], offsets[line + 1] - 1
        if lengths[line] > RUNG_LENGTHS * min_length or np.nanmean(rows[first : last + 1, STRENGTH]) < BRIDGE_STRENGTH:
            continue
        met = [-1, -1]
        for end, tip in enumerate((first, last)):
            nearest = math.inf
            for other in found[: near(index, rows[tip, Z], rows[tip, Y], rows[tip, X], TOUCH, found)]:
                is_across = cosine(rows, first, last, other, neighbour(offsets, owners, other)) < PARALLEL
                if (
                    is_across
                    and lengths[owners[other]] > RUNG_LENGTHS * min_length
                    and distance(rows, tip, other) < nearest
                ):
                    nearest, met[end] = distance(rows, tip, other), owners[other]
        are_bridges[line] = min(met) >= 0 and met[0] != met[1]
    return are_bridges


@compiled
def _are_stubs(
    rows: np.ndarray, offsets: np.ndarray, owners: np.ndarray, lengths: np.ndarray, index: Index
) -> np.ndarray:
    are_stubs, found = np.zeros(len(lengths), np.bool_), np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(len(lengths)):
        first, last = offsets[line], offsets[line + 1] - 1
        widths = rows[first : last + 1, WIDTH]
        if np.isnan(widths).all() or abs(rows[last, Z] - rows[first, Z]) > lengths[line] / 2:
            continue
        are_stubs[line] = lengths[line] < STUB_WIDTHS * np.nanmedian(widths)
        for tip in (first, last):
            are_stubs[line] = are_stubs[line] and math.isinf(
                _nearest_longer(rows, tip, TOUCH, owners, lengths, index, found)
            )
    return are_stubs


@compiled
def _confident(
    rows: np.ndarray, offsets: np.ndarray, flat_threshold: float, max_gap: float, least_surplus: float
) -> np.ndarray:
    """The stretches that are strong overall: weak tails go, and a long weak stretch splits a line."""
    kept = np.zeros(len(rows), np.bool_)
    for line in range(len(offsets) - 1):
        start, stop = offsets[line], offsets[line + 1]
        slope = min(abs(rows[stop - 1, Z] - rows[start, Z]) / (STEP * (stop - start)), 1.0)
        threshold = flat_threshold * (1 - STEEP_DISCOUNT * slope**2)
        level = END_LEVEL * threshold
        first = last = -1
        score = best = 0.0
        for row in range(offsets[line], offsets[line + 1] + 1):
            over = row == offsets[line + 1]
            if not over and not math.isnan(rows[row, STRENGTH]):
                score += (rows[row, STRENGTH] - level) * STEP
            if not over and score > best:
                first, last, best = row if first < 0 else first, row, score
            elif over or score <= 0 or score < best - 0.5 * level * max_gap:
                surplus = 0.0
                for inner in range(max(first, 0), last + 1):
                    if not math.isnan(rows[inner, STRENGTH]):
                        surplus = max(surplus + (rows[inner, STRENGTH] - threshold) * STEP, 0.0)
                    if surplus > least_surplus:
                        kept[first : last + 1] = True
                        break
                first = last = -1
                score = best = 0.0
    return kept


@uncounted
def _fading_tail(rows: np.ndarray, tip: int, inner: int) -> float:
    """How much of the last step lies where the crest has already fallen off."""
    before = tip + (1 if inner > tip else -1)
    level = TAIL_LEVEL * max(rows[before, STRENGTH], rows[inner, STRENGTH])
    share = (level - rows[tip, STRENGTH]) / max(rows[before, STRENGTH] - rows[tip, STRENGTH], 1e-3)
    return min(share, LONGEST_TAIL) * distance(rows, tip, before) if share > 0 and before != inner else 0.0


@compiled
def _land_ends(
    rows: np.ndarray, offsets: np.ndarray, owners: np.ndarray, index: Index, reach: float, trims: bool, shortfall: float
) -> None:
    """Move each end onto the fiber that it points at or, if there is none, back out of the ridge's own blur."""
    found = np.empty(MOST_NEIGHBOURS, np.int32)
    tips = np.empty((len(offsets) - 1, 2, 3), np.float32)
    for line in range(len(tips)):
        first, last = offsets[line], offsets[line + 1] - 1
        for end, (tip, inner) in enumerate(((first, min(first + 2, last)), (last, max(last - 2, first)))):
            span, nearest = distance(rows, tip, inner) + 1e-6, math.inf
            for other in found[: near(index, rows[tip, Z], rows[tip, Y], rows[tip, X], reach, found)]:
                ahead = 0.0
                for axis in range(3):
                    ahead += (rows[other, axis] - rows[tip, axis]) * (rows[tip, axis] - rows[inner, axis]) / span
                if owners[other] != line and distance(rows, tip, other) ** 2 - ahead**2 < OVERLAP**2 and ahead > -1:
                    nearest = min(nearest, ahead)
            steep = ((rows[tip, Z] - rows[inner, Z]) / span) ** 2
            free = shortfall * steep - _fading_tail(rows, tip, inner)
            onward = max(nearest - 1, 0.0) if nearest < reach else free * trims
            onward *= not is_closed(rows, offsets, line)
            for axis in range(3):
                tips[line, end, axis] = rows[tip, axis] + onward * (rows[tip, axis] - rows[inner, axis]) / span
    for line in range(len(tips)):
        for axis in range(3):
            rows[offsets[line], axis], rows[offsets[line + 1] - 1, axis] = tips[line, 0, axis], tips[line, 1, axis]


@uncounted
def _nearest_longer(
    rows: np.ndarray, row: int, radius: float, owners: np.ndarray, lengths: np.ndarray, index: Index, found: np.ndarray
) -> float:
    """The distance to the nearest point of a longer line, or infinity beyond `radius`."""
    nearest, line = math.inf, owners[row]
    for other in found[: near(index, rows[row, Z], rows[row, Y], rows[row, X], radius, found)]:
        if (lengths[owners[other]], owners[other]) > (lengths[line], line):
            nearest = min(nearest, distance(rows, row, other))
    return nearest


@compiled
def _own_stretch(
    rows: np.ndarray, offsets: np.ndarray, start: int, stop: int, owners: np.ndarray, lengths: np.ndarray,
    index: Index, min_length: float,
) -> np.ndarray:  # fmt: skip
    """Which rows of these lines stay: not rungs, and not ends that run on inside a longer line."""
    kept = np.zeros(offsets[stop] - offsets[start], np.bool_)
    found = np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(start, stop):
        first, last = offsets[line], offsets[line + 1] - 1
        if not is_closed(rows, offsets, line):
            while first < last and _nearest_longer(rows, first + 1, OVERLAP, owners, lengths, index, found) < math.inf:
                if _nearest_longer(rows, first, TOUCH / 2, owners, lengths, index, found) == math.inf:
                    break
                first += 1
            while first < last and _nearest_longer(rows, last - 1, OVERLAP, owners, lengths, index, found) < math.inf:
                if _nearest_longer(rows, last, TOUCH / 2, owners, lengths, index, found) == math.inf:
                    break
                last -= 1
        if (last - first) * STEP < RUNG_LENGTHS * min_length and (
            _nearest_longer(rows, first, TOUCH, owners, lengths, index, found) < math.inf
            and _nearest_longer(rows, last, TOUCH, owners, lengths, index, found) < math.inf
        ):
            continue
        kept[first - offsets[start] : last + 1 - offsets[start]] = True
    return kept
