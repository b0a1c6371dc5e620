"""Measures as people read them."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from fiberstudio.gui.widgets import label
from fiberstudio.gui.wording import quantity, tooltip
from fiberstudio.metrics.definitions import Definition, define

_SHARES = ("sarcomere_order", "muscle_share")


def definition_of(name: str) -> Definition:
    return define(name) or Definition(name.replace("_", " ").capitalize(), "", "")


def axis_title(name: str) -> str:
    title, unit, _ = definition_of(name)
    return f"{title} ({unit})" if unit else title


def value_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if ("alignment" in name or name in _SHARES) and value is not None:
        return f"{value:.2f}"
    return (
        value
        if isinstance(value, str)
        else quantity(value, "deg" if name.endswith("_deg") else definition_of(name).unit)
    )


class NumberList(QWidget):
    """Measures of a summary, a line each."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, QLabel] = {}
        self._lines: list[tuple[QLabel, QLabel]] = []
        self._grid = QGridLayout(self)
        self._grid.setVerticalSpacing(4)
        self._grid.setContentsMargins(0, 0, 0, 0)

    def show_numbers(self, numbers: dict[str, Any], titles: dict[str, str]) -> None:
        while len(self._lines) < len(numbers):
            self._lines.append(line := (label(role="muted"), label()))
            line[1].setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for position, part in enumerate(line):
                self._grid.addWidget(part, len(self._lines) - 1, position)
        for index, line in enumerate(self._lines):
            for part in line:
                part.setVisible(index < len(numbers))
        self.values = {}
        for (title, value), name in zip(self._lines, numbers, strict=False):
            title.setText(titles.get(name) or definition_of(name).title)
            title.setToolTip(tooltip(definition_of(name).meaning))
            value.setText(value_text(name, numbers[name]))
            self.values[name] = value
