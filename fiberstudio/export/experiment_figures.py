"""The figures of the thesis's experiment: sweeps, networks against their refiners, and masks side by side."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from fiberstudio.core.files import atomic_path
from fiberstudio.export.canvas import INK, Canvas
from fiberstudio.export.score_plots import TITLES, new_figure, save_figure

_SWEPT = ("precision", "recall", "mse")
_REFINED = ("tp", "fp", "fn", "dice", "fiber_f1")
_PANEL, _GAP, _HEADER, _PER_ROW = 512, 12, 34, 3


def write_sweeps(sweeps: pl.DataFrame, measure: str, path: Path) -> None:
    """A row of panels a network: its scores over the low cuts, with a line a threshold."""
    networks, scores = sweeps.partition_by("network"), (measure, *_SWEPT)
    figure, axes = new_figure(len(scores), len(networks))
    for panels, rows in zip(axes, networks, strict=True):
        for panel, score in zip(panels, scores, strict=True):
            for line in rows.partition_by("threshold"):
                panel.plot(line["low_cut"], line[score], ".-", label=f"{line['threshold'][0]:g}")
            panel.set(xlabel="Low cut (spectrum px)", ylabel=TITLES[score], title=rows["network"][0])
    axes[0, 0].legend(title="Threshold", frameon=False, fontsize="small")
    save_figure(figure, path)


def write_refiners(by_threshold: pl.DataFrame, path: Path) -> None:
    """A row of panels a network: its scores over the thresholds, alone and with each refiner."""
    networks = by_threshold.partition_by("network")
    figure, axes = new_figure(len(_REFINED), len(networks))
    for panels, rows in zip(axes, networks, strict=True):
        for panel, score in zip(panels, _REFINED, strict=True):
            for line in rows.partition_by("refiner"):
                panel.plot(line["threshold"], line[score], ".-", label=line["refiner"][0])
            panel.set(xlabel="Threshold", ylabel=TITLES[score], title=rows["network"][0])
    axes[0, 0].legend(title="Refiner", frameon=False, fontsize="small")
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
