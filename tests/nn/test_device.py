import threading

import pytest
import torch

from fiberstudio.core.errors import SettingError
from fiberstudio.nn import device
from fiberstudio.nn.device import DEVICE_VARIABLE, ChosenDevice, choose_device, is_out_of_memory


@pytest.fixture
def broken_card(monkeypatch):
    """A card that torch reports and cannot use. Gives the list of attempts to compute on it."""
    attempts = []

    def no_kernel(*_, device, **__):
        attempts.append(device)
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for ...")

    monkeypatch.delenv(DEVICE_VARIABLE, raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch, "ones", no_kernel)
    device._fault_of.cache_clear()
    yield attempts
    device._fault_of.cache_clear()


def test_a_card_that_cannot_compute_is_tried_once_and_passed_over(broken_card):
    assert choose_device() == choose_device()
    assert choose_device().name == "cpu" and choose_device().reason.endswith("for execution on the device)")
    with pytest.raises(SettingError, match="no kernel image"):
        choose_device("cuda")
    assert broken_card == ["cuda"]


def test_a_device_that_computes_passes_the_trial():
    assert device._fault_of("cpu") is None


def test_the_environment_sets_what_auto_means(broken_card, monkeypatch):
    monkeypatch.setenv(DEVICE_VARIABLE, " CPU")
    assert choose_device() == ChosenDevice("cpu", f"as {DEVICE_VARIABLE} says") and not broken_card
    monkeypatch.setenv(DEVICE_VARIABLE, "gpu")
    assert choose_device("cpu").name == "cpu"
    with pytest.raises(SettingError, match=f"no device gpu .*{DEVICE_VARIABLE}"):
        choose_device()


@pytest.mark.parametrize(("name", "is_shared"), [("cpu", True), ("mps", False), ("cuda", False)])
def test_one_thread_at_a_time_uses_a_card(name, is_shared):
    entered = threading.Event()

    def use():
        with ChosenDevice(name, "").in_use():
            entered.set()

    other = threading.Thread(target=use)
    with ChosenDevice(name, "").in_use():
        other.start()
        assert entered.wait(30 if is_shared else 0.05) == is_shared
    other.join()
    assert entered.is_set()


def test_running_out_of_memory_is_recognised_on_every_device():
    with pytest.raises(RuntimeError) as on_the_processor:
        torch.empty(2**60, dtype=torch.uint8)
    said = ["MPS backend out of memory (MPS allocated: 5 GB)", "cuDNN error: CUDNN_STATUS_ALLOC_FAILED"]
    assert all(map(is_out_of_memory, [on_the_processor.value, torch.OutOfMemoryError(), *map(RuntimeError, said)]))
    assert not is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))
