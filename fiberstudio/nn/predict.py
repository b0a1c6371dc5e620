"""Running a trained network as fast as the device allows."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from fiberstudio.core.contrast import BYTES_PER_UNIT, OUTSIDE
from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.field import SHARES, fold_bytes, interleaved
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import tiling
from fiberstudio.nn.compact import CompactNet, Floats, fold
from fiberstudio.nn.device import choose_device, is_out_of_memory
from fiberstudio.nn.eight_bit import code_of, in_eight_bits, to_bytes
from fiberstudio.nn.field_net import FieldNet
from fiberstudio.nn.weights import load_module

_PRECISIONS = {torch.uint8: "int8", torch.bfloat16: "bfloat16", torch.float16: "float16", torch.float32: "float32"}
_loading = threading.Lock()


class Predictor:
    """Takes over `module`. Any thread may call it. Tiles agree if they start on a `multiple` and have the `margin`."""

    def __init__(self, module: nn.Module, card: ModelCard, device: str = "auto", precision: str = "auto") -> None:
        _keep_freed_memory()
        self.card = card
        self.device = choose_device(device)
        self.multiple, self.margin = tiling(module)
        _fold_batch_norms(module.eval())
        self._folds, self._code = isinstance(module, CompactNet | FieldNet), code_of(module)
        if isinstance(module, FieldNet):
            module.gives_field = True
        is_quick = self.device.name == "cpu" and card.purpose == "fibers" and precision in ("auto", "int8")
        quick = None
        if is_quick and isinstance(module, CompactNet | FieldNet):
            quick = in_eight_bits(module, card.in_channels)
        asked = {name: dtype for dtype, name in _PRECISIONS.items() if dtype.is_floating_point}.get(precision)
        self._dtype = torch.uint8 if quick else asked or self.device.half_precision or torch.float32
        self.precision = _PRECISIONS[self._dtype]
        if not quick:
            with self.device.in_use():
                module.to(self.device.name, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._logits: Callable[[Tensor], Tensor] = quick or module
        if isinstance(module, FieldNet):
            self._outputs = quick.outputs if quick else partial(module.wiring, Floats)
            self._logits = lambda batch: FieldNet.pixels(self._outputs(batch)[0])

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """float32 (n, channels, h, w) to probabilities (n, out, h, w)."""
        try:
            with self._working():
                logits = self._logits(self._load(images)).float()
                return logits[..., : images.shape[2], : images.shape[3]].sigmoid_().contiguous().cpu().numpy()
        except _OutOfMemoryError:
            if len(images) == 1:
                raise
        return np.concatenate([self(half) for half in np.array_split(images, 2)])

    def fold(self, plane: np.ndarray) -> np.ndarray:
        """An equalized slice in the form that `with_field` takes. Each is part of several inputs, and folded once."""
        extra = [(0, -size % self.multiple) for size in plane.shape]
        return fold_bytes(np.pad(plane, extra, constant_values=OUTSIDE) if any(map(any, extra)) else plane)

    def with_field(self, planes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The centerline's probability (h, w) and the field (channels, h / 4, w / 4), up to whole multiples."""
        with self._working():
            batch = torch.from_numpy(interleaved(planes))[None].permute(0, 3, 1, 2)
            if self._dtype != torch.uint8:
                batch = batch.to(self.device.name).to(self._dtype) / BYTES_PER_UNIT
            corners, cells = self._outputs(batch)
            field = cells[0].float().contiguous()
            field[SHARES].sigmoid_()
            return FieldNet.pixels(corners)[0, 0].sigmoid_().cpu().numpy(), field.cpu().numpy()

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

    def _load(self, images: np.ndarray) -> Tensor:
        height, width = images.shape[-2:]
        batch = torch.from_numpy(np.require(images, np.float32, ["C", "W"]))
        if height % self.multiple or width % self.multiple:
            batch = functional.pad(batch, (0, -width % self.multiple, 0, -height % self.multiple), "replicate")
        batch = to_bytes(batch, self._code) if self._dtype == torch.uint8 else batch.to(self.device.name, self._dtype)
        return fold(batch) if self._folds else batch.to(memory_format=torch.channels_last)

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self.device.in_use(), torch.inference_mode():
                yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            what = "The computer" if self.device.name == "cpu" else "The graphics card"
            remedy = "" if self.device.name == "cpu" else ", or the device cpu"
            raise _OutOfMemoryError(f"{what} ran out of memory. Choose a smaller block size{remedy}.") from None


class _OutOfMemoryError(FiberStudioError):
    pass


@cache
def _keep_freed_memory() -> None:
    """glibc hands each layer's output back to the system and faults it in again, which doubles a network's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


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
