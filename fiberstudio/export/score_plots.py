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


def write_distributions(table: pl.DataFrame, path: Path, *, of_components: bool = False) -> None:
    """The first source of each measure is the truth, and is filled.

    The thesis's components are mostly specks, beside a few whole webs, so they are counted on a logarithmic axis.
    """
    measures = table.partition_by("measure")
    figure, (axes,) = new_figure(len(measures))
    for each, rows in zip(axes, measures, strict=True):
        sources, lines = rows.partition_by("source"), []
        for index, bins in enumerate(sources):
            # Each line is thinner than those below it, which it would otherwise hide where the counts agree.
            line = {"color": f"C{index - 1}", "linewidth": 1 + 1.6 * (1 - index / max(len(sources) - 1, 1))}
            style = line if index else {"fill": True, "color": "0.8"}
            lines.append(each.stairs(bins["fiber_count"], [*bins["bin_start"], bins["bin_end"][-1]], **style))
        measure = rows["measure"][0]
        each.set(xlabel=TITLES[measure], ylabel="Components" if of_components else "Fibers")
        if measure == "junction_count":
            each.locator_params("x", integer=True)
            each.set_xlabel("Junctions on a component" if of_components else TITLES[measure])
        if measure == "angle_deg":
            each.set_xticks(range(-90, 91, 45))
        elif of_components:
            each.set_yscale("symlog", linthresh=1, linscale=0.3)
            each.yaxis.set_major_formatter("{x:g}")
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
