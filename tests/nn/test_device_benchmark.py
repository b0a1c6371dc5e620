import subprocess
import sys

import numpy as np
import pytest

from benchmarks import device

BORROWED = """
import importlib.metadata as metadata, re, runpy, sys

def needed(name):
    always = [re.match(r"[\\w.-]+", line)[0] for line in metadata.requires(name) or () if ";" not in line]
    return {re.sub(r"[_.]", "-", name.lower())}.union(*map(needed, always))

present = {"fiberstudio"}.union(*map(needed, ["torch", "numpy", "safetensors", "pydantic"]))
for module, owners in metadata.packages_distributions().items():
    if not present & {re.sub(r"[_.]", "-", owner.lower()) for owner in owners} and module != "benchmarks":
        sys.modules.setdefault(module, None)
assert sys.modules["numba"] is sys.modules["scipy"] is None
runpy.run_module("benchmarks.device", run_name="__main__")
"""


def test_the_benchmark_passes_with_only_its_four_libraries():
    options = ["--device", "cpu", "--side", "32", "--seconds", "0"]
    done = subprocess.run([sys.executable, "-c", BORROWED, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| ok |") == len(device.MODELS) + len(device.TRAINED) + 1


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_batches_give_each_slice_its_own_answer_and_run_one_ahead(precision):
    model, stack = device.predictor(device.DEFAULT, "cpu", precision), device.as_bytes(device.fibers(8, 40, 0))
    inputs, taken = list(device.stack_inputs(model, stack)), []
    model.batch_pixels = 3 * 48 * 48
    answers = model.fields(taken.append(planes) or planes for planes in inputs)
    for place, (planes, found) in enumerate(zip(inputs, answers, strict=True)):
        assert len(taken) == min(place // 3 * 3 + 6, 8)
        for own, alone in zip(found, model.with_field(planes), strict=True):
            np.testing.assert_allclose(own, alone, atol=1e-4)


def test_answers_in_the_wrong_order_fail_the_benchmark(monkeypatch):
    fields = device.Predictor.fields
    monkeypatch.setattr(device.Predictor, "fields", lambda *arguments: [*fields(*arguments)][::-1])
    assert not device.agreement(device.DEFAULT, "cpu")[0]
