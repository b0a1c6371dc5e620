"""The choices of a study, in one bar: what to compare, how, and what to write."""

from contextlib import suppress
from typing import get_args

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from fiberstudio.core.design import Design, Test
from fiberstudio.core.errors import SettingError
from fiberstudio.core.group_names import ordered_groups
from fiberstudio.core.sample import Sample
from fiberstudio.gui.exporting import ExportOptions
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import button, check_box, flow, label, panel, row
from fiberstudio.metrics.study_layout import is_primary_by_default
from fiberstudio.project.design import settled_design
from fiberstudio.project.study import change_plan, plan_of
from fiberstudio.results.design_text import title_of_test
from fiberstudio.results.wording import metric_title

_USUAL = "The usual primary measures, and the rest as exploratory"
_USUAL_METRICS = (
    "alignment",
    "sarcomere_length_{unit}",
    "muscle_share",
    "length_density_{unit}_per_{unit}{dimensions}",
    "connectivity",
    "sarcomere_order",
    "axis_alignment",
    "mean_angle_to_axis_deg",
    "median_length_{unit}",
    "mean_width_{unit}",
    "mean_straightness",
)


def usual_metrics(spaces: list[tuple[str, int]]) -> list[str]:
    """What is offered before the first run, for volumes with these units and numbers of dimensions."""
    names = (name.format(unit=unit, dimensions=count) for name in _USUAL_METRICS for unit, count in spaces)
    return list(dict.fromkeys(names))


def _combo(items: dict[str, str], tip: str) -> QComboBox:
    made = QComboBox()
    made.setToolTip(tip)
    made.setAccessibleName(tip)
    for value, text in items.items():
        made.addItem(text, value)
    return made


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
        self.measures = QMenu(self)
        self.measures.triggered.connect(self._choose_measure)
        self.measures_button = button("Measures", tip="Tick measures to test only those, as planned beforehand")
        self.measures_button.setMenu(self.measures)
        self.exports = button("Exports…", self._choose_exports, tip="The decimal comma, and further files")
        for combo in self.reference, self.test:
            combo.activated.connect(self._store)
        reference = panel(row(label("Reference", "muted"), self.reference), "")
        self.paired.setMinimumHeight(self.exports.sizeHint().height())
        self.setLayout(flow(reference, self.test, self.paired, self.measures_button, self.exports))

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
        self._show_measures(metrics, plan.design.metrics)

    def _show_measures(self, metrics: list[str], chosen: tuple[str, ...]) -> None:
        offered = ["", *dict.fromkeys([*metrics, *chosen])]
        if offered != [action.data() for action in self.measures.actions()]:
            self.measures.clear()
            for metric in offered:
                action = QAction(self.measures, checkable=True)
                action.setData(metric)
                self.measures.addAction(action)
        for metric, action in zip(offered, self.measures.actions(), strict=True):
            is_primary = metric in chosen if chosen else is_primary_by_default(metric)
            title = metric_title(metric).replace("&", "&&") + "\tprimary" * is_primary if metric else _USUAL
            action.setText(title)
            action.setChecked(metric in chosen if metric else not chosen)
        self.measures_button.setText(f"Measures: {len(chosen) or 'usual'}")

    def _choose_measure(self, action: QAction) -> None:
        ticked = (one.data() for one in self.measures.actions() if one.isChecked() and one.data())
        chosen = tuple(ticked) if action.data() else ()
        self._change_design(metrics=chosen)
        self.measures.actions()[0].setChecked(not chosen)

    def _choose_exports(self) -> None:
        ExportOptions(self, self._state, action="OK").ask()

    def design(self) -> Design:
        """A reference that is no longer in the table gives way to the one on show."""
        design = plan_of(self._state.project).design
        groups = [self.reference.itemText(place) for place in range(self.reference.count())]
        if not groups:
            return Design()
        return design if design.reference in groups else design.model_copy(update={"reference": None})

    def _store(self) -> None:
        """Only a reference that the user chose is kept, so that the default follows the table."""
        chosen = {"test": self.test.currentData()}
        if self.sender() is self.reference:
            chosen["reference"] = self.reference.currentText()
        if self.sender() is self.paired:
            chosen["paired"] = self.paired.isChecked()
        self._change_design(**chosen)

    def _change_design(self, **chosen: object) -> None:
        project = self._state.project
        change_plan(project, design=plan_of(project).design.model_copy(update=chosen))
