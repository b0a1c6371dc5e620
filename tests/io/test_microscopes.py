import czifile
import liffile
import mrc
import mrcfile
import nd2
import numpy as np
import pytest
import tifffile
import zarr

from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.planes import read_slices, read_strided
from tests.io.samples import save_czi, save_zarr, voxels
from tests.io.samples_olympus import save_fluoview, save_oir

TILE_SCAN, SWEEP = "PR2729_frameOrderCombinedScanTypes.lif", "LeicaLASX_wavelength-sweep_example.lif"


@pytest.mark.parametrize(
    ("name", "series", "shape", "voxel"),
    [
        ("CD_s_1_t_3_c_2_z_5.czi", 1, (3, 2, 5, 170, 240), (0.32, 0.0906, 0.0906)),
        ("tiles_z.czi", 5, (1, 2, 2, 512, 510), (4, 0.830, 0.830)),
        ("032113-18.lsm", 1, (1, 3, 1, 512, 512), (None, 1.0378, 1.0378)),
        ("example-zstack.nd2", 1, (1, 1, 11, 128, 128), (6, 0.3234, 0.3234)),
        (TILE_SCAN, 5, (2, 2, 3, 97, 97), (6.228, 3.968, 3.968)),
        ("xz-example.lif", 3, (20, 2, 1, 128, 128), (None, 0.1403, 0.1403)),
        ("toxo.dv", 1, (1, 2, 17, 128, 128), (0.3, 0.1326, 0.1326)),
        (SWEEP, 3, (1, 20, 1, 64, 64), (None, 0.1048, 0.1048)),
        ("multi-channel-z-series.ome.tif", 1, (1, 3, 5, 167, 439), (None, None, None)),
    ],
)
def test_real_files(real_data, name, series, shape, voxel):
    with open_volume(real_data / "formats" / name) as volume:
        assert (len(volume.series_names), (volume.timepoints, len(volume.channels), *volume.shape)) == (series, shape)
        assert volume.spacing == pytest.approx(voxel, abs=5e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "series", "reference"),
    [
        ("CD_s_1_t_3_c_2_z_5.czi", 1, lambda path: czifile.imread(path, max_workers=1)),
        ("tiles_z.czi", 1, lambda path: czifile.imread(path, max_workers=1)),
        ("032113-18.lsm", 1, tifffile.imread),
        ("multi-channel-z-series.ome.tif", 1, tifffile.imread),
        ("example-zstack.nd2", 1, nd2.imread),
        (TILE_SCAN, 4, lambda path: liffile.imread(path)[:, 2].swapaxes(1, 2)),
        ("xz-example.lif", 1, liffile.imread),
        ("xz-example.lif", 2, lambda path: liffile.imread(path, 1).transpose(1, 2, 0, 3)),
        ("toxo.dv", 1, lambda path: mrc.DVFile(path).asarray()),
        (SWEEP, 3, lambda path: liffile.imread(path, 2)),
    ],
)
def test_real_voxels_equal_the_library_reading_whole(real_data, read_all, name, series, reference):
    path = real_data / "formats" / name
    assert np.array_equal(read_all(path, series).squeeze(), reference(str(path)).squeeze())


@pytest.mark.parametrize(
    ("name", "colors", "interval"),
    [
        ("formats/CD_s_1_t_3_c_2_z_5.czi", [(255, 126, 0), (0, 255, 51)], 59.995),
        ("formats/032113-18.lsm", [(0, 0, 255), (255, 0, 0), (255, 255, 255)], None),
        ("formats/example-zstack.nd2", [(7, 255, 0)], None),
        ("formats/xz-example.lif", [(0, 255, 0), (255, 0, 0)], 0.53),
        ("imaris/two_channels_three_listed.ims", [(0, 0, 255)], None),
    ],
)
def test_real_colours_and_frame_intervals(real_data, name, colors, interval):
    with open_volume(real_data / name) as volume:
        assert list(volume.channel_colors[: len(colors)]) == colors
        assert len(volume.channel_colors) == len(volume.channels)
        assert volume.frame_interval == pytest.approx(interval, abs=1e-3)


def test_compressed_nd2_frames_take_the_same_values(real_data):
    with open_volume(real_data / "formats" / "example-zstack.nd2") as volume:
        raw = volume.read()
        volume._is_raw = False
        assert np.array_equal(volume.read(), raw)


@pytest.mark.parametrize("compression", [0, 4, 5, 6])
def test_czi_mosaics_scenes_and_codecs(tmp_path, read_all, compression):
    whole, other = voxels(2, 20, 50), voxels(17, 18)
    tiles = [
        ({"S": 0, "M": m, "Z": z, "X": left - 7, "Y": 3}, whole[z, :, left : left + 30])
        for m, left in enumerate((0, 20))
        for z in (1, 0)
    ]
    path = save_czi(tmp_path / "a.czi", [({"S": 1, "M": 0, "Z": 0, "X": 900}, other), *tiles], compression)
    with open_volume(path) as volume:
        assert volume.series_names == ("Scene 1", "Scene 2", "Scene 1 tile 1", "Scene 1 tile 2")
        assert np.array_equal(read_strided(volume, np.s_[:, 1:, 2:], 7), whole[:, 1::7, 2::7])
        assert np.array_equal([*read_slices(volume, np.s_[:, 1:, 2:])], whole[:, 1:, 2:])
    for series, expected in enumerate([whole, other[None], whole[..., :30], whole[..., 20:]], 1):
        assert np.array_equal(read_all(path, series)[0, 0], expected)


@pytest.mark.parametrize("compression", [0, 5])
def test_czi_colour_is_stored_blue_first(tmp_path, read_all, compression):
    colours = voxels(3, 8, 9, dtype="u1")
    path = save_czi(tmp_path / "a.czi", [({}, np.moveaxis(colours[::-1], 0, -1))], compression)
    assert np.array_equal(read_all(path)[0, :, 0], colours)


