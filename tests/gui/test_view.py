import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import block_reduce

from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.gui.viewer import view
from fiberstudio.gui.viewer.view import PlaneReader, auto_contrast, best_slice
from fiberstudio.io import open_volume
from fiberstudio.io.write_ims import write_ims

VOXELS = np.random.default_rng(0).integers(0, 60_000, (3, 301, 2803), np.uint16)


def means(plane, step):
    return block_reduce(plane.astype(float), step, np.nanmean, cval=np.nan)


@given(st.integers(0, 300), st.integers(0, 2802), st.integers(1, 900), st.sampled_from([1, 2, 4]), st.booleans())
def test_a_picture_covers_the_view_with_the_means_of_its_cells(top, left, size, step, projected):
    reader = PlaneReader(ArrayVolume(VOXELS), cache_bytes=2**20)
    cut = reader.cut(None if projected else 1, slice(top, top + size), slice(left, left + size), step)
    pixels, (y, x) = reader.read(cut), cut.origin
    bottom, right = y + pixels.shape[0] * step, x + pixels.shape[1] * step
    assert y <= top and x <= left and bottom >= min(top + size, 301) and right >= min(left + size, 2803)
    planes = [means(plane[y:bottom, x:right], step) for plane in VOXELS]
    np.testing.assert_allclose(pixels, np.max(planes, axis=0) if projected else planes[1], rtol=1e-5)


def test_a_glimpse_samples_the_whole_slice():
    reader = PlaneReader(ArrayVolume(VOXELS))
    np.testing.assert_array_equal(reader.read(reader.glimpse(2)), VOXELS[2, ::8, ::8])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("<u2", {"compression": "zlib", "rowsperstrip": 1}),
        (">u2", {"compression": "lzw", "rowsperstrip": 14, "predictor": True}),
        ("<i2", {"compression": "zlib", "rowsperstrip": 5, "predictor": True, "photometric": "rgb"}),
        (">f4", {"compression": "lzw", "rowsperstrip": 3, "photometric": "rgb", "planarconfig": "contig"}),
    ],
)
def test_a_glimpse_of_a_compressed_tiff_decodes_only_the_first_rows_of_strips(tmp_path, monkeypatch, dtype, options):
    voxels, is_color = VOXELS.astype(dtype), "photometric" in options
    stored = np.moveaxis(voxels, 0, -1) if "planarconfig" in options else voxels
    extra = {"photometric": "minisblack", "metadata": {"axes": "ZYX"}} if not is_color else {"planarconfig": "separate"}
    tifffile.imwrite(tmp_path / "a.tif", stored, **extra | options)
    with open_volume(tmp_path / "a.tif") as volume:
        monkeypatch.setattr(volume, "window", lambda *_: pytest.fail("decoded whole strips"))
        reader, rows = PlaneReader(volume, 2 * is_color), np.arange(0, 301, 8)
        shown = reader.read(reader.glimpse(0 if is_color else 2))
    np.testing.assert_array_equal(shown, voxels[2, rows - rows % options["rowsperstrip"], ::8])


def test_sections_cut_through_every_slice():
    reader = PlaneReader(ArrayVolume(VOXELS))
    cut = reader.cut(0, slice(0, 301), slice(600, 900), 1)
    np.testing.assert_array_equal(reader.section(cut, 1, 270), VOXELS[:, 270, 512:1024])
    np.testing.assert_array_equal(reader.section(cut, 2, 777), VOXELS[:, :, 777])


def test_the_cache_answers_without_the_file_and_stays_in_its_limit():
    reader = PlaneReader(ArrayVolume(VOXELS), cache_bytes=300_000)
    first, second = (reader.overview(z) for z in (0, 1))
    assert reader.cached(first) is None
    np.testing.assert_array_equal(reader.read(first), reader.cached(first))
    reader.read(second)
    assert reader.holds(second) and not reader.holds(first)


def test_a_pyramid_gives_the_same_picture_without_reading_full_resolution(tmp_path, monkeypatch):
    monkeypatch.setattr(view, "OVERVIEW_SIDE", 400)
    y, x = np.mgrid[:1027, :1541]
    voxels = np.stack([y + 3 * x + 50 * z for z in range(2)]).astype(np.uint16)
    write_ims(tmp_path / "a.ims", iter(voxels), voxels.shape, voxels.dtype, Spacing(1, 0.2, 0.2))
    with open_volume(tmp_path / "a.ims") as volume:
        read, levels = volume.read, set()
        monkeypatch.setattr(volume, "read", lambda *request: levels.add(request[3]) or read(*request))
        reader = PlaneReader(volume)
        np.testing.assert_allclose(reader.read(reader.overview(1)), means(voxels[1], 4), atol=12)
    assert 0 not in levels


@pytest.mark.parametrize("pixels", [np.zeros((1, 1)), np.full((5, 5), np.nan), np.full((9, 9), -7.0), np.eye(500)])
def test_contrast_always_spans_a_range(pixels):
    contrast = auto_contrast(pixels)
    assert contrast.limits[0] <= contrast.levels[0] < contrast.levels[1] <= contrast.limits[1]


def test_a_missing_tile_does_not_set_the_contrast_but_the_black_of_a_mask_does():
    pixels = np.random.default_rng(0).poisson(20, (100, 100)) + 100
    whole = auto_contrast(pixels).levels
    pixels[:50, :50] = 0
    assert auto_contrast(pixels).levels == pytest.approx(whole, abs=1)
    assert auto_contrast(200 * (pixels > 0)).levels == (0, 200)


def test_faint_tissue_is_found_and_shown_despite_hot_pixels():
    voxels = np.full((9, 100, 100), 100, np.uint16)
    voxels[7, 40:60], voxels[:, 0, 0] = 112, 65535
    assert best_slice(PlaneReader(ArrayVolume(voxels))) == 7
    assert auto_contrast(voxels[7]).levels == (100, 112)
