"""A model's probability, and the mask that the threshold makes of it, on the input's own voxels."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import zarr
from numcodecs import Blosc

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.core.progress import Progress
from fiberstudio.core.result import RunRecord, Tracing
from fiberstudio.core.tiles import Block, blocks, core_count, parallel_map
from fiberstudio.core.volume import Spacing, Volume
from fiberstudio.export.ome_zarr import write_ome_zarr
from fiberstudio.export.planes import input_planes
from fiberstudio.io import open_input
from fiberstudio.io.identity import is_same_input
from fiberstudio.io.masks import as_analysed
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.workflows.centerlines import Finder, probability
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.prepare import prepare
from fiberstudio.workflows.prepared import Prepared

_BLOCK = (48, 1024, 1024)
_BLOCKS_AT_ONCE = 2
_CERTAIN = 255


def _check_unchanged(tracing: Tracing, path: Path | None) -> None:
    known = tracing.run.input
    if known and path and not (path.exists() and is_same_input(path, known)):
        raise InputError(f"{path} has changed or gone since it was analysed. Analyse it again to export its mask.")


def _check_same_models(run: RunRecord, prepared: Prepared) -> None:
    finder = Finder.of(prepared)
    for network, known in ((finder.model, run.model_hash), (finder.refiner, run.refiner_hash)):
        if network and known and network.card.sha256 != known:
            raise InputError(
                f"{prepared.volume.name}: the model {network.card.name} has changed since the analysis. "
                "Analyse again to export the mask."
            )


def _stored_probability(prepared: Prepared, folder: str, progress: Progress) -> zarr.Array:
    """Models work in deep blocks and files are written in planes, so the map waits on disk in between."""
    shape = prepared.grid.shape
    chunks = 1, min(shape[1], _BLOCK[1]), min(shape[2], _BLOCK[2])
    stored = zarr.create_array(
        folder, shape=shape, chunks=chunks, dtype=np.uint8, zarr_format=2, compressors=Blosc("lz4")
    )

    def store(block: Block) -> None:
        found = probability(prepared, block.core, progress=Progress(stop=progress.stop))
        found *= _CERTAIN
        stored[block.core] = found.round(out=found).clip(0, _CERTAIN, out=found).astype(np.uint8)

    # Blocks side by side, as in the analysis: threads that share one block wait for each other on a busy computer.
    todo, model = blocks(shape, _BLOCK), Finder.of(prepared).model
    workers = min(len(todo), _BLOCKS_AT_ONCE, core_count())
    with model.sharing_cores(workers) if model else nullcontext():
        for done, _ in enumerate(parallel_map(store, todo, workers), 1):
            progress.update(done / len(todo), "Finding fibers")
    return stored


def _spacing(prepared: Prepared) -> Spacing:
    """What the user or the file says, and nothing that was assumed."""
    frame = prepared.frame
    if frame.unit == "px":
        return Spacing()
    return Spacing(prepared.recipe.z_step or prepared.volume.spacing.z, *frame.voxel[1:])


def write_volumes(tracing: Tracing, folder: Path, kinds: list[str], source: Volume | None, progress: Progress) -> None:
    """mask and probability, as .ome.tif, .ome.zarr or both. Both are 8-bit, with 255 for certain."""
    recipe = tracing.run.recipe
    if not method_of(recipe).works_in_blocks:
        raise SettingError(f"The {recipe.method} method has no masks or probabilities. Leave those exports out.")
    with ExitStack() as stack:
        if source is None:
            if tracing.run.input is None:
                raise SettingError(f"{tracing.name} is not a file. To export its mask, pass its volume as `source`.")
            _check_unchanged(tracing, Path(tracing.run.input.path))
            source = stack.enter_context(open_input(tracing.run.input.path, recipe))
        prepared = prepare(as_analysed(source, recipe), recipe, progress=Progress(stop=progress.stop))
        _check_same_models(tracing.run, prepared)
        scratch = stack.enter_context(TemporaryDirectory(dir=folder))
        stored = _stored_probability(prepared, scratch, progress.part(0, 0.6))
        _check_unchanged(tracing, source.path)

        files = [(name, kind) for name in ("probability", "mask") for kind in kinds]
        for (name, kind), part in zip(files, progress.part(0.6, 1).parts(len(files)), strict=True):
            planes = input_planes(stored, prepared.grid, part)
            if name == "mask":
                planes = ((plane > int(recipe.threshold * _CERTAIN)) * np.uint8(_CERTAIN) for plane in planes)
            if kind == "ome-zarr":
                write_ome_zarr(folder / f"{name}.ome.zarr", planes, source.shape, _spacing(prepared))
            else:
                path = folder / f"{name}.ome.tif"
                write_tiff(path, planes, source.shape, np.uint8, _spacing(prepared), ome=True, compression="zlib")
