import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import blocks, parallel_map
from fiberstudio.io import open_volume
from fiberstudio.io.planes import read_slices, read_strided
from tests.io.samples import voxels

LAYOUTS = {
    "plain": {"metadata": None},
    "shaped": {},
    "imagej": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "imagej past 4 GB": {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True},
    "ome": {"ome": True, "metadata": {"axes": "ZYX"}},
    "big-endian BigTIFF": {"bigtiff": True, "byteorder": ">"},
    "one-row strips": {"compression": "lzw", "rowsperstrip": 1},
    "predictor": {"compression": "zlib", "predictor": True, "rowsperstrip": 100, "byteorder": ">"},
    "tiles": {"tile": (32, 16)},
    "compressed tiles": {"tile": (16, 16), "compression": "zstd"},
}
STACK = voxels(5, 530, 37)


@pytest.fixture(scope="module", params=LAYOUTS)
def stack(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiff") / "stack.tif"
    tifffile.imwrite(path, STACK, **LAYOUTS[request.param])
    with open_volume(path) as volume:
        yield volume


def spans(size):
    return st.builds(slice, st.integers(0, size), st.integers(0, size + 9))


@given(box=st.tuples(*map(spans, STACK.shape)), step=st.integers(1, 400))
def test_any_box(stack, box, step):
    assert np.array_equal(stack.read(box), STACK[box])
    assert np.array_equal(read_strided(stack, box, step), STACK[box][:, ::step, ::step])
    assert [plane.tolist() for plane in read_slices(stack, box)] == STACK[box].tolist()


def test_threads_read_together(stack):
    boxes = [block.padded for block in blocks(STACK.shape, (2, 70, 20), (1, 9, 9))]
    for box, found in zip(boxes, parallel_map(stack.read, boxes, 6), strict=True):
        assert np.array_equal(found, STACK[box])


@pytest.mark.parametrize(("axes", "dialect"), [("TZCYX", "imagej"), ("CTZYX", "ome"), ("ZCTYX", "shaped")])
def test_hyperstacks(tmp_path, read_all, axes, dialect):
    data = voxels(2, 3, 4, 6, 7)
    stored = data.transpose(["TCZYX".index(axis) for axis in axes])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", metadata={"axes": axes}, **{dialect: True})
    assert np.array_equal(read_all(tmp_path / "a.tif"), data)


def test_of_two_unnamed_axes_the_short_one_is_the_channel(tmp_path, read_all):
    data = voxels(9, 2, 6, 7)
    tifffile.imwrite(tmp_path / "a.tif", data)
    assert np.array_equal(read_all(tmp_path / "a.tif")[0], data.swapaxes(0, 1))


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 1), (1, 1, 9), (2, 9, 1), (3, 8, 8)])
def test_thin_stacks(tmp_path, read_all, shape):
    tifffile.imwrite(tmp_path / "a.tif", voxels(*shape, 1), imagej=True, metadata={"axes": "ZYXS"})
    assert np.array_equal(read_all(tmp_path / "a.tif")[0, 0], voxels(*shape))


def test_one_write_a_plane_is_one_stack(tmp_path, read_all):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for plane in STACK:
            writer.write(plane)
    assert np.array_equal(read_all(tmp_path / "a.tif")[0, 0], STACK)


