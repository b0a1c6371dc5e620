"""A form made from any model whose fields are declared with `core.recipe.setting`."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QLabel,
    QLineEdit,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from fiberstudio.core.errors import describe
from fiberstudio.gui.widgets import Section, column, label, set_style
from fiberstudio.gui.wording import UNITS, number, tooltip

Choices = Callable[[], Iterable[Any]]
"""Gives values, or (text, value) pairs."""

_CAPTIONS = {
    "2d": "2D",
    "3d": "3D",
    "cpu": "CPU",
    "cuda": "CUDA",
    "mps": "Apple GPU",
    "fiberstudio": "FiberStudio",
    "thesis": "Older",
}
_NAMED = ("channel", "sarcomere_channel", "nuclei", "series", "model")
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")
"""Not 1,234, which may be a thousand."""


class Choice(QComboBox):
    """A drop-down that does not change when the panel is scrolled past it."""

    def __init__(self) -> None:
        super().__init__(minimumContentsLength=6)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        """As Qt's own, which cuts a long text off without an ellipsis."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        parts = QStyle.ComplexControl.CC_ComboBox, option, QStyle.SubControl.SC_ComboBoxEditField
        room = self.style().subControlRect(*parts, self).width()
        text = self.fontMetrics().elidedText(self.currentText(), Qt.TextElideMode.ElideRight, room)
        option.currentText = text  # type: ignore[attr-defined]
        painter = QStylePainter(self)
        painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
        painter.end()

    def offer(self, options: Iterable[tuple[str, Any]], chosen: Any) -> None:
        options = list(options)
        if chosen not in [value for _, value in options]:
            options.append((str(chosen), chosen))
        with QSignalBlocker(self):
            if options != [(self.itemText(index), self.itemData(index)) for index in range(self.count())]:
                self.clear()
                for text, value in options:
                    self.addItem(text, value)
                self.view().setMinimumWidth(min(420, self.view().sizeHintForColumn(0) + 24))
            self.setCurrentIndex([value for _, value in options].index(chosen))


