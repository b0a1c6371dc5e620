"""Simulated examples in the form that a network learns from."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor

import numpy as np

from fiberstudio.core.contrast import BYTES_PER_UNIT
from fiberstudio.core.field import FIELD_CELL, NEAR, fold_bytes, interleaved
from fiberstudio.core.fitting import Batch
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.patches import flipped
from fiberstudio.simulate.camera import worsened
from fiberstudio.simulate.examples import Example, training_examples
from fiberstudio.workflows.training.supply import FIRST_TRAINING_SEED

_SPECIMENS_ORDERED = 24
_HEAD_START = 1000
"""Steps. While the pool is small, its examples would be learned by heart."""


def folded(planes: list[np.ndarray]) -> np.ndarray:
    return interleaved([*map(fold_bytes, planes)])


def on_cells(example: Example) -> np.ndarray:
    """Its labels as `FieldNet.gives_field` answers: the centerline in each cell's pixels, then the field."""
    side = example.field.shape[1]
    pixels = example.centerline.reshape(side, FIELD_CELL, side, FIELD_CELL).transpose(1, 3, 0, 2)
    return np.concatenate([pixels.reshape(-1, side, side), example.field])


def with_field(seeds: list[int]) -> Batch:
    """The examples of these specimens, as a `Pool` keeps them for `FieldNet.gives_field`."""
    packed = []
    for example in (example for seed in seeds for example in training_examples(seed, flaw=worsened)):
        assert example.worse
        packed.append((np.stack([folded(example.inputs), folded(example.worse)]), on_cells(example), example.weights))
    inputs, targets, weights = map(np.stack, zip(*packed, strict=True))
    return inputs, targets, weights


def fresh_examples(workers: int, each_step: float, seed: int, first_step: int) -> Iterator[Batch]:
    """What `with_field` has ready in other processes, which after the first may be nothing; on average `each_step`."""
    random = np.random.default_rng([seed, first_step])
    processes = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))

    def order() -> Future[Batch]:
        return processes.submit(with_field, random.integers(FIRST_TRAINING_SEED, 2**62, _SPECIMENS_ORDERED).tolist())

    try:
        orders = [order() for _ in range(3 * workers)]
        inputs, targets, weights = orders[0].result()
        nothing = inputs[:0], targets[:0], weights[:0]
        owed = _HEAD_START * each_step
        while True:
            owed += each_step
            ready = next((each for each in orders if owed > 0 and each.done()), None)
            if ready:
                orders.remove(ready)
                orders.append(order())
                owed -= len(ready.result()[0])
            yield ready.result() if ready else nothing
    finally:
        processes.shutdown(cancel_futures=True)


def centerline_only(card: ModelCard, example: Example, random: np.random.Generator) -> Batch:
    """For any fiber model. One without a field sees `in_channels` neighbouring slices."""
    if card.has_field:
        inputs = np.stack(example.inputs) / np.float32(BYTES_PER_UNIT)
    else:
        inputs = np.stack(example.inputs)[
            (np.arange(card.in_channels) - card.in_channels // 2 + NEAR).clip(0, 2 * NEAR)
        ]
    return flipped((inputs, example.centerline[None], np.ones_like(example.centerline)[None]), random)
