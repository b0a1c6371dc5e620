"""overview.png: the traced image, the headline numbers and the histograms on one page."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from fiberstudio.core.result import Result
from fiberstudio.export.canvas import ACCENT, INK, RULE, Canvas, Rectangle, readable, round_below, unit_label
from fiberstudio.export.colors import angle_colors

PICTURE_ROOM = (1080, 860)
"""The largest (width, height) of the traced image."""
_MARGIN, _GAP, _HEADER, _FOOTER, _CHARTS = 28, 12, 172, 62, 400
_LEAST_ROOM = (700, 660)


def _describe(result: Result) -> str:
    frame, estimates = result.network.frame, result.tracing.run.estimates
    shape = frame.shape if frame.shape[0] > 1 else frame.shape[1:]
    times = " \N{MULTIPLICATION SIGN} "
    parts = [times.join(map(str, shape[::-1])) + (" voxels" if frame.shape[0] > 1 else " pixels")]
    sizes = frame.voxel[1:] if frame.planar else frame.voxel
    parts.append(times.join(map(readable, sizes[::-1])) + " µm" if frame.unit == "um" else "no pixel size")
    if frame.z_step_assumed:
        parts.append("z step assumed")
    if frame.shape[0] > 1:
        parts.append("slice by slice, projected" if frame.planar else "traced in 3D, projected")
    return "  ·  ".join(filter(None, [*parts, estimates.channel_name]))


def _headlines(result: Result) -> dict[str, str]:
    summary, unit = result.summary, result.network.frame.unit
    suffix = f" {unit_label(unit)}"
    total, alignment, angle = (summary.get(key) for key in (f"total_length_{unit}", "alignment", "mean_angle_deg"))
    in_mm = unit == "um" and total is not None and total >= 1e5
    return {
        "Fibers": readable(summary.get("fiber_count")),
        "Total length": readable(total / 1000, " mm") if total and in_mm else readable(total, suffix),
        "Median length": readable(summary.get(f"median_length_{unit}"), suffix),
        "Mean angle": readable(None if angle is None else round(angle, 1) + 0.0, "°"),
        "Alignment": readable(None) if alignment is None else f"{alignment:.2f}",
        "Junctions": readable(summary.get("junction_count")),
        "Sarcomere length": readable(summary.get(f"sarcomere_length_{unit}"), suffix),
    }


def _chart(
    canvas: Canvas, box: Rectangle, title: str, note: str, bins: pl.DataFrame, *, of_angles: bool = False
) -> None:
    """`bins` has the columns start, end and height; `note` is the unit of the heights."""
    canvas.card(box)
    left, top, right, bottom = box[0] + 22, box[1] + 40, box[2] - 22, box[3] - 28
    canvas.text((left - 6, top - 15), title, 14, INK, bold=True)
    starts, ends, heights = bins.fill_null(0).to_numpy().astype(np.float64).reshape(-1, 3).T
    if not heights.any():
        canvas.text(((left + right) / 2, (top + bottom) / 2), "none", anchor="mm")
        return
    tallest = readable(heights.max() * (100 if of_angles else 1))
    canvas.text((right + 6, top - 15), f"tallest bar: {tallest}{note}", 12, anchor="rs")
    low, high = starts[0], ends[-1]

    def across(value: float) -> float:
        return float(left + (value - low) / (high - low) * (right - left))

    colors = angle_colors((starts + ends) / 2) if of_angles else np.tile(ACCENT, (len(starts), 1))
    for start, end, height, color in zip(starts, ends, heights / heights.max(), colors.tolist(), strict=True):
        if height > 0:
            x = round(across(start))
            bar = x, bottom - max(1, round(height * (bottom - top))), max(x, round(across(end)) - 2), bottom - 1
            canvas.draw.rectangle(bar, tuple(color))
    canvas.draw.line((left, bottom, right, bottom), RULE)
    step = 45 if of_angles else round_below((high - low) / 3)
    step = max(step, 1) if low % 1 == 0.5 and high % 1 == 0.5 else step
    for tick in np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) * step + 0.0:
        canvas.draw.line((across(tick), bottom, across(tick), bottom + 3), RULE)
        canvas.text((across(tick), bottom + 18), readable(tick, "°" if of_angles else ""), 12, anchor="ms")


def _charts(canvas: Canvas, box: Rectangle, result: Result, histograms: pl.DataFrame) -> None:
    def bins(measure: str, height: str = "fiber_count") -> pl.DataFrame:
        return histograms.filter(pl.col("measure") == measure).select("bin_start", "bin_end", height)

    unit = result.network.frame.unit
    charts = [
        ("Angle", "% of length", bins("local_angle_deg", "length_share")),
        (f"Length, {unit_label(unit)}", " fibers", bins(f"length_{unit}")),
        (f"Width, {unit_label(unit)}", " fibers", bins(f"width_{unit}")),
        ("Junctions on a fiber", " fibers", bins("junction_count")),
    ]
    if len(result.sarcomeres):
        sarcomeres = bins(f"local_sarcomere_length_{unit}", "sarcomere_count")
        charts.insert(1, (f"Sarcomeres, {unit_label(unit)}", "", sarcomeres))
    if len(result.slices) > 1 and f"total_length_{unit}" in result.slices.columns:
        number = pl.col("z_px") + 1
        profile = result.slices.select(start=number - 0.5, end=number + 0.5, height=f"total_length_{unit}")
        charts.append(("Length by slice", f" {unit_label(unit)}", profile))
    left, top, right, bottom = box
    pitch = (bottom - top + _GAP) / len(charts)
    for row, (title, note, table) in enumerate(charts):
        place = left, round(top + row * pitch), right, round(top + (row + 1) * pitch - _GAP)
        _chart(canvas, place, title, note, table, of_angles=row == 0)


def write_overview(result: Result, picture: Image.Image, histograms: pl.DataFrame, path: Path) -> None:
    """`picture` is the traced image, no larger than `PICTURE_ROOM`."""
    frame = result.network.frame
    room = max(picture.width, _LEAST_ROOM[0]), max(picture.height, _LEAST_ROOM[1])
    width = room[0] + _CHARTS + 3 * _MARGIN
    canvas = Canvas(width, _HEADER + room[1] + _FOOTER)
    if reason := result.summary.get("empty_because"):
        canvas.text((_MARGIN, canvas.image.height - 6), reason.replace(" um ", " µm "), 12, room=width - 2 * _MARGIN)
    canvas.text((_MARGIN, 46), result.tracing.name, 24, INK, bold=True, room=width - 2 * _MARGIN)
    canvas.text((_MARGIN, 70), _describe(result), 14, room=width - 2 * _MARGIN)

    headlines = _headlines(result)
    pitch = (width - 2 * _MARGIN + _GAP) / len(headlines)
    for column, (title, value) in enumerate(headlines.items()):
        left = round(_MARGIN + column * pitch)
        canvas.card((left, 88, left + pitch - _GAP, 154))
        canvas.text((left + 14, 111), title)
        canvas.text((left + 14, 140), value, 21 if len(value) < 11 else 16, INK, bold=True)

    left, top = _MARGIN + (room[0] - picture.width) // 2, _HEADER + (room[1] - picture.height) // 2
    stage = _MARGIN, _HEADER, _MARGIN + room[0] - 1, _HEADER + room[1] - 1
    canvas.draw.rectangle(stage, (8, 9, 12))
    canvas.image.paste(picture, (left, top))
    canvas.draw.rectangle((left - 1, top - 1, left + picture.width, top + picture.height), outline=RULE)
    pixel = max(frame.shape[2] * frame.voxel[2] / picture.width, frame.shape[1] * frame.voxel[1] / picture.height)
    canvas.scale_bar(stage, pixel, frame.unit)
    labels = [readable(angle, "°") for angle in range(-90, 91, 45)]
    canvas.color_key(stage[2], stage[3] + 15, angle_colors(np.linspace(-90, 90, 240)), labels)
    _charts(canvas, (width - _MARGIN - _CHARTS, _HEADER, width - _MARGIN, stage[3] + 38), result, histograms)
    canvas.save(path)


def traced_picture(path: Path) -> Image.Image:
    """The traced image of a saved overview, with its scale bar and colour key."""
    with Image.open(path) as page:
        return page.crop((_MARGIN - 8, _HEADER - 8, page.width - _CHARTS - 2 * _MARGIN + 8, page.height - 16))
