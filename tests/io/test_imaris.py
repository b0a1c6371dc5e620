import shutil

import h5py
import hdf5plugin
import numpy as np
import pytest

from fiberstudio.core.errors import InputError
from fiberstudio.io import open_volume
from fiberstudio.io.identity import identify
from tests.io.samples import characters, save_ims, voxels

CHANNEL = "DataSet/ResolutionLevel 0/TimePoint 0/Channel 0"


@pytest.mark.parametrize(
    ("name", "channels", "shape", "voxel"),
    [
        ("PtK2Cell", 4, (32, 256, 256), (0.2, 0.067, 0.067)),
        ("PyramidalCell", 1, (69, 254, 255), (0.3012, 0.2282, 0.2273)),
        ("two_channels_three_listed", 2, (1, 1024, 1024), (1, 0.284, 0.284)),
        ("mri-stack-16bit-header", 1, (27, 226, 186), (10, 1, 1)),
        ("Minimal_IMS_File", 1, (1, 128, 128), (0.1, 7 / 128, 7 / 128)),
    ],
)
def test_real_files(real_data, name, channels, shape, voxel):
    path = real_data / "imaris" / f"{name}.ims"
    with open_volume(path) as volume, h5py.File(path, "r", locking=False) as file:
        assert (len(volume.channels), volume.shape) == (channels, shape)
        assert volume.spacing == pytest.approx(voxel, abs=1e-4)
        for level, size in enumerate([volume.shape, *volume.coarse_shapes]):
            stored = file[f"DataSet/ResolutionLevel {level}/TimePoint 0/Channel {channels - 1}/Data"]
            assert np.array_equal(volume.read(channel=channels - 1, level=level), stored[tuple(map(slice, size))])


@pytest.mark.parametrize("dtype", ["u1", ">u2", "<f4"])
@pytest.mark.parametrize(
    "filters",
    [{"compression": "gzip"}, {"compression": "gzip", "shuffle": True}, dict(hdf5plugin.LZ4()), {"compression": None}],
)
def test_codecs_and_byte_orders(tmp_path, read_all, dtype, filters):
    data = voxels(2, 3, 5, 13, 21, dtype=dtype)
    found = read_all(save_ims(tmp_path / "a.ims", data, **filters))
    assert np.array_equal(found, data)
    assert found.dtype.isnative


@pytest.mark.parametrize("filters", [{}, dict(hdf5plugin.LZ4())])
def test_open_ended_slices_and_numpy_integers(tmp_path, filters):
    data = voxels(9, 13, 21)
    with open_volume(save_ims(tmp_path / "a.ims", data, **filters)) as volume:
        assert np.array_equal(volume.read(np.s_[:5, np.int64(3) :, -4 : np.int32(9)]), data[:5, 3:, :9])


@pytest.mark.parametrize(
    ("unit", "factor"), [(b"m", 1e6), (b"mm", 1e3), (b"nm", 1e-3), (b"\xb5m", 1), ("µm".encode(), 1), (b"", 1)]
)
def test_units(tmp_path, unit, factor):
    with open_volume(save_ims(tmp_path / "a.ims", voxels(2, 8, 8), voxel=(0.5, 0.25, 0.125), unit=unit)) as volume:
        assert volume.spacing == pytest.approx(np.array([0.5, 0.25, 0.125]) * factor)


def test_a_voxel_of_one_is_no_calibration(tmp_path):
    with open_volume(save_ims(tmp_path / "a.ims", voxels(2, 8, 8), voxel=(1, 1, 1))) as volume:
        assert volume.spacing == (None, None, None)


@pytest.mark.filterwarnings("error")
def test_is_silent_and_leaves_the_file_alone(tmp_path, capfd, read_all):
    path = save_ims(tmp_path / "\N{GREEK SMALL LETTER ALPHA}-actinin.ims", voxels(2, 8, 8))
    before = path.read_bytes()
    read_all(path)
    assert capfd.readouterr() == ("", "")
    assert path.read_bytes() == before


