"""Every architecture and a refiner for it, each trained by the product for the same time on the same simulated images.

python -m benchmarks.architectures --data DIR --models DIR

Models that are in the folder already are not trained again.
"""

import time
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.collagen import collagen_dataset
from fiberstudio.core.model_file import read_card
from fiberstudio.core.progress import SILENT
from fiberstudio.core.recipe import Recipe
from fiberstudio.project.models import find_model
from fiberstudio.workflows.training.evaluate import score_each
from fiberstudio.workflows.training.labels import Dataset, simulated_dataset
from fiberstudio.workflows.training.scoring import Scorer
from fiberstudio.workflows.training.settings import TrainSettings
from fiberstudio.workflows.training.train import train

ARCHITECTURES = {
    "compact": {"architecture": "compact"},
    "unet": {"architecture": "unet"},
    "attention-unet": {"architecture": "attention-unet"},
    "unet++": {"architecture": "unet++"},
    "unet++ imagenet": {"architecture": "unet++", "pretrained": True},
}
HEADER = "Model | Steps | Simulated: centerline F1 | fiber F1 | Collagen: centerline F1 | fiber F1 | Mpx/s"


def trained(path: Path, minutes: float, **settings: object) -> str:
    if not path.exists():
        # Nothing is held out, so that the whole budget goes into learning and every model keeps its last weights.
        budget = TrainSettings(minutes=minutes, clock="cpu", validation_share=0)
        train(simulated_dataset(), path, budget.changed(**settings))
    return str(path)


def measured(datasets: list[Dataset], recipe: Recipe) -> list[float]:
    """Mean centerline and fiber F1 of each data set, then the speed of tracing the last, per second of one core."""
    figures: list[float] = []
    rows: list[tuple[float, ...]] = []

    def score(_name: str, _digest: str, scorer: Scorer) -> None:
        started = time.process_time()
        traced = scorer.trace()
        seconds, (_, height, width) = time.process_time() - started, traced.frame.shape
        scores = scorer.line_scores(traced)
        rows.append((scores["centerline_f1"], scores["fiber_f1"], height * width / 1e6, seconds))

    for dataset in datasets:
        rows.clear()
        score_each(dataset, recipe, score, SILENT)
        centerline, fiber, pixels, seconds = map(sum, zip(*rows, strict=True))
        figures += [centerline / len(rows), fiber / len(rows)]
    return [*figures, pixels / seconds]


def main(
    data: Annotated[Path, typer.Option(help="The folder of real test files.")],
    models: Annotated[Path, typer.Option(help="Where the trained models are kept.")],
    minutes: Annotated[float, typer.Option(help="Processor time for each model.")] = 2,
    refiner_minutes: Annotated[float, typer.Option(help="Processor time for each refiner.")] = 0.5,
    only: Annotated[list[str] | None, typer.Option(help="shipped, or architectures.")] = None,
    score: Annotated[bool, typer.Option(help="Without it, only train.")] = True,
) -> None:
    datasets = [simulated_dataset(), collagen_dataset(data, models / "collagen")]
    print(f"| {HEADER} |\n|{'---|' * 7}")
    for name in only or ["shipped", *ARCHITECTURES]:
        if name == "shipped":
            model, refiner = "default", "refiner"
        else:
            model = trained(models / f"{name}.safetensors", minutes, **ARCHITECTURES[name])
            refiner = trained(models / f"{name} refiner.safetensors", refiner_minutes, refines=model)
        for label, second in ((name, None), (f"{name} + refiner", refiner)) if score else ():
            steps = read_card(find_model(second or model)).training.get("steps", "")
            *scores, speed = measured(datasets, Recipe(model=model, refiner=second))
            print(f"| {label} | {steps} | {' | '.join(f'{each:.3f}' for each in scores)} | {speed:.2g} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
