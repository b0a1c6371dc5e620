import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from ome_zarr_models.v04.image import Image as ZarrImage
from PIL import Image, ImageSequence

from fiberstudio import Recipe, analyze, open_volume
from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.volume import Spacing
from fiberstudio.export import ome_zarr
from fiberstudio.workflows import export_volumes

RECIPE = Recipe(from_mask=True, threshold=0.5, pixel_size=0.25, z_step=1.5)


def bar(thickness):
    mask = np.zeros((3, 90, 150), np.uint8)
    mask[1, 40 - thickness // 2 : 41 + thickness // 2, 10:140] = 255
    return mask


@pytest.fixture
def path(tmp_path):
    tifffile.imwrite(tmp_path / "bar.tif", bar(3), photometric="minisblack")
    return tmp_path / "bar.tif"


def planes_of(path):
    with Image.open(path) as file:
        description = file.tag_v2[270]
        return np.array([np.asarray(page) for page in ImageSequence.Iterator(file)]), description


@pytest.mark.parametrize("thickness", [3, 15])
def test_masks_lie_on_the_input_and_are_calibrated(tmp_path, path, monkeypatch, thickness):
    monkeypatch.setattr(export_volumes, "_BLOCK", (2, 64, 64))
    tifffile.imwrite(path, bar(thickness), photometric="minisblack")
    folder = analyze(path, RECIPE).save(tmp_path / "out", kinds=["ome-tiff", "ome-zarr"])
    (mask, xml), (probability, _) = (planes_of(folder / f"{name}.ome.tif") for name in ("mask", "probability"))
    assert np.array_equal(mask, 255 * (probability >= 128))
    assert mask[1, 40, 25:125].all()
    assert np.argwhere(mask).mean(axis=0) == pytest.approx([1, 40, 74.5], abs=1.5)
    pixels = ome_types.from_xml(xml).images[0].pixels
    assert (pixels.size_z, pixels.physical_size_z, pixels.physical_size_x) == (3, 1.5, 0.25)
    group = zarr.open_group(folder / "probability.ome.zarr", mode="r")
    (multiscale,) = ZarrImage.from_zarr(group).attributes.multiscales
    assert multiscale.datasets[0].coordinateTransformations[0].scale == [1.5, 0.25, 0.25]
    assert np.array_equal(group["0"][:], probability)


def test_the_pyramid_keeps_thin_lines_and_claims_no_unknown_unit(tmp_path, monkeypatch):
    monkeypatch.setattr(ome_zarr, "_CHUNK_SIDE", 64)
    ome_zarr.write_ome_zarr(tmp_path / "a.ome.zarr", bar(1), (3, 90, 150), Spacing(None, 0.5, 0.5))
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="r")
    assert [axis.unit for axis in ZarrImage.from_zarr(group).attributes.multiscales[0].axes] == [
        None,
        *["micrometer"] * 2,
    ]
    assert (group["2"].shape, group["2"][1, 10, 10]) == ((3, 23, 38), 255)


def test_a_changed_or_missing_source_is_refused_and_the_earlier_result_stays(tmp_path, path):
    result = analyze(path, RECIPE)
    folder = result.save(tmp_path / "out", kinds=["ome-zarr"])
    for spoil in (lambda: tifffile.imwrite(path, bar(5), photometric="minisblack"), path.unlink):
        spoil()
        with pytest.raises(FiberStudioError, match="changed or gone"):
            result.save(tmp_path / "out", kinds=["ome-tiff"])
    assert (folder / "mask.ome.zarr").is_dir()
    result.save(tmp_path / "out")
    assert not list(folder.glob("*.zarr"))


def test_a_store_that_we_wrote_is_refused_once_any_chunk_is_lost(tmp_path):
    planes = np.zeros((3, 8, 8), np.uint8)
    ome_zarr.write_ome_zarr(tmp_path / "a.zarr", planes, planes.shape, Spacing())
    open_volume(tmp_path / "a.zarr").close()
    (tmp_path / "a.zarr/0/2/0/0").unlink()
    with pytest.raises(FiberStudioError, match="1 of its 3 chunks"):
        open_volume(tmp_path / "a.zarr")
