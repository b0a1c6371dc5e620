"""Where a network runs, and in which precision."""

import os
import platform
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fiberstudio.core.errors import SettingError

DEVICE_VARIABLE = "FIBERSTUDIO_DEVICE"
_CARDS = ("cuda", "mps")
_NO_MEMORY = ("out of memory", "alloc_failed", "can't allocate memory", "not enough memory", "invalid buffer size")
"""In the words of CUDA's runtime and Apple's, of cuDNN and cuBLAS, of Unix, of Windows, and of Metal."""

_card_in_use = threading.RLock()

# On x86, oneDNN does NNPACK's work. Without AVX2, NNPACK would print a warning at each small convolution.
if platform.machine() in ("x86_64", "AMD64"):
    torch.backends.nnpack.set_flags(False)


@dataclass(frozen=True)
class ChosenDevice:
    name: str
    reason: str

    @property
    def half_precision(self) -> torch.dtype | None:
        """The 16-bit type that this device computes natively. An emulated one is slower than float32."""
        if self.name == "cuda":
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        return torch.bfloat16 if self.name == "cpu" and _cpu_has_bf16() else None

    def in_use(self) -> AbstractContextManager[object]:
        """To be held around all work on the device, copies included. Apple's aborts when two threads use it at once."""
        return nullcontext() if self.name == "cpu" else _card_in_use

    def start(self, work: Callable[[Tensor], Sequence[Tensor]], batch: Tensor) -> Callable[[], list[np.ndarray]]:
        """Sends a batch to the device, to be worked on and sent back. What is returned waits for the answers.

        An NVIDIA card only queues the three steps, so one batch is copied while another is computed.
        """
        with self.in_use(), torch.inference_mode():
            if self.name != "cuda":
                arrays = [answer.cpu().numpy() for answer in work(batch.to(self.name))]
                return lambda: arrays
            stream = next(_streams())
            stream.wait_stream(torch.cuda.default_stream())  # The weights went that way.
            with torch.cuda.stream(stream):
                sent = batch.pin_memory().to(self.name, non_blocking=True)
                answers = [answer.to("cpu", non_blocking=True) for answer in work(sent)]
            arrived = stream.record_event()

        def wait() -> list[np.ndarray]:
            arrived.synchronize()
            return [answer.numpy() for answer in answers]

        return wait


@cache
def _streams() -> Iterator[torch.cuda.Stream]:
    """Two in turn, and no more, since each keeps memory of its own."""
    return cycle([torch.cuda.Stream(), torch.cuda.Stream()])


def choose_device(name: str = "auto") -> ChosenDevice:
    """`auto` is the device that the environment names, else a graphics card that works, else the processor."""
    reason = "as requested"
    if name == "auto" and (given := os.environ.get(DEVICE_VARIABLE, "").strip().lower()):
        name, reason = given, f"as {DEVICE_VARIABLE} says"
    if name == "cpu":
        return ChosenDevice(name, reason)
    if name in _CARDS:
        if fault := _fault_of(name) if _is_reported(name) else _why_no_gpu():
            raise SettingError(f"The device {name} ({reason}) is not available: {fault}. Choose auto or cpu.")
        return ChosenDevice(name, reason)
    if name != "auto":
        raise SettingError(f"There is no device {name} ({reason}). Choose auto, cpu, cuda or mps.")
    card = next(filter(_is_reported, _CARDS), None)
    if card is None:
        return ChosenDevice("cpu", _why_no_gpu())
    if fault := _fault_of(card):
        return ChosenDevice("cpu", fault)
    return ChosenDevice(card, torch.cuda.get_device_name() if card == "cuda" else "Apple graphics processor")


def is_out_of_memory(error: BaseException) -> bool:
    """On any device. Only CUDA's own allocator has a type of error for it."""
    is_said = isinstance(error, RuntimeError) and any(words in str(error).lower() for words in _NO_MEMORY)
    return is_said or isinstance(error, torch.OutOfMemoryError | MemoryError)


def _is_reported(card: str) -> bool:
    return torch.cuda.is_available() if card == "cuda" else torch.backends.mps.is_available()


@cache
def _fault_of(card: str) -> str | None:
    """Found by trying: a card too old for this torch, and the one of a virtual Mac, are reported and cannot compute."""
    device = ChosenDevice(card, "")
    try:
        with device.in_use(), warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 8, 16, 16, device=card, dtype=device.half_precision or torch.float32)
            total = float(functional.conv2d(ones, ones[..., :3, :3]).relu().float().mean().cpu())
    except Exception as error:  # torch raises several kinds, by backend and version
        cause = str(error).strip().partition("\n")[0][:120]
        return f"the graphics card failed a test ({cause})"
    return None if total == 8 * 3 * 3 else "the graphics card gave a wrong answer in a test"


def _why_no_gpu() -> str:
    if torch.version.cuda is None and shutil.which("nvidia-smi"):
        return "this PC has an NVIDIA card, but this copy of FiberStudio is the CPU variant; the CUDA variant uses it"
    return "no usable graphics card was found"


def _cpu_has_bf16() -> bool:
    # oneDNN also says yes where it would emulate, but only it knows of a limit set by ONEDNN_MAX_CPU_ISA.
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.ops.mkldnn._is_mkldnn_bf16_supported()
