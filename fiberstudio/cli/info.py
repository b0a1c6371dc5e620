"""`fiberstudio info`: what a file holds."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


def _numbered(names: tuple[str, ...], most: int = 50) -> str:
    listed = ", ".join(f"{number} = {name}" for number, name in enumerate(names[:most], 1))
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"


@app.command("info")
def info(
    file: Annotated[Path, typer.Argument(help="An image file, an OME-Zarr store or a folder of numbered slices.")],
    series: Annotated[int, typer.Option(min=1, help="The series or tile to describe, counted from 1.")] = 1,
    axes: Annotated[str | None, typer.Option(metavar="ORDER", help="What its axes really are, such as zyx.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Show a file's size, voxel size, channels, time points and series."""
    from fiberstudio.io import open_volume

    with open_volume(file, series, axes) as volume:
        facts = {
            "name": volume.name,
            "shape": volume.shape,
            "channels": volume.channels,
            "timepoints": volume.timepoints,
            "series": len(volume.series_names),
            "series_names": volume.series_names,
            "dtype": volume.dtype.name,
            "voxel_size_um": volume.spacing,
            "axes": "".join(volume.axis_sizes) + "yx",
            "frame_interval_s": volume.frame_interval,
            "notes": volume.notes,
            "levels": 1 + len(volume.coarse_shapes),
        }
    if as_json:
        print(json.dumps(facts))
        return

    voxel = " x ".join("unknown" if size is None else f"{size:.4g}" for size in volume.spacing)
    unknown = "unknown: results will be in pixels unless --pixel-size is given"
    apart = f", {volume.frame_interval:.4g} s apart" if volume.frame_interval else ""
    lines = {
        "File": file,
        "Shape": " x ".join(map(str, volume.shape)) + " (z, y, x)",
        "Axes": facts["axes"],
        "Voxel size": f"{voxel} um" if volume.spacing.x else unknown,
        "Pixel type": volume.dtype.name,
        "Channels": _numbered(volume.channels),
        "Time points": f"{volume.timepoints}{apart}",
        "Series": _numbered(volume.series_names) if len(volume.series_names) > 1 else 1,
    }
    for label, value in [*lines.items(), *(("Note", note) for note in volume.notes)]:
        print(f"{label:<13}{value}")
