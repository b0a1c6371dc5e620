"""An endless supply of simulated training examples."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import FIELD_CELL, INPUTS, NEAR, fold_bytes, interleaved
from fiberstudio.core.fitting import Batch
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.patches import flipped, stacked
from fiberstudio.simulate.examples import Example, training_examples

_POOL = 8000
_FIRST_TRAINING_SEED = 10**6

AsBatch = Callable[[Example, np.random.Generator], Batch]


def with_field(example: Example, random: np.random.Generator) -> Batch:
    """For `FieldNet.gives_field`. Its symmetry makes turns and mirrors needless, so only depth is flipped."""
    inputs, field = example.inputs, example.field
    if random.random() < 0.5:
        inputs = [*inputs[INPUTS - 2 :: -1], inputs[-1]]
    side = field.shape[1]
    pixels = example.centerline.reshape(side, FIELD_CELL, side, FIELD_CELL).transpose(1, 3, 0, 2)
    return (
        interleaved([fold_bytes(plane) for plane in inputs]).transpose(2, 0, 1).copy() * np.float32(1 / BYTES_PER_UNIT),
        np.concatenate([pixels.reshape(-1, side, side), field]),
        example.weights,
    )


def centerline_only(card: ModelCard, example: Example, random: np.random.Generator) -> Batch:
    """For any fiber model. One without a field sees `in_channels` neighbouring slices."""
    if card.has_field:
        inputs = np.stack(example.inputs) / np.float32(BYTES_PER_UNIT)
    else:
        inputs = np.stack(example.inputs)[
            (np.arange(card.in_channels) - card.in_channels // 2 + NEAR).clip(0, 2 * NEAR)
        ]
    return flipped((inputs, example.centerline[None], np.ones_like(example.centerline)[None]), random)


def pooled_batches(
    as_batch: AsBatch, local: bool, size: int, seed: int, first_step: int, uses: int = 8
) -> Iterator[Batch]:
    """Simulating an image costs more than learning from it, so each is used about `uses` times."""
    # The images come in the same order whatever the batch size.
    seeds, random = np.random.default_rng([seed, first_step]).spawn(2)
    pool: deque[Example] = deque(maxlen=_POOL)
    owed = 0.0
    while True:
        # While the pool is small, its examples would be learned by heart.
        owed += size / min(max(len(pool) / (8 * size), 1), uses)
        while owed > 0 or len(pool) < size:
            fresh = training_examples(int(seeds.integers(_FIRST_TRAINING_SEED, 2**62)), local=local)
            pool.extend(fresh)
            owed -= len(fresh)
        yield stacked([as_batch(pool[index], random) for index in random.choice(len(pool), size, replace=False)])


def validation_batches(as_batch: AsBatch, local: bool, size: int, count: int) -> list[Batch]:
    """Examples that training never draws."""
    random = np.random.default_rng(0)
    examples = [as_batch(training_examples(seed, stack=seed % 3 == 2, local=local)[0], random) for seed in range(count)]
    return [stacked(examples[start : start + size]) for start in range(0, count, size)]
