"""Patches for training, cut from examples: uint8 (plane, channel, y, x), whose last channel is the truth."""

from collections.abc import Iterator, Sequence

import numpy as np

from fiberstudio.core.fitting import Batch
from fiberstudio.core.tiles import Shape
from fiberstudio.lightfield.evidence import gather_evidence, to_input
from fiberstudio.lightfield.views import LightField

PLANE_AXIS = {"f": 0, "h": 1, "v": 2}
"""The axis of (z, y, x) along which each network's planes are stacked: F sees (y, x), H (z, x) and V (z, y)."""

_VOLUME_PATCHES = [(32, 80, 80), (48, 64, 64), (64, 56, 56), (96, 48, 48)]


def example_of(field: LightField, disparities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    visible = truth & field.seen[field.central]
    return np.concatenate([gather_evidence(field, disparities), visible[:, None]], axis=1)


def plane_example_of(focal: np.ndarray, field: LightField, truth: np.ndarray) -> np.ndarray:
    """For F, H and V, from the bytes of a focal stack."""
    return np.stack([focal, truth & field.seen[field.central]], axis=1)


def _patch(example: np.ndarray, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """A flipped crop, mostly near an object. Where the example is too small, background is added."""
    sides = np.array(example.shape)[[0, 2, 3]]
    for _attempt in range(3):
        z, y, x = np.clip(rng.integers(0, sides) - np.array(shape) // 2, 0, np.maximum(sides - shape, 0))
        patch = example[z : z + shape[0], :, y : y + shape[1], x : x + shape[2]]
        if patch[:, -1].any():
            break
    patch = np.flip(patch, tuple(axis for axis in (0, 2, 3) if rng.random() < 0.5))
    whole = np.full((shape[0], example.shape[1], *shape[1:]), 32, np.uint8)
    whole[:, -1] = 0
    whole[: patch.shape[0], :, : patch.shape[2], : patch.shape[3]] = patch
    return whole


def _batch(inputs: np.ndarray, truth: np.ndarray) -> Batch:
    # Sparse patches weigh more, or wide bodies would drown out small particles.
    weight = (truth.mean(axis=(1, 2, 3), keepdims=True) / 0.01 + 0.2) ** -0.5
    return to_input(inputs), truth.astype(np.float32), weight.astype(np.float32)


def volume_batches(examples: Sequence[np.ndarray], seed: int, count: int = 3) -> Iterator[Batch]:
    """Endless. Every channel but the truth is an input, with the planes stacked as channels."""
    rng = np.random.default_rng(seed)
    while True:
        shape = _VOLUME_PATCHES[rng.integers(len(_VOLUME_PATCHES))]
        patches = [_patch(examples[index], shape, rng) for index in rng.integers(len(examples), size=count)]
        stack = np.stack([patch.swapaxes(2, 3) if rng.random() < 0.5 else patch for patch in patches])
        yield _batch(stack[:, :, :-1].reshape(count, -1, *shape[1:]), stack[:, :, -1])


def plane_batches(examples: Sequence[np.ndarray], axis: int, seed: int, count: int, side: int) -> Iterator[Batch]:
    """Endless. Planes of the focal stack alone, across `axis`."""
    rng = np.random.default_rng(seed)
    depth, height, width = (1 if each == axis else side for each in range(3))
    while True:
        chosen = (examples[index] for index in rng.integers(len(examples), size=count))
        pairs = [_patch(example[:, :: example.shape[1] - 1], (depth, height, width), rng) for example in chosen]
        stack = np.stack(pairs).swapaxes(1, 2).squeeze(axis + 2)
        yield _batch(stack[:, :1], stack[:, 1:])
