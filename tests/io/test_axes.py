"""Pages and folders that do not say what they are, and the axes that a user gives."""

import numpy as np
import pytest
import tifffile

from fiberstudio.core.errors import InputError, SettingError
from fiberstudio.io import UnclearAxesError, open_volume
from fiberstudio.io.slices import is_slice_folder
from tests.io.samples import save_ims, texture, voxels

STACK, OTHER = texture(6, 96, 96), texture(6, 96, 96, seed=1)
FIELDS = np.array([texture(96, 96, seed=seed) for seed in range(6)])
PARTLY_ALIKE = np.array([FIELDS[0] + FIELDS[1], FIELDS[0] + FIELDS[2], FIELDS[3]])


def bare(folder, pages):
    tifffile.imwrite(folder / "a.tif", pages, photometric="minisblack", metadata=None)
    return folder / "a.tif"


def sizes(path, *arguments, **options):
    with open_volume(path, *arguments, **options) as volume:
        return volume.axis_sizes


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        (STACK, {"z": 6}),
        (STACK[:3], {"z": 3}),
        (FIELDS[:3], {"c": 3}),
        (np.stack([STACK, OTHER], 1).reshape(12, 96, 96), {"z": 6, "c": 2}),
        ((FIELDS[:3] > 99).astype("u1"), {"z": 3}),
        (voxels(3, 96, 96), {"z": 3}),
    ],
    ids=["stack", "thin stack", "stains", "stains in turn", "mask", "noise"],
)
def test_bare_pages_are_judged_by_their_resemblance(tmp_path, pages, expected):
    with open_volume(bare(tmp_path, pages)) as volume:
        assert volume.axis_sizes == expected and bool(volume.notes) == ("c" in expected)
        assert np.array_equal(volume.read(), pages[:: expected.get("c", 1)])


@pytest.mark.parametrize("pages", [FIELDS, PARTLY_ALIKE], ids=["many", "partly alike"])
def test_unclear_pages_name_the_choices(tmp_path, pages):
    with pytest.raises(UnclearAxesError, match="--axes zyx for slices, cyx for channels") as raised:
        open_volume(bare(tmp_path, pages))
    for axes in raised.value.choices:
        with open_volume(tmp_path / "a.tif", axes=axes) as volume:
            assert (volume.axis_sizes or {"s": len(volume.series_names)}) == {axes[0]: len(pages)}
    assert sizes(tmp_path / "a.tif", expects_slices=True) == {"z": len(pages)}


def test_real_stains_and_real_slices_are_told_apart(real_data, tmp_path):
    with open_volume(real_data / "imaris" / "PtK2Cell.ims") as cell:
        stains = np.concatenate([cell.read(np.s_[16:17, :, :], channel) for channel in range(4)])
        assert sizes(bare(tmp_path, stains)) == {"c": 4}
        assert sizes(bare(tmp_path, cell.read(channel=1)[12:21:3])) == {"z": 3}


DATA = voxels(3, 2, 4, 5, 6)


@pytest.mark.parametrize(
    ("stored", "axes", "expected"),
    [
        (DATA[:, 0, 0], "zyx", DATA[None, None, :, 0, 0]),
        (DATA[:, :, 0], "zyx", DATA[None, :, :, 0].swapaxes(1, 2)),
        (DATA[:, :, 0], "CZYX", DATA[None, :, :, 0]),
        (DATA[:, :, 0], "xyzc", DATA[None, :, :, 0]),
        (DATA[:, :, 0], "tzcyx", DATA[:, :, :1]),
        (DATA.reshape(24, 5, 6), "tc2z4yx", DATA),
        (DATA[:, 0, 0], "yxz", DATA[None, None, :, 0, 0].transpose(0, 1, 4, 2, 3)),
    ],
)
def test_given_axes_override_the_file(tmp_path, stored, axes, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata={"axes": "TC"[: stored.ndim - 2] + "YX"})
    with open_volume(tmp_path / "a.tif", axes=axes) as volume:
        assert (volume.timepoints, len(volume.channels), *volume.shape) == expected.shape
        for time, channel in np.ndindex(expected.shape[:2]):
            assert np.array_equal(volume.read(np.s_[:, 1:4, 2:], channel, time), expected[time, channel, :, 1:4, 2:])


def test_axes_apply_to_any_format_and_keep_the_calibration(tmp_path):
    with open_volume(save_ims(tmp_path / "a.ims", DATA[0, 0]), 3, "syx") as volume:
        assert np.array_equal(volume.read()[0], DATA[0, 0, 2]) and volume.spacing == (None, 0.5, 0.25)


def test_colours_may_be_named_last(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", voxels(2, 5, 6, 3, dtype="u1"))
    assert sizes(tmp_path / "a.tif", axes="tyxc") == sizes(tmp_path / "a.tif", axes="tyx") == {"t": 2, "c": 3}


def test_axes_that_are_none_or_do_not_fit(tmp_path):
    path = bare(tmp_path, voxels(5, 8, 8))
    for axes in "zzyx", "zx", "abc", "z0yx":
        with pytest.raises(SettingError, match="no order of axes"):
            open_volume(path, axes=axes)
    for axes in "tcyx", "zc2yx", "yx":
        with pytest.raises(InputError, match=r"do not fit its 5 \(z\) planes"):
            open_volume(path, axes=axes)


@pytest.mark.parametrize(
    ("pattern", "planes", "expected"),
    [
        ("Snap{:04}", FIELDS, False),
        ("{}", FIELDS, False),
        ("Snap{:04}", STACK, True),
        ("z{}", FIELDS, True),
        ("Snap{:04}", FIELDS[1:] + FIELDS[0] * 6 // 10, None),
    ],
)
def test_numbered_fields_are_no_stack(tmp_path, pattern, planes, expected):
    for number, plane in enumerate(planes, 1):
        tifffile.imwrite(tmp_path / f"{pattern.format(number)}.tif", plane)
    assert is_slice_folder(tmp_path) is expected
