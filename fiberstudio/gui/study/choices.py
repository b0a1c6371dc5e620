"""The choices of a study, in one bar: what to compare, how, and what to write."""

from contextlib import suppress
from typing import get_args

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from fiberstudio.core.design import Design, Test
from fiberstudio.core.errors import SettingError
from fiberstudio.core.group_names import ordered_groups
from fiberstudio.core.sample import Sample
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import button, check_box, label, row
from fiberstudio.project.design import settled_design
from fiberstudio.project.study import change_plan, plan_of
from fiberstudio.results.design_text import title_of_test
from fiberstudio.results.wording import metric_title

_DIALECTS = {"comma": "CSV: 1.5, 2.5", "semicolon": "CSV: 1,5; 2,5"}


def _combo(items: dict[str, str], tip: str) -> QComboBox:
    made = QComboBox()
    made.setToolTip(tip)
    made.setAccessibleName(tip)
    for value, text in items.items():
        made.addItem(text, value)
    return made


def _ticked(menu: QMenu) -> tuple[str, ...]:
    return tuple(action.data() for action in menu.actions() if action.isChecked())


def _offer(menu: QMenu, titles: dict[str, str]) -> None:
    menu.clear()
    for value, title in titles.items():
        action = QAction(title.replace("&", "&&"), menu, checkable=True)
        action.setData(value)
        menu.addAction(action)


class Choices(QWidget):
    """They are kept in the project."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.reference = _combo({}, "The group that the others are compared with")
        self.reference.setMinimumContentsLength(10)
        self.test = _combo({test: test for test in get_args(Test)}, "The test, as it will run on this table")
        self.test.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.paired = check_box("Paired", tip="Tissues of the same name in different groups are one tissue")
        self.paired.clicked.connect(self._store)
        self.dialect = _combo(_DIALECTS, "How CSV files are written: choose what your Excel expects")
        self.measures, self.exports = QMenu(self), QMenu(self)
        _offer(self.exports, {kind: title for kind, title in EXPORT_KINDS.items() if kind != "xlsx"})
        measures = button(
            "Measures",
            tip="Test only these, as planned beforehand. None ticked: five primary ones, and the rest exploratory",
        )
        exports = button("Exports", tip="Further files for each volume")
        measures.setMenu(self.measures)
        exports.setMenu(self.exports)
        for combo in self.reference, self.test, self.dialect:
            combo.activated.connect(self._store)
        for menu in self.measures, self.exports:
            menu.triggered.connect(self._store)
        self.setLayout(
            row(label("Reference", "muted"), self.reference, self.test, self.paired, measures, exports, self.dialect)
        )

    def show_plan(self, samples: list[Sample], metrics: list[str]) -> None:
        """Of the samples that have a group."""
        plan, groups = plan_of(self._state.project), list(dict.fromkeys(sample.group for sample in samples))
        paired = plan.design.paired
        with suppress(SettingError):  # The run tells of it.
            paired = settled_design(samples, plan.design).paired
        self.paired.setChecked(paired)
        for place, test in enumerate(get_args(Test)):
            self.test.setItemText(place, title_of_test(test, samples, paired=paired))
        self.reference.clear()
        self.reference.addItems(
            ordered_groups(groups, plan.design.reference if plan.design.reference in groups else None)
        )
        for choice in self.reference, self.test, self.paired:
            choice.setEnabled(bool(groups))
        self.test.setCurrentIndex(self.test.findData(plan.design.test))
        self.dialect.setCurrentIndex(self.dialect.findData(plan.dialect))
        offered = {metric: metric_title(metric) for metric in (*metrics, *plan.design.metrics)}
        if list(offered) != [action.data() for action in self.measures.actions()]:
            _offer(self.measures, offered)
        for menu, chosen in (self.measures, plan.design.metrics), (self.exports, plan.kinds):
            for action in menu.actions():
                action.setChecked(action.data() in chosen)

    def design(self) -> Design:
        """A reference that is no longer in the table gives way to the one on show."""
        design = plan_of(self._state.project).design
        groups = [self.reference.itemText(place) for place in range(self.reference.count())]
        if not groups:
            return Design()
        return design if design.reference in groups else design.model_copy(update={"reference": None})

    def _store(self) -> None:
        """Only a reference that the user chose is kept, so that the default follows the table."""
        chosen = {"test": self.test.currentData(), "metrics": _ticked(self.measures)}
        if self.sender() is self.reference:
            chosen["reference"] = self.reference.currentText()
        if self.sender() is self.paired:
            chosen["paired"] = self.paired.isChecked()
        design = plan_of(self._state.project).design.model_copy(update=chosen)
        change_plan(self._state.project, design=design, kinds=_ticked(self.exports), dialect=self.dialect.currentData())
