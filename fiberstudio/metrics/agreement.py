"""How well a tracing or a mask agrees with the truth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork, offsets_from_counts

_MATCHED_SHARE = 0.75
_SAMPLES_PER_TOLERANCE = 4
_PAIRED_AT_ONCE = 200_000


class Scores(NamedTuple):
    """Where both sides are empty they agree, and all three are 1. Where one is, all three are 0."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, precision: float, recall: float) -> "Scores":
        both = precision + recall
        return cls(float(precision), float(recall), float(2 * precision * recall / both) if both else 0.0)


class PixelScores(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int
    precision: float
    recall: float
    dice: float
    iou: float
    mse: float


@dataclass(frozen=True)
class _Pieces:
    """Centerlines cut into short straight pieces, in x pixels."""

    middles: np.ndarray
    directions: np.ndarray
    lengths: np.ndarray
    fibers: np.ndarray

    def distances(self, points: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        """From each point to its piece."""
        away, directions, half = points - self.middles[pieces], self.directions[pieces], self.lengths[pieces] / 2
        along = np.einsum("ij,ij->i", away, directions).clip(-half, half)
        return np.linalg.norm(away - along[:, None] * directions, axis=1)


def _pieces(network: FiberNetwork, frame: Frame, tolerance: float) -> _Pieces:
    scale = np.array(frame.voxel) / frame.voxel[2]
    if frame.planar:
        scale[0] = 2 * tolerance  # out of reach of the next slice
    points, fibers = network.points * scale, network.point_fibers()
    starts = np.flatnonzero(fibers[1:] == fibers[:-1])
    steps = points[starts + 1] - points[starts]
    lengths = np.linalg.norm(steps, axis=1)
    counts = np.ceil(lengths * _SAMPLES_PER_TOLERANCE / tolerance).astype(np.int64)
    step = np.repeat(np.arange(len(starts)), counts)
    share = (np.arange(len(step)) - offsets_from_counts(counts)[step] + 0.5) / counts[step]
    middles = points[starts[step]] + share[:, None] * steps[step]
    return _Pieces(middles, steps[step] / lengths[step, None], lengths[step] / counts[step], fibers[starts[step]])


def _both_in_pieces(
    traced: FiberNetwork, truth: FiberNetwork, tolerance: float | None
) -> tuple[_Pieces, _Pieces, float]:
    tolerance = tolerance or (2.0 if truth.frame.planar else 4.0)
    return _pieces(traced, truth.frame, tolerance), _pieces(truth, truth.frame, tolerance), tolerance


def _scores_without_a_side(traced: _Pieces, truth: _Pieces) -> Scores | None:
    if len(traced.lengths) and len(truth.lengths):
        return None
    agree = float(len(traced.lengths) == len(truth.lengths))
    return Scores.of(agree, agree)


def _share_near(own: _Pieces, other: _Pieces, tolerance: float) -> float:
    gaps, nearest = KDTree(other.middles).query(own.middles, distance_upper_bound=1.2 * tolerance)
    found = np.flatnonzero(np.isfinite(gaps))
    near = found[other.distances(own.middles[found], nearest[found]) <= tolerance + 1e-6]
    return float(own.lengths[near].sum() / own.lengths.sum())


def centerline_scores(traced: FiberNetwork, truth: FiberNetwork, tolerance: float | None = None) -> Scores:
    """Precision is the share of traced length near the truth, and recall the reverse.

    `tolerance` is in x pixels of the truth's frame: by default 2, or 4 in 3D.
    """
    own, true, tolerance = _both_in_pieces(traced, truth, tolerance)
    return _scores_without_a_side(own, true) or Scores.of(
        _share_near(own, true, tolerance), _share_near(true, own, tolerance)
    )


def _covered(own: _Pieces, other: _Pieces, shape: tuple[int, int], tolerance: float) -> sparse.csr_array:
    """True at (i, j) where most of our fiber i lies near the other's fiber j."""
    tree, shares = KDTree(other.middles), own.lengths / np.bincount(own.fibers, own.lengths)[own.fibers]
    covered = sparse.csr_array(shape)
    for start in range(0, len(shares), _PAIRED_AT_ONCE):
        batch = KDTree(own.middles[start : start + _PAIRED_AT_ONCE])
        pairs = batch.sparse_distance_matrix(tree, 1.05 * tolerance, output_type="ndarray")
        ours, theirs = pairs["i"] + start, pairs["j"]
        near = other.distances(own.middles[ours], theirs) <= tolerance + 1e-6
        piece, fiber = np.divmod(np.unique(ours[near] * shape[1] + other.fibers[theirs[near]]), shape[1])
        covered += sparse.csr_array((shares[piece], (own.fibers[piece], fiber)), shape=shape)
    return covered >= _MATCHED_SHARE - 1e-9


def fiber_scores(traced: FiberNetwork, truth: FiberNetwork, tolerance: float | None = None) -> Scores:
    """Shares of whole fibers that match, one to one: 75% of each lies within `tolerance` of the other."""
    own, true, tolerance = _both_in_pieces(traced, truth, tolerance)
    if scores := _scores_without_a_side(own, true):
        return scores
    forward = _covered(own, true, (len(traced), len(truth)), tolerance)
    backward = _covered(true, own, (len(truth), len(traced)), tolerance)
    matches = np.count_nonzero(maximum_bipartite_matching(sparse.csr_array(forward * backward.T)) >= 0)
    return Scores.of(matches / len(traced), matches / len(truth))


def pixel_scores(mask: np.ndarray, truth: np.ndarray, threshold: float = 0.5) -> PixelScores:
    """Voxel by voxel. `mask` may hold probabilities: `mse` uses them as they are, the rest after `threshold`."""
    found, true = mask >= threshold, truth != 0
    tp = int(np.count_nonzero(found & true))
    fp, fn = int(np.count_nonzero(found)) - tp, int(np.count_nonzero(true)) - tp
    precision, recall, dice = Scores.of(tp / max(tp + fp, 1), tp / max(tp + fn, 1)) if tp + fp + fn else (1.0, 1.0, 1.0)
    mse = float(np.square(mask.clip(0, 1).astype(np.float32) - true).mean(dtype=np.float64))
    return PixelScores(tp, fp, fn, true.size - tp - fp - fn, precision, recall, dice, dice / (2 - dice), mse)
