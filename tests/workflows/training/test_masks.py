import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from fiberstudio import Recipe, analyze
from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.pairing import pair_files
from fiberstudio.workflows.training.masks import read_mask

FIBERS = np.zeros((48, 64), bool)
FIBERS[8:11, 4:60] = FIBERS[20:44, 30:33] = True
BYTES = FIBERS.astype(np.uint8) * 255


def coloured(fiber, background):
    return np.where(FIBERS[..., None], fiber, background).astype(np.uint8)


def read(path, pixels, image=FIBERS):
    tifffile.imwrite(path, pixels) if path.suffix == ".tif" else Image.fromarray(pixels).save(path)
    with open_volume(path) as volume:
        return read_mask(volume, lambda: image[None].astype(float))[0]


@pytest.mark.parametrize(
    ("name", "pixels"),
    {
        "ones.png": FIBERS.astype(np.uint8),
        "bytes.png": BYTES,
        "bits.png": FIBERS,
        "floats.tif": FIBERS.astype(np.float32),
        "nan.tif": np.where(FIBERS, 1, np.nan).astype(np.float32),
        "ilastik.tif": (2 - FIBERS).astype(np.uint8),
        "numbered.tif": (ndimage.label(FIBERS)[0] ** 8).astype(np.uint16),
        "dark_on_white.png": 255 - BYTES,
        "red.png": coloured([255, 0, 0], [0, 0, 0]),
        "blue_on_white.png": coloured([0, 0, 255], [255, 255, 255]),
        "transparent.png": coloured([0, 255, 0, 255], [255, 255, 255, 0]),
        "black_on_nothing.png": coloured([0, 0, 0, 255], [0, 0, 0, 0]),
        "soft.png": ndimage.gaussian_filter(BYTES, 0.5),
        "lossy.jpg": BYTES,
        "lossy_on_white.jpg": 255 - BYTES,
    }.items(),
)
def test_masks_as_people_save_them(tmp_path, name, pixels):
    assert np.array_equal(read(tmp_path / name, pixels), FIBERS)


def test_training_and_analysis_both_see_every_colour_of_a_mask(tmp_path):
    pixels = coloured([255, 0, 0], [0, 0, 0])
    pixels[20:44, 30:33] = [0, 140, 0]
    assert np.array_equal(read(tmp_path / "m.png", pixels), FIBERS)
    assert len(analyze(tmp_path / "m.png", Recipe(from_mask=True)).fibers) == 2
    assert len(analyze(tmp_path / "m.png", Recipe(from_mask=True, channel=2)).fibers) == 1


@pytest.mark.parametrize("fiber", [0, 255])
def test_where_fibers_fill_most_of_a_mask_the_image_decides(tmp_path, fiber):
    fibers = np.tile(np.arange(64) % 8 < 5, (48, 1))
    assert np.array_equal(read(tmp_path / "m.png", np.where(fibers, fiber, 255 - fiber).astype("u1"), fibers), fibers)


@pytest.mark.parametrize("value", [0, 255])
def test_a_blank_mask_has_no_fibers(tmp_path, value):
    assert not read(tmp_path / "m.png", np.full((48, 64), value, np.uint8)).any()


def test_an_image_is_not_taken_for_a_mask(tmp_path):
    noisy = np.random.default_rng(0).poisson(4 + 20 * ndimage.gaussian_filter(FIBERS * 1.0, 1)).astype(np.uint8)
    with pytest.raises(InputError, match="is not a mask"):
        read(tmp_path / "m.png", noisy)


def paired(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    pairing = pair_files(folder)
    return {image.name: mask.name for image, mask in pairing.pairs}, [path.name for path in pairing.unpaired]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.tif", "masks/a.png"),
        ("Images/Cell 1.TIF", "MASKS/cell 1.png"),
        ("images/a.ome.tif", "masks/a_mask.png"),
        ("images/a.tif", "labels/Mask of a.tif.png"),
        ("images/img_007.tif", "ground_truth/label-7.png"),
        ("images/a.tif", "masks/a_traced.png"),
        ("a.tif", "a_centerline.png"),
    ],
)
def test_names_as_people_give_them(tmp_path, image, mask):
    assert paired(tmp_path, image, mask) == ({image.split("/")[-1]: mask.split("/")[-1]}, [])


def test_similar_names_are_kept_apart(tmp_path):
    images = [f"images/{name}.tif" for name in ("a1", "a10", "a1_b", "a2", "._a1")]
    masks = [f"masks/{name}.png" for name in ("a10_mask", "a1_b_mask", "a1_mask", "a2_3")]
    pairs, unpaired = paired(tmp_path, *images, *masks, "masks/Thumbs.db")
    assert pairs == {f"{name}.tif": f"{name}_mask.png" for name in ("a1", "a10", "a1_b")}
    assert unpaired == ["a2.tif", "a2_3.png"]


def test_two_masks_for_one_image_are_not_guessed_between(tmp_path):
    with pytest.raises(InputError, match=r"unclear.*a_gt\.png.*a_mask\.png"):
        paired(tmp_path, "images/a.tif", "masks/a_mask.png", "masks/a_gt.png")


def test_a_folder_without_pairs_says_what_is_expected(tmp_path):
    with pytest.raises(InputError, match="subfolder masks"):
        paired(tmp_path, "a.tif")
