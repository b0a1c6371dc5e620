"""Running a trained network as fast as the device allows."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import tiling
from fiberstudio.nn.compact import CompactNet, fold
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.eight_bit import in_eight_bits, to_bytes
from fiberstudio.nn.weights import load_module

_loading = threading.Lock()


class Predictor:
    """Takes over `module`. Any thread may call it. Tiles agree if they start on a `multiple` and have the `margin`."""

    def __init__(self, module: nn.Module, card: ModelCard, device: str = "auto") -> None:
        _keep_freed_memory()
        self.card = card
        self.device = choose_device(device)
        self.multiple, self.margin = tiling(module)
        _fold_batch_norms(module.eval())
        self._folds = isinstance(module, CompactNet)
        is_quick = self.device.name == "cpu" and card.purpose == "fibers"
        quick = in_eight_bits(module, card.in_channels) if is_quick and isinstance(module, CompactNet) else None
        self._dtype = torch.uint8 if quick else self.device.half_precision or torch.float32
        self._module: Callable[[Tensor], Tensor] = quick or module.to(  # type: ignore[call-overload]
            self.device.name, self._dtype, memory_format=torch.channels_last
        )

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """float32 (n, channels, h, w) to probabilities (n, out, h, w)."""
        try:
            return self._run(lambda: self._load(images), images.shape)
        except _OutOfMemoryError:
            if len(images) == 1:
                raise
        return np.concatenate([self(half) for half in np.array_split(images, 2)])

    def stage(self, plane: np.ndarray) -> Tensor:
        """A (h, w) slice in the form that `on_slices` takes. Each is a channel of several inputs, and staged once."""
        with _within_memory():
            return self._load(plane[None, None]).permute(0, 2, 3, 1).contiguous()

    def on_slices(self, window: list[Tensor], shape: tuple[int, ...]) -> np.ndarray:
        """The (h, w) probabilities for staged slices of this shape as the channels."""
        # A pixel's values are moved as one word, which is several times faster.
        wide = torch.int32 if self._dtype == torch.uint8 else torch.int64
        word = wide if self._folds and self.device.name == "cpu" else self._dtype
        words = [staged.view(word) for staged in window]
        return self._run(lambda: torch.cat(words, 3).view(self._dtype).permute(0, 3, 1, 2), shape)[0, 0]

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
        batch = to_bytes(batch) if self._dtype == torch.uint8 else batch.to(self.device.name, self._dtype)
        return fold(batch) if self._folds else batch.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def _run(self, batch: Callable[[], Tensor], shape: tuple[int, ...]) -> np.ndarray:
        with _within_memory():
            logits = self._module(batch())[..., : shape[-2], : shape[-1]]
            return logits.float().sigmoid_().contiguous().cpu().numpy()


class _OutOfMemoryError(FiberStudioError):
    pass


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise _OutOfMemoryError(
            "The graphics card ran out of memory. Choose a smaller block size, or the device cpu."
        ) from None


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