def _extra(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


def group_of(field: FieldInfo) -> str:
    return str(_extra(field)["group"])


def is_length(field: FieldInfo) -> bool:
    return bool(_extra(field).get("length"))


def _unset_text(field: FieldInfo) -> str:
    return "off" if "Default: off" in (field.description or "") else "auto"


class SettingsForm(QWidget):
    """Settings of the groups in `folded` go under a heading each. `moved` gives some another group.

    An empty field means its default.
    """

    changed = Signal(object)
    """A dict of the setting that the user changed, already validated."""

    def __init__(
        self,
        model: type[BaseModel],
        names: Sequence[str] | None = None,
        folded: Collection[str] = (),
        choices: Mapping[str, Choices] | None = None,
        moved: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.value: Any = model()
        self.editors: dict[str, Any] = {}
        self.sections: dict[str, Section] = {}
        self.problem = label(role="error", wrap=True)
        self._fields = {name: field for name, field in model.model_fields.items() if _extra(field)}
        self._choices = dict(choices or {})
        self.titles: dict[str, QLabel] = {}
        self._grids: dict[str, QGridLayout] = {}
        self._estimates: Mapping[str, float | str | None] = {}
        self._layout = column(spacing=2)
        self.setLayout(self._layout)
        for name in self._fields if names is None else names:
            group = (moved or {}).get(name, group_of(self._fields[name]))
            self._add(name, self._grid(group if group in folded else ""))
        self.problem.setParent(self)
        self.set_unit("um")
        self.set_value(self.value)

    def set_value(self, value: BaseModel) -> None:
        self.value = value
        self.problem.hide()
        for name, editor in self.editors.items():
            setting = getattr(value, name)
            if isinstance(editor, QCheckBox):
                editor.setChecked(setting)
            elif isinstance(editor, Choice):
                editor.offer(self._options(name), setting)
            elif editor.property("wrong") or not (editor.hasFocus() and editor.isModified()):
                editor.setText("" if setting is None else f"{setting:.6g}" if type(setting) is float else str(setting))
                if editor.property("wrong"):
                    set_style(editor, wrong=False)
        self.set_estimates(self._estimates)

    def set_unit(self, unit: str) -> None:
        for name, title in self.titles.items():
            field = self._fields[name]
            title.setText(f"{field.title} ({UNITS[unit]})" if is_length(field) else field.title or name)

    def set_estimates(self, estimates: Mapping[str, float | str | None]) -> None:
        """Show what an empty field stands for."""
        self._estimates = estimates
        for name, editor in self.editors.items():
            if isinstance(editor, QLineEdit):
                field = self._fields[name]
                unset = _unset_text(field) if field.default is None else str(field.default)
                value = estimates.get(name)
                editor.setPlaceholderText(
                    value if isinstance(value, str) else unset if value is None else f"{unset}: {number(value)}"
                )

    def add_to_section(self, group: str, widget: QWidget) -> None:
        self._grids[group].addWidget(widget, self._grids[group].rowCount() + 1, 0, 1, 3)

    def show_setting(self, name: str, shown: bool) -> None:
        self.titles[name].setVisible(shown)
        self.editors[name].setVisible(shown)

    def _grid(self, group: str) -> QGridLayout:
        if group not in self._grids:
            content = QWidget()
            grid = self._grids[group] = QGridLayout(content)
            grid.setContentsMargins(0, 0, 0, 6)
            grid.setVerticalSpacing(5)
            grid.setColumnMinimumWidth(0, 78)
            grid.setColumnMinimumWidth(1, 60)
            grid.setColumnStretch(2, 1)
            if group:
                self.sections[group] = Section(group, content)
                self._layout.addWidget(self.sections[group])
            else:
                self._layout.insertWidget(0, content)
        return self._grids[group]

    def _add(self, name: str, grid: QGridLayout) -> None:
        field, line = self._fields[name], grid.rowCount() + 1  # The row between is for a problem.
        editor: QWidget
        if field.annotation is bool:
            editor = QCheckBox()
            editor.clicked.connect(lambda checked: self._take(name, checked))
        elif name in self._choices or get_origin(field.annotation) is Literal:
            editor = Choice()
            editor.currentIndexChanged.connect(lambda: self._take(name, self.editors[name].currentData()))
        else:
            editor = QLineEdit()
            editor.setAcceptDrops(False)  # A dropped file is for the window.
            editor.editingFinished.connect(lambda: self._take_text(name))
        editor.setMinimumWidth(70)
        editor.setAccessibleName(field.title or name)
        self.editors[name], self.titles[name] = editor, label()
        # The names of channels, series and models are long, and get the room that their short titles leave.
        split = 1 if name in _NAMED and name in self._choices else 2
        for part, start, span in (self.titles[name], 0, split), (editor, split, 3 - split):
            part.setToolTip(tooltip(field.description or ""))
            grid.addWidget(part, line, start, 1, span)

    def _options(self, name: str) -> list[tuple[str, Any]]:
        field = self._fields[name]
        if name not in self._choices:
            return [(_CAPTIONS.get(value, str(value).title()), value) for value in get_args(field.annotation)]
        options = [option if isinstance(option, tuple) else (str(option), option) for option in self._choices[name]()]
        if field.default is None and all(value is not None for _, value in options):
            options.insert(0, ("None", None))
        return options

    def _take_text(self, name: str) -> None:
        editor = self.editors[name]
        if editor.isModified():
            editor.setModified(False)
            text = editor.text().strip().replace("\N{MINUS SIGN}", "-")
            text = text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text
            self._take(name, self._fields[name].default if text.lower() in ("", "auto", "off") else text)

    def _take(self, name: str, typed: object) -> None:
        try:
            value = self.value.model_validate({**self.value.model_dump(exclude_unset=True), name: typed})
        except ValidationError as error:
            cause = describe(error).removeprefix(f"{name}: ")
            self.problem.setText(f"{self._fields[name].title} was not changed. {cause[:1].upper()}{cause[1:]}.")
            grid = self.editors[name].parent().layout()
            grid.addWidget(self.problem, grid.getItemPosition(grid.indexOf(self.editors[name]))[0] + 1, 0, 1, 3)
            self.problem.show()
            set_style(self.editors[name], wrong=True)
            return
        # One entry may stand for several settings.
        changes = {key: new for key, new in value if new != getattr(self.value, key)}
        self.set_value(value)
        if changes:
            self.changed.emit(changes)
