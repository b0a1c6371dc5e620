"""Batches for the light-field networks, cut on the device that learns: the processor could not keep a card busy.

An example is a file of uint8 (plane, channel, y, x), whose last channel is the truth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from fiberstudio.core.fitting import Batch
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.learner import Learner

_DEPTHS_AND_SIDES = {32: 80, 48: 64, 64: 56, 96: 48}
_VOLUMES, _VOLUMES_ON_A_CARD, _WIDER_ON_A_CARD = 3, 14, 24
_MOST_CUTS, _PLANES_APART = 32, 3
"""A larger batch of planes takes several from each cut."""
_NEAR_AN_OBJECT, _NEAR = 0.6, 8
"""The share of the cuts that are aimed at an object, and the voxels by which they may miss it."""
_MARKS = 256
_SHARE_OF_MEMORY = 0.4
"""Of what is free on an NVIDIA card. Further examples stay in their files."""


@dataclass(frozen=True)
class _Example:
    sides: np.ndarray
    marks: np.ndarray
    """(z, y, x) of some voxels of its objects."""
    on_card: Tensor | None


class Patches:
    """Endless batches of bytes, flipped and transposed, for a `PatchLearner`. `files` may grow meanwhile."""

    def __init__(self, files: Sequence[Path], device: str, background: int) -> None:
        self._files, self._device, self._background = files, choose_device(device), background
        self._known: dict[int, _Example] = {}
        self._room = _SHARE_OF_MEMORY * torch.cuda.mem_get_info()[0] if self._device.name == "cuda" else 0

    def volumes(self, among: slice, seed: int) -> Iterator[Batch]:
        """Every channel but the truth is an input, with the planes stacked as channels."""
        rng, on_card = np.random.default_rng(seed), self._device.name != "cpu"
        count = _VOLUMES_ON_A_CARD if on_card else _VOLUMES
        while True:
            # Examples of like depth go together, so that little of a batch is padding.
            drawn = self._draw(among, 8 * count, rng)
            depth = self._depth_for(drawn[0])
            chosen = [index for index in drawn if self._depth_for(index) == depth][:count]
            side = _DEPTHS_AND_SIDES[depth] + _WIDER_ON_A_CARD * on_card
            stack = self._stack((chosen * count)[:count], (depth, side, side), (1, 1, 1), rng)
            yield _batch(stack[:, :, :-1].flatten(1, 2), stack[:, :, -1])

    def planes(self, among: slice, seed: int, axis: int, count: int, side: int) -> Iterator[Batch]:
        """Planes of the first channel, across `axis` of (z, y, x)."""
        rng, each = np.random.default_rng(seed), -(-count // _MOST_CUTS)
        shape = [each if own == axis else side for own in range(3)]
        steps = [_PLANES_APART if own == axis and each > 1 else 1 for own in range(3)]
        while True:
            stack = self._stack(self._draw(among, -(-count // each), rng), shape, steps, rng)
            planes = stack.transpose(1, 2).movedim(axis + 2, 1).flatten(0, 1)[:count]
            yield _batch(planes[:, :1], planes[:, -1:])

    def _draw(self, among: slice, count: int, rng: np.random.Generator) -> list[int]:
        indices = range(len(self._files))[among]
        return rng.integers(indices.start, indices.stop, count).tolist()

    def _depth_for(self, index: int) -> int:
        planes = self._example(index).sides[0]
        return max((depth for depth in _DEPTHS_AND_SIDES if depth <= planes), default=min(_DEPTHS_AND_SIDES))

    def _example(self, index: int) -> _Example:
        if index not in self._known:
            voxels = self._mapped(index)
            truth = voxels[:, -1].numpy()
            filled = np.flatnonzero(truth > 0)
            marks = np.column_stack(np.unravel_index(filled[:: len(filled) // _MARKS + 1], truth.shape))
            self._room -= voxels.numel()
            kept = voxels.to(self._device.name) if self._room > 0 else None
            self._known[index] = _Example(np.array(truth.shape), marks, kept)
        return self._known[index]

    def _mapped(self, index: int) -> Tensor:
        """Anew each time, since a process may hold only a few hundred files open."""
        return torch.from_numpy(np.load(self._files[index], mmap_mode="c"))

    def _stack(
        self, indices: Sequence[int], shape: Sequence[int], steps: Sequence[int], rng: np.random.Generator
    ) -> Tensor:
        """(n, plane, channel, y, x). Where an example is too small, background is added."""
        with self._device.in_use():
            cuts = [self._cut(index, np.multiply(shape, steps), steps, rng) for index in indices]
            sides = len(cuts), shape[0], cuts[0].shape[1], *shape[1:]
            stack = torch.full(sides, self._background, dtype=torch.uint8, device=self._device.name)
            stack[:, :, -1] = 0
            for patch, cut in zip(stack, cuts, strict=True):
                patch[: cut.shape[0], :, : cut.shape[2], : cut.shape[3]] = cut
        return stack

    def _cut(self, index: int, span: np.ndarray, steps: Sequence[int], rng: np.random.Generator) -> Tensor:
        example, chances = self._example(index), rng.random(8)
        voxels = self._mapped(index) if example.on_card is None else example.on_card
        order = [0, 1, 2]
        if chances[3] < 0.5:
            voxels, order = voxels.transpose(2, 3), [0, 2, 1]
        sides = example.sides[order]
        corner = chances[:3] * sides - span // 2
        if len(example.marks) and chances[4] < _NEAR_AN_OBJECT:
            corner = example.marks[rng.integers(len(example.marks)), order] + _NEAR - chances[:3] * (span + 2 * _NEAR)
        first = np.maximum(np.minimum(corner.astype(int), sides - span), 0)
        z, y, x = map(slice, first.tolist(), (first + span).tolist(), steps)
        return voxels[z, :, y, x].flip(
            [axis for axis, chance in zip((0, 2, 3), chances[5:], strict=True) if chance < 0.5]
        )


def _batch(inputs: Tensor, truth: Tensor) -> Batch:
    return cast(Batch, (inputs, truth, truth.new_ones(len(truth), 1, 1, 1)))


class PatchLearner(Learner):
    """Takes the batches of `Patches`. A byte b of the input stands for (b - `zero`) x `step`."""

    def __init__(self, *arguments: Any, zero: int, step: float) -> None:
        super().__init__(*arguments)
        self._zero, self._input_step = zero, step

    def _parts(self, batch: Batch) -> Iterator[tuple[float, list[Tensor]]]:
        count = len(batch[0])
        for part in zip(*(cast(Tensor, each).split(self._at_once or count) for each in batch), strict=True):
            inputs, truth, weight = (each.float() for each in part)
            yield len(inputs) / count, [inputs.sub_(self._zero).mul_(self._input_step), truth, weight]
