"""`fiberstudio train`"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fiberstudio.cli.evaluate import Data
from fiberstudio.cli.options import with_options, with_recipe
from fiberstudio.cli.terminal import terminal_progress
from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe
from fiberstudio.workflows.training.settings import PRESET_RECIPES, PRESETS, TrainSettings

if TYPE_CHECKING:
    from fiberstudio.workflows.training.train import Glimpse

app = typer.Typer()


@app.command("train")
@with_recipe
@with_options(TrainSettings)
def train(
    recipe: Recipe,
    data: Data,
    out: Annotated[str, typer.Option(metavar="MODEL", help="A name in the model library, or a path.")],
    preset: Annotated[
        Literal["default", "thesis"], typer.Option(help="thesis has the published settings and image steps.")
    ] = "default",
    replace: Annotated[bool, typer.Option("--replace", help="Replace a model or unfinished run of that name.")] = False,
    model: Annotated[str | None, typer.Option(hidden=True)] = None,
    **given: Any,
) -> None:
    """Train or fine-tune a model. After a stop or a crash, the same command goes on where it was.

    Images are read and filtered as the recipe's options say. The model's card records the filters.
    """
    if model:
        raise SettingError("To fine-tune a model, name it with --init.")
    settings = PRESETS[preset].changed(**{name: value for name, value in given.items() if value is not None})
    recipe = recipe.changed(**PRESET_RECIPES[preset] | recipe.model_dump(exclude_unset=True))

    from fiberstudio.workflows.training.labels import open_dataset
    from fiberstudio.workflows.training.train import train

    dataset = open_dataset(data)
    with terminal_progress() as progress:
        trained = train(dataset, out, settings, recipe, replace=replace, on_glimpse=_tell, progress=progress)
    print(trained)
    if trained.is_worse:
        print(f"Wrote {trained.path}, but keep to the model that you had. More labels or more minutes may help.")
        return
    method = f" --recipe {recipe.method}" if recipe.method != Recipe().method else ""
    print(f"Wrote {trained.path}. Use it with --{'refiner' if settings.refines else 'model'} {out}{method}")


def _tell(glimpse: "Glimpse") -> None:
    check = glimpse.history.checks[-1]
    held_out = "" if check.validation_loss is None else f", validation {check.validation_loss:.4f}"
    print(f"{check.seconds:6.0f} s, step {check.step}: loss {check.training_loss:.4f}{held_out}", flush=True)
