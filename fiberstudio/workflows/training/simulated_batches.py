"""An endless supply of simulated training examples."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from fiberstudio.core.fitting import Batch
from fiberstudio.nn.patches import flipped, stacked
from fiberstudio.simulate.examples import SLICES, training_example
from fiberstudio.simulate.variety import EVEN, Shares

_POOL = 1000
_FIRST_TRAINING_SEED = 10**6


def simulated_example(seed: int, channels: int, shares: Shares = EVEN) -> Batch:
    """For a model that sees this many neighbouring slices."""
    inputs, target, weight = training_example(seed, shares)
    return inputs[(np.arange(channels) - channels // 2 + SLICES // 2).clip(0, SLICES - 1)], target, weight


def pooled_batches(
    make: Callable[[int], Batch], size: int, seed: int, first_step: int, uses: int = 8
) -> Iterator[Batch]:
    """Simulating an image costs more than learning from it, so each is used about `uses` times, turned and mirrored."""
    # The images come in the same order whatever the batch size.
    seeds, random = np.random.default_rng([seed, first_step]).spawn(2)
    pool: deque[Batch] = deque(maxlen=_POOL)
    while True:
        # While the pool is small, its examples would be learned by heart.
        fresh = size if len(pool) < 8 * size else max(size // uses, 1)
        pool.extend(make(int(each)) for each in seeds.integers(_FIRST_TRAINING_SEED, 2**62, fresh))
        yield stacked([flipped(pool[index], random) for index in random.choice(len(pool), size, replace=False)])


def validation_batches(make: Callable[[int], Batch], size: int, count: int) -> list[Batch]:
    """Examples that training never draws."""
    return [stacked([make(seed) for seed in range(start, min(start + size, count))]) for start in range(0, count, size)]
