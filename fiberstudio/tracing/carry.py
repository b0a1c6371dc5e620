"""Carrying corrections over to a new tracing of the same image, by where they lie."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from fiberstudio.core.edits import Delete, Draw, Edit, Join, PlacedEdit, Point, Split
from fiberstudio.core.errors import InputError
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Tracing
from fiberstudio.tracing.corrections import Editor, filled

NEAREST_TOLERANCE = 2.0
"""In pixels: centerlines this close, or half a fiber width, are the same one."""
MOSTLY = 0.6
"""A fiber lies on a line if this share of it does."""
PARTLY = 0.25
"""Two lines follow each other if this share of the shorter does; lines that only cross stay below it."""
JOIN_REACH = 6
"""In tolerances: how far the gap between two fibers may have moved."""
_KEPT_POINTS = 4
"""Every so many points of a fiber are enough to tell where it lay."""
_WORDS = {"delete": "a deletion", "split": "a split", "join": "a join", "draw": "a drawn fiber"}
_NAMED = 3


class _Fibers:
    """A network while it is being corrected, searchable by place."""

    def __init__(self, network: FiberNetwork) -> None:
        self.network, self.editor = network, Editor(network)
        self._rows = dict(zip(network.ids.tolist(), range(len(network)), strict=True))
        starts, widths = network.offsets[:-1], network.widths[np.isfinite(network.widths)]
        self._lows, self._highs = (end.reduceat(network.points, starts) for end in (np.minimum, np.maximum))
        pixel = network.frame.voxel[2]
        tolerance = max(NEAREST_TOLERANCE, float(np.median(widths)) / pixel / 2 if len(widths) else 0)
        # In 3D a fiber may be found a slice higher or lower; in 2D another slice holds another fiber.
        slices = 0.5 if network.frame.planar else max(1.5, tolerance * pixel / network.frame.voxel[0])
        self.reach = np.array([slices, tolerance, tolerance])

    def points(self, fiber_id: int) -> np.ndarray | None:
        if fiber_id in self.editor.touched:
            fiber = self.editor.touched[fiber_id]
            return fiber.points if fiber else None
        return self.network.polyline(self._rows[fiber_id]) if fiber_id in self._rows else None

    def distances(self, points: np.ndarray, line: np.ndarray) -> np.ndarray:
        """From each point to the line, in tolerances."""
        return np.asarray(KDTree(line / self.reach).query(points / self.reach)[0])

    def share(self, points: np.ndarray, line: np.ndarray) -> float:
        return float(np.mean(self.distances(points, line) <= 1))

    def along(self, line: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The id and points of each fiber that follows the line for some way."""
        low, high = line.min(axis=0) - self.reach, line.max(axis=0) + self.reach
        boxed = self.network.ids[((self._highs >= low) & (self._lows <= high)).all(axis=1)]
        for fiber_id in dict.fromkeys([*boxed.tolist(), *self.editor.touched]):
            if (points := self.points(fiber_id)) is not None:
                points = filled(points)
                if max(self.share(points, line), self.share(line, points)) >= PARTLY:
                    yield fiber_id, points


def _part(tracing: Tracing) -> tuple[int, int, int]:
    return tracing.run.recipe.series, tracing.run.recipe.time, tracing.run.estimates.channel


def _point(place: np.ndarray) -> Point:
    z, y, x = (round(float(value), 2) for value in place)
    return z, y, x


