"""times.png: a movie's curves against time, beside the map of local shortening."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from fiberstudio.core.result import Result
from fiberstudio.export.canvas import ACCENT, INK, RULE, Canvas, Rectangle, readable, round_below, unit_label
from fiberstudio.export.colors import ramp_colors
from fiberstudio.export.overlay import overlay, picture_size

_MARGIN, _HEADER, _FOOTER, _GAP = 28, 100, 62, 12
_CURVES, _ROOM = (760, 620), (620, 620)
_KEY_WIDTH, _KEY_HEIGHT = 240, 46
_PEAK = (253, 231, 60)
MAP_TITLE = "Local shortening at the peak, mean over beats"


def _ticks(low: float, high: float, count: int) -> np.ndarray:
    step = round_below((high - low) / count)
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) * step + 0.0)


def _curve(
    canvas: Canvas, box: Rectangle, title: str, times: np.ndarray, values: np.ndarray, peaks: np.ndarray
) -> None:
    canvas.card(box)
    canvas.text((box[0] + 14, box[1] + 24), title, 14, INK)
    left, top, right, bottom = box[0] + 70, box[1] + 40, box[2] - 20, box[3] - 28
    is_known = np.isfinite(values)
    low, high = float(values[is_known].min()), float(values[is_known].max())
    pad = max(0.05 * (high - low), 0.005 * abs(high)) or 1.0
    heights, spans = (low - pad, high + pad), (times[0], times[-1] + (len(times) == 1))
    for tick in _ticks(*heights, 2):
        y = float(np.interp(tick, heights, (bottom, top)))
        canvas.draw.line((left, y, right, y), RULE)
        canvas.text((left - 8, y + 4), f"{tick:,.6g}", 12, anchor="rs")
    for tick in _ticks(spans[0], spans[1], 4):
        canvas.text((float(np.interp(tick, spans, (left, right))), bottom + 18), f"{tick:,.6g}", 12, anchor="ms")
    points = np.column_stack([np.interp(times, spans, (left, right)), np.interp(values, heights, (bottom, top))])
    for run in np.split(np.flatnonzero(is_known), np.flatnonzero(np.diff(np.flatnonzero(is_known)) > 1) + 1):
        canvas.draw.line(points[run].ravel().tolist(), ACCENT, 2, "curve")
        canvas.draw.circle(points[run[0]].tolist(), 1.5, ACCENT)
    for point in points[peaks[is_known[peaks]]].tolist():
        canvas.draw.circle(point, 4, _PEAK)


def _map(canvas: Canvas, corner: tuple[int, int], room: tuple[int, int], result: Result) -> None:
    assert result.tracing.movie
    (left, top), side = corner, result.tracing.movie.pieces.side
    frame, pieces = result.network.frame, result.extra_tables["shortening"].drop_nulls("shortening")
    size = picture_size(frame, room)
    picture, colored = overlay(result, [], size), Image.new("RGBA", size)
    pixel = frame.shape[2] * frame.voxel[2] / size[0]
    percents = 100 * pieces["shortening"].to_numpy()
    low, high = min(float(np.quantile(percents, 0.02)), 0), float(np.quantile(percents, 0.98))
    corners = pieces.select("y_px", "x_px").to_numpy() * frame.voxel[1:] // side * side / pixel
    for (y, x), color in zip(corners, ramp_colors(percents, low, high).tolist(), strict=True):
        ImageDraw.Draw(colored).rectangle((x, y, x + side / pixel, y + side / pixel), (*color, 170))
    picture.paste(colored, mask=colored)
    canvas.image.paste(picture, corner)
    right, bottom = left + room[0], top + size[1] - 1
    canvas.scale_bar((left, top, right, bottom), pixel, frame.unit)
    labels = [readable(round(value, 2), "%") for value in (low, (low + high) / 2, high)]
    width = min(_KEY_WIDTH, room[0] // 2)
    canvas.color_key(right, bottom + 15, ramp_colors(np.arange(width), 0, width - 1), labels)


def _has_map(result: Result) -> bool:
    return bool(result.tracing.movie and result.extra_tables["shortening"]["shortening"].count())


def shortening_map(result: Result, side: int) -> Image.Image | None:
    """The map alone, at most `side` pixels wide and high, over its key. None without beats."""
    if not _has_map(result):
        return None
    canvas = Canvas(side, picture_size(result.network.frame, (side, side))[1] + _KEY_HEIGHT)
    _map(canvas, (0, 0), (side, side), result)
    return canvas.image


def write_movie_picture(result: Result, path: Path) -> None:
    times, beats, unit = result.extra_tables["times"], result.extra_tables["beats"], result.network.frame.unit
    has_map = _has_map(result)
    canvas = Canvas(_CURVES[0] + 2 * _MARGIN + has_map * (_ROOM[0] + _MARGIN), _HEADER + _CURVES[1] + _FOOTER)
    canvas.text((_MARGIN, 46), result.tracing.name, 24, INK, bold=True, room=canvas.image.width - 2 * _MARGIN)
    told = f"{len(times):,} time point{'s' * (len(times) > 1)}, {len(beats) or 'no'} beat{'s' * (len(beats) != 1)}"
    told += f", shortening {readable(100 * result.summary['shortening'], '%')}" if len(beats) else ""
    canvas.text((_MARGIN, 70), told, 14)
    titles = {
        f"followed_sarcomere_length_{unit}": f"Length of the followed sarcomeres, {unit_label(unit)}",
        f"total_length_{unit}": f"Total fiber length, {unit_label(unit)}",
        "alignment": "Alignment",
        "nucleus_count": "Nuclei",
    }
    shown = [column for column in titles if times[column].count()]
    axis, caption = ("time_s", "Seconds") if times["time_s"].count() else ("time", "Time point")
    pitch, peaks = (_CURVES[1] + _GAP) / max(len(shown), 1), beats["peak_time"].to_numpy() - 1
    for row, column in enumerate(shown):
        box = _MARGIN, _HEADER + row * pitch, _MARGIN + _CURVES[0], _HEADER + (row + 1) * pitch - _GAP
        values = times[column].cast(pl.Float64).to_numpy()
        _curve(canvas, box, titles[column], times[axis].to_numpy(), values, peaks[: 0 if row else None])
    canvas.text((_MARGIN + _CURVES[0] / 2, _HEADER + _CURVES[1] + 26), caption, 14, anchor="ms")
    if has_map:
        left = 2 * _MARGIN + _CURVES[0]
        canvas.text((left, _HEADER - 12), MAP_TITLE, 14, INK)
        _map(canvas, (left, _HEADER), _ROOM, result)
    canvas.save(path)
