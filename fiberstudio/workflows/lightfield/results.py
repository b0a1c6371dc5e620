"""The files of a light-field result: writing them, reading them back, and the fibers in its mask."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import parallel_map
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.export.tables import Dialect, write_csv
from fiberstudio.io import open_volume
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.lightfield.archive import read_arrays, working_of, write_arrays
from fiberstudio.lightfield.result import Prediction, Reconstruction, WorkingVolume
from fiberstudio.metrics.mask_scores import mask_scores
from fiberstudio.results.captures import saved_capture_run, why_kept
from fiberstudio.results.folder import hold_folder
from fiberstudio.results.ledger import RECORD
from fiberstudio.results.ownership import Owner

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis

EXTRAS = ("probability", "networks", "deconvolved", "views")
MASK, _WORKING = "mask.tif", "working.npz"


def objects_table(result: Reconstruction) -> pl.DataFrame:
    return pl.DataFrame(result.columns)


def read_truth(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    with open_volume(path) as volume:
        if volume.shape != shape:
            raise InputError(f"{path}: it is shaped {volume.shape}, the mask {shape}. Give the truth's disparities.")
        return volume.read() > 0


def check_extras(extras: Collection[str]) -> None:
    if unknown := set(extras) - set(EXTRAS):
        raise SettingError(f"There is no export called {min(unknown)!r}. Choose from {', '.join(EXTRAS)}.")


def write_stack(path: Path, volume: np.ndarray, spacing: Spacing, *, is_sparse: bool = False) -> None:
    """Masks are written as 0 and 255, as Fiji expects them."""
    volume = volume * np.uint8(255) if volume.dtype == bool else volume
    depth, height, width = volume.shape
    compression = "zlib" if is_sparse or volume.dtype == np.uint8 else None
    write_tiff(path, volume, (depth, height, width), volume.dtype, spacing, compression=compression)


def write_files(
    result: Reconstruction, folder: Path, extras: Collection[str], dialect: Dialect, progress: Progress
) -> None:
    """All but the record."""
    volumes = {"focal_stack": result.focal_stack, "mask": result.mask, "labels": result.labels}
    if depth := result.run.scale.depth:
        volumes["depth_um"] = result.depths[None] * np.float32(depth)
    else:
        volumes["depth_px"] = result.depths[None]
    if "probability" in extras:
        volumes["probability"] = result.probability
    if "networks" in extras:
        volumes |= {f"network_{name}": volume for name, volume in result.networks.items()}
    if "deconvolved" in extras:
        volumes["deconvolved"] = result.deconvolved(progress=progress.part(0, 0.7))
    if "views" in extras and result.field:
        volumes["views"] = result.field.views

    def write(name: str) -> None:
        write_stack(folder / f"{name}.tif", volumes[name], result.spacing, is_sparse=name == "labels")

    progress.update(0.8, "Writing the volumes")
    for _ in parallel_map(write, volumes):
        progress.check()
    write_csv(objects_table(result), folder / "objects.csv", dialect)
    write_arrays(folder / _WORKING, vars(result.working))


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
    owner = Owner(folder, is_precious=bool(result.run.edits))
    with hold_folder(folder), owner.replacing(keep=why_kept(folder, result.run), progress=progress) as new:
        write_files(result, new, extras, "comma", progress)
        if truth is not None:
            write_csv(pl.DataFrame([mask_scores(result.mask, truth)]), new / "scores.csv")
        (new / RECORD).write_text(result.run.model_dump_json(), "utf-8")


def result_folder(path: Path) -> Path | None:
    """The folder of a saved light-field result, if `path` is one or its run.json."""
    folder = path.parent if path.name == RECORD else path
    return folder if saved_capture_run(folder) else None


def read_result(folder: Path) -> Prediction:
    """A result of 0.1.0 kept no probabilities, so its mask stands for them."""
    if not (run := saved_capture_run(folder)):
        raise InputError(f"{folder}: it holds no light-field result. Choose a folder with a {RECORD} and a {MASK}.")
    with open_volume(folder / "focal_stack.tif") as volume:
        stack = np.array(volume.read())
    if (folder / _WORKING).exists():
        with read_arrays(folder / _WORKING) as stored:
            working = working_of(stored)
    else:
        mask = read_truth(folder / MASK, stack.shape) * np.uint8(255)
        working = WorkingVolume.of(mask, run.settings.planes(len(mask)), run.settings.step, None)
    return Prediction(folder.resolve().name, None, stack, working, {}, run)


def mask_settings(result: Reconstruction, progress: Progress = SILENT) -> dict[str, object]:
    """With which its mask is traced like any other. Unscaled planes count as one pixel deep."""
    spacing = result.spacing if result.spacing.x else Spacing()
    if not spacing.z:
        progress.note("The depth of a plane is unknown, so fiber lengths take it as one pixel.")
    return {"from_mask": True, "z_step": spacing.z or spacing.x or 1.0, "method": "fiberstudio", "mode": "3d"}


def trace_fibers(result: Reconstruction, recipe: Recipe | None = None, *, progress: Progress = SILENT) -> "Analysis":
    """The mask through the same tracer and measures as a confocal volume."""
    from fiberstudio.workflows.analyze import analyze

    recipe = (recipe or Recipe()).changed(**mask_settings(result, progress))
    spacing = result.spacing if result.spacing.x else Spacing()
    return analyze(ArrayVolume(result.mask, spacing, result.name), recipe, progress=progress)
