"""The choices of a study, in one bar: what to compare, and how."""

from contextlib import suppress
from typing import get_args

from PySide6.QtGui import QAction, QMouseEvent
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from fiberstudio.core.design import Design, Test
from fiberstudio.core.errors import SettingError
from fiberstudio.core.group_names import ordered_groups
from fiberstudio.core.recipe import NO_NUCLEI, Recipe
from fiberstudio.core.sample import Sample
from fiberstudio.filters.channels import names_nuclei
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import button, check_box, flow, label, panel, row
from fiberstudio.metrics.channels import summary_columns
from fiberstudio.metrics.study_layout import is_primary_by_default, is_tested_by_default
from fiberstudio.project.design import settled_design
from fiberstudio.project.study import change_plan, plan_of
from fiberstudio.results.checks import Header
from fiberstudio.results.design_text import title_of_test
from fiberstudio.results.wording import metric_title

_USUAL = "The usual measures"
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
_OF_BEATS = ("shortening", "time_to_peak_{time}", "time_to_half_relaxation_{time}", "beat_interval_{time}")
_OF_NUCLEI = ("nucleus_density_per_{unit}{dimensions}", "nucleus_alignment", "length_per_nucleus_{unit}")


def usual_metrics(header: Header, recipe: Recipe, channel: int | None) -> list[str]:
    """What can be planned before this volume is analysed. `channel` is the traced one, if that is known."""
    has_nuclei = any(map(names_nuclei, header.channels)) if recipe.nuclei is None else recipe.nuclei != NO_NUCLEI
    names = _USUAL_METRICS + _OF_BEATS * (recipe.all_times and header.timepoints > 1) + _OF_NUCLEI * has_nuclei
    words = {
        "unit": "um" if recipe.pixel_size or header.spacing.x else "px",
        "dimensions": 2 if recipe.mode == "2d" or header.shape[0] == 1 else 3,
        "time": "s" if recipe.frame_interval or header.frame_interval else "frames",
    }
    others = {index + 1: name for index, name in enumerate(header.channels) if channel not in (None, index)}
    return [name.format_map(words) for name in names] + summary_columns(others)


def _role(metric: str, chosen: tuple[str, ...]) -> str:
    """Empty for a measure that is not tested."""
    if chosen:
        return "primary" if metric in chosen else ""
    return "primary" if is_primary_by_default(metric) else "exploratory" if is_tested_by_default(metric) else ""


class _TickMenu(QMenu):
    """It stays open, so that several can be ticked."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if action := self.actionAt(event.position().toPoint()):
            action.trigger()
        else:
            super().mouseReleaseEvent(event)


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
        self.measures = _TickMenu(self)
        self.measures.setStyleSheet("QMenu { menu-scrollable: 1; }")  # Further columns would leave a small screen.
        self.measures.triggered.connect(self._choose_measure)
        self.measures_button = button("Measures", tip="Tick measures to test only those, as planned beforehand")
        self.measures_button.setMenu(self.measures)
        self.all_times = check_box("All time points", tip="Analyse each movie whole, and compare its beats")
        self.all_times.clicked.connect(lambda is_on: state.change_settings(all_times=is_on))
        for combo in self.reference, self.test:
            combo.activated.connect(self._store)
        reference = panel(row(label("Reference", "muted"), self.reference), "")
        for box in self.paired, self.all_times:
            box.setMinimumHeight(self.measures_button.sizeHint().height())
        self.setLayout(flow(reference, self.test, self.paired, self.measures_button, self.all_times))

    def show_plan(self, samples: list[Sample], metrics: list[str], *, has_movies: bool) -> None:
        """Of the samples that have a group."""
        self.all_times.setChecked(self._state.project.recipe.all_times)
        self.all_times.setVisible(has_movies)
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
            action.setText(f"{metric_title(metric).replace('&', '&&')}\t{_role(metric, chosen)}" if metric else _USUAL)
            action.setChecked(metric in chosen if metric else not chosen)
        self.measures_button.setText(f"Measures: {len(chosen) or 'usual'}")

    def _choose_measure(self, action: QAction) -> None:
        ticked = (one.data() for one in self.measures.actions() if one.isChecked() and one.data())
        chosen = tuple(ticked) if action.data() else ()
        self._change_design(metrics=chosen)
        self.measures.actions()[0].setChecked(not chosen)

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