def test_reads_past_two_billion_voxels(tmp_path):
    path = save_ims(tmp_path / "a.ims", voxels(1, 1, 1))
    with h5py.File(path, "a") as file:
        group = file[CHANNEL]
        del group["Data"]
        group.create_dataset("Data", (48, 5400, 9300), "u2", chunks=(8, 64, 64), compression="gzip")[-1, -1, -1] = 7
        group.attrs.update(ImageSizeZ=characters(48), ImageSizeY=characters(5400), ImageSizeX=characters(9300))
    with open_volume(path) as volume:
        assert volume.read(np.s_[47:, 5399:, 9200:]).tolist() == [[[0] * 99 + [7]]]


def test_a_header_larger_than_the_array_is_refused(tmp_path):
    path = save_ims(tmp_path / "a.ims", voxels(2, 8, 8))
    with h5py.File(path, "a") as file:
        file[CHANNEL].attrs["ImageSizeX"] = characters(9)
    with pytest.raises(InputError, match="fewer voxels"):
        open_volume(path)


def test_a_damaged_chunk_is_an_error(tmp_path, read_all):
    path = save_ims(tmp_path / "a.ims", voxels(4, 8, 8))
    with h5py.File(path) as file:
        middle = file[f"{CHANNEL}/Data"].id.get_chunk_info(0).byte_offset + 60
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(bytes(20))
    with pytest.raises(InputError, match="damaged"):
        read_all(path)


def test_a_missing_linked_file_is_an_error(real_data, tmp_path):
    with pytest.raises(InputError, match=r"\.h5 files"):
        open_volume(shutil.copy(real_data / "imaris" / "mri-stack-16bit-header.ims", tmp_path))


def test_other_hdf5_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.ims", "w") as file:
        file["x"] = 1
    with pytest.raises(InputError, match="no Imaris image"):
        open_volume(tmp_path / "a.ims")


def test_arrays_without_chunks(tmp_path, read_all):
    data = voxels(3, 300, 8)
    with h5py.File(save_ims(tmp_path / "a.ims", data), "a") as file:
        del file[f"{CHANNEL}/Data"]
        file[f"{CHANNEL}/Data"] = data
    assert np.array_equal(read_all(tmp_path / "a.ims")[0, 0], data)


def test_further_images_are_series(tmp_path, read_all):
    second = save_ims(tmp_path / "b.ims", voxels(2, 3, 5, 9, 7), voxel=(3, 2, 2))
    with h5py.File(save_ims(tmp_path / "a.ims", voxels(2, 8, 8)), "a") as file, h5py.File(second) as other:
        for name in "DataSet", "DataSetInfo":
            other.copy(name, file, f"{name}1")
        file["DataSetInfo1/Image"].attrs["Name"] = characters("cropped")
        stamps = {"TimePoint1": "2020-11-23 09:48:59.500", "TimePoint2": "2020-11-23 09:49:01.000"}
        file.create_group("DataSetInfo1/TimeInfo").attrs.update({key: characters(at) for key, at in stamps.items()})
    assert np.array_equal(read_all(tmp_path / "a.ims", 2), voxels(2, 3, 5, 9, 7))
    with open_volume(tmp_path / "a.ims", 2) as volume:
        assert (volume.series_names, volume.spacing, volume.frame_interval) == (("Series 1", "cropped"), (3, 2, 2), 1.5)


@pytest.mark.parametrize("is_prepared", [False, True])
def test_an_acquisition_that_stopped_early_has_its_whole_time_points(tmp_path, read_all, is_prepared):
    with h5py.File(save_ims(tmp_path / "a.ims", voxels(3, 2, 2, 8, 8)), "a") as file:
        del file["DataSet/ResolutionLevel 0/TimePoint 2/Channel 1"]
        if is_prepared:
            file.create_dataset("DataSet/ResolutionLevel 0/TimePoint 2/Channel 1/Data", (4, 8, 8), "u2", chunks=True)
    assert np.array_equal(read_all(tmp_path / "a.ims"), voxels(3, 2, 2, 8, 8)[:2])


def test_linked_files_are_part_of_the_identity(real_data, tmp_path):
    header, linked = (
        shutil.copyfile(file, tmp_path / file.name) for file in sorted(real_data.glob("imaris/mri*"))[::-1]
    )
    before = identify(header)
    with linked.open("ab") as file:
        file.write(b"more")
    assert identify(header).digest != before.digest
