"""The ROIs and their archive are packed by hand, so libraries are the judges."""

from zipfile import ZipFile

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.result import RunRecord
from fiberstudio.export import many_files, rois
from fiberstudio.export.colors import angle_colors


@pytest.mark.parametrize("depth", [1, 9])
def test_each_roi_has_the_bytes_that_roifile_gives_it(depth, tmp_path, monkeypatch):
    monkeypatch.setattr(rois, "_BATCH", 3)
    random, counts = np.random.default_rng(0), [2, 7, 2**16, 3, 20, 2**16 - 1, 5]
    points = random.uniform(-0.9, (depth - 0.6, 40_000, 300), (sum(counts), 3)).astype(np.float32)
    frame = Frame((depth, 40_000, 300), (1.0, 1.0, 1.0), "px", planar=depth == 1)
    network, angles = FiberNetwork.from_arrays(frame, points, np.cumsum([0, *counts])), np.linspace(-80, 90, 7)
    run = RunRecord(recipe=Recipe(time=4))
    rois.write_rois(network, angles, run, tmp_path / "rois.zip")
    with ZipFile(tmp_path / "rois.zip") as archive:
        assert archive.namelist() == [f"fiber-{number}.roi" for number in range(1, 8)]
        for index, name in enumerate(archive.namelist()):
            line = network.polyline(index)
            whole = line[:, :0:-1].round().clip(0, 32766).astype(int)
            z = max(round(float(line[len(line) // 2, 0])), 0) + 1
            expected = ImagejRoi(
                roitype=ROI_TYPE.POLYLINE,
                options=ROI_OPTIONS.SUB_PIXEL_RESOLUTION,
                version=228,
                name=name.removesuffix(".roi"),
                **dict(zip(["left", "top", "right", "bottom"], [*whole.min(0), *whole.max(0) + 1], strict=True)),
                n_coordinates=len(line),
                integer_coordinates=whole - whole.min(0),
                subpixel_coordinates=line[:, :0:-1],
                position=z if depth > 1 else 0,
                c_position=run.estimates.channel,
                z_position=z,
                t_position=4,
                stroke_color=b"\xff" + angle_colors(angles[index]).tobytes(),
            )
            assert archive.read(name) == expected.tobytes()


@pytest.mark.parametrize(("count", "far"), [(0, None), (3, None), (2**16 + 1, None), (9, 100)])
def test_zipfile_reads_the_archive_beyond_the_limits_of_16_and_32_bits(count, far, tmp_path, monkeypatch):
    if far:
        monkeypatch.setattr(many_files, "_FIRST_FAR_OFFSET", far)
    files = [(b"%d.txt" % number, b"%d" % number * (number % 4)) for number in range(count)]
    many_files.write_zip(tmp_path / "many.zip", files)
    with ZipFile(tmp_path / "many.zip") as archive:
        assert archive.namelist() == [name.decode() for name, _ in files]
        assert all(archive.read(name.decode()) == content for name, content in files[:9] + files[-9:])
