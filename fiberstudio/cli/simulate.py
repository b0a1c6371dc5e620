"""`fiberstudio simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from fiberstudio.cli.terminal import terminal_progress
from fiberstudio.core.errors import SettingError, describe

app = typer.Typer()


@app.command("simulate")
def simulate_command(
    out: Annotated[Path, typer.Option(help="Folder for the image and its truth.")],
    shape: Annotated[str, typer.Option(metavar="Z,Y,X", help="Size in voxels.")] = "12,512,512",
    seed: Annotated[int, typer.Option(help="The same seed gives the same tissue.")] = 0,
    file_format: Annotated[Literal["tif", "ims"], typer.Option("--format", help="ImageJ TIFF or Imaris.")] = "tif",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any setting in truth.json, such as striation_period=8."),
    ] = None,
) -> None:
    """Write a simulated confocal volume of fibers, with their true centerlines."""
    from fiberstudio.simulate.tissue import Tissue
    from fiberstudio.workflows.simulate import simulate

    sides = shape.lower().replace("x", ",").split(",")
    if len(sides) != 3:
        raise SettingError(f"--shape takes three sizes, such as 12,512,512, not {shape}.")
    pairs = (setting.partition("=") for setting in settings or ())
    changes = {name.replace("-", "_"): value.split(",") if "," in value else value for name, _, value in pairs}
    try:
        tissue = Tissue.model_validate({**changes, "shape": sides, "seed": seed})
    except ValidationError as error:
        raise SettingError(describe(error)) from None
    with terminal_progress() as progress:
        image = simulate(tissue, out, file_format=file_format, progress=progress)
    print(f"Wrote {image}")
