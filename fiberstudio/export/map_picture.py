"""maps.png: local alignment and density side by side."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from fiberstudio.core.frame import Frame
from fiberstudio.export.canvas import CARD, INK, PAPER, Canvas, readable, unit_label
from fiberstudio.export.colors import ramp_colors
from fiberstudio.export.overlay import picture_size

_MARGIN, _HEADER, _FOOTER = 28, 92, 62
_ROOM = (760, 760)
_LEAST_WIDTH = 480
_LEAST_TISSUE = 0.25
"""Of the fullest cell. The density in a sliver of tissue means little."""
_TICK_PITCH = 12


def _ticks(picture: Image.Image, angles: np.ndarray, pitch: float) -> Image.Image:
    """A line along the mean angle of each cell, or of every few cells where they are small."""
    fine, every = 3, int(np.ceil(_TICK_PITCH / pitch))
    ticks = Image.new("L", (picture.width * fine, picture.height * fine))
    draw, chosen = ImageDraw.Draw(ticks), angles[every // 2 :: every, every // 2 :: every]
    for row, column in np.argwhere(np.isfinite(chosen)):
        middle = (complex(column, row) * every + (every // 2 + 0.5) * (1 + 1j)) * pitch * fine
        half = np.exp(-1j * np.radians(chosen[row, column])) * 0.36 * every * pitch * fine
        draw.line([(end.real, end.imag) for end in (middle - half, middle + half)], 255, 5)
    picture.paste(PAPER, mask=ticks.reduce(fine))
    return picture


def write_map_picture(name: str, frame: Frame, table: pl.DataFrame, columns: int, side: float, path: Path) -> None:
    """`table` is a local map, `columns` cells wide, of cells that measure `side`."""

    def cells(pattern: str) -> np.ndarray:
        return table.select(pattern).to_numpy().reshape(-1, columns)

    size = picture_size(frame, _ROOM)
    extent = frame.shape[2] * frame.voxel[2] / side, frame.shape[1] * frame.voxel[1] / side
    tissue = cells("^tissue_.*$")
    shown = tissue > _LEAST_TISSUE * tissue.max()
    densities = np.where(shown, cells("^length_density_.*$"), np.nan)
    densest = float(np.quantile(densities[shown], 0.99)) if shown.any() else 0.0
    per = unit_label(f"{frame.unit}/{frame.unit}{2 if frame.planar else 3}")
    panels = {
        "Alignment and mean angle": (np.where(shown, cells("alignment"), np.nan), 1.0),
        f"Length density, {per}": (densities, densest or 1.0),
    }
    width = max(size[0], _LEAST_WIDTH)
    canvas = Canvas(2 * width + 3 * _MARGIN, _HEADER + size[1] + _FOOTER)
    canvas.text((_MARGIN, 46), name, 24, INK, bold=True, room=2 * width)
    for place, (title, (values, high)) in enumerate(panels.items()):
        colors = np.where(np.isfinite(values)[..., None], ramp_colors(values, 0, high), CARD).astype(np.uint8)
        box = 0, 0, min(extent[0], columns), min(extent[1], len(values))
        picture = Image.fromarray(colors).resize(size, Image.Resampling.NEAREST, box)
        if place == 0:
            picture = _ticks(picture, np.where(shown, cells("mean_angle_deg"), np.nan), size[0] / extent[0])
        left, bottom = _MARGIN + place * (width + _MARGIN), _HEADER + size[1] - 1
        canvas.text((left, _HEADER - 12), f"{title}, in cells of {side:g} {unit_label(frame.unit)}", 14, INK)
        canvas.image.paste(picture, (left, _HEADER))
        canvas.scale_bar((left, _HEADER, left + width, bottom), side * max(np.divide(extent, size)), frame.unit)
        labels = [readable(value) for value in (0, high / 2, high)]
        canvas.color_key(left + width, bottom + 15, ramp_colors(np.arange(240), 0, 239), labels)
    canvas.save(path)
