"""Each published architecture in the product, against the same weights in a stock float32 loop over 256 px patches.

python -m benchmarks.inference
ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 python -m benchmarks.inference    # as a processor without bf16
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import typer

from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import WHOLE
from fiberstudio.nn.architectures import build
from fiberstudio.nn.weights import save_model
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.centerlines import probability
from fiberstudio.workflows.prepare import prepare

PATCH = 256


@torch.no_grad()
def stock(module: torch.nn.Module, image: np.ndarray) -> None:
    for y, x in product(range(0, image.shape[-1], PATCH), repeat=2):
        module(torch.from_numpy(image[None, :, y : y + PATCH, x : x + PATCH])).sigmoid().numpy()


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main(side: int = 512, repeats: int = 2) -> None:
    volume = SimulatedVolume(Tissue(shape=(1, side, side)))
    print("| Architecture | Stock, Mpx/s | Product, Mpx/s | Ratio |\n|---|---|---|---|")
    for architecture in "unet", "attention-unet", "unet++":
        card = ModelCard(name="untrained", architecture=architecture)
        module = build(card, seed=0).eval()
        with tempfile.TemporaryDirectory() as scratch:
            save_model(module, card, path := Path(scratch, "untrained"))
            prepared = prepare(volume, Recipe(model=str(path), fiber_width=4, pixel_size=1, device="cpu"))
            assert prepared.grid.shape == volume.shape, "both must see every pixel"
            both = partial(stock, module, prepared.scaled(WHOLE)), partial(probability, prepared, WHOLE)
            plain, ours = side**2 / 1e6 / np.min([list(map(seconds, both)) for _ in range(repeats)], axis=0)
        print(f"| {architecture} | {plain:.2f} | {ours:.2f} | {ours / plain:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
