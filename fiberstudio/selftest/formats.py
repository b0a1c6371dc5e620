"""Each format that can be written is read back."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import mrc
import mrcfile
import numpy as np
from PIL import Image

from fiberstudio.core.volume import Spacing
from fiberstudio.export.ome_zarr import write_ome_zarr
from fiberstudio.io import open_volume
from fiberstudio.io.write_ims import write_ims
from fiberstudio.io.write_tiff import write_tiff
from fiberstudio.selftest import expect

_SHAPE, _SPACING = (3, 40, 56), Spacing(2.0, 0.5, 0.5)
_RAMP = np.indices(_SHAPE).sum(axis=0).astype(np.uint8)
_JPEG_ERROR = 4
_OIF_SETTINGS = '[ProfileSaveInfo]\nName=fluoview\nVersion="1.2.6.0"\n'
_ANGSTROMS_IN_A_MICROMETRE = 1e4


def _write_mrc(path: Path, voxels: np.ndarray, _shape: object, _dtype: object, spacing: Spacing) -> None:
    angstroms = np.array(spacing, float)[::-1] * _ANGSTROMS_IN_A_MICROMETRE
    mrcfile.write(path, voxels, voxel_size=tuple(angstroms))


def _write_deltavision(path: Path, voxels: np.ndarray, _shape: object, _dtype: object, spacing: Spacing) -> None:
    mrc.save(voxels, str(path), zAxisOrder="z", metadata={"d": spacing[::-1]})


_STACK_WRITERS: dict[str, Callable[..., None]] = {
    "imagej.tif": write_tiff,
    "lzw.tif": partial(write_tiff, compression="lzw"),
    "zstd.ome.tif": partial(write_tiff, ome=True, compression="zstd"),
    "gzip.ims": write_ims,
    "lz4.ims": partial(write_ims, compression="lz4"),
    "blosc.zarr": lambda path, planes, shape, _, spacing: write_ome_zarr(path, planes, shape, spacing),
    "stack.mrc": _write_mrc,
    "stack.dv": _write_deltavision,
}


def read_formats(folder: Path) -> str:
    for name, write in _STACK_WRITERS.items():
        write(folder / name, _RAMP, _SHAPE, _RAMP.dtype, _SPACING)
        _expect_content(folder / name, _RAMP, spacing=_SPACING)
    pictures = {"picture.png": 0, "picture.bmp": 0, "picture.jpg": _JPEG_ERROR}
    for name, error in pictures.items():
        Image.fromarray(_RAMP[0]).save(folder / name)
        _expect_content(folder / name, _RAMP[:1], error=error)
    (folder / "slices").mkdir()
    for z, plane in enumerate(_RAMP):
        Image.fromarray(plane).save(folder / "slices" / f"z{z}.tif")
    _expect_content(folder / "slices", _RAMP)
    sections = folder / "fluoview.oif.files"
    sections.mkdir()
    (folder / "fluoview.oif").write_text(_OIF_SETTINGS, "utf-16")
    for z, plane in enumerate(_RAMP, 1):
        Image.fromarray(plane).save(sections / f"s_C001Z{z:03}.tif")
    _expect_content(folder / "fluoview.oif", _RAMP)
    return ", ".join([*_STACK_WRITERS, *pictures, "fluoview.oif", "a folder of slices"])


def _expect_content(path: Path, voxels: np.ndarray, *, spacing: Spacing | None = None, error: int = 0) -> None:
    with open_volume(path) as volume:
        same = volume.shape == voxels.shape and np.allclose(volume.read(), voxels, rtol=0, atol=error)
        expect(same, f"{path.name} was read back with other values")
        if spacing:
            found, written = np.array([volume.spacing, spacing], float)
            expect(np.allclose(found, written), f"{path.name} lost its voxel size")
