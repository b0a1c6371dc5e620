"""`fiberstudio [PATH ...]`: the window."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command("window")
def window(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Images, folders or a project.", show_default=False)
    ] = None,
) -> None:
    """Open the window. This is what happens without a command."""
    from fiberstudio.gui.app import main

    raise typer.Exit(main(paths or []))
