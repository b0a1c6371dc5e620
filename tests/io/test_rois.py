from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from fiberstudio.core.errors import InputError
from fiberstudio.io.rois import read_regions
from fiberstudio.metrics.selection import in_regions


def covered(regions):
    return in_regions(regions, *np.indices((100, 100), float).reshape(2, -1)).reshape(100, 100)


def boxed(kind, name="area", **more):
    return ImagejRoi(roitype=kind, left=10, top=20, right=70, bottom=60, name=name, **more)


def test_a_rectangle_covers_the_pixels_that_fiji_selects(tmp_path):
    boxed(ROI_TYPE.RECT).tofile(tmp_path / "a.roi")
    expected = np.zeros((100, 100), bool)
    expected[20:60, 10:70] = True
    assert np.array_equal(covered(read_regions(tmp_path / "a.roi")), expected)
    assert np.array_equal(covered(read_regions(tmp_path / "a.roi", exclude=True)), ~expected)


SQUARE_WITH_HOLE = [0, 10, 10, 1, 50, 10, 1, 50, 50, 1, 10, 50, 4, 0, 20, 20, 1, 30, 20, 1, 30, 30, 1, 20, 30, 4]


@pytest.mark.parametrize(
    ("roi", "area"),
    [
        (boxed(ROI_TYPE.OVAL), np.pi * 30 * 20),
        (boxed(ROI_TYPE.RECT, rounded_rect_arc_size=20), 2400 - (4 - np.pi) * 100),
        (ImagejRoi.frompoints([[10, 10], [90, 10], [10, 51]]), 1640),
        (ImagejRoi.frompoints([[10.25, 10], [90.25, 10], [10.25, 51]]), 1640),
        (boxed(ROI_TYPE.RECT, shape_roi_size=26, multi_coordinates=np.float32(SQUARE_WITH_HOLE)), 1500),
    ],
)
def test_shapes_have_their_area(tmp_path, roi, area):
    roi.tofile(tmp_path / "a.roi")
    assert covered(read_regions(tmp_path / "a.roi")).sum() == pytest.approx(area, 0.01)


IMAGEJ = Path(__file__).with_name("imagej_rois.zip")
"""Each ROI as ImageJ 1.53t saved it, and as .raw the 100 x 100 pixels that ImageJ fills with it."""


@pytest.mark.parametrize(
    "name", ["spline", "triangle_spline", "curved", "quadratic", "xor", "ellipse", "rotated", "rounded", "negative"]
)
def test_shapes_cover_the_pixels_that_imagej_fills(tmp_path, name):
    with ZipFile(IMAGEJ) as archive:
        path, filled = archive.extract(f"{name}.roi", tmp_path), np.frombuffer(archive.read(f"{name}.raw"), bool)
    assert (covered(read_regions(path)).ravel() != filled).sum() < 0.005 * filled.sum()


@pytest.mark.parametrize(("name", "number"), [("slice3", 3), ("hyper4", 4), ("channel2", None), ("xor", None)])
def test_a_roi_keeps_the_slice_that_imagej_gave_it(tmp_path, name, number):
    with ZipFile(IMAGEJ) as archive:
        (region,) = read_regions(archive.extract(f"{name}.roi", tmp_path))
    assert (region.first_slice, region.last_slice) == (number, number)


def test_a_name_marks_a_region_to_leave_out(tmp_path):
    names = {"area": False, "Exclude pillar": True, "rim_excluded": True, "2 exclusion": True, "after exclusion": False}
    roiwrite(tmp_path / "RoiSet.zip", [boxed(ROI_TYPE.RECT, name) for name in names])
    assert [region.exclude for region in read_regions(tmp_path / "RoiSet.zip")] == list(names.values())


def test_lines_and_missing_files_are_refused(tmp_path):
    boxed(ROI_TYPE.LINE).tofile(tmp_path / "line.roi")
    with pytest.raises(InputError, match="must be an area"):
        read_regions(tmp_path / "line.roi")
    with pytest.raises(InputError, match=r"gone\.roi"):
        read_regions(tmp_path / "gone.roi")


@pytest.mark.parametrize("name", ["a.roi", "a.zip"])
def test_a_cut_file_is_refused_or_read_whole(tmp_path, name):
    path = tmp_path / name
    roiwrite(path, ImagejRoi.frompoints([[10.25, 10], [90, 10], [10, 51]], name="exclude"))
    content, whole = path.read_bytes(), read_regions(path)
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with suppress(InputError):
            assert read_regions(path) == whole, length