def _gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The middle between the nearest ends."""
    ends = min(product(first[[0, -1]], second[[0, -1]]), key=lambda pair: float(np.linalg.norm(pair[0] - pair[1])))
    return np.asarray(np.mean(ends, axis=0))


def place_edits(tracing: Tracing, edits: Sequence[Edit], lapsed: Sequence[PlacedEdit] = ()) -> list[PlacedEdit]:
    """All corrections of a tracing, in the order in which they were made, with those that did not apply to it."""
    fibers, ranked = _Fibers(tracing.network), [(one.position - 0.5, one) for one in lapsed]
    for position, edit in enumerate(edits):
        if isinstance(edit, Draw):
            lines = [np.array(edit.points)]
        else:
            found = map(fibers.points, [edit.fiber] if isinstance(edit, Split) else edit.fibers)
            lines = [np.vstack([line[:-1:_KEPT_POINTS], line[-1]]) for line in found if line is not None]
        fibers.editor.apply(edit)
        if lines:
            middle = _gap(*lines) if isinstance(edit, Join) else lines[0][len(lines[0]) // 2]
            at = edit.at if isinstance(edit, Split) else _point(middle)
            points = tuple(tuple(map(_point, line)) for line in lines)
            ranked.append((position, PlacedEdit(action=edit.action, lines=points, at=at, part=_part(tracing))))
    return [placed for _, placed in sorted(ranked, key=lambda pair: pair[0])]


def carry_over(placed: Sequence[PlacedEdit], tracing: Tracing) -> tuple[list[Edit], list[PlacedEdit]]:
    """The corrections as edits of this tracing, and those that do not apply to it.

    One does not apply if its fibers are no longer found, or are now found as it would make them.
    """
    fibers, edits, lapsed = _Fibers(tracing.network), list[Edit](), []
    for one in placed:
        edit, rest = _as_edit(one, fibers) if one.part == _part(tracing) else (None, one)
        try:
            if edit:
                fibers.editor.apply(edit)
                edits.append(edit)
        except InputError:  # Such as a join across slices, in 2D.
            rest = one
        if rest:
            lapsed.append(rest.model_copy(update={"position": len(edits)}))
    return edits, lapsed


def _as_edit(one: PlacedEdit, fibers: _Fibers) -> tuple[Edit | None, PlacedEdit | None]:
    """What of the correction applies, and what does not."""
    lines, at = [filled(np.array(line)) for line in one.lines], np.array([one.at])
    if one.action == "delete":
        return _deletion(one, lines, fibers)
    edit: Edit | None = None
    followers = [dict(fibers.along(line)) for line in lines]
    if one.action == "draw":
        found = list(followers[0].values())
        if not found or fibers.share(lines[0], np.concatenate(found)) < MOSTLY:
            edit = Draw(points=one.lines[0])
    elif one.action == "split":
        through = {
            key: points
            for key, points in followers[0].items()
            if fibers.distances(at, points)[0] <= 1 and fibers.distances(at, points[[0, -1]])[0] > 1
        }
        if through:
            edit = Split(fiber=max(through, key=lambda key: fibers.share(lines[0], through[key])), at=one.at)
    elif all(followers):
        first, second = (_nearest(own, line, at, fibers) for own, line in zip(followers, lines, strict=True))
        gap = _gap(followers[0][first], followers[1][second])
        if first != second and fibers.distances(at, gap[None])[0] <= JOIN_REACH:
            edit = Join(fibers=(first, second))
    return edit, None if edit else one


def _nearest(followers: dict[int, np.ndarray], line: np.ndarray, at: np.ndarray, fibers: _Fibers) -> int:
    """The fiber that follows the line best on its half towards `at`."""
    distances = fibers.distances(line, at)
    half = line[distances <= np.median(distances)]
    return max(followers, key=lambda key: fibers.share(half, followers[key]))


def _deletion(one: PlacedEdit, lines: list[np.ndarray], fibers: _Fibers) -> tuple[Edit | None, PlacedEdit | None]:
    """Deleted fibers may now be found as one, so each fiber is held against all of them together."""
    everything, doomed, left = KDTree(np.concatenate(lines) / fibers.reach), set(), []
    for line, stored in zip(lines, one.lines, strict=True):
        shares = {key: np.mean(everything.query(points / fibers.reach)[0] <= 1) for key, points in fibers.along(line)}
        own = {key for key, share in shares.items() if share >= MOSTLY}
        doomed |= own
        left += [] if own else [stored]
    rest = one.model_copy(update={"lines": tuple(left), "at": left[0][len(left[0]) // 2]}) if left else None
    return Delete(fibers=tuple(sorted(doomed))) if doomed else None, rest


def describe_lapsed(lapsed: Sequence[PlacedEdit], *, is_stack: bool) -> str:
    places = [
        f"{_WORDS[one.action]} at x {one.at[2]:.0f}, y {one.at[1]:.0f}" + f", slice {one.at[0] + 1:.0f}" * is_stack
        for one in lapsed[:_NAMED]
    ]
    more = f"; and {len(lapsed) - _NAMED} more" * (len(lapsed) > _NAMED)
    count = "1 correction no longer applies" if len(lapsed) == 1 else f"{len(lapsed)} corrections no longer apply"
    return f"{count}: {'; '.join(places)}{more}. A later analysis that finds the fibers as before takes them up again."
