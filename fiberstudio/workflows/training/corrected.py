"""The corrections made to a result, as strokes to learn from."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from fiberstudio.core.edits import Edit, PlacedEdit
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Tracing
from fiberstudio.project.annotations import Stroke
from fiberstudio.tracing.carry import place_edits
from fiberstudio.tracing.corrections import apply_edits, filled

_DELETED_RADIUS = 3.0
"""In model pixels: all of a ridge."""
_ON_LINE = 2.0


def correction_strokes(tracing: Tracing, edits: Sequence[Edit], lapsed: Sequence[PlacedEdit]) -> list[Stroke]:
    """A deleted fiber is no fiber; a drawn one and the bridge of a join are traces. A split teaches nothing.

    Corrections that no longer apply count too, since those are the ones that an earlier round has learned.
    """
    run, remaining = tracing.run, apply_edits(tracing, edits).network
    part = run.recipe.series, run.recipe.time, run.estimates.channel
    radius = _DELETED_RADIUS * run.estimates.shrink
    frame, sheets = remaining.frame, _Sheets(tracing.network)
    depth = 0 if frame.planar else round(run.estimates.merge_slices)  # A ridge reaches into the slices beside its own.
    # Where a deleted fiber crossed or met one that stays, there is a fiber.
    reach = np.array([0.5 if frame.planar else 1.5, *[1.5 * radius] * 2])
    staying, strokes = KDTree(remaining.points / reach), list[Stroke]()
    for edit in place_edits(tracing, edits, lapsed):
        if edit.part != part or edit.action == "split":
            continue
        lines = [np.array(line) for line in edit.lines]
        if edit.action == "join":
            ends = product(lines[0][[0, -1]], lines[1][[0, -1]])
            lines = [np.array(min(ends, key=lambda pair: float(np.linalg.norm(pair[0] - pair[1]))))]
        for points in map(filled, lines):
            if edit.action != "delete":  # One that was drawn and then deleted is gone.
                strokes += _by_slice(points, staying.query(points / reach)[0] <= 1)
                continue
            wide = max(radius, sheets.half_width(points))
            for moved in (points + np.array([dz, 0, 0]) for dz in range(-depth, depth + 1)):
                inside = (moved[:, 0] > -0.5) & (moved[:, 0] < frame.shape[0] - 0.5)
                is_clear = staying.query(moved / reach)[0] > 1
                strokes += _by_slice(moved, inside & is_clear, kind="background", radius=wide)
    return strokes


class _Sheets:
    """A line of a sheet stands for the muscle on both sides of it."""

    def __init__(self, network: FiberNetwork) -> None:
        lines = network.take(network.in_sheet)
        self._tree, self._widths = KDTree(lines.points), lines.widths[lines.point_fibers()] / network.frame.voxel[2]

    def half_width(self, points: np.ndarray) -> float:
        """In pixels, of the line with these points; 0 for a centerline."""
        distances, nearest = self._tree.query(points)
        on_line = nearest[distances <= _ON_LINE]
        return float(np.median(self._widths[on_line])) / 2 if 2 * len(on_line) > len(points) else 0.0


def _by_slice(points: np.ndarray, keep: np.ndarray, **style: object) -> Iterator[Stroke]:
    levels = points[:, 0].round().clip(0).astype(int)
    for z in np.unique(levels).tolist() if len(points) > 1 else ():
        whole = Stroke.model_validate({"z": z, "points": points[:, 1:].round(2).tolist(), **style})
        yield from whole.kept(points[:, 1:], keep & (levels == z))
