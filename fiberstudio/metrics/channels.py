"""The measures that come from other channels than the traced one: intensities, and sarcomeres."""

import math
import re
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.result import Result
from fiberstudio.core.sarcomeres import Sarcomeres, concatenated
from fiberstudio.metrics.summary import rounded
from fiberstudio.metrics.tables import tidy

AnyResult = TypeVar("AnyResult", bound=Result)

REACH = 0.6
"""In sarcomere lengths: the lines of a sheet lie one apart, so each place in it is this near to one."""
MOST_TURN = math.radians(35)
"""A fiber that crosses a sarcomere at more than this is not its fiber."""
_CANDIDATES = 12


def summary_columns(channels: dict[int, str]) -> list[str]:
    """By name, so that a study compares like with like however its files order them; by number where they have none."""
    words = [
        re.sub(r"^channel_(?=\d+$)", "c", re.sub(r"[\W_]+", "_", name.casefold()).strip("_"))
        for name in channels.values()
    ]
    if not all(words) or len(set(words)) < len(words):
        words = [f"c{number}" for number in channels]
    return [f"mean_intensity_{word}" for word in words]


def with_intensities(result: AnyResult) -> AnyResult:
    """With each fiber's mean in the other channels, and the means of those."""
    if not (profiles := result.tracing.profiles):
        return result
    network, means = result.network, {}
    for number, values in zip(profiles.channels, profiles.along(network).T, strict=True):
        is_known, starts = np.isfinite(values), network.offsets[:-1]
        sums = np.add.reduceat(np.where(is_known, values, 0), starts, dtype=np.float64)
        counts = np.add.reduceat(is_known, starts, dtype=np.int64)
        means[f"mean_intensity_c{number}"] = sums / np.where(counts, counts, np.nan)
    table = tidy(means)
    overall = dict(zip(summary_columns(profiles.channels), table.mean().row(0), strict=True))
    return replace(result, fibers=result.fibers.hstack(table), summary=result.summary | rounded(overall))


def sarcomeres_along(sarcomeres: Sarcomeres, network: FiberNetwork) -> Sarcomeres:
    """Of those that were found in another channel, the ones that run along a fiber, moved onto it."""
    if not (len(sarcomeres) and len(network)):
        return Sarcomeres()
    from scipy.spatial import KDTree

    frame = network.frame
    voxel = np.array(frame.voxel)
    scale = voxel * (1e6 if frame.planar else 1, 1, 1)
    tree = KDTree(frame.registered(network.points) * scale, balanced_tree=False)
    fibers, rows = network.point_fibers(), np.full(len(sarcomeres), -1)
    # The nearest point of all may be on a fiber that only crosses, so the next ones are asked too.
    middles = sarcomeres.middles.copy()
    for rank in range(1, _CANDIDATES + 1):
        left = np.flatnonzero(rows < 0)
        away, nearest = tree.query(frame.registered(sarcomeres.middles[left]) * scale, [min(rank, tree.n)])
        row, spans = nearest[:, 0], sarcomeres.spans[left] * voxel
        first, last = network.offsets[fibers[row]], network.offsets[fibers[row] + 1] - 1
        ahead, behind = (frame.registered(network.points[np.clip(row + way, first, last)]) for way in (1, -1))
        tangents = (ahead - behind) * voxel
        sizes = np.linalg.norm(tangents, axis=1) * np.linalg.norm(spans, axis=1)
        is_along = np.abs((tangents * spans).sum(axis=1)) >= math.cos(MOST_TURN) * sizes
        is_near = away[:, 0] <= np.fmax(REACH * sarcomeres.lengths[left], network.widths[fibers[row]] / 2)
        is_taken = is_along & is_near
        rows[left] = np.where(is_taken, row, -1)
        # Only sideways: a fiber's points may lie half a sarcomere apart.
        taken, ways, points = left[is_taken], tangents[is_taken], network.points[row[is_taken]]
        along = ((middles[taken] - points) * voxel * ways).sum(axis=1) / (ways**2).sum(axis=1).clip(min=1e-12)
        middles[taken] = points + along[:, None] * ways / voxel
    moved = replace(sarcomeres, fiber_ids=network.ids[fibers[rows]].astype(np.int32), middles=middles)
    return concatenated([moved.take(rows >= 0)])
