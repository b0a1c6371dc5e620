"""The files of a light-field result, and the fibers in its mask."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.export.folder import RECORD, replacing_results
from fiberstudio.export.tables import write_csv
from fiberstudio.io import open_volume
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.lightfield.objects import object_columns
from fiberstudio.metrics.agreement import pixel_scores
from fiberstudio.workflows.lightfield.reconstruct import Reconstruction

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis

EXTRAS = ("probability", "networks", "deconvolved", "views")


def objects_table(result: Reconstruction) -> pl.DataFrame:
    return pl.DataFrame(object_columns(result.objects, result.disparities, result.spacing))


def mask_scores(mask: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    """The light-field paper's measures, and Dice. The first six are shares of all voxels."""
    scores = pixel_scores(mask, truth)
    tp, fp, fn, tn = scores[:4]
    parts = {"tp": tp, "tn": tn, "fp": fp, "fn": fn, "true_pixels": tp + tn, "false_pixels": fp + fn}
    rates = {"precision": (tp, fp), "recall": (tp, fn), "tnr": (tn, fp), "fpr": (fp, tn), "fnr": (fn, tp)}
    return {
        **{name: count / truth.size for name, count in parts.items()},
        **{name: part / (part + rest) if part + rest else None for name, (part, rest) in rates.items()},
        "dice": scores.dice,
    }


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
    with replacing_results(folder) as new:
        for name, volume in volumes.items():
            progress.update(0.8, f"Writing {name}.tif")
            write_stack(new / f"{name}.tif", volume, result.spacing)
        write_csv(objects_table(result), new / "objects.csv")
        if truth is not None:
            write_csv(pl.DataFrame([mask_scores(result.mask, truth)]), new / "scores.csv")
        run = result.run.model_copy(update={"files": tuple(sorted(path.name for path in new.iterdir()))})
        with atomic_path(new / RECORD) as draft:
            draft.write_text(run.model_dump_json(indent=2), "utf-8")


def trace_fibers(result: Reconstruction, recipe: Recipe | None = None, *, progress: Progress = SILENT) -> "Analysis":
    """The mask through the same tracer and measures as a confocal volume. Unscaled planes count as one pixel deep."""
    from fiberstudio.workflows.analyze import analyze

    spacing = result.spacing if result.spacing.x else Spacing()
    z_step = spacing.z or spacing.x or 1.0
    if not spacing.z:
        progress.note("The depth of a plane is unknown, so fiber lengths take it as one pixel.")
    recipe = (recipe or Recipe()).changed(from_mask=True, z_step=z_step, method="fiberstudio", mode="3d")
    return analyze(ArrayVolume(result.mask, spacing, result.name), recipe, progress=progress)
