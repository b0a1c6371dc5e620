"""`fiberstudio evaluate` and `fiberstudio sweep`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fiberstudio.cli.compare import CsvOption
from fiberstudio.cli.options import with_recipe
from fiberstudio.cli.terminal import complain, terminal_progress
from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe

app = typer.Typer()

Data = Annotated[
    str, typer.Argument(help="A folder with images/ and masks/, a project with annotations, or the word simulated.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]

_SHOWN = ("centerline_f1", "centerline_precision", "centerline_recall", "fiber_f1", "dice")


@app.command("evaluate", context_settings={"allow_extra_args": True})
@with_recipe
def evaluate(
    recipe: Recipe,
    context: typer.Context,
    data: Data,
    out: Out,
    model: Annotated[
        list[str] | None, typer.Option(metavar="MODEL ...", help="One model, or several to set side by side.")
    ] = None,
    csv: CsvOption = "comma",
) -> None:
    """Score models against masks or annotations. With --refiner, each is scored without and with it."""
    from fiberstudio.workflows.training.evaluate import evaluate
    from fiberstudio.workflows.training.labels import open_dataset

    if context.args and not model:
        raise SettingError(f"{context.args[0]}: only one DATA can be evaluated at a time.")
    dataset = open_dataset(data)
    out.mkdir(parents=True, exist_ok=True)
    with terminal_progress() as progress:
        evaluation = evaluate(dataset, recipe, [*(model or ()), *context.args], progress=progress)
    evaluation.save(out, csv)
    for row in evaluation.means.iter_rows(named=True):
        print(f"{row['model']}: " + ", ".join(f"{name} {row[name]:.3f}" for name in _SHOWN))
    print(f"Wrote {out / 'scores.csv'}.")
    fail_on(evaluation.failures)


@app.command("sweep")
@with_recipe
def sweep(
    recipe: Recipe,
    data: Data,
    out: Out,
    low_cuts: Annotated[
        str, typer.Option(metavar="0,20,40", help="The low cuts to try; 0 is none. Default: from the fiber width.")
    ] = "",
    thresholds: Annotated[
        str, typer.Option(metavar="0.3,0.5", help="The thresholds to try. Default: 0.2 to 0.9.")
    ] = "",
    measure: Annotated[
        Literal["centerline_f1", "fiber_f1", "dice"], typer.Option(help="The score that decides which is best.")
    ] = "centerline_f1",
    csv: CsvOption = "comma",
) -> None:
    """Find the low cut and threshold that suit labelled images best."""
    from fiberstudio.workflows.training.labels import open_dataset
    from fiberstudio.workflows.training.sweep import sweep

    cuts, levels = _numbers(low_cuts, "--low-cuts"), _numbers(thresholds, "--thresholds")
    dataset = open_dataset(data)
    out.mkdir(parents=True, exist_ok=True)
    with terminal_progress() as progress:
        result = sweep(dataset, recipe, low_cuts=cuts, thresholds=levels, measure=measure, progress=progress)
    result.save(out, csv)
    print(f"{result}\nTo use it: --recipe {out / 'best_recipe.json'}")
    fail_on(result.failures)


def _numbers(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise SettingError(f"{option} takes numbers with commas between them, not {text!r}.") from None


def fail_on(failures: list[str]) -> None:
    for failure in failures:
        complain(failure)
    if failures:
        raise typer.Exit(1)
