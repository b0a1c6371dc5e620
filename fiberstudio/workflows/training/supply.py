"""Simulated examples without end, drawn here or in other processes. No torch, so that those start quickly."""

import multiprocessing
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from fiberstudio.core.contrast import compress
from fiberstudio.filters.thesis import hard_ring
from fiberstudio.simulate.examples import SIDE, Example, training_examples

THIN = 0.9
"""A ridge is above this on a line one pixel wide."""

_POOL = 8000
_USES = 8
FIRST_TRAINING_SEED = 10**6
_SPECIMENS_AHEAD = 256


@dataclass(frozen=True)
class Supply:
    local: bool
    """Whether the network has a field, and so sees local levels."""
    stacks: bool
    """A network that sees one slice cannot tell in which a fiber lies, so a stack's labels would only confuse it."""
    ring: tuple[float, float | None] | None = None
    """The thesis's cuts, in cycles a pixel. With them come its thin labels, and no stacks."""

    def validation(self, number: int) -> list[Example]:
        """Examples that training never draws."""
        return [self.specimen(seed, self.stacks and seed % 3 == 2)[0] for seed in range(number)]

    def groups(self, size: int, random: np.random.Generator, workers: int) -> Iterator[list[Example]]:
        """Simulating an image costs more than learning from it, so each is used several times.

        The images come in the same order whatever the `size` and the number of `workers`.
        """
        seeds, random = random.spawn(2)
        specimens = self._specimens((int(seeds.integers(FIRST_TRAINING_SEED, 2**62)) for _ in count()), workers)
        pool: deque[Example] = deque(maxlen=_POOL)
        owed = 0.0
        while True:
            # While the pool is small, its examples would be learned by heart.
            owed += size / min(max(len(pool) / (8 * size), 1), _USES)
            while owed > 0 or len(pool) < size:
                fresh = next(specimens)
                pool.extend(fresh)
                owed -= len(fresh)
            yield [pool[index] for index in random.choice(len(pool), size, replace=False)]

    def specimen(self, seed: int, stack: bool | None = None) -> list[Example]:
        examples = training_examples(seed, stack=stack if self.stacks else False, local=self.local)
        return [_as_published(example, *self.ring) for example in examples] if self.ring else examples

    def _specimens(self, seeds: Iterator[int], workers: int) -> Iterator[list[Example]]:
        if not workers:
            yield from map(self.specimen, seeds)
            return
        processes = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        try:
            orders = deque(processes.submit(self.specimen, seed) for seed in islice(seeds, _SPECIMENS_AHEAD))
            for seed in seeds:
                orders.append(processes.submit(self.specimen, seed))
                yield orders.popleft().result()
        finally:
            processes.shutdown(cancel_futures=True)


def _as_published(example: Example, low: float, high: float | None) -> Example:
    plane = compress(hard_ring(np.square(example.inputs[0], dtype=np.float32), SIDE * low, high and SIDE * high))
    return example._replace(
        inputs=[plane] * len(example.inputs), centerline=(example.centerline > THIN).astype(np.float16)
    )
