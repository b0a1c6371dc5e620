import subprocess
import sys

import numpy as np
import pytest
import tifffile
from imaris_ims_file_reader import ims

from fiberstudio.core.volume import Spacing
from fiberstudio.io import open_volume, write_tiff
from fiberstudio.io.write_ims import write_ims
from tests.io.samples import voxels

WRITERS = [
    ("a.tif", write_tiff.write_tiff, {}),
    ("a.tif", write_tiff.write_tiff, {"compression": "zlib"}),
    ("a.ome.tif", write_tiff.write_tiff, {"ome": True, "compression": "zlib"}),
    ("a.ims", write_ims, {}),
    ("a.ims", write_ims, {"compression": "lz4"}),
]


@pytest.mark.parametrize(("name", "write", "options"), WRITERS)
@pytest.mark.parametrize(
    ("data", "spacing"),
    [
        (voxels(11, 270, 260), Spacing(2.5, 0.3, 0.2)),
        (voxels(3, 5, 3, dtype="u1"), Spacing()),
        (voxels(4, 1, 1, dtype="f4"), Spacing(None, 0.5, 0.5)),
        (voxels(1, 6, 4, dtype="u4"), Spacing(None, 0.5, 0.5)),
    ],
)
def test_round_trip(tmp_path, name, write, options, data, spacing):
    write(tmp_path / name, iter(data), data.shape, data.dtype, spacing, **options)
    with open_volume(tmp_path / name) as volume:
        assert (volume.dtype, volume.spacing) == (data.dtype, pytest.approx(spacing))
        assert np.array_equal(volume.read(), data)


@pytest.mark.parametrize(("name", "write", "options"), WRITERS)
@pytest.mark.parametrize("planes", [voxels(2, 8, 8), voxels(4, 8, 8), voxels(3, 8, 7)])
def test_wrong_planes_leave_the_old_file(tmp_path, name, write, options, planes):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError):
        write(tmp_path / name, iter(planes), (3, 8, 8), planes.dtype, Spacing(), **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_past_four_gigabytes_imagej_gets_one_page(tmp_path, monkeypatch):
    monkeypatch.setattr(write_tiff, "_CLASSIC_TIFF_BYTES", 100)
    data = voxels(3, 8, 9)
    write_tiff.write_tiff(tmp_path / "a.tif", iter(data), data.shape, data.dtype, Spacing())
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert (len(tiff.pages), tiff.series[0].axes) == (1, "ZYX")
        assert np.array_equal(tiff.asarray(), data)


def test_the_stock_imaris_reader_finds_the_pyramid(tmp_path):
    data = voxels(2, 1031, 1030, dtype="u1")
    write_ims(tmp_path / "a.ims", iter(data), data.shape, data.dtype, Spacing(2, 0.5, 0.25))
    file = ims(str(tmp_path / "a.ims"))
    assert (file.shape, file.resolution) == ((1, 1, *data.shape), (2, 0.5, 0.25))
    assert np.array_equal(file[1, 0, 0, :, :, :], np.rint(data[:, :1030].reshape(2, 515, 2, 515, 2).mean((2, 4))))
    file.close()


FULL_DISK = """
import pathlib, resource, sys, numpy as np
from fiberstudio.core.volume import Spacing
from fiberstudio.io.write_ims import write_ims
from fiberstudio.io.write_tiff import write_tiff
data = np.random.default_rng(0).integers(0, 9999, (40, 256, 256), "u2")
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
for name, write in ("a.tif", write_tiff), ("a.ims", write_ims):
    try:
        write(pathlib.Path(sys.argv[1], name), iter(data), data.shape, data.dtype, Spacing())
    except OSError as error:
        print(pathlib.Path(error.filename).name)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_names_the_file_and_leaves_nothing(tmp_path):
    run = subprocess.run([sys.executable, "-c", FULL_DISK, tmp_path], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout.split(), run.stderr) == (0, ["a.tif", "a.ims"], "")
    assert not list(tmp_path.iterdir())
