"""Figures of a study as SVG, with text kept as text so that it can be edited."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fiberstudio.export.figure_parts import dot_offsets, group_color

_MARKERS = "os^Dv<>Ph"
_LONGEST_LABEL = 24
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fiberstudio",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Dots:
    """One group in a dot plot. The difference is from the first group."""

    name: str
    values: np.ndarray
    batches: Sequence[str]
    mean: float | None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    caption: str = ""


@contextmanager
def _styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        yield


def _svg(figure: Figure) -> str:
    text = StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _short(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def _label_places(axes: Axes, labels: list[str], *, slanted: bool) -> None:
    axes.set_xticks(range(len(labels)), labels, **({"rotation": 35, "ha": "right"} if slanted else {}))  # type: ignore[arg-type]
    axes.set_xlim(-0.6, len(labels) - 0.4)
    axes.yaxis.set_major_locator(MaxNLocator(5))


def dot_plot(title: str, groups: Sequence[Dots]) -> str:
    """A dot a tissue and a bar at the mean; beside them, each difference with its confidence interval."""
    batches = sorted({batch for group in groups for batch in group.batches})
    slanted = max(len(group.name) for group in groups) > 10
    with _styled():
        figure = Figure((1.7 + 1.25 * len(groups), 3.0 + 0.6 * slanted), layout="constrained")
        dots, effects = figure.subplots(1, 2, width_ratios=(len(groups), max(0.9 * (len(groups) - 1), 1)))
        for place, group in enumerate(groups):
            across = place + dot_offsets(group.values)
            for index, batch in enumerate(batches):
                own = np.array(group.batches, str) == batch
                marker = _MARKERS[index] if len(batches) <= len(_MARKERS) else "o"
                dots.plot(across[own], group.values[own], marker, color=group_color(place), ms=6, mec="white", mew=0.5)
            if group.mean is not None:
                dots.plot([place - 0.32, place + 0.32], [group.mean] * 2, color="black", lw=1.3, zorder=1)
            if group.difference is not None:
                effects.plot([place - 1] * 2, group.interval or [group.difference] * 2, color=group_color(place), lw=2)
                effects.plot(place - 1, group.difference, "o", color="black", ms=5)
        if 1 < len(batches) <= len(_MARKERS):
            keys = [dots.plot([], [], marker, color="grey", ms=5)[0] for marker in _MARKERS[: len(batches)]]
            figure.legend(keys, map(_short, batches), loc="outside upper center", ncols=4, handletextpad=0, fontsize=8)
        _label_places(dots, [f"{_short(group.name)}\nn = {len(group.values)}" for group in groups], slanted=slanted)
        _label_places(effects, [f"{_short(group.name)}\n{group.caption}" for group in groups[1:]], slanted=slanted)
        dots.set_ylabel(title)
        effects.axhline(0, color="grey", lw=0.8, ls=":")
        effects.set_ylabel("Difference, 95% CI")
        effects.margins(y=0.15)
        return _svg(figure)


def angle_plot(title: str, angles: np.ndarray, shares: Mapping[str, np.ndarray]) -> str:
    """`shares` holds, by group, a row a tissue with its share of the fiber length at each angle."""
    with _styled():
        figure = Figure((6.4, 3.0), layout="constrained")
        axes = figure.subplots()
        keys = []
        for place, rows in enumerate(shares.values()):
            axes.plot(angles, 100 * rows.T, color=group_color(place), lw=0.6, alpha=0.4)
            keys += axes.plot(
                angles, 100 * rows.mean(axis=0) if len(rows) else angles * np.nan, color=group_color(place), lw=2
            )
        if any(shares):
            axes.legend(keys, map(_short, shares))
        axes.set(xlim=(-90, 90), xticks=range(-90, 91, 30), xlabel=title, ylabel="Share of length (%)", ylim=(0, None))
        return _svg(figure)