def test_series_and_pyramid(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(STACK[0], metadata={"Name": "left"})
        named = {"Name": "right", "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "Channel": {"Name": "actin"}}
        writer.write(STACK, subifds=1, metadata={"axes": "ZYX", **named})
        writer.write(STACK[:, ::2, ::2], subfiletype=1)
    with open_volume(tmp_path / "a.ome.tif", 2) as volume:
        assert (volume.name, volume.series_names, volume.channels) == ("a", ("left", "right"), ("actin",))
        assert volume.spacing == (None, None, 0.25)
        assert np.array_equal(volume.read(level=1), STACK[:, ::2, ::2])
    with pytest.raises(InputError, match="no series 3"):
        open_volume(tmp_path / "a.ome.tif", 3)


def spacing_of(path, **options):
    tifffile.imwrite(path, STACK[:, :4], **options)
    with open_volume(path) as volume:
        return volume.spacing


@pytest.mark.parametrize(
    ("unit", "factor"), [("micron", 1), ("um", 1), ("\\u00B5m", 1), ("µm", 1), ("nm", 1e-3), ("mm", 1e3)]
)
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_imagej_units_apply_to_z_too(tmp_path, unit, factor, encoding):
    description = f"ImageJ=1.53\nimages=5\nslices=5\nunit={unit}\nspacing=-2\n".encode(encoding)
    spacing = spacing_of(tmp_path / "a.tif", description=description, metadata=None, resolution=(4, 2))
    assert spacing == pytest.approx((2 * factor, 0.5 * factor, 0.25 * factor))


@pytest.mark.parametrize("dpi", [1, 72, 96, 300, 600])
def test_print_settings_are_no_calibration(tmp_path, dpi):
    unknown, path = (None, None, None), tmp_path / "a.tif"
    assert spacing_of(path, resolution=(dpi, dpi), resolutionunit="inch") == unknown
    assert spacing_of(path, resolution=(dpi / 2.54, dpi / 2.54), resolutionunit="centimeter") == unknown
    assert spacing_of(path, resolution=(dpi, dpi), imagej=True, metadata={"axes": "ZYX", "unit": "inch"}) == unknown


def test_pixels_a_centimetre_are_a_calibration(tmp_path):
    assert spacing_of(tmp_path / "a.tif", resolution=(40000, 40000), resolutionunit="centimeter") == (None, 0.25, 0.25)


def test_white_is_zero_is_inverted(tmp_path, read_all):
    image = voxels(8, 9, dtype="u1")
    tifffile.imwrite(tmp_path / "a.tif", 255 - image, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "bits.tif", image < 100, photometric="miniswhite")
    assert np.array_equal(read_all(tmp_path / "a.tif")[0, 0, 0], image)
    assert np.array_equal(read_all(tmp_path / "bits.tif")[0, 0, 0], image >= 100)


def test_a_palette_gives_colours_but_a_fiji_lookup_table_leaves_the_data(tmp_path, read_all):
    image, shuffled = voxels(8, 9, dtype="u1"), np.random.default_rng(1).permutation(256).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", image, colormap=np.tile(shuffled * 257, (3, 1)))
    tifffile.imwrite(tmp_path / "fiji.tif", image, colormap=np.tile(shuffled * 257, (3, 1)), imagej=True)
    assert np.array_equal(read_all(tmp_path / "a.tif"), shuffled[image][None, None, None])
    assert np.array_equal(read_all(tmp_path / "fiji.tif"), image[None, None, None])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
def test_colour(tmp_path, read_all, planarconfig, compression):
    data = voxels(3, 2, 8, 9, dtype="u1")
    stored = np.moveaxis(data, 0, -1 if planarconfig == "contig" else 1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=planarconfig, compression=compression)
    assert np.array_equal(read_all(tmp_path / "a.tif")[0], data)


@pytest.mark.parametrize("compression", ["jpeg", "packbits", "tiff_lzw", "group4"])
@pytest.mark.parametrize("mode", ["L", "RGBA"])
def test_files_from_libtiff(tmp_path, read_all, compression, mode):
    picture = Image.fromarray(voxels(40, 50, dtype="u1")).convert("1" if compression == "group4" else mode)
    picture.save(tmp_path / "a.tif", compression=compression)
    with Image.open(tmp_path / "a.tif") as saved:
        expected = np.atleast_3d(saved)[..., 0]
    assert np.array_equal(read_all(tmp_path / "a.tif"), expected[None, None, None])


def test_colour_that_the_probe_misses_is_not_lost(tmp_path, read_all):
    data = np.zeros((5, 8, 9, 3), "u1")
    data[1, :, :, 1] = 7
    tifffile.imwrite(tmp_path / "a.tif", data)
    assert read_all(tmp_path / "a.tif").max() == 7


def test_an_ome_set_opens_from_any_member_and_not_without_one(real_data, tmp_path, read_all):
    folder = shutil.copytree(real_data / "formats" / "ome-multifile", tmp_path / "set", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    expected = tifffile.imread(folder / "multifile-Z1.ome.tiff")
    assert np.array_equal(read_all(folder / "multifile-Z3.ome.tiff")[0, 0], expected)
    assert np.array_equal(read_all(folder)[0, 0], expected)
    (folder / "multifile-Z4.ome.tiff").unlink()
    with pytest.raises(InputError, match="missing"):
        open_volume(folder / "multifile-Z1.ome.tiff")
