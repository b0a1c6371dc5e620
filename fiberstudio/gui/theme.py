"""Light and dark colours, the style sheet made from them, and icons that follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from string import Template
from typing import cast

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from fiberstudio.core.files import shipped


@dataclass(frozen=True)
class Colors:
    window: str
    panel: str
    field: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    accent_hover: str
    accent_soft: str
    on_accent: str
    success: str
    warning: str
    error: str


DARK = Colors(
    *("#14171c", "#1c2027", "#12151a", "#282e38", "#323945", "#e4e8ee", "#939dac"),
    *("#35c2b0", "#5ad4c4", "#1b3d3d", "#06211e", "#55c97f", "#efb148", "#f2746b"),
)
LIGHT = Colors(
    *("#eef1f4", "#fbfcfd", "#ffffff", "#e9edf1", "#d3d9e0", "#1b222c", "#5d6877"),
    *("#0b7f73", "#0e9486", "#d8efec", "#ffffff", "#1c7f43", "#9c6400", "#c3362c"),
)
PAPER = replace(LIGHT, panel="#ffffff", text="#000000", muted="#000000")
CANVAS = "#07090c"
"""Behind images, in both themes: faint fibers are lost beside white."""


class _Events(QObject):
    changed = Signal()
    colors = DARK


events = _Events()


def colors() -> Colors:
    return events.colors


@contextmanager
def on_paper() -> Iterator[None]:
    """While a picture is saved, `colors` are those for print."""
    shown, events.colors = events.colors, PAPER
    try:
        yield
    finally:
        events.colors = shown


def icon(name: str, color: str = "text") -> QIcon:
    """`color` names a field of `Colors`. Ask again when the theme changes; `widgets.set_icon` does."""
    now = colors()
    return qtawesome.icon(name, color=getattr(now, color), color_disabled=(now.muted, 110))


def logo() -> QIcon:
    return QIcon(str(shipped("resources") / "icons" / "fiberstudio.svg"))


def apply(choice: str) -> None:
    """`choice` is "light", "dark" or "system"."""
    app = cast(QApplication, QApplication.instance())
    system_is_light = app.styleHints().colorScheme() == Qt.ColorScheme.Light
    wanted = LIGHT if choice == "light" or (choice == "system" and system_is_light) else DARK
    if wanted is events.colors and app.styleSheet():
        return
    events.colors = wanted
    if not app.styleSheet():
        app.setStyle("Fusion")
    app.setPalette(_palette(wanted))
    icons = shipped("resources") / "icons"
    sheet = Template((shipped("resources") / "window.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(sheet.substitute(asdict(wanted), icons=icons.as_posix()))
    events.changed.emit()


def _palette(now: Colors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(now.raised), QColor(now.window))
    for color, roles in (
        (now.field, [role.Base]),
        (now.panel, [role.AlternateBase, role.ToolTipBase]),
        (now.text, [role.WindowText, role.Text, role.ButtonText, role.ToolTipText]),
        (now.muted, [role.PlaceholderText]),
        (now.accent, [role.Highlight, role.Link, role.Accent]),
        (now.on_accent, [role.HighlightedText]),
    ):
        for each in roles:
            palette.setColor(each, QColor(color))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(now.muted))
    return palette
