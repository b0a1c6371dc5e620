"""Marks as Fiji's ROIs: strokes are lines, and complete regions are rectangles."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from fiberstudio.core.errors import InputError
from fiberstudio.core.files import atomic_path
from fiberstudio.core.tiles import Shape
from fiberstudio.io.rois import named_contents, slice_number
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke

_NAMES = {"trace": "trace", "brush": "brush", "background": "no fiber"}
_FROM_MODEL = "model"
_LINES = {ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE}
_REMEDY = "In Fiji, add lines and rectangles to the ROI Manager and use More > Save."


def write_marks(annotations: Annotations, path: Path) -> None:
    """A .zip for the ROI Manager. A stroke's kind is the start of its name."""
    rois = [*map(_rectangle, annotations.regions), *map(_line, annotations.strokes)]
    with atomic_path(path) as draft, ZipFile(draft, "w") as archive:
        for number, roi in enumerate(rois, 1):
            roi.name = f"{roi.name} {number}"
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def read_marks(path: Path, shape: Shape, z: int) -> Annotations:
    """For a volume of this shape. A ROI without a position goes into slice `z`."""
    try:
        marks = [_mark(path, ImagejRoi.frombytes(content), shape, z) for _, content in named_contents(path, _REMEDY)]
    except (InputError, OSError):
        raise
    except Exception as error:  # the zip and ROI readers raise many kinds on damaged bytes
        raise InputError(f"{path}: damaged, or not a Fiji ROI file. {_REMEDY}") from error
    if not marks:
        raise InputError(f"{path}: holds no ROIs. {_REMEDY}")
    return Annotations(
        strokes=tuple(mark for mark in marks if isinstance(mark, Stroke)),
        regions=tuple(mark for mark in marks if isinstance(mark, CompleteRegion)),
    )


def _rectangle(region: CompleteRegion) -> ImagejRoi:
    sides = region.model_dump(exclude={"z"})
    return ImagejRoi(roitype=ROI_TYPE.RECT, name="region", position=region.z + 1, **sides)


def _line(stroke: Stroke) -> ImagejRoi:
    """Fiji counts the points of lines from the centre of the first pixel, as we do."""
    roi = ImagejRoi.frompoints(np.array(stroke.points, np.float32)[:, ::-1], position=stroke.z)
    roi.roitype, roi.name = ROI_TYPE.POLYLINE, _FROM_MODEL if stroke.from_model else _NAMES[stroke.kind]
    if stroke.kind != "trace":
        roi.stroke_width, roi.float_stroke_width = round(2 * stroke.radius), 2 * stroke.radius
    return roi


def _mark(path: Path, roi: ImagejRoi, shape: Shape, shown: int) -> Stroke | CompleteRegion:
    number = slice_number(roi)
    z, name = number - 1 if number > 0 and shape[0] > 1 else shown, roi.name or "a ROI"
    elsewhere = InputError(f"{path}: {name} lies outside this volume. Open the volume that it was drawn on.")
    if z >= shape[0]:
        raise elsewhere
    if roi.roitype == ROI_TYPE.RECT and roi.multi_coordinates is None:
        top, left, bottom, right = np.clip([roi.top, roi.left, roi.bottom, roi.right], 0, shape[1:] * 2).tolist()
        if top >= bottom or left >= right:
            raise elsewhere
        return CompleteRegion(z=z, top=top, left=left, bottom=bottom, right=right)
    if roi.roitype not in _LINES:
        raise InputError(f"{path}: {name} is neither a line nor a rectangle. {_REMEDY}")
    points = np.asarray(roi.coordinates(), float)[:, ::-1].round(2)
    if not ((points > -1) & (points < shape[1:])).all(axis=1).any():
        raise elsewhere
    kind = next((kind for kind, word in _NAMES.items() if name.lower().startswith(word)), "trace")
    radius = 0.5 if kind == "trace" else max(roi.float_stroke_width or roi.stroke_width, 1) / 2
    from_model = name.startswith(f"{_FROM_MODEL} ")
    return Stroke.model_validate(
        {"kind": kind, "z": z, "points": points.tolist(), "radius": radius, "from_model": from_model}
    )
