"""Cutting a volume into blocks, and working through them on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

Shape = tuple[int, int, int]
Box = tuple[slice, slice, slice]
"""(z, y, x) slices with a step of 1."""

WHOLE: Box = (slice(None), slice(None), slice(None))

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def box_between(start: Iterable[int], stop: Iterable[int]) -> Box:
    z, y, x = (slice(int(low), int(high)) for low, high in zip(start, stop, strict=True))
    return z, y, x


def clip_box(box: Box, shape: Shape) -> Box:
    """The part of a box inside `shape`, with plain int bounds. Negative bounds lie outside; they do not wrap."""
    start = [min(max(part.start or 0, 0), size) for part, size in zip(box, shape, strict=True)]
    stop = [size if part.stop is None else min(part.stop, size) for part, size in zip(box, shape, strict=True)]
    return box_between(start, map(max, start, stop))


def box_start(box: Box) -> Shape:
    return box[0].start, box[1].start, box[2].start


def box_shape(box: Box) -> Shape:
    z, y, x = (part.stop - part.start for part in box)
    return z, y, x


def grow_box(box: Box, margin: Shape, shape: Shape) -> Box:
    start = (part.start - extra for part, extra in zip(box, margin, strict=True))
    stop = (part.stop + extra for part, extra in zip(box, margin, strict=True))
    return clip_box(box_between(start, stop), shape)


def box_within(inner: Box, outer: Box) -> Box:
    """`inner` as an index into an array that holds `outer`."""
    pairs = list(zip(inner, outer, strict=True))
    return box_between((a.start - b.start for a, b in pairs), (a.stop - b.start for a, b in pairs))


@dataclass(frozen=True)
class Block:
    """`core` is what the block answers for; `padded` adds the context it needs, as far as the volume goes."""

    core: Box
    padded: Box

    @property
    def inner(self) -> Box:
        return box_within(self.core, self.padded)


def blocks(shape: Shape, size: Shape, margin: Shape = (0, 0, 0), box: Box = WHOLE) -> list[Block]:
    """Blocks whose cores cover `box` once."""
    spans = [
        [slice(start, min(start + step, part.stop)) for start in range(part.start, part.stop, step)]
        for part, step in zip(clip_box(box, shape), size, strict=True)
    ]
    return [Block((z, y, x), grow_box((z, y, x), margin, shape)) for z, y, x in product(*spans)]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[Item], Answer], items: Iterable[Item], workers: int | None = None) -> Iterator[Answer]:
    """`map` on threads, in order, never more than a few answers ahead of the caller."""
    workers = workers or core_count()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="fiberstudio")
    pending: deque[Future[Answer]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
