"""Running a trained network as fast as the device allows."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from fiberstudio.core.contrast import BYTES_PER_UNIT, OUTSIDE
from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.field import SHARES, fold_bytes, interleaved
from fiberstudio.core.memory import keep_freed_memory
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import tiling
from fiberstudio.nn.compact import CompactNet, Floats, fold
from fiberstudio.nn.device import choose_device, is_out_of_memory
from fiberstudio.nn.eight_bit import code_of, in_eight_bits, to_bytes
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.weights import load_module

CARD_BATCH_PIXELS = 8 * 2**20
LARGEST_BATCH = 4
"""Slices. With the batch ahead, what they are made from still fits the callers' caches."""

Answer = tuple[np.ndarray, np.ndarray]

_PRECISIONS = {torch.uint8: "int8", torch.bfloat16: "bfloat16", torch.float16: "float16", torch.float32: "float32"}
_loading = threading.Lock()


class Predictor:
    """Takes over `module`. Any thread may call it. Tiles agree if they start on a `multiple` and have the `margin`.

    With the `precision` auto, a compact fiber model runs in 8 bits if it bears that, and a large one in 16.
    """

    def __init__(
        self, module: nn.Module, card: ModelCard, device: str = "auto", precision: Literal["auto", "float32"] = "auto"
    ) -> None:
        keep_freed_memory()
        self.card = card
        self.device = choose_device(device)
        # The processor is quickest with one slice at a time, which stays in its cache.
        self.batch_pixels = 0 if self.device.name == "cpu" else CARD_BATCH_PIXELS
        self.multiple, self.margin = tiling(module)
        _fold_batch_norms(module.eval())
        self._folds, self._code = isinstance(module, CompactNet | FieldNet), code_of(module)
        if isinstance(module, FieldNet):
            module.gives_field = True
        quick, is_small = None, self._folds and card.purpose == "fibers"
        if is_small and precision == "auto" and isinstance(module, CompactNet | FieldNet):
            with self.device.in_use(), self._naming_lack_of_memory():
                quick = in_eight_bits(module, card.in_channels, self.device.name)
        # In 16 bits, a fiber model's numbers would depend on the computer.
        half = None if is_small else self.device.half_precision
        self._dtype = torch.uint8 if quick else half if half and precision == "auto" else torch.float32
        self.precision = _PRECISIONS[self._dtype]
        if not quick:
            with self.device.in_use(), self._naming_lack_of_memory():
                module.to(self.device.name, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._logits: Callable[[Tensor], Tensor] = quick or module
        if isinstance(module, FieldNet):
            self._outputs = quick.outputs if quick else partial(module.wiring, Floats)
            self._logits = lambda batch: FieldNet.pixels(self._outputs(batch)[0])

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """float32 (n, channels, h, w) to probabilities (n, out, h, w)."""
        try:
            batch = torch.from_numpy(np.require(images, np.float32, ["C", "W"]))
            return self._start(self._probabilities, batch)()[0]
        except _OutOfMemoryError:
            if len(images) == 1:
                raise
        return np.concatenate([self(half) for half in np.array_split(images, 2)])

    def fold(self, plane: np.ndarray) -> np.ndarray:
        """An equalized slice in the form that `with_field` takes. Each is part of several inputs, and folded once."""
        extra = [(0, -size % self.multiple) for size in plane.shape]
        padded = np.pad(plane, extra, constant_values=OUTSIDE) if any(map(any, extra)) else plane
        return fold_bytes(padded) if self._dtype == torch.uint8 else padded  # Floats are folded on the device.

    def with_field(self, planes: list[np.ndarray]) -> Answer:
        """The centerline's probability (h, w) and the field (channels, h / 4, w / 4), up to whole multiples."""
        return self._start_fields([planes])()[0]

    def fields(self, inputs: Iterable[list[np.ndarray]]) -> Iterator[Answer]:
        """`with_field` of each input, all of one size. A card gets them in batches, and works one batch ahead."""
        if not self.batch_pixels:
            yield from map(self.with_field, inputs)
            return
        inputs = iter(inputs)
        earlier: Callable[[], list[Answer]] = list
        for first in inputs:
            count = min(max(self.batch_pixels // first[0].size, 1), LARGEST_BATCH)
            started = self._start_fields([first, *islice(inputs, count - 1)])
            yield from earlier()
            earlier = started
        yield from earlier()

    @staticmethod
    @contextmanager
    def sharing_cores(callers: int) -> Iterator[None]:
        """Threads started inside get their share of the cores each, instead of all fighting over all."""
        threads = torch.get_num_threads()
        torch.set_num_threads(max(1, threads // callers))
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def _probabilities(self, batch: Tensor) -> list[Tensor]:
        height, width = batch.shape[-2:]
        if height % self.multiple or width % self.multiple:
            batch = functional.pad(batch, (0, -width % self.multiple, 0, -height % self.multiple), "replicate")
        batch = to_bytes(batch, self._code) if self._dtype == torch.uint8 else batch.to(self._dtype)
        logits = self._logits(fold(batch) if self._folds else batch.to(memory_format=torch.channels_last)).float()
        return [logits[..., :height, :width].sigmoid_().contiguous()]

    def _start_fields(self, inputs: list[list[np.ndarray]]) -> Callable[[], list[Answer]]:
        if self._dtype == torch.uint8:
            images = [torch.from_numpy(interleaved(planes))[None] for planes in inputs]
            batch = (torch.cat(images) if len(images) > 1 else images[0]).permute(0, 3, 1, 2)
        else:
            batch = torch.from_numpy(np.array(inputs))
        try:
            wait = self._start(self._ridges_and_field, batch)
            return lambda: list(zip(*wait(), strict=True))
        except _OutOfMemoryError:
            if len(inputs) == 1:
                raise
        self.batch_pixels = len(inputs) // 2 * inputs[0][0].size
        answers = [self.with_field(planes) for planes in inputs]
        return lambda: answers

    def _ridges_and_field(self, batch: Tensor) -> list[Tensor]:
        if self._dtype != torch.uint8:
            batch = fold(batch).to(self._dtype) / BYTES_PER_UNIT
        corners, cells = self._outputs(batch)
        field = cells.float().contiguous()
        field[:, SHARES].sigmoid_()
        return [FieldNet.pixels(corners)[:, 0].sigmoid_(), field]

    def _start(self, work: Callable[[Tensor], list[Tensor]], batch: Tensor) -> Callable[[], list[np.ndarray]]:
        with self._naming_lack_of_memory():
            return self.device.start(work, batch)

    @contextmanager
    def _naming_lack_of_memory(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            what = "The computer" if self.device.name == "cpu" else "The graphics card"
            remedy = "" if self.device.name == "cpu" else ", or the device cpu"
            raise _OutOfMemoryError(f"{what} ran out of memory. Choose a smaller block size{remedy}.") from None


class _OutOfMemoryError(FiberStudioError):
    pass


def load_predictor(path: Path, device: str = "auto") -> Predictor:
    """Loaded once, and again when the file has changed."""
    status = path.stat()
    with _loading:
        return _load(path.resolve(), (status.st_ino, status.st_mtime_ns, status.st_size), device)


@lru_cache(maxsize=6)
def _load(path: Path, _version: tuple[int, ...], device: str) -> Predictor:
    return Predictor(*load_module(path), device)


def _fold_batch_norms(module: nn.Module) -> None:
    """Only in a Sequential is it certain that the normalisation follows the convolution."""
    for layers in [child for child in module.modules() if isinstance(child, nn.Sequential)]:
        for index, (conv, norm) in enumerate(pairwise(list(layers))):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                layers[index], layers[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
