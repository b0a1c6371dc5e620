"""The study page: the sample table, the run, and what it found."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, QTimer, Signal
from PySide6.QtGui import QImage, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QTabWidget, QWidget

from fiberstudio.core.errors import AmbiguityError, FiberStudioError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.gui import dialogs
from fiberstudio.gui.exporting import ExportOptions, chosen_exports
from fiberstudio.gui.study.choices import Choices, usual_metrics
from fiberstudio.gui.study.results import ComparisonView, ContactSheet, contact_pictures
from fiberstudio.gui.study.sample_model import SampleModel
from fiberstudio.gui.study.sample_view import SampleView
from fiberstudio.gui.tasks import doubts_about_new
from fiberstudio.gui.widgets import button, check_box, column, flow, label, link, row, scrolled
from fiberstudio.gui.wording import count
from fiberstudio.io.sheets import SHEET_SUFFIXES, parse_sheet
from fiberstudio.project.blinding import codes, is_blind, set_blind
from fiberstudio.project.design import checked_design, settled_design
from fiberstudio.project.samples import column_of, samples_of
from fiberstudio.project.staleness import is_only_older
from fiberstudio.project.store import Project
from fiberstudio.project.study import (
    add_samples,
    change_plan,
    inputs_of,
    load_samples,
    plan_of,
    samples_of_project,
    save_samples,
)
from fiberstudio.results.design_text import design_lines, fields_by_cell
from fiberstudio.results.folder import PDF, REPORT, WORKBOOK
from fiberstudio.results.overview import Findings, read_findings
from fiberstudio.workflows.study.project import run_project
from fiberstudio.workflows.study.run import Options, Outcome, StudyResult

if TYPE_CHECKING:
    from fiberstudio.gui.window import MainWindow

_SAMPLES, _COMPARISON, _CONTACT_SHEET = range(3)
_EMPTY = "Drop a folder of volumes here, or a sample sheet with the columns file, tissue and group."
_ONE_TIME = "Only one time point of each movie is analysed. For beats, tick All time points."
_LEAST_WIDTH, _ROOMY_WIDTH = 560, 800
"""Below the second, the buttons beside the tabs show only their icons."""
_RUN = "Run"
_RENEW, _KEEP = "Trace again", "Keep as they are"


def _read(out: Path, progress: Progress) -> tuple[Findings, dict[str, QImage]]:
    findings = read_findings(out)
    return findings, contact_pictures(out, findings, progress)


def _add(project: Project, paths: list[Path], tab: str | None, progress: Progress) -> AmbiguityError | None:
    try:
        add_samples(project, paths, tab, progress=progress)
    except AmbiguityError as doubt:
        return doubt
    return None


class StudyPage(QWidget):
    _volume_ended = Signal(object)

    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self._window, self._state = window, window.state
        self._shown: tuple[Findings, dict[str, QImage]] | None = None
        self.model = SampleModel(self._state, self)
        self.table, self.comparison, self.contact_sheet = SampleView(self.model), ComparisonView(), ContactSheet()
        self.choices, self.summary, self.cautions = (
            Choices(self._state),
            label(role="muted", wrap=True),
            label(wrap=True),
        )
        self.outdated = label("The study has changed since these results: run it again.", "warning", wrap=True)
        self.folder_link = link("", self.choose_folder, "Change the folder for the results")
        self.run_button = button("Run study", self.run, "mdi6.play", primary=True)
        self._openers = {
            title: button(title, partial(self._open, name), icon, tip=title)
            for title, name, icon in (
                ("Report", REPORT, "mdi6.file-document-outline"),
                ("PDF", PDF, "mdi6.file-pdf-box"),
                ("Workbook", WORKBOOK, "mdi6.file-excel-outline"),
                ("Folder", "", "mdi6.folder-outline"),
            )
        }
        for title, opener in self._openers.items():
            opener.setAccessibleName(title)
        self.blind = check_box("Blind", tip="Hide names and groups while you check, correct and exclude volumes")
        self.blind.clicked.connect(self._set_blind)
        self.title = QLineEdit(placeholderText="Title of the study", maxLength=200)
        self.title.setAccessibleName("Title of the study")
        self.title.setFixedWidth(230)
        self.title.textEdited.connect(lambda text: change_plan(self._state.project, title=text.strip()))
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self._samples_tab(), "Samples")
        self.tabs.addTab(self.comparison, "Comparison")
        self.tabs.addTab(self.contact_sheet, "Contact sheet")
        corner = QWidget()
        corner.setLayout(row(self.blind, *self._openers.values(), margin=(0, 0, 0, 4)))
        self.tabs.setCornerWidget(corner)
        self.tabs.setMinimumWidth(_LEAST_WIDTH)
        bar = row(self.choices, self.folder_link, self.run_button)
        bar.setStretch(0, 1)
        layout = column(self.tabs, self.outdated, bar, margin=12)
        layout.setStretch(0, 1)
        self.setLayout(layout)

        self._refresh_soon = QTimer(self, singleShot=True, interval=0)
        self._refresh_soon.timeout.connect(self._refresh)
        self._state.project_changed.connect(self._refresh_soon.start)
        self._state.project_opened.connect(self._forget)
        self._volume_ended.connect(self._show_outcome)
        self.model.refreshed.connect(self._show_plan)
        self.table.doubleClicked.connect(self._look_at_row)
        self.table.sheet_pasted.connect(self._take_pasted)
        self.table.refused.connect(self._state.complain)
        self.contact_sheet.chosen.connect(self._look_at)
        self.contact_sheet.exclusion_wanted.connect(self.table.exclude_volumes)
        self._forget()

    def _samples_tab(self) -> QWidget:
        self._tools, self._save_button = QWidget(), button("Save sheet", self.save_sheet, "mdi6.table-arrow-right")
        self.export_options = button("Export options…", self._choose_exports, tip="Decimal commas, and further files")
        tools = flow(
            button("Add folder", self._add_folder, "mdi6.folder-plus-outline"),
            button("Add files", lambda: self.add(dialogs.open_files(self, "Add volumes")), "mdi6.plus"),
            button("Remove", self.remove, "mdi6.minus", tip="Take the selected volumes out of the project"),
            button("Exclude", self.table.exclude, "mdi6.cancel", tip="Keep the results, but do not compare them"),
            button("Load sheet", self._load_sheet, "mdi6.table-arrow-left", tip="Fill the table from CSV or XLSX"),
            self._save_button,
            button("Settings", partial(self._window.show_page, "image"), "mdi6.tune", tip="On the Images page"),
            self.export_options,
            self.title,
        )
        self._tools.setLayout(tools)
        tab = QWidget()
        layout = column(self._tools, self.cautions, self.table, self.summary, margin=(0, 8, 0, 0))
        layout.setStretch(2, 1)
        tab.setLayout(layout)
        return scrolled(tab)  # Or, on a small screen, the tools and cautions that wrap would be cut off.

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        for title, opener in self._openers.items():
            opener.setText(title if self.width() >= _ROOMY_WIDTH else "")

    def _refresh(self) -> None:
        if self.isVisible():
            self.model.refresh()

    def _forget(self) -> None:
        self._shown = None
        self.model.statuses.clear()
        self.model.runs.clear()
        self.contact_sheet.clear()
        self._offer_results()
        self._state.quick.cancel("findings")
        if out := self._state.project.results_folder:
            self._state.quick.submit("Reading the study", partial(_read, out), self._show_findings, key="findings")

    def _show_findings(self, answer: tuple[Findings, dict[str, QImage]]) -> None:
        findings, pictures = answer
        if findings.rows:
            self._shown = answer
            self.model.runs = {row.sample.entry: row.run for row in findings.rows if row.sample and row.run}
            self.comparison.show_findings(findings)
            self.contact_sheet.show_findings(findings, pictures, codes(self._state.project))
            self._offer_results()
            self._refresh()

    def _metrics(self) -> list[str]:
        """The usual ones first, then whatever else the last run measured."""
        usual = [name for volume in self.model.readable() for name in usual_metrics(*volume)]
        summary = self._shown[0].summary if self._shown else ()
        return list(dict.fromkeys([*usual, *(one.name for one in summary if one.dtype.is_numeric() and one.count())]))

    def _offer_results(self) -> None:
        """In blind mode, only the contact sheet."""
        findings = self._shown[0] if self._shown and not is_blind(self._state.project) else None
        compared = bool(findings and (findings.comparison or findings.regions))
        self.tabs.setTabVisible(_COMPARISON, compared)
        self.tabs.setTabVisible(_CONTACT_SHEET, bool(self._shown))
        self.tabs.setCurrentIndex(_COMPARISON if compared else _CONTACT_SHEET if self._shown else _SAMPLES)
        for opener in self._openers.values():
            opener.setEnabled(findings is not None)

    def _set_blind(self, is_on: bool) -> None:
        set_blind(self._state.project, is_on=is_on)
        self._window.banner.dismiss()
        if self._shown:
            self._show_findings(self._shown)

    def _show_plan(self) -> None:
        project, samples = self._state.project, self.model.samples
        out, blind = project.results_folder, is_blind(project)
        ranks = {entry.id: rank for rank, entry in enumerate(project.volumes)}
        members = sorted((one for one in samples if one.group), key=lambda one: ranks.get(one.entry, 0))
        cells = {} if blind else fields_by_cell(members)
        counts = (f"{cell}: n = {len(own)}, {count(own.total(), 'field')}" for cell, own in islice(cells.items(), 12))
        self.summary.setText("   ·   ".join([count(len(samples), "volume"), *counts]) if samples else "")
        self.blind.setChecked(blind)
        self._save_button.setEnabled(not blind)
        if self.title.text().strip() != plan_of(project).title:
            self.title.setText(plan_of(project).title)
        self.contact_sheet.mark_excluded({sample.entry: sample.excluded for sample in samples})
        has_movies = any(header.timepoints > 1 for header, _, _ in self.model.readable())
        cautions = self.model.cautions + [_ONE_TIME] * (has_movies and not project.recipe.all_times)
        self.cautions.setText("\n".join(f"⚠ {caution}" for caution in cautions) if samples else _EMPTY)
        self.cautions.setVisible(bool(self.cautions.text()))
        self.choices.show_plan(members, self._metrics(), has_movies=has_movies)
        self.folder_link.setText(f"Folder: {out.name}".replace("&", "&&") if out else "Folder for results…")
        for part in self._tools, self.choices, self.folder_link, self.blind:
            part.setEnabled(not self._state.study_running)
        self.run_button.setEnabled(bool(samples) and not self._state.study_running)
        self.outdated.setVisible(bool(self._shown) and not self._state.study_running and self._has_changed())

    def _has_changed(self) -> bool:
        project = self._state.project
        return plan_of(project).ran_with != inputs_of(project) or any(
            project.is_stale(one.id) for one in project.volumes
        )

    def _submit(self, title: str, work: Callable[..., object], *arguments: object) -> None:
        project = self._state.project
        self._state.quick.submit(title, lambda progress: work(project, *arguments, progress=progress))

    def add(self, paths: list[Path], tab: str | None = None) -> None:
        if paths and self._state.may_change():
            self.tabs.setCurrentIndex(_SAMPLES)
            work = partial(_add, self._state.project, paths, tab)
            known = {entry.id for entry in self._state.project.volumes}
            self._state.quick.submit("Adding volumes", work, partial(self._ask_after_adding, paths, known))

    def _ask_after_adding(self, paths: list[Path], known: set[str], doubt: AmbiguityError | None) -> None:
        if doubt and (tab := self._resolve(doubt)):
            self.add(paths, tab)
        state = self._state
        work = partial(doubts_about_new, state.project, known)
        state.quick.submit("Reading headers", work, lambda added: state.in_doubt.emit(added, False))

    def _resolve(self, doubt: AmbiguityError) -> str | None:
        return doubt.answers.get(dialogs.ask(self, doubt.question, "", [*doubt.answers, dialogs.CANCEL]))

    def _choose_exports(self) -> None:
        ExportOptions(self, self._state, action="OK").ask()

    def _add_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Add a folder of volumes"):
            self.add([folder])

    def _load_sheet(self) -> None:
        kinds = f"Sample sheets ({' '.join(f'*{suffix}' for suffix in SHEET_SUFFIXES)})"
        if sheet := dialogs.open_file(self, "Load a sample sheet", kinds):
            self.add([sheet])

    def _take_pasted(self, text: str) -> None:
        def load(project: Project, *, progress: Progress) -> None:
            samples = samples_of(parse_sheet(text, "The pasted table", "file", column_of), progress=progress)
            load_samples(project, samples, project.path.parent, progress=progress)

        if self._state.may_change():
            self._submit("Pasting", load)

    def save_sheet(self) -> None:
        if path := dialogs.save_file(self, "Save the sample sheet", "samples.xlsx", "Workbook (*.xlsx);;CSV (*.csv)"):
            self._submit("Saving the sheet", save_samples, path)

    def remove(self) -> None:
        project = self._state.project
        entries = [
            project.entry(key) for key in {self.model.samples[row].entry for row, _ in self.table.selected_cells()}
        ]
        self._window.commands.remove_volumes(entries)

    def _look_at_row(self, index: QModelIndex) -> None:
        if index.column() == 0:
            self._look_at(self.model.samples[index.row()].entry)

    def _look_at(self, entry_id: str) -> None:
        if self._state.project.find(entry_id):
            self._state.select_volume(entry_id)
            self._window.show_page("image")

    def _open(self, name: str) -> None:
        if out := self._state.project.results_folder:
            dialogs.show_folder(out / name)

    def choose_folder(self) -> bool:
        if folder := dialogs.choose_folder(self, "Choose a folder for the study's results"):
            self._state.project.set_results_folder(folder)
        return folder is not None

    def _is_confirmed(self) -> bool:
        """The design is shown before the first run, and again when its groups, tissues or fields have changed."""
        project, design = self._state.project, self.choices.design()
        try:
            samples = checked_design(samples_of_project(project), design.group_case)
            if not any(sample.group for sample in samples):
                return True
            design = settled_design(samples, design)
            planned = repr(fields_by_cell([sample.model_copy(update={"excluded": ""}) for sample in samples]))
            lines = design_lines(samples, design, names=not is_blind(project))
        except AmbiguityError as doubt:
            if case := self._resolve(doubt):
                change_plan(project, design=plan_of(project).design.model_copy(update={"group_case": case}))
            return bool(case) and self._is_confirmed()
        except FiberStudioError as error:
            self._state.complain(str(error))
            return False
        if plan_of(project).confirmed != planned:
            detail = "\n".join([*lines, "", "n counts tissues: the fields of one tissue are averaged."])
            if dialogs.ask(self, "Is this the study's design?", detail, [_RUN, dialogs.CANCEL]) != _RUN:
                return False
            change_plan(project, confirmed=planned)
        return True

    def run(self) -> None:
        project = self._state.project
        if not self._is_confirmed():
            return
        answer = _KEEP
        if older := sum(is_only_older(project.stale_settings(entry.id)) for entry in project.volumes):
            question = f"Trace {count(older, 'volume')} of an earlier FiberStudio again?"
            detail = "The numbers may change, and corrections are carried over. Compare only volumes of one version."
            if (answer := dialogs.ask(self, question, detail, [_KEEP, _RENEW, dialogs.CANCEL])) == dialogs.CANCEL:
                return
        if not (project.results_folder and project.results_folder.is_dir()) and not self.choose_folder():
            return
        out = project.results_folder
        assert out
        self._state.quick.cancel("findings")
        kinds, dialect = chosen_exports(project)
        own = tuple(kind for kind in kinds if kind != "xlsx")  # A study has one workbook for all.
        options = Options(design=self.choices.design(), kinds=own, workbook=True, report=True, dialect=dialect)
        self.model.statuses = {sample.entry: ("waiting", "muted") for sample in self.model.samples}
        self._lock(locked=True)
        self.tabs.setCurrentIndex(_SAMPLES)
        work = partial(self._work, project, out, options, answer == _RENEW)
        self._state.jobs.submit("Study", work, partial(self._finished, project), self._stopped, self._stopped)

    def _work(
        self, project: Project, out: Path, options: Options, renew: bool, progress: Progress
    ) -> tuple[StudyResult, dict[str, QImage]]:
        quiet = replace(progress, on_note=SILENT.on_note)  # What matters comes back among the findings.
        result = run_project(
            project, out, options, renew_older=renew, on_outcome=self._volume_ended.emit, progress=quiet
        )
        return result, contact_pictures(out, result.findings, progress) if result.findings else {}

    def _lock(self, *, locked: bool) -> None:
        self._state.study_running = locked
        self._state.project_changed.emit()
        self.model.refresh()

    def _show_outcome(self, outcome: Outcome) -> None:
        self.model.statuses[outcome.sample.entry] = (
            (outcome.failure, "error") if outcome.failure else ("done", "success")
        )
        self.model.repaint()

    def _stopped(self, _: str = "") -> None:
        self.model.statuses = {key: status for key, status in self.model.statuses.items() if status[1] != "muted"}
        self._lock(locked=False)

    def _finished(self, project: Project, answer: tuple[StudyResult, dict[str, QImage]]) -> None:
        result, pictures = answer
        findings, total = result.findings, len(result.outcomes)
        if project is self._state.project and findings:
            if plan_of(project).ran_with != inputs_of(project):
                change_plan(project, ran_with=inputs_of(project))
            self._show_findings((findings, pictures))
            told = [
                f"{total - len(result.failures)} of {count(total, 'volume')} analysed.",
                *result.failures[:1],
                *findings.cautions[:1],
            ]
            action: tuple[str, Callable[[], None]] | None = "Open report", partial(self._open, REPORT)
            if is_blind(project):
                told, action = told[:1], None
            self._state.say(" ".join(told), "warning" if len(told) > 1 else "success", action)
        elif result.failures:
            self._state.complain(f"No volume could be analysed. {result.failures[0]}")
        self._stopped()
