"""The choices of a study, in one bar: what to compare, how, and what to write."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import button, label, row
from fiberstudio.metrics.comparison import Design, ordered_groups
from fiberstudio.project.study import change_plan, plan_of
from fiberstudio.results.wording import metric_title

_TESTS = {"welch": "Welch's t", "permutation": "Permutation"}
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
        self.test = _combo(_TESTS, "The test. With batches, either compares within them")
        self.dialect = _combo(_DIALECTS, "How CSV files are written: choose what your Excel expects")
        self.measures, self.exports = QMenu(self), QMenu(self)
        _offer(self.exports, {kind: title for kind, title in EXPORT_KINDS.items() if kind != "xlsx"})
        measures = button("Measures", tip="Test only these, as planned beforehand. None ticked: all the usual ones")
        exports = button("Exports", tip="Further files for each volume")
        measures.setMenu(self.measures)
        exports.setMenu(self.exports)
        for combo in self.reference, self.test, self.dialect:
            combo.activated.connect(self._store)
        for menu in self.measures, self.exports:
            menu.triggered.connect(self._store)
        self.setLayout(row(label("Reference", "muted"), self.reference, self.test, measures, exports, self.dialect))

    def show_plan(self, groups: list[str], metrics: list[str]) -> None:
        plan = plan_of(self._state.project)
        self.reference.clear()
        self.reference.addItems(
            ordered_groups(groups, plan.design.reference if plan.design.reference in groups else None)
        )
        for choice in self.reference, self.test:
            choice.setEnabled(len(groups) > 1)
        self.test.setCurrentIndex(self.test.findData(plan.design.test))
        self.dialect.setCurrentIndex(self.dialect.findData(plan.dialect))
        offered = {metric: metric_title(metric) for metric in (*metrics, *plan.design.metrics)}
        if list(offered) != [action.data() for action in self.measures.actions()]:
            _offer(self.measures, offered)
        for menu, chosen in (self.measures, plan.design.metrics), (self.exports, plan.kinds):
            for action in menu.actions():
                action.setChecked(action.data() in chosen)

    def design(self) -> Design:
        if self.reference.count() < 2:
            return Design()
        return Design(
            reference=self.reference.currentText(), test=self.test.currentData(), metrics=_ticked(self.measures)
        )

    def _store(self) -> None:
        dialect = self.dialect.currentData()
        change_plan(self._state.project, design=self.design(), kinds=_ticked(self.exports), dialect=dialect)
