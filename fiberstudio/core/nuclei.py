"""Nuclei as flat arrays, and the corrections that a user makes to them."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from fiberstudio.core.network import gather_runs, offsets_from_counts

Point = tuple[float, float, float]

_NUMBER = r"\s*(\d+(?:\.\d+)?)\s*"
_EDIT = re.compile(rf"\s*(add|delete)\s{_NUMBER},{_NUMBER}(?:,{_NUMBER})?", re.IGNORECASE)


@dataclass(frozen=True)
class Nuclei:
    """Row i of every array is nucleus i.

    To draw them, take the outlines of `plane(z, shape)`, whose pixels measure `step`. A nucleus that was added by hand
    has no shape (NaN) and is painted as a disc of the typical size.
    """

    step: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Input voxels to a cell of `runs`. Cell (k, j, i) starts at voxel (k, j, i) x `step`, in the registered stack."""
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    """The `nucleus_id` of each, from 1. They survive regions and corrections."""
    centers: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(z, y, x) in the input's own voxel indices."""
    covariances: np.ndarray = field(default_factory=lambda: np.empty((0, 3, 3), np.float32))
    """Of the positions of its voxels, in input voxels squared."""
    voxel_counts: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """Its size in input voxels."""
    at_border: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    runs: np.ndarray = field(default_factory=lambda: np.empty((0, 4), np.int32))
    """Its cells are `runs[offsets[i]:offsets[i + 1]]`: each is z, y, the first x, and the x after the last."""
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def was_added(self) -> np.ndarray:
        return np.asarray(np.isnan(self.voxel_counts))

    def take(self, chosen: np.ndarray) -> "Nuclei":
        rows, offsets = gather_runs(self.offsets, chosen)
        own = (getattr(self, name)[chosen] for name in _OF_EACH)
        return Nuclei(self.step, *own, self.runs[rows], offsets)  # type: ignore[call-arg]

    def run_ids(self) -> np.ndarray:
        return np.repeat(self.ids, np.diff(self.offsets))

    def cell_shape(self, input_shape: tuple[int, int, int]) -> tuple[int, int, int]:
        z, y, x = (round(size / step) for size, step in zip(input_shape, self.step, strict=True))
        return z, y, x

    def plane(self, z: int | None, input_shape: tuple[int, int, int]) -> np.ndarray:
        """int32 (y, x) on the cells: the id of the nucleus in this input slice, or 0. With `None`, in any slice."""
        labels = np.zeros(self.cell_shape(input_shape)[1:], np.int32)
        rows = slice(None) if z is None else self.runs[:, 0] == int((z + 0.5) / self.step[0])
        runs, ids = self.runs[rows], self.run_ids()[rows]
        firsts, counts = runs[:, 1].astype(np.int64) * labels.shape[1] + runs[:, 2], runs[:, 3] - runs[:, 2]
        before = offsets_from_counts(counts)
        labels.ravel()[np.repeat(firsts - before[:-1], counts) + np.arange(before[-1])] = np.repeat(ids, counts)
        return labels


_OF_EACH = ("ids", "centers", "covariances", "voxel_counts", "at_border")


def joined(parts: list[Nuclei]) -> Nuclei:
    """They share one `step`."""
    own = (np.concatenate([getattr(part, name) for part in parts]) for name in (*_OF_EACH, "runs"))
    offsets = offsets_from_counts(np.concatenate([np.diff(part.offsets) for part in parts]))
    return replace(Nuclei(parts[0].step, *own), offsets=offsets)


def runs_of(cells: np.ndarray) -> np.ndarray:
    """From (n, 3) cells in the order of `np.argwhere`."""
    starts = np.flatnonzero(np.r_[True, (np.diff(cells, axis=0) != (0, 0, 1)).any(axis=1)])
    return np.column_stack([cells[starts], cells[starts, 2] + np.diff(starts, append=len(cells))]).astype(np.int32)


class NucleusEdit(NamedTuple):
    """A click. It names a place and no id, so it holds for a new analysis too."""

    action: Literal["add", "delete"]
    at: Point
    """(z, y, x) voxel indices."""


def read_edits(text: str | None) -> list[NucleusEdit]:
    """From the recipe's `nucleus_edits`, such as "delete 120,40,3; add 88,17,3": x, y and z as in nuclei.csv."""
    edits = []
    for part in filter(str.strip, (text or "").split(";")):
        if not (match := _EDIT.fullmatch(part)) or not math.isfinite(sum(map(float, match.groups("0")[1:]))):
            raise ValueError(f"{part.strip()[:40]!r} is neither 'add X,Y,Z' nor 'delete X,Y,Z'")
        x, y, z = map(float, match.groups("0")[1:])
        edits.append(NucleusEdit("add" if match[1].lower() == "add" else "delete", (z, y, x)))
    return edits


def with_edit(text: str | None, edit: NucleusEdit) -> str:
    """The recipe's `nucleus_edits` with one more. To delete a nucleus that is known by its id, give its center."""
    z, y, x = (max(value, 0.0) for value in edit.at)
    return "; ".join(filter(None, [text, f"{edit.action} {x:.1f},{y:.1f},{z:.1f}"]))
