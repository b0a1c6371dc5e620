"""Where a network runs, and in which precision."""

import shutil
from dataclasses import dataclass

import torch

from fiberstudio.core.errors import SettingError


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


def choose_device(name: str = "auto") -> ChosenDevice:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name != "auto":
        if not available.get(name):
            raise SettingError(f"The device {name} is not available: {_why_no_gpu()}. Choose auto or cpu.")
        return ChosenDevice(name, "as requested")
    if available["cuda"]:
        return ChosenDevice("cuda", torch.cuda.get_device_name())
    if available["mps"]:
        return ChosenDevice("mps", "Apple graphics processor")
    return ChosenDevice("cpu", _why_no_gpu())


def _why_no_gpu() -> str:
    if torch.version.cuda is None and shutil.which("nvidia-smi"):
        return "this PC has an NVIDIA card, but this copy of FiberStudio is the CPU variant; the CUDA variant uses it"
    return "no usable graphics card was found"


def _cpu_has_bf16() -> bool:
    # oneDNN also says yes where it would emulate, but only it knows of a limit set by ONEDNN_MAX_CPU_ISA.
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.ops.mkldnn._is_mkldnn_bf16_supported()
