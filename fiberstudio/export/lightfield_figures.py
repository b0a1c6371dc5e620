"""The figures of the light-field paper's experiments."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

_OUTCOMES = {"found": (1.0, 1.0, 1.0), "missed": (0.85, 0.1, 0.75), "false": (0.1, 0.8, 0.3)}
_BARS_WIDTH = 0.8
_DPI = 130


def draw_scores(means: pl.DataFrame, path: Path) -> None:
    """Dice by kind of scene and method, a bar for each set of networks and of views, and the paper's as a mark."""
    kinds = means.partition_by("kind", maintain_order=True)
    figure = Figure((3.6 * len(kinds) + 1, 3.8), layout="constrained")
    for axes, own in zip(figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0], kinds, strict=True):
        series = own.partition_by("networks", "views", maintain_order=True)
        places, width = np.arange(len(series[0])), _BARS_WIDTH / len(series)
        for number, bars in enumerate(series):
            at = places + (number + 0.5) * width - _BARS_WIDTH / 2
            axes.bar(at, bars["dice"], width, label=f"{bars['networks'][0]} networks, {bars['views'][0]} views")
            axes.plot(at, bars["paper_dice"], "kD", markersize=4, label=None if number else "the paper, other scenes")
        axes.set(title=own["kind"][0], ylim=(0, 1), xticks=places, xticklabels=series[0]["method"])
    figure.axes[0].set_ylabel("Dice")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=_DPI)


def draw_curves(curves: pl.DataFrame, path: Path) -> None:
    """The losses for each batch size at the first trial's learning rate, and the other way round."""
    figure = Figure((9, 6), layout="constrained")
    settings = "batch_size", "learning_rate"
    for row, varied, fixed in zip(figure.subplots(2, 2, sharex=True), settings, settings[::-1], strict=True):
        chosen = curves.filter(pl.col(fixed) == curves[fixed][0]).sort(varied, "step")
        for axes, loss in zip(row, ("training", "validation"), strict=True):
            for trial in chosen.partition_by(varied, maintain_order=True):
                label = f"{varied.replace('_', ' ')} {trial[varied][0]:g}: Dice {trial['dice'][0]:.2f}"
                axes.plot(trial["seconds"], trial[f"{loss}_loss"], ".-", label=label)
            axes.set(ylabel=f"{loss.capitalize()} loss", xlabel="Seconds of training")
        row[0].legend(frameon=False)
    figure.savefig(path, dpi=_DPI)


def draw_overlays(masks: Mapping[str, Mapping[str, np.ndarray]], truth: np.ndarray, title: str, path: Path) -> None:
    """A grid of (z, y, x) masks on the truth: its fullest (x, y) plane, above its fullest (x, z) plane."""
    z, y = truth.sum(axis=(1, 2)).argmax(), truth.sum(axis=(0, 2)).argmax()

    def cuts(volume: np.ndarray) -> np.ndarray:
        return np.vstack([volume[z], volume[:, y]])

    true, columns = cuts(truth), len(next(iter(masks.values())))
    figure = Figure((2 * columns + 0.6, 2 * len(masks) * true.shape[0] / true.shape[1] + 1.2), layout="constrained")
    for row, (name, own) in zip(figure.subplots(len(masks), columns, squeeze=False), masks.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, (method, mask) in zip(row, own.items(), strict=True):
            found = cuts(mask)
            outcomes = np.stack([found & true, true & ~found, found & ~true], axis=-1)
            axes.imshow(outcomes @ np.array(list(_OUTCOMES.values())), interpolation="nearest")
            axes.axhline(truth.shape[1] - 0.5, color="grey", linewidth=1)
            axes.set(title=method, xticks=[], yticks=[])
    key = [Patch(facecolor=color, edgecolor="black", label=name) for name, color in _OUTCOMES.items()]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    figure.suptitle(f"{title}: (x, y) at plane {z + 1}, above (x, z) at row {y + 1}")
    figure.savefig(path, dpi=_DPI)
