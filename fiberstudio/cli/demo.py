"""`fiberstudio demo`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fiberstudio.cli.terminal import terminal_progress
from fiberstudio.core.files import user_folder

app = typer.Typer()

FOLDER_WITHOUT_SCREEN = Path("fiberstudio-demo")


def _has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@app.command("demo")
def demo_command(
    out: Annotated[Path | None, typer.Option(help="Write the image and the results here, without a window.")] = None,
) -> None:
    """Simulate a tissue and analyse it."""
    from fiberstudio.workflows.simulate import sample_volume

    if out is None and _has_screen():
        from fiberstudio.gui.app import main

        raise typer.Exit(main([sample_volume(user_folder() / "sample")], analyse=True))

    from fiberstudio.workflows.analyze import analyze

    out = out or FOLDER_WITHOUT_SCREEN
    with terminal_progress() as progress:
        image = sample_volume(out / "simulated", progress=progress.part(0, 0.4))
        result = analyze(image, progress=progress.part(0.4, 1))
    result.save(out)
    summary = result.summary
    print(
        f"{summary['fiber_count']} fibers, {summary['total_length_um']:.0f} um in all, "
        f"mean angle {summary['mean_angle_deg']:.1f} degrees, alignment {summary['alignment']:.2f}. Results: {out}"
    )
