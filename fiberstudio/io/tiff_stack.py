"""One image of a TIFF, in the form that every dialect is brought to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fiberstudio.core.volume import UNKNOWN_SPACING, Color, Spacing
from fiberstudio.io.axes import Axes
from fiberstudio.io.tiff_pages import Page

Levels = Sequence[Sequence[Page | None]]
"""For the full size and each smaller copy, the pages in the order of the axes; `None` where one was never recorded."""
LEFTOVER_HEADER = "The file's header describes a larger stack than it holds. The planes that it holds are used."


@dataclass(frozen=True)
class Description:
    spacing: Spacing = UNKNOWN_SPACING
    channels: Sequence[str | None] = ()
    colors: Sequence[Color | None] = ()
    frame_interval: float | None = None
    is_measured: bool = True
    """A palette or an inverted scale then only colours the display: the stored numbers are the data."""


@dataclass(frozen=True)
class Stack:
    axes: Axes
    pages: Callable[[], Levels]
    """Called for the chosen image only, while its file is open."""
    description: Description
    name: str = ""
    has_unnamed_pages: bool = False
    note: str = ""
    part: str = "tile"
    """What the series of this image are called, if it has several."""
