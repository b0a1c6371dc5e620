"""Running a `VolumeNet` level by level, each in strips of rows.

Tiles of the whole network would each need a margin of 48 voxels, which doubles the work. A level needs one or two rows,
and a strip's features stay in the processor's cache.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fiberstudio.core.compiled import compiled
from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.memory import keep_freed_memory
from fiberstudio.nn.device import choose_device, is_out_of_memory
from fiberstudio.nn.volume_net import VolumeNet, _folded, _normed, _unfolded
from fiberstudio.nn.weights import load_module

_STRIP_BYTES = 20 * 2**20
"""Larger arrays go back to the system when freed, and fetching them again costs more than filling them."""
_FEWEST_ROWS = 8
_PASSES = 5


class VolumePredictor:
    """Gives what the network's `forward` gives. A byte b of the input stands for (b - `zero`) x `step`."""

    margin = VolumeNet.margin

    def __init__(self, net: VolumeNet, device: str, zero: int, step: float) -> None:
        keep_freed_memory()
        self._device, self._zero = choose_device(device), zero
        self._dtype = self._device.half_precision or torch.float32
        values = ((torch.arange(256) - zero) * step).to(self._dtype)
        self._bits = values.view(torch.int16 if self._dtype.itemsize == 2 else torch.int32).numpy()
        with self._device.in_use():
            self._net = net.eval().to(self._device.name, self._dtype)

    def __call__(self, evidence: np.ndarray, report: Callable[[float], None] = lambda _: None) -> np.ndarray:
        """Bytes (plane, channel, y, x) to probabilities (plane, y, x) as bytes. `report` gets the share done."""
        try:
            with self._device.in_use(), torch.inference_mode():
                answer = self._levels(evidence, report).cpu().numpy()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise FiberStudioError("The network ran out of memory. Choose the device cpu, or more binning.") from None
        planes, _, height, width = evidence.shape
        return _unfolded_bytes(answer[0], planes, height, width)

    def _levels(self, evidence: np.ndarray, report: Callable[[float], None]) -> Tensor:
        net, passes = self._net, iter(range(_PASSES))
        depth, height, width = (-(-evidence.shape[axis] // net.multiple) * net.multiple // 2 for axis in (0, 2, 3))
        strip = max(_STRIP_BYTES // (width * depth * 8 * net.in_channels * self._dtype.itemsize), _FEWEST_ROWS) // 2 * 2

        def in_strips(level: Callable[[int, int], Tensor], count: int, rows: int, halo: int) -> Tensor:
            whole, done = None, next(passes)
            for top in range(0, count, rows):
                report((done + top / count) / _PASSES)
                first = max(top - halo, 0)
                part = level(first, min(top + rows + halo, count))[:, top - first :][:, :rows]
                whole = part.new_empty((1, count, *part.shape[2:])) if whole is None else whole
                whole[:, top : top + rows] = part
            assert whole is not None
            return whole

        def down_to_fine(first: int, stop: int) -> Tensor:
            cubes = _folded_values(evidence, self._bits, first, stop, width, depth, self._zero)
            values = torch.from_numpy(cubes)[None].view(self._dtype).to(self._device.name)
            return net.fine(net.stem(values).relu_()).relu_()

        def down_to_middle(first: int, stop: int) -> Tensor:
            return _normed(net.middle(_normed(net.to_middle(_folded(fine[:, 2 * first : 2 * stop]))).relu_())).relu_()

        def through_coarse(first: int, stop: int) -> Tensor:
            coarse = _normed(net.to_coarse(_folded(middle[:, 2 * first : 2 * stop])))
            for layer in (0, 2):
                coarse = _normed(net.coarse[layer + 1](_normed(net.coarse[layer](coarse)).relu_()) + coarse)
            return coarse

        def up_to_middle(first: int, stop: int) -> Tensor:
            own = _normed(_unfolded(net.from_coarse(coarse[:, first // 2 : stop // 2])) + middle[:, first:stop])
            return _normed(net.middle_up[1](_normed(net.middle_up[0](own)).relu_()) + own)

        def up_to_bytes(first: int, stop: int) -> Tensor:
            enlarged = _unfolded(net.from_middle(risen[:, first // 2 : (stop + 1) // 2]))
            own = net.fine_up(enlarged[:, first % 2 :][:, : stop - first].add_(fine[:, first:stop])).relu_()
            return net.head(own).float().sigmoid_().mul_(255).add_(0.5).to(torch.uint8)

        fine = in_strips(down_to_fine, height, strip, 1)
        middle = in_strips(down_to_middle, height // 2, strip, 1)
        coarse = in_strips(through_coarse, height // 4, 8 * strip, 4)
        risen = in_strips(up_to_middle, height // 2, 2 * strip, 2)
        return in_strips(up_to_bytes, height, strip, 1)


@compiled
def _folded_values(
    evidence: np.ndarray, bits: np.ndarray, first: int, stop: int, width: int, depth: int, zero: int
) -> np.ndarray:
    """These rows of cubes, as `_folded` orders them. Rows and columns are continued, and further planes are empty.

    Each byte is looked up in `bits`, the network's floats seen as integers, since NumPy has no bfloat16.
    """
    planes, channels, rows, columns = evidence.shape
    cubes = np.empty((stop - first, width, depth, 8 * channels), bits.dtype)
    lines = np.full((8 * channels, width), zero, np.uint8)
    for y in range(first, stop):
        for z in range(depth):
            for corner in range(8):
                row, right, plane = min(2 * y + corner // 4, rows - 1), corner // 2 % 2, 2 * z + corner % 2
                for channel in range(channels):
                    line, source = lines[corner * channels + channel], evidence[min(plane, planes - 1), channel, row]
                    inside = (columns - right + 1) // 2 if plane < planes else 0
                    for x in range(np.uint64(inside)):
                        line[x] = source[np.uint64(2) * x + np.uint64(right)]
                    line[inside:] = source[columns - 1] if plane < planes else zero
            for x in range(width):
                cube = cubes[y - first, x, z]
                for index in range(len(cube)):
                    cube[index] = bits[lines[index, x]]
    return cubes


@compiled
def _unfolded_bytes(cubes: np.ndarray, planes: int, height: int, width: int) -> np.ndarray:
    volume = np.empty((planes, height, width), np.uint8)
    for y in range(height):
        for z in range(planes):
            for x in range(width):
                volume[z, y, x] = cubes[y >> 1, x >> 1, z >> 1, (y & 1) * 4 + (x & 1) * 2 + (z & 1)]
    return volume


def load_volume_predictor(path: Path, device: str, zero: int, step: float) -> VolumePredictor:
    """Loaded once, and again when the file has changed."""
    status = path.stat()
    return _load(path.resolve(), (status.st_ino, status.st_mtime_ns, status.st_size), device, zero, step)


@lru_cache(maxsize=2)
def _load(path: Path, _version: tuple[int, ...], device: str, zero: int, step: float) -> VolumePredictor:
    net = load_module(path)[0]
    if not isinstance(net, VolumeNet):
        raise FiberStudioError(f"{path}: this is not a three-dimensional network. The one that ships is 'lightfield'.")
    return VolumePredictor(net, device, zero, step)
