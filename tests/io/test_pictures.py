import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.slices import is_slice_folder
from tests.io.samples import voxels

GREY = voxels(12, 15, dtype="u1")


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_in_any_mode_is_one_channel(tmp_path, read_all, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.PNG", dpi=(5000, 5000))
    assert np.array_equal(read_all(tmp_path / "a.PNG"), GREY[None, None, None])
    with open_volume(tmp_path / "a.PNG") as volume:
        assert volume.spacing == (None, None, None)


def test_sixteen_bit_colour_keeps_its_low_byte(tmp_path, read_all):
    colour = voxels(12, 15, 3) * 200
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(colour))
    assert np.array_equal(read_all(tmp_path / "a.png")[0, :, 0], np.moveaxis(colour, -1, 0))
    with open_volume(tmp_path / "a.png") as volume:
        assert volume.channels == ("Red", "Green", "Blue")


@pytest.mark.parametrize("ink", [0, 255])
def test_strokes_on_a_transparent_ground(tmp_path, read_all, ink):
    pixels = np.full((12, 15, 4), ink, "u1")
    pixels[..., 3] = (GREY > 200) * 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert np.array_equal(read_all(tmp_path / "a.png"), pixels[None, None, None, ..., 3])


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "L"), ("a.jpeg", "RGB"), ("a.bmp", "L"), ("a.png", "1")])
def test_agrees_with_pillow(tmp_path, read_all, name, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name)
    with Image.open(tmp_path / name) as saved:
        assert np.array_equal(read_all(tmp_path / name), np.asarray(saved.convert("L"))[None, None, None])


def save_slices(folder, names):
    stack = voxels(len(names), 6, 7, dtype="u1")
    for name, plane in zip(names, stack, strict=True):
        Image.fromarray(plane).save(folder / name)
    return stack


def test_slices_are_ordered_by_number_and_strays_are_ignored(tmp_path, read_all):
    stack = save_slices(tmp_path, [f"heart 2_{z}.{'png' if z % 2 else 'TIF'}" for z in range(1, 13)])
    save_slices(tmp_path, ["overview.png"])
    (tmp_path / "._heart 2_1.png").write_bytes(b"resource fork")
    assert np.array_equal(read_all(tmp_path), stack[None, None])


def test_channels_in_the_names(tmp_path, read_all):
    stack = save_slices(tmp_path, [f"Series1_z{z:02}_ch{c:02}.tif" for c in range(2) for z in range(3)])
    assert np.array_equal(read_all(tmp_path), stack.reshape(1, 2, 3, 6, 7))


def test_slices_keep_their_pixel_size(tmp_path):
    for z in range(2):
        tifffile.imwrite(tmp_path / f"{z}.tif", GREY, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    with open_volume(tmp_path) as volume:
        assert (volume.name, volume.spacing) == (tmp_path.name, (None, 0.25, 0.25))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no numbered"),
        (["control.png", "day7.png"], "not numbered slices"),
        (["z1.png", "z2.png", "z4.png"], "number 3 is missing"),
        (["left1.png", "right1.png"], "not slices of one stack"),
        (["z1.png", "z01.png"], "one order"),
        (["a1_z1.png", "a1_z2.png", "a2_z1.png", "a2_z2.png"], "one order"),
        (["z1_c1.png", "z1_c2.png", "z2_c1.png"], "3 of 4"),
    ],
)
def test_folders_that_are_no_stack(tmp_path, names, message):
    save_slices(tmp_path, names)
    with pytest.raises(InputError, match=message):
        open_volume(tmp_path)


def test_a_slice_of_another_size_is_named(tmp_path):
    save_slices(tmp_path, ["1.png", "2.png"])
    Image.fromarray(GREY).save(tmp_path / "3.png")
    with pytest.raises(InputError, match=r"3\.png: its size"):
        open_volume(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("a_z{}", True), ("{}", True), ("a{:04}", True), ("tissue{}", False), ("Image{:03}", False), ("a{}_z5", False)],
)
def test_telling_slices_from_samples(tmp_path, pattern, expected):
    save_slices(tmp_path, [pattern.format(number) + ".png" for number in (1, 2, 3)])
    assert is_slice_folder(tmp_path) == expected
