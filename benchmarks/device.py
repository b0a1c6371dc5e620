"""Every network on a device, against the processor in 32-bit floats: python -m benchmarks.device [--device NAME]

It needs only torch, numpy, safetensors and pydantic, so that it runs from a checkout on a borrowed computer.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import torch

ABSENT = [name for name in ("lazy_loader", "numba", "platformdirs", "scipy") if not find_spec(name)]
"""The networks' modules import these, for the 8-bit network and for what is not run here."""
for name in ABSENT:
    sys.modules[name] = MagicMock(attach=lambda *_, **__: (None,) * 3, njit=lambda **_: lambda loop: loop)
    sys.modules[f"{name}.core"] = MagicMock(event=MagicMock(Listener=object))

# ruff: noqa: E402
from fiberstudio.core.contrast import BACKGROUND
from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.field import PERIOD, SHARES, input_planes
from fiberstudio.core.files import shipped
from fiberstudio.core.fitting import FitSettings
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.nn.architectures import build
from fiberstudio.nn.device import choose_device
from fiberstudio.nn.fit import fit
from fiberstudio.nn.predict import CARD_BATCH_PIXELS, Predictor
from fiberstudio.nn.volume_strips import VolumePredictor
from fiberstudio.nn.weights import load_module, weights_of

MODELS = sorted((shipped("resources") / "models").glob(f"*{MODEL_SUFFIX}"))
DEFAULT = shipped("resources") / "models" / f"default{MODEL_SUFFIX}"
THREADS, SLICES, Z_STEP = 4, 9, 3.0
LARGEST_ERROR = 0.1
"""The root mean square of the differences, over the standard deviation of the right answer."""
TRAINED = {
    "compact": ({"in_channels": 5}, "muon"),
    "compact, with a field": ({"in_channels": 8, "options": {"field": True}}, "muon"),
    "volume": ({}, "muon"),
    "unet": ({}, "adam"),
    "attention-unet": ({}, "adamax"),
    "unet++": ({}, "adamw"),
}


class SkippedError(Exception):
    pass


def fibers(depth, side, seed):
    """Winding lines that drift from slice to slice, from 0 to about 1."""
    random = np.random.default_rng(seed)
    z, y, x = np.ogrid[:depth, :side, :side]
    across = (y + 9 * np.sin(x / 23 + random.uniform(0, 6)) + z / 2 + random.uniform(0, 20)) % 20 - 10
    return (np.exp(-((across / 2) ** 2)) + 0.05 * random.random((depth, side, side))).astype(np.float32)


def as_bytes(stack):
    return (BACKGROUND + 120 * stack).astype(np.uint8)


def predictor(path, device, precision="float32" if ABSENT else "auto"):
    """Batched on the processor too, so that the card's way is tried everywhere."""
    made = Predictor(*load_module(path), device, precision)
    made.batch_pixels = CARD_BATCH_PIXELS
    return made


def stack_inputs(model, stack):
    planes = [model.fold(plane) for plane in stack]
    return (input_planes(planes.__getitem__, z, len(planes), Z_STEP) for z in range(len(planes)))


def answer(model, seed, *, singly=False):
    """Through the call that the product makes for this kind of model."""
    if not model.card.has_field:
        return model(np.stack([fibers(model.card.in_channels, 96, seed + place) for place in (0, THREADS)]))
    inputs = stack_inputs(model, as_bytes(fibers(SLICES, 96, seed)))
    found = map(model.with_field, inputs) if singly else model.fields(inputs)
    return np.stack([np.append(ridges, field[SHARES]) for ridges, field in found])


def volume_answer(path, device, seed):
    net = load_module(path)[0]
    evidence = as_bytes(fibers(8, 32, seed))[:, None].repeat(net.in_channels, axis=1)
    if device:
        return VolumePredictor(net, device, BACKGROUND, 1 / 30)(evidence) / 255
    with torch.no_grad():
        return net((torch.from_numpy(evidence).flatten(0, 1)[None].float() - BACKGROUND) / 30)[0].sigmoid().numpy()


