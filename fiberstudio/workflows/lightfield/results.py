"""The files of a light-field result, and the fibers in its mask."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import ValidationError

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.export.tables import write_csv
from fiberstudio.io import open_volume
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.lightfield.objects import object_columns
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.results.folder import hold_folder
from fiberstudio.results.ledger import RECORD
from fiberstudio.results.ownership import Owner
from fiberstudio.workflows.lightfield.reconstruct import LightFieldRun, Reconstruction

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis

EXTRAS = ("probability", "networks", "deconvolved", "views")


def objects_table(result: Reconstruction) -> pl.DataFrame:
    return pl.DataFrame(object_columns(result.objects, result.disparities, result.spacing))


def read_truth(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    with open_volume(path) as volume:
        if volume.shape != shape:
            raise InputError(f"{path}: it is shaped {volume.shape}, the mask {shape}. Give the truth's disparities.")
        return volume.read() > 0


def check_extras(extras: Collection[str]) -> None:
    if unknown := set(extras) - set(EXTRAS):
        raise SettingError(f"There is no export called {min(unknown)!r}. Choose from {', '.join(EXTRAS)}.")


def write_stack(path: Path, volume: np.ndarray, spacing: Spacing) -> None:
    """Masks are written as 0 and 255, as Fiji expects them."""
    volume = volume * np.uint8(255) if volume.dtype == bool else volume
    depth, height, width = volume.shape
    compression = "zlib" if volume.dtype == np.uint8 else None
    write_tiff(path, volume, (depth, height, width), volume.dtype, spacing, compression=compression)


def _why_kept(folder: Path, run: LightFieldRun) -> str:
    """Only a result of the same capture, networks and version can surely be made again."""
    try:
        earlier = LightFieldRun.model_validate_json((folder / RECORD).read_bytes())
    except FileNotFoundError:
        return ""
    except ValidationError:
        return "they are of another kind"
    if not (earlier.input and run.input and earlier.input.digest == run.input.digest):
        return "they are of another capture"
    if earlier.version != run.version or not earlier.model_hashes.items() <= run.model_hashes.items():
        return "other networks, or another version of FiberStudio, made them"
    return ""


def save_reconstruction(
    result: Reconstruction,
    folder: Path,
    *,
    extras: Collection[str] = (),
    truth: np.ndarray | None = None,
    progress: Progress = SILENT,
) -> None:
    """Replace the result in `folder`. If anything fails the earlier one stays."""
    check_extras(extras)
    volumes = {"focal_stack": result.focal_stack, "mask": result.mask}
    if "probability" in extras:
        volumes["probability"] = result.probability
    if "networks" in extras:
        volumes |= {f"network_{name}": volume for name, volume in result.networks.items()}
    if "deconvolved" in extras:
        volumes["deconvolved"] = result.deconvolved(progress=progress.part(0, 0.7))
    if "views" in extras and result.field:
        volumes["views"] = result.field.views
    with hold_folder(folder), Owner(folder).replacing(keep=_why_kept(folder, result.run), progress=progress) as new:
        for name, volume in volumes.items():
            progress.update(0.8, f"Writing {name}.tif")
            write_stack(new / f"{name}.tif", volume, result.spacing)
        write_csv(objects_table(result), new / "objects.csv")
        if truth is not None:
            write_csv(pl.DataFrame([mask_scores(result.mask, truth)]), new / "scores.csv")
        (new / RECORD).write_text(result.run.model_dump_json(), "utf-8")


def trace_fibers(result: Reconstruction, recipe: Recipe | None = None, *, progress: Progress = SILENT) -> "Analysis":
    """The mask through the same tracer and measures as a confocal volume. Unscaled planes count as one pixel deep."""
    from fiberstudio.workflows.analyze import analyze

    spacing = result.spacing if result.spacing.x else Spacing()
    z_step = spacing.z or spacing.x or 1.0
    if not spacing.z:
        progress.note("The depth of a plane is unknown, so fiber lengths take it as one pixel.")
    recipe = (recipe or Recipe()).changed(from_mask=True, z_step=z_step, method="fiberstudio", mode="3d")
    return analyze(ArrayVolume(result.mask, spacing, result.name), recipe, progress=progress)
