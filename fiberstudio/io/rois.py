"""Regions from Fiji's ROI files."""

import re
import struct
from math import comb
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from fiberstudio.core.errors import InputError
from fiberstudio.core.recipe import Region

_MOST_BYTES = 20_000_000
_AREAS = {ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL}
_MOVE, _CLOSE = 0, 4
"""Steps of a composite's path. Those between them are a line, a quadratic and a cubic curve, with that many points."""
_CURVE_POINTS = 16
_LEFT_OUT = re.compile(r"exclude|^[\W\d_]*exclu", re.IGNORECASE)
"""`pillar excluded` and `exclusion 2` are left out, and `tissue after exclusion` is not."""
_UNNAMED = re.compile(r"[\W\d_]*|roi[\W\d_]*", re.IGNORECASE)
"""Fiji names a ROI by its place, such as 0256-0312."""
_REMEDY = "In Fiji, add areas to the ROI Manager and use More > Save."


def _rounded_box(roi: ImagejRoi) -> np.ndarray:
    """A rectangle, an oval, or anything between them."""
    if roi.subpixelrect:
        corner, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    else:
        corner, size = np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])
    radii = (size if roi.roitype == ROI_TYPE.OVAL else np.minimum(roi.rounded_rect_arc_size, size)) / 2
    turns = np.linspace(0, np.pi / 2, 33 if radii.any() else 1)
    arcs = []
    for quarter, side in enumerate([(1, 1), (-1, 1), (-1, -1), (1, -1)]):
        around = turns + quarter * np.pi / 2
        centre = corner + size / 2 + side * (size / 2 - radii)
        arcs.append(centre + radii * np.column_stack([np.cos(around), np.sin(around)]))
    return np.concatenate(arcs)


def _spline(handles: np.ndarray) -> np.ndarray:
    """ImageJ's Fit Spline: a closed cubic spline whose parameter grows by the root of each side's length."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([handles, handles[0]]).astype(np.float64)
    steps = np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)).clip(0.001)
    knots = np.concatenate([[0], steps.cumsum()])
    count = min(max(_CURVE_POINTS * len(handles), 200), 4000 + len(handles))
    return np.asarray(CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], count, endpoint=False)))


def _bezier(controls: np.ndarray) -> np.ndarray:
    """Without its first point."""
    degree = len(controls) - 1
    along = np.linspace(0, 1, _CURVE_POINTS + 1 if degree > 1 else 2)[1:, None]
    return np.sum(
        [comb(degree, k) * along**k * (1 - along) ** (degree - k) * controls[k] for k in range(degree + 1)], 0
    )


def _loops(path: np.ndarray) -> list[np.ndarray]:
    """The outlines of a composite, which is stored as the steps of a pen."""
    loops: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        step = int(path[at])
        count = {_MOVE: 1, 1: 1, 2: 2, 3: 3, _CLOSE: 0}[step]
        points, at = path[at + 1 : at + 1 + 2 * count].reshape(count, 2), at + 1 + 2 * count
        if step == _MOVE:
            loops.append([points])
        elif step == _CLOSE:
            loops[-1].append(loops[-1][0])
        else:
            loops[-1].append(_bezier(np.vstack([loops[-1][-1][-1], points])))
    return list(map(np.concatenate, loops))


def _corners(roi: ImagejRoi) -> np.ndarray:
    """(x, y), with 0 at the first pixel's outer edge, as Fiji has it for areas."""
    if roi.multi_coordinates is not None:
        # Going out to each loop and back the same way adds no area, and leaves holes as holes.
        loops = _loops(roi.multi_coordinates)
        return np.concatenate([np.vstack([loop, loop[0], loops[0][0]]) for loop in loops])
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return _rounded_box(roi)
    points = np.asarray(roi.coordinates())
    return _spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points


def named_contents(path: Path, remedy: str = _REMEDY) -> list[tuple[str, bytes]]:
    """Each ROI of a .roi file or of the ROI Manager's .zip."""
    too_large = InputError(f"{path}: larger than the {_MOST_BYTES // 10**6} MB that ROIs may take. {remedy}")
    if path.stat().st_size > _MOST_BYTES:
        raise too_large
    if not is_zipfile(path):
        return [(path.stem, path.read_bytes())]
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise too_large
        members = {name: PurePosixPath(name) for name in archive.namelist()}
        return [
            (member.stem, archive.read(name))
            for name, member in members.items()
            if member.suffix.lower() == ".roi" and not member.name.startswith("._")
        ]


def slice_number(roi: ImagejRoi) -> int:
    """A ROI of a hyperstack has a channel, a slice and a frame, and one of a plain stack a position. 0 is all."""
    return int(roi.z_position if roi.c_position or roi.z_position or roi.t_position else roi.position)


def _placement(roi: ImagejRoi) -> dict[str, Any]:
    number = slice_number(roi)
    return {"is_imported": True, **dict.fromkeys(("first_slice", "last_slice"), number if number > 0 else None)}


def _is_cut_short(content: bytes) -> bool:
    """The name comes after the points, and the reader would do without it."""
    (second_header,) = struct.unpack_from(">i", content, 60)
    name_start, name_length = struct.unpack_from(">ii", content, second_header + 16) if second_header > 0 else (0, 0)
    return bool(name_start + 2 * name_length > len(content))


def _region(path: Path, name: str, content: bytes, exclude: bool) -> Region:
    if _is_cut_short(content):
        raise InputError(f"{path}: {name} is cut short, or is not a Fiji ROI. {_REMEDY}")
    roi = ImagejRoi.frombytes(content)
    if roi.roitype not in _AREAS:
        raise InputError(f"{path}: {name} is a line or a point, and a region must be an area. {_REMEDY}")
    points = (_corners(roi)[:, ::-1].astype(np.float64) - 0.5).round(3)
    given = next((text.strip() for text in (roi.name, name) if not _UNNAMED.fullmatch(text)), "")
    exclude = exclude or any(map(_LEFT_OUT.search, (name, roi.name)))
    # The ROI Manager numbers the files of ROIs that share a name.
    name = "" if exclude else re.sub(r"-\d+$", "", given)
    return Region(points=points.tolist(), exclude=exclude, name=name, **_placement(roi))


def read_regions(path: str | Path, exclude: bool = False) -> tuple[Region, ...]:
    """The areas in a .roi file or a ROI Manager's .zip. One with "exclude" in its name is left out, not included."""
    path = Path(path)
    try:
        regions = tuple(_region(path, name, content, exclude) for name, content in named_contents(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Choose a .roi or .zip file from Fiji.") from None
    except InputError:
        raise
    except Exception as error:  # the zip and ROI readers raise many kinds on damaged bytes
        raise InputError(f"{path}: damaged, or not a Fiji ROI file. {_REMEDY}") from error
    if not regions:
        raise InputError(f"{path}: holds no regions. {_REMEDY}")
    return regions