def agreement(path, device):
    if load_module(path)[1].architecture == "volume":
        right, found = partial(volume_answer, path, None), partial(volume_answer, path, device)
    else:
        right = partial(answer, predictor(path, "cpu", "float32"), singly=True)
        found = partial(answer, predictor(path, device))
    seeds = [*range(THREADS)] * 3
    expected = [right(seed) for seed in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        answers = list(pool.map(found, seeds))
    errors = [
        np.sqrt(np.mean((own - expected[seed]) ** 2)) / expected[seed].std()
        for seed, own in zip(seeds, answers, strict=True)
    ]
    return np.max(errors) < LARGEST_ERROR, f"differs by {np.max(errors):.1%}, from {THREADS} threads"


def same_bits(device):
    if ABSENT:
        raise SkippedError(f"it needs {', '.join(ABSENT)}")
    models = predictor(DEFAULT, "cpu"), predictor(DEFAULT, device)
    inputs = [[*stack_inputs(model, as_bytes(fibers(4, 640, 0)))] for model in models]
    # The fields' other channels pass no sigmoid, whose last bit depends on the device.
    right, found = (np.array([field[PERIOD:] for _, field in m.fields(i)]) for m, i in zip(models, inputs, strict=True))
    return np.array_equal(
        right, found
    ), f"{models[1].precision}: {np.sum(right != found)} of {right.size} values differ"


def training_step(name, device):
    if name == "unet++" and not find_spec("segmentation_models_pytorch"):
        raise SkippedError("it needs segmentation-models-pytorch")
    design, optimizer = TRAINED[name]
    card = ModelCard(name="trial", architecture=name.partition(",")[0], **design)
    module = build(card, seed=0)
    images = np.stack([fibers(card.in_channels, 32, seed) for seed in range(2)])
    target, before = np.minimum(images[:, :1], 1), weights_of(module)
    settings = FitSettings(minutes=None, epochs=1, optimizer=optimizer, schedule="constant", device=device)
    # In 16-bit floats the first steps may be passed over, until the loss has its scale.
    steps = 12 if choose_device(device).half_precision == torch.float16 else 1
    history = fit(module, [(images, target, np.ones_like(target))] * steps, settings, epoch_steps=steps)
    changed = sum(not np.array_equal(now, before[key]) for key, now in weights_of(module).items() if now.ndim > 1)
    return changed > 0, f"{optimizer}: loss {history.checks[-1].training_loss:.2f}, {changed} kernels changed"


def out_of_memory(device):
    """The device's own allocator fails, asked for a petabyte whenever a batch has more slices than `room`."""
    module, card = load_module(DEFAULT)
    model, room = Predictor(module, card, device, "float32"), [SLICES]
    model.batch_pixels = CARD_BATCH_PIXELS

    def squeeze(_, inputs):
        inputs[0].new_empty(2**50 * (len(inputs[0]) > room[0]))

    module.stem.register_forward_pre_hook(squeeze)
    expected = answer(model, 0)
    room[0] = 1
    is_same = np.allclose(answer(model, 0), expected, atol=0.05)
    room[0] = 0
    try:
        answer(model, 0)
    except FiberStudioError as error:
        return is_same, f"smaller batches give the same answer; with no room at all: {error}"
    return False, "no error was raised"


def speed(device, side, seconds):
    """Of the default model, from equalized bytes to arrays in the computer's memory."""
    model, stack = predictor(DEFAULT, device), as_bytes(fibers(12, side, 0))
    if model.device.name == "cpu":
        model.batch_pixels = 0

    def rate(threads, run):
        def work(_):
            done = 0
            while not done or time.perf_counter() < started + seconds:
                done += sum(ridges.size for ridges, _ in run(stack_inputs(model, stack)))
            return done

        started = time.perf_counter()
        with model.sharing_cores(threads), ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(work, range(threads))) / (time.perf_counter() - started) / 1e6

    list(model.fields(stack_inputs(model, stack[:8])))  # Kernels are chosen on first use.
    rates = {"in one thread": rate(1, model.fields), "in two": rate(2, model.fields)}
    if model.batch_pixels:
        rates["in one without batches"] = rate(1, partial(map, model.with_field))
    return True, f"{model.precision}, million voxels a second: " + ", ".join(f"{r:.1f} {n}" for n, r in rates.items())


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], default="auto")
    parser.add_argument("--side", type=int, default=1312, help="of the timed slices; default: a block with its context")
    parser.add_argument("--seconds", type=float, default=3, help="for each timing")
    options = parser.parse_args(arguments)
    try:
        device = choose_device(options.device)
    except FiberStudioError as error:
        parser.error(str(error))
    print(f"{device.name} ({device.reason}), torch {torch.__version__}\n\n| Check | Outcome | Seen |\n|---|---|---|")
    checks = {
        **{f"model {path.stem}": partial(agreement, path) for path in MODELS},
        "the processor's bits": same_bits,
        **{f"training {name}": partial(training_step, name) for name in TRAINED},
        "out of memory": out_of_memory,
        "speed": partial(speed, side=options.side, seconds=options.seconds),
    }
    failures = 0
    for title, check in checks.items():
        try:
            has_passed, seen = check(device.name)
            outcome = "ok" if has_passed else "FAILED"
        except SkippedError as reason:
            outcome, seen = "skipped", reason
        except Exception as error:  # The time on a borrowed computer is short, so one run shows every fault.
            outcome, seen = "FAILED", describe(error)
        failures += outcome == "FAILED"
        print(f"| {title} | {outcome} | {seen} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
