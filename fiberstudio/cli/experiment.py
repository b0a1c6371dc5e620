"""`fiberstudio experiment`"""

from typing import Any

import typer
from pydantic import ValidationError

from fiberstudio.cli.compare import CsvOption
from fiberstudio.cli.evaluate import Data, Out, fail_on
from fiberstudio.cli.options import with_options, with_recipe
from fiberstudio.cli.terminal import terminal_progress
from fiberstudio.core.errors import SettingError, describe
from fiberstudio.core.recipe import Recipe
from fiberstudio.workflows.training.experiment.settings import ExperimentSettings

app = typer.Typer()

_HEADER = "network refiner low_cut threshold tp fp fn dice mse centerline_f1 fiber_f1 steps".split()  # noqa: SIM905


@app.command("experiment")
@with_recipe
@with_options(ExperimentSettings)
def experiment(recipe: Recipe, data: Data, out: Out, csv: CsvOption = "comma", **given: Any) -> None:
    """Rerun the thesis's comparison of networks and refiners. After a stop, the same command goes on where it was.

    The table's last row is --model, run by FiberStudio's own method.
    """
    try:
        settings = ExperimentSettings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise SettingError(describe(error)) from None

    from fiberstudio.workflows.training.experiment.run import run_experiment
    from fiberstudio.workflows.training.labels import open_dataset

    dataset = open_dataset(data)
    with terminal_progress() as progress:
        result = run_experiment(dataset, out, settings, recipe, dialect=csv, progress=progress)
    rows = [_HEADER, *([_cell(value) for value in row] for row in result.table.select(_HEADER).iter_rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(f"Wrote {out / 'table.csv'}, with the other tables and the figures beside it.")
    fail_on(result.failures)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
