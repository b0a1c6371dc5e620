"""How much of the shipped model's centerline error fine-tuning on half of collagen/a removes on the other half.

python -m benchmarks.fine_tuning --data DIR
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.collagen import collagen_dataset
from fiberstudio.workflows.training.evaluate import evaluate
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.train import train

HALVES = {"left": np.s_[:, :256], "right": np.s_[:, 256:], "top": np.s_[:256, :], "bottom": np.s_[256:, :]}
OTHER = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


def main(
    data: Annotated[Path, typer.Option(help="The folder of real test files.")],
    half: Annotated[list[str] | None, typer.Option(help="The halves to train on. Default: each in turn.")] = None,
    minutes: Annotated[float, typer.Option(help="Processor time, summed over the cores.")] = 4,
) -> None:
    print("| Trained on | Seconds | F1 on the rest, shipped | Fine-tuned | Error removed |\n|---|---|---|---|---|")
    for name in half or HALVES:
        with tempfile.TemporaryDirectory() as scratch:
            learn, test = (
                collagen_dataset(data, Path(scratch, each), "a", HALVES[each]) for each in (name, OTHER[name])
            )
            tuned = train(learn, Path(scratch, "tuned"), TrainSettings(minutes=minutes, clock="cpu"))
            before, after = evaluate(test, models=["default", str(tuned.path)]).scores["centerline_f1"]
        removed = (after - before) / (1 - before)
        print(f"| {name} | {tuned.history.seconds:.0f} | {before:.3f} | {after:.3f} | {removed:.0%} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
