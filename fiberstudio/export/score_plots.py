"""The plots of an evaluation and of a sweep."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from fiberstudio.core.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLES = {
    "length_um": "Length (µm)",
    "length_px": "Length (px)",
    "angle_deg": "Angle (°)",
    "junction_count": "Junctions on a fiber",
    "centerline_f1": "Centerline F1",
    "centerline_precision": "Centerline precision",
    "centerline_recall": "Centerline recall",
    "fiber_f1": "Fiber F1",
    "dice": "Dice",
    "precision": "Pixel precision",
    "recall": "Pixel recall",
    "mse": "Mean squared error",
    "tp": "True positive pixels",
    "fp": "False positive pixels",
    "fn": "False negative pixels",
}


def new_figure(columns: int, rows: int = 1) -> tuple["Figure", Any]:
    """With its panels as an array (rows, columns)."""
    from matplotlib.figure import Figure

    figure = Figure((4.2 * columns, 3.6 * rows), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save_figure(figure: "Figure", path: Path) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft)


def write_distributions(table: pl.DataFrame, path: Path) -> None:
    """The first source of each measure is the truth, and is filled."""
    measures = table.partition_by("measure")
    figure, (axes,) = new_figure(len(measures))
    for each, rows in zip(axes, measures, strict=True):
        sources, lines = rows.partition_by("source"), []
        for index, bins in enumerate(sources):
            style = {"fill": True, "color": "0.8"} if index == 0 else {"color": f"C{index - 1}", "linewidth": 1.5}
            lines.append(each.stairs(bins["fiber_count"], [*bins["bin_start"], bins["bin_end"][-1]], **style))
        each.set(xlabel=TITLES[rows["measure"][0]], ylabel="Fibers")
    for text in axes[-1].legend(lines, [bins["source"][0][-40:] for bins in sources], frameon=False).get_texts():
        text.set_parse_math(False)
    save_figure(figure, path)


def write_sweep(table: pl.DataFrame, measure: str, unit: str, best: dict[str, Any], path: Path) -> None:
    figure, ((by_threshold, by_cut),) = new_figure(2)
    for rows in table.partition_by("low_cut"):
        cut = rows["low_cut"][0]
        by_threshold.plot(rows["threshold"], rows[measure], ".-", label=f"{cut:g}" if cut else "none")
    by_threshold.plot(best["threshold"], best[measure], "ko", fillstyle="none", markersize=11)
    by_threshold.set(xlabel="Threshold", ylabel=TITLES[measure])
    by_threshold.legend(title=f"Low cut ({unit})", frameon=False, fontsize="small")
    rows = table.filter(pl.col("threshold") == best["threshold"])
    for column in dict.fromkeys([measure, "centerline_precision", "centerline_recall"]):
        by_cut.plot(
            [f"{cut:g}" if cut else "none" for cut in rows["low_cut"]], rows[column], ".-", label=TITLES[column]
        )
    by_cut.set(xlabel=f"Low cut ({unit}), at threshold {best['threshold']:g}")
    by_cut.legend(frameon=False, fontsize="small")
    save_figure(figure, path)