def test_a_czi_plane_that_was_never_recorded_is_not_zeros(tmp_path, read_all):
    path = save_czi(tmp_path / "a.czi", [({"Z": z}, voxels(8, 9)) for z in (0, 2)])
    with pytest.raises(InputError, match=r"slice 2 .* never recorded"):
        read_all(path)


def test_raw_airyscan_elements_are_summed(tmp_path):
    elements = voxels(3, 2, 8, 9) * 200
    tiles = [({"H": h, "Z": z}, elements[h, z]) for h, z in np.ndindex(3, 2)]
    with open_volume(save_czi(tmp_path / "a.czi", tiles)) as volume:
        assert len(volume.series_names) == 1 and "Airyscan" in volume.notes[0]
        assert np.array_equal(volume.read(), elements.sum(axis=0, dtype=int))


def test_a_czi_that_stopped_early_has_its_whole_time_points(tmp_path, read_all):
    data = voxels(3, 1, 2, 8, 9)
    tiles = [({"T": time, "Z": z}, data[time, 0, z]) for time, z in np.ndindex(3, 2)]
    assert np.array_equal(read_all(save_czi(tmp_path / "a.czi", tiles[:-1])), data[:2])


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_ome_zarr(tmp_path, read_all, version):
    data = voxels(2, 2, 5, 13, 21)
    path = save_zarr(tmp_path / "heart.ome.zarr", data, version=version, chunks=(1, 1, 3, 8, 16))
    assert np.array_equal(read_all(path), data)
    with open_volume(path) as volume:
        assert (volume.name, volume.channels, volume.spacing) == ("heart", ("actin", "Channel 2"), (2, 0.5, 0.25))
        assert np.array_equal(volume.read(level=1), data[0, 0, :, ::2, ::2])


def test_a_zarr_collection_of_flat_uncalibrated_images(tmp_path):
    zarr.open_group(tmp_path / "plate", mode="w", zarr_format=2)
    for number in (2, 10):
        save_zarr(tmp_path / "plate" / str(number), voxels(6, 7) + number, axes="yx", unit=None)
    with open_volume(tmp_path / "plate", 2) as volume:
        assert (volume.series_names, volume.spacing) == (("2", "10"), (None, None, None))
        assert np.array_equal(volume.read()[0], voxels(6, 7) + 10)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize("chunks", [(1, 64, 64), (4, 32, 32)])
def test_a_zarr_store_that_lost_a_chunk_is_refused(tmp_path, version, levels, chunks):
    path = save_zarr(tmp_path / "a.zarr", voxels(4, 64, 64), version=version, axes="zyx", chunks=chunks, levels=levels)
    max(file for file in (path / "0").rglob("[0-9]*") if file.is_file()).unlink()
    with pytest.raises(InputError, match="1 of its 4 chunks"):
        open_volume(path)


@pytest.mark.parametrize("levels", [1, 2])
def test_blank_chunks_are_no_loss(tmp_path, read_all, levels):
    mask = np.zeros((4, 64, 64), "u1")
    mask[1, 10, :32] = 1
    path = save_zarr(tmp_path / "a.zarr", mask, axes="zyx", chunks=(1, 32, 32), levels=levels)
    assert len(list((path / "0").glob("[0-9]*"))) == 1
    assert np.array_equal(read_all(path)[0, 0], mask)


def test_a_zarr_store_that_stopped_early_has_its_whole_time_points(tmp_path, read_all):
    data = voxels(4, 1, 2, 8, 8)
    data[3] = data[2, 0, 1] = 0
    assert np.array_equal(read_all(save_zarr(tmp_path / "a.zarr", data, chunks=(1, 1, 1, 8, 8))), data[:2])


def test_mrc(tmp_path, read_all):
    data = voxels(3, 8, 9, dtype=">i2")
    mrcfile.write(tmp_path / "a.mrc", data, voxel_size=(2500, 5000, 20000))
    mrcfile.write(tmp_path / "b.mrc", data, voxel_size=1)
    assert np.array_equal(read_all(tmp_path / "a.mrc")[0, 0], data)
    with open_volume(tmp_path / "a.mrc") as calibrated, open_volume(tmp_path / "b.mrc") as bare:
        assert (calibrated.spacing, bare.spacing) == ((2, 0.5, 0.25), (None, None, None))


@pytest.mark.parametrize("name", ["a.oif", "a.oib"])
@pytest.mark.parametrize("lost", [0, 1])
def test_fluoview(tmp_path, read_all, name, lost):
    data = voxels(3, 2, 4, 8, 9)
    path = save_fluoview(tmp_path / name, data, lost)
    assert np.array_equal(read_all(path), data[: 3 - lost])
    with open_volume(path) as volume:
        assert (volume.spacing, volume.frame_interval) == ((1.5, 0.5, 0.25), 2)
        assert (volume.channels, volume.channel_colors) == (("DAPI", "Channel 2"), ((0, 9, 255), None))


@pytest.mark.parametrize("lost", [0, 1])
def test_oir(tmp_path, read_all, lost):
    oirfile = pytest.importorskip("oirfile", reason="its reader needs Python 3.12")
    data = voxels(3, 2, 4, 8, 9)
    path = save_oir(tmp_path / "a.oir", data, lost)
    assert np.array_equal(oirfile.imread(path)[:2], data.swapaxes(1, 2)[:2])
    assert np.array_equal(read_all(path), data[: 3 - lost])
    with open_volume(path) as volume:
        assert (volume.spacing, volume.channels) == ((1.5, 0.5, 0.25), ("CH1", "CH2"))
