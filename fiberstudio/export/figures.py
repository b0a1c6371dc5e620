"""Figures of a study as SVG, with text kept as text so that it can be edited."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO, StringIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fiberstudio.core.dots import Dots, pair_lines
from fiberstudio.export.document import Plot
from fiberstudio.export.figure_parts import group_color

_MARKERS = "os^Dv<>Ph"
_LONGEST_LABEL, _LABEL_LINE = 48, 14
_PRINT_DPI = 250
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
class Effect:
    """A group's difference from its reference, which is named only where there are several."""

    group: str
    reference: str
    difference: float | None
    interval: tuple[float, float] | None
    caption: str


@contextmanager
def _styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        yield


def _drawn(figure: Figure, title: str, file_name: str, *, for_print: bool) -> Plot:
    text, pixels = StringIO(), BytesIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    if for_print:
        figure.set_layout_engine("none")  # Laying it out is the slow part, and is done.
        figure.savefig(pixels, format="png", dpi=_PRINT_DPI, pil_kwargs={"compress_level": 1})
    width, height = figure.get_size_inches()
    return Plot(title, file_name, text.getvalue(), (width, height), pixels.getvalue() or None)


def _short(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def _draw_group(axes: Axes, place: int, group: Dots, batches: list[str]) -> None:
    across, color = place + group.shifts, group_color(place)
    axes.plot(across[group.field_tissues], group.fields, "o", color=color, ms=3, alpha=0.45, mew=0, zorder=2)
    for marker, batch in zip(_MARKERS, batches or [""], strict=False):
        own = np.array([not batches or one == batch for one in group.batches], bool)
        axes.plot(across[own], group.values[own], marker, color=color, ms=6, mec="white", mew=0.5, zorder=3)
    if group.mean is not None:
        axes.plot([place - 0.34, place + 0.34], [group.mean] * 2, color="black", lw=1.3, zorder=1)
    if group.mean is not None and group.sd is not None:
        axes.plot([place] * 2, [group.mean - group.sd, group.mean + group.sd], "k-_", lw=0.7, mew=0.7, zorder=1)


def _draw_effects(axes: Axes, effects: Sequence[Effect], names: list[str]) -> None:
    for place, effect in enumerate(effects):
        if effect.difference is not None:
            color = group_color(names.index(effect.group))
            axes.plot(effect.interval or [effect.difference] * 2, [place] * 2, color=color, lw=2)
            axes.plot(effect.difference, place, "o", color="black", ms=4)
    labels = (
        "\n".join(filter(None, [_short(one.group), one.reference and f"vs {_short(one.reference)}", one.caption]))
        for one in effects
    )
    axes.set_yticks(range(len(effects)), labels, fontsize=7.5)
    axes.set(ylim=(len(effects) - 0.4, -0.6), xlabel="Difference, 95% CI")
    axes.yaxis.tick_right()
    axes.tick_params(axis="y", length=0)
    axes.spines.left.set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(2))
    axes.axvline(0, color="grey", lw=0.8, ls=":")
    axes.margins(x=0.12)


def dot_plot(title: str, file_name: str, groups: Sequence[Dots], effects: Sequence[Effect], *, for_print: bool) -> Plot:
    """A dot a tissue over its fields, with the mean and SD; beside them, each difference with its interval."""
    lines = list(pair_lines(groups))
    batches = sorted({batch for group in groups for batch in group.batches})
    batches = batches if 1 < len(batches) <= len(_MARKERS) and not lines else []
    names = [_short(group.name) for group in groups]
    labels = [
        [*textwrap.wrap(name, _LABEL_LINE), f"n = {len(one.values)}"] for name, one in zip(names, groups, strict=True)
    ]
    dots_width = len(groups) * max(0.75, 0.08 * max(len(line) for label in labels for line in label))
    effects_height = len(effects) * (0.5 if any(effect.reference for effect in effects) else 0.35)
    height = max(2.0, 0.3 + effects_height) + 0.15 * max(map(len, labels))
    with _styled():
        figure = Figure((dots_width + 2.0 + 0.06 * max(*map(len, names), 10), height), layout="constrained")
        dots, differences = figure.subplots(1, 2, width_ratios=(dots_width, 1.2))
        for across, values in lines:
            dots.plot(across, values, color="#b5bcc5", lw=0.7, zorder=0)
        for place, group in enumerate(groups):
            _draw_group(dots, place, group, batches)
        if batches:
            keys = [dots.plot([], [], marker, color="grey", ms=5)[0] for marker in _MARKERS[: len(batches)]]
            figure.legend(keys, map(_short, batches), loc="outside upper center", ncols=4, handletextpad=0, fontsize=8)
        dots.set_xticks(range(len(groups)), map("\n".join, labels))
        dots.set(xlim=(-0.6, len(groups) - 0.4), ylabel=title)
        dots.yaxis.set_major_locator(MaxNLocator(5))
        _draw_effects(differences, effects, [group.name for group in groups])
        return _drawn(figure, title, file_name, for_print=for_print)


def angle_plot(title: str, angles: np.ndarray, shares: Mapping[str, np.ndarray]) -> Plot:
    """`shares` holds, by group, a row a tissue with its share of the fiber length at each angle."""
    with _styled():
        figure = Figure((6.4, 2.3), layout="constrained")
        axes = figure.subplots()
        keys = []
        for place, rows in enumerate(shares.values()):
            axes.plot(angles, 100 * rows.T, color=group_color(place), lw=0.6, alpha=0.4)
            keys += axes.plot(
                angles, 100 * rows.mean(axis=0) if len(rows) else angles * np.nan, color=group_color(place), lw=2
            )
        if any(shares):
            figure.legend(keys, map(_short, shares), loc="outside right upper")
        axes.set(xlim=(-90, 90), xticks=range(-90, 91, 30), xlabel=title, ylabel="Share of length (%)", ylim=(0, None))
        return _drawn(figure, title, "angles.svg", for_print=True)
