import pytest
from roifile import ROI_TYPE, ImagejRoi, roiread

from fiberstudio.core.errors import InputError
from fiberstudio.project.annotation_rois import read_marks, write_marks
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke

SHAPE = (3, 50, 80)
MARKS = Annotations(
    strokes=[
        Stroke(z=0, points=((1.25, 2.5), (30.1, 70))),
        Stroke(z=1, points=((5, 5), (6, 9)), from_model=True),
        Stroke(kind="brush", z=2, points=((4, 4), (4, 4)), radius=3.5),
        Stroke(kind="background", z=2, points=((9, 8), (20, 8)), radius=6),
    ],
    regions=[CompleteRegion(z=1, top=2, left=3, bottom=40, right=60)],
)


def test_marks_come_back_as_they_went_out(tmp_path):
    write_marks(MARKS, tmp_path / "marks.zip")
    assert read_marks(tmp_path / "marks.zip", SHAPE, 0) == MARKS == MARKS.with_marks(MARKS)
    region, line, *_ = roiread(tmp_path / "marks.zip")
    assert (region.roitype, region.position, region.left, region.bottom) == (ROI_TYPE.RECT, 2, 3, 40)
    assert (line.roitype, line.position, line.coordinates()[0].tolist()) == (ROI_TYPE.POLYLINE, 1, [2.5, 1.25])


def test_a_straight_line_without_a_position_goes_into_the_slice_on_show(tmp_path):
    ImagejRoi(roitype=ROI_TYPE.LINE, x1=3, y1=4, x2=30, y2=40).tofile(tmp_path / "a.roi")
    assert read_marks(tmp_path / "a.roi", SHAPE, 2).strokes == (Stroke(z=2, points=((4, 3), (40, 30))),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"no roi", "damaged"),
        (ImagejRoi(roitype=ROI_TYPE.OVAL, right=9, bottom=9).tobytes(), "neither a line nor a rectangle"),
        (ImagejRoi(roitype=ROI_TYPE.RECT, right=9, bottom=9, position=4).tobytes(), "outside this volume"),
        (ImagejRoi(roitype=ROI_TYPE.LINE, x1=300, y1=4, x2=330, y2=40).tobytes(), "outside this volume"),
    ],
    ids=range(4),
)
def test_what_is_no_mark_of_this_volume_is_named(tmp_path, content, message):
    (tmp_path / "a.roi").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_marks(tmp_path / "a.roi", SHAPE, 0)
