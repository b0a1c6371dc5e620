"""Crest points strung into smooth chains, block by block, and joined across the blocks' borders."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.memory import release_freed_memory
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.tiles import Block, Box, box_start, grow_box
from fiberstudio.tracing.lines import COLUMNS, IN_SHEET, INTENSITY, STRENGTH, Lines, Z, concatenate, smooth
from fiberstudio.tracing.profiles import centre_in_depth, sample_image
from fiberstudio.tracing.ridges import LINK_REACH, find_crests
from fiberstudio.tracing.settings import TraceSettings

FEWEST_POINTS = 3
SMOOTHING = 3.5
"""A radius in pixels; twice that in depth."""


class Chains(NamedTuple):
    lines: Lines
    keys: np.ndarray
    """The voxel of each chain's first point as one number, which gives an order that no block size changes."""


@dataclass(frozen=True)
class BlockChains:
    """The chains that lie wholly in a block, and its share of the points of those that do not."""

    whole: Chains
    loose_rows: np.ndarray
    loose_keys: np.ndarray
    """(n, 3): the point's own voxel and those of the two it is linked to, or -1."""


def chains_in_block(
    ridges: np.ndarray,
    block: Block,
    image: np.ndarray,
    image_box: Box,
    settings: TraceSettings,
    progress: Progress = SILENT,
) -> BlockChains:
    """`ridges` is overwritten. It holds `block.padded`, which reaches `ridges.CONTEXT` beyond the core."""
    depth, height, width = ridges.shape
    around = grow_box(block.inner, (2, 2 * LINK_REACH, 2 * LINK_REACH), (depth, height, width))
    crests = find_crests(ridges, around, settings, progress)
    progress.check()
    voxels = crests.voxels + np.array(box_start(block.padded), np.int32)
    if not (settings.planar or settings.from_mask):
        centre_in_depth(image, voxels, crests.shifts, crests.directions, box_start(image_box))
    rows = np.full((len(voxels), COLUMNS), np.nan, np.float32)
    rows[:, :STRENGTH] = voxels + crests.shifts
    rows[:, Z] *= settings.slice_pitch
    rows[:, STRENGTH] = crests.strengths
    rows[:, IN_SHEET] = 0
    rows[:, INTENSITY:IN_SHEET] = sample_image(image, voxels, crests.shifts, crests.directions, box_start(image_box))
    progress.check()
    keys = voxels[:, 0].astype(np.int64) << 42 | voxels[:, 1].astype(np.int64) << 21 | voxels[:, 2]

    outside = np.zeros(len(voxels), bool)
    for axis, part in enumerate(block.core):
        outside |= (voxels[:, axis] < part.start) | (voxels[:, axis] >= part.stop)
    order, offsets = follow_links(crests.links)
    leaves = np.diff(np.concatenate([[0], np.cumsum(outside[order])])[offsets]) > 0
    loose = order[np.repeat(leaves, np.diff(offsets)) & ~outside[order]]
    links = crests.links[loose]
    loose_keys = np.column_stack([keys[loose], np.where(links < 0, -1, keys[links])])
    return BlockChains(_finish(rows, keys, Lines(order, offsets).take(~leaves)), rows[loose], loose_keys)


def join_blocks(parts: list[BlockChains]) -> Lines:
    """Empties `parts`, to free their memory as it goes."""
    keys = np.concatenate([part.loose_keys for part in parts])
    by_key = np.argsort(keys[:, 0])
    rows, keys = np.concatenate([part.loose_rows for part in parts])[by_key], keys[by_key]
    chains = [part.whole for part in parts]
    parts.clear()
    own = np.ascontiguousarray(keys[:, 0])
    links = np.searchsorted(own, keys[:, 1:]).clip(max=len(own) - 1).astype(np.int32)
    links[own[links] != keys[:, 1:]] = -1
    chains.append(_finish(rows, own, Lines(*follow_links(links))))
    order = np.argsort(np.concatenate([part.keys for part in chains]))
    lines = concatenate([part.lines for part in chains])
    del chains, rows, keys
    release_freed_memory()
    return lines.take(order)


def _finish(rows: np.ndarray, keys: np.ndarray, paths: Lines) -> Chains:
    """`paths` holds row numbers."""
    order, offsets = paths.take(paths.counts >= FEWEST_POINTS)
    rows = rows[order]
    return Chains(Lines(*smooth(rows, offsets, SMOOTHING, 2 * SMOOTHING)), keys[order[offsets[:-1]]])


@compiled
def follow_links(links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points in the order of their chains, and the chains' offsets. A chain starts at its lower end."""
    order, offsets = np.empty(len(links), np.int64), np.zeros(len(links) + 1, np.int64)
    done = np.zeros(len(links), np.bool_)
    chains = filled = 0
    for rings in (False, True):
        for start in range(len(links)):
            if done[start] or (not rings and links[start, 0] >= 0 and links[start, 1] >= 0):
                continue
            point = start
            while point >= 0 and not done[point]:
                done[point], order[filled] = True, point
                filled += 1
                first = links[point, 0]
                point = first if first >= 0 and not done[first] else links[point, 1]
            chains += 1
            offsets[chains] = filled
    return order, offsets[: chains + 1]
