"""The figures of the thesis's experiment: sweeps, networks against their refiners, and masks side by side."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from PIL import Image

from fiberstudio.core.files import atomic_path
from fiberstudio.export.canvas import INK, Canvas
from fiberstudio.export.score_plots import TITLES, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SWEPT = ("precision", "recall")
_REFINED = ("tp", "fp", "fn", "dice", "centerline_f1", "fiber_f1")
_HEADROOM = 1.05
_PALEST = 0.85
"""Along the colour map, whose end is too faint on white."""
_PANEL, _GAP, _HEADER, _PER_ROW = 512, 12, 34, 3


def write_sweeps(sweeps: pl.DataFrame, measure: str, kept: Mapping[str, float | None], path: Path) -> None:
    """A row of panels a network: its scores over the low cuts, with a line a threshold, and the cut that it `kept`."""
    from matplotlib import colormaps

    networks, scores = sweeps.partition_by("network"), (measure, *_SWEPT)
    figure, axes = new_figure(len(scores) + 1, len(networks))
    for (*panels, last), rows in zip(axes, networks, strict=True):
        lines, network = rows.partition_by("threshold"), rows["network"][0]
        shared = {"xlabel": "Low cut (spectrum px)", "title": f"{network}, best at {kept[network]:g}"}
        colors = colormaps["viridis"](np.linspace(0, _PALEST, len(lines)))
        for panel, score in zip(panels, scores, strict=True):
            for line, color in zip(lines, colors, strict=True):
                panel.plot(line["low_cut"], line[score], ".-", color=color, label=f"{line['threshold'][0]:g}")
            panel.set(ylabel=TITLES[score], **shared)
        last.plot(lines[0]["low_cut"], lines[0]["mse"], "k.-")
        last.set(ylabel=f"{TITLES['mse']}, before any threshold", **shared)
    _finish(figure, axes, "Threshold", path)


def write_refiners(by_threshold: pl.DataFrame, path: Path) -> None:
    """A row of panels a network: its scores over the thresholds, alone and with each refiner."""
    networks = by_threshold.partition_by("network")
    figure, axes = new_figure(len(_REFINED), len(networks))
    for panels, rows in zip(axes, networks, strict=True):
        for panel, score in zip(panels, _REFINED, strict=True):
            for line in rows.partition_by("refiner"):
                panel.plot(line["threshold"], line[score], ".-", label=line["refiner"][0])
            panel.set(xlabel="Threshold", ylabel=TITLES[score], title=rows["network"][0])
    _finish(figure, axes, "Refiner", path)


def _finish(figure: "Figure", axes: np.ndarray, legend_title: str, path: Path) -> None:
    """A score has one scale, from 0, so that networks can be compared and a small difference looks small."""
    for column in axes.T:
        top = max(panel.dataLim.ymax for panel in column)
        for panel in column:
            panel.set_ylim(0, _HEADROOM * top or 1)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), title=legend_title, frameon=False, loc="outside right upper")
    save_figure(figure, path)


def as_png(plane: np.ndarray) -> bytes:
    """A mask in black and white, or an image from its darkest pixels to its brightest."""
    if plane.dtype != bool:
        plane = np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0)
        low, high = np.quantile(plane, [0.01, 0.998])
        plane = (255 * ((plane - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8)
    encoded = BytesIO()
    Image.fromarray(plane).save(encoded, "PNG")
    return encoded.getvalue()


def write_masks(panels: Sequence[tuple[str, bytes]], path: Path) -> None:
    """Titled PNGs of one size, three in a row. They are enlarged by whole pixels only, so the masks stay raw."""
    pictures = [Image.open(BytesIO(png)).convert("RGB") for _, png in panels]
    zoom = max(_PANEL // max(pictures[0].size), 1)
    width, height = (zoom * side for side in pictures[0].size)
    pitch = max(width, 380) + _GAP
    canvas = Canvas(_PER_ROW * pitch + _GAP, -(-len(panels) // _PER_ROW) * (height + _HEADER) + _GAP)
    for index, ((title, _), picture) in enumerate(zip(panels, pictures, strict=True)):
        row, column = divmod(index, _PER_ROW)
        left, top = _GAP + column * pitch, _HEADER + row * (height + _HEADER)
        canvas.image.paste(picture.resize((width, height), Image.Resampling.NEAREST), (left, top))
        canvas.text((left, top - 10), title, 15, INK, room=pitch - _GAP)
    with atomic_path(path) as draft:
        canvas.image.save(draft, "PNG")
