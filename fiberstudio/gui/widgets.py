"""The small parts that every page is built from."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QBoxLayout,
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
    QWidgetAction,
)

from fiberstudio.gui import theme

STRETCH = None
Item = QWidget | QLayout | None
Factory = Callable[[], QWidget]
Button = TypeVar("Button", bound=QAbstractButton)
Box = TypeVar("Box", bound=QBoxLayout)


def set_style(widget: QWidget, **properties: object) -> None:
    """Change properties that the style sheet selects on."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    widget.style().unpolish(widget)
    widget.style().polish(widget)


class _ThemedIcon(QObject):
    def __init__(self, owner: QAbstractButton) -> None:
        super().__init__(owner)
        self.look = ("", "")
        theme.events.changed.connect(self.paint)

    def paint(self) -> None:
        self.parent().setProperty("icon", theme.icon(*self.look))


def set_icon(owner: QAbstractButton, name: str, color: str = "text") -> None:
    """An icon that follows the theme."""
    themed = owner.findChild(_ThemedIcon) or _ThemedIcon(owner)
    themed.look = (name, color)
    themed.paint()


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def button(
    text: str, callback: Callable[[], object] | None = None, icon: str = "", primary: bool = False, tip: str = ""
) -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setToolTip(tip)
    made.setProperty("role", "primary" if primary else "")
    if icon:
        set_icon(made, icon, "on_accent" if primary else "text")
        made.setIconSize(QSize(23, 17))  # Wider than the icon, to leave a gap before the text.
    return _wired(made, callback)


def check_box(text: str, *, checked: bool = False, tip: str = "") -> QCheckBox:
    made = QCheckBox(text)
    made.setChecked(checked)
    made.setToolTip(tip)
    return _wired(made, None)


def link(text: str, callback: Callable[[], object], tip: str = "") -> QPushButton:
    made = button(text, callback, tip=tip)
    made.setProperty("role", "link")
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    return made


def pop_up(text: str, content: QLayout) -> QPushButton:
    """A button that drops a small panel, which stays open while it is used."""
    made = button(text)
    menu = QMenu(made)
    action = QWidgetAction(menu)
    action.setDefaultWidget(panel(content, ""))
    menu.addAction(action)
    made.setMenu(menu)
    made.setProperty("role", "pop-up")
    return made


def tool_button(
    icon: str, tip: str, callback: Callable[[], object] | None = None, checkable: bool = False
) -> QToolButton:
    made = QToolButton()
    made.setToolTip(tip)
    made.setAccessibleName(tip)
    made.setCheckable(checkable)
    made.setIconSize(QSize(20, 20))
    set_icon(made, icon)
    return _wired(made, callback)


def _wired(made: Button, callback: Callable[[], object] | None) -> Button:
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    # A number that is still being typed must count before the button acts.
    made.pressed.connect(finish_typing)
    if callback:
        made.clicked.connect(lambda: callback())
    return made


def finish_typing() -> None:
    typing = QApplication.focusWidget()
    if isinstance(typing, QLineEdit) and typing.isModified():
        typing.clearFocus()


def _filled(box: Box, items: tuple[Item, ...], margin: int | tuple[int, int, int, int], spacing: int) -> Box:
    box.setContentsMargins(*((margin,) * 4 if isinstance(margin, int) else margin))
    box.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


def row(*items: Item, margin: int | tuple[int, int, int, int] = 0, spacing: int = 8) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, margin, spacing)


def column(*items: Item, margin: int | tuple[int, int, int, int] = 0, spacing: int = 8) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, margin, spacing)


def flow(*widgets: QWidget, spacing: int = 8) -> QLayout:
    """A row that continues below where there is no room."""
    from superqt import QFlowLayout

    made = QFlowLayout()
    made.setContentsMargins(0, 0, 0, 0)
    made.setHorizontalSpacing(spacing)
    made.setVerticalSpacing(spacing)
    for widget in widgets:
        made.addWidget(widget)
    return made


def panel(layout: QLayout, role: str = "panel") -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def rule(*, upright: bool = False) -> QFrame:
    made = panel(row(), "rule")
    (made.setFixedWidth if upright else made.setFixedHeight)(1)
    return made


class _EagerArea(QScrollArea):
    def sizeHint(self) -> QSize:
        return content.sizeHint() if (content := self.widget()) else super().sizeHint()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().event(event)


def scrolled(content: QWidget, *, asks_for_all: bool = False) -> QScrollArea:
    """With `asks_for_all` it asks for its content's height, and for no more."""
    area = (_EagerArea if asks_for_all else QScrollArea)()
    area.setWidgetResizable(True)
    if asks_for_all:
        area.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    return area


class _LeastHeight(QWidget):
    def heightForWidth(self, width: int) -> int:
        """A scroll area takes this for the least height, where Qt would answer with the preferred one."""
        return self.minimumSizeHint().height()


def scrolled_if_cramped(content: QWidget) -> QScrollArea:
    """It fills the room that there is, and scrolls only where that is less than it needs."""
    area, holder = QScrollArea(widgetResizable=True), _LeastHeight()
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    holder.setLayout(column(content))
    area.setWidget(holder)
    holder.setAutoFillBackground(False)
    return area


class Section(QWidget):
    """A heading that folds its content away."""

    def __init__(self, title: str, content: QWidget, folded: bool = True) -> None:
        super().__init__()
        self.content = content
        self.header = button(title, lambda: self.set_folded(not self.content.isHidden()))
        self.header.setProperty("role", "section")
        self.header.setIconSize(QSize(18, 18))
        self.setLayout(column(self.header, content, spacing=2))
        self.set_folded(folded)

    def set_folded(self, folded: bool) -> None:
        self.content.setHidden(folded)
        set_icon(self.header, "mdi6.chevron-right" if folded else "mdi6.chevron-down", "muted")
