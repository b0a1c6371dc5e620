"""Running a trained network as fast as the device allows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.nn.architectures import tiling
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.weights import load_module

_loading = threading.Lock()


class Predictor:
    """Takes over `module`. Any thread may call it. Tiles agree if they start on a `multiple` and have the `margin`."""

    def __init__(self, module: nn.Module, card: ModelCard, device: str = "auto") -> None:
        self.card = card
        self.device = choose_device(device)
        self.multiple, self.margin = tiling(module)
        self._dtype = self.device.half_precision or torch.float32
        _fold_batch_norms(module.eval())
        self._module = module.to(self.device.name, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """float32 (n, channels, h, w) to probabilities (n, out, h, w)."""
        try:
            return self._run(images)
        except torch.OutOfMemoryError:
            if len(images) == 1:
                raise FiberStudioError(
                    "The graphics card ran out of memory. Choose a smaller block size, or the device cpu."
                ) from None
        return np.concatenate([self(half) for half in np.array_split(images, 2)])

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

    @torch.inference_mode()
    def _run(self, images: np.ndarray) -> np.ndarray:
        height, width = images.shape[-2:]
        batch = torch.from_numpy(np.require(images, np.float32, ["C", "W"]))
        if height % self.multiple or width % self.multiple:
            batch = functional.pad(batch, (0, -width % self.multiple, 0, -height % self.multiple), "replicate")
        logits = self._module(batch.to(self.device.name, self._dtype, memory_format=torch.channels_last))
        return logits[..., :height, :width].float().sigmoid().contiguous().cpu().numpy()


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
