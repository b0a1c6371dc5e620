"""Export: the result files of every analysed volume, into a folder."""

from functools import partial
from typing import Any, cast

from PySide6.QtWidgets import QDialog, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.gui import dialogs, preferences
from fiberstudio.gui.form import Choice
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import STRETCH, button, check_box, column, finish_typing, label, panel, row, scrolled
from fiberstudio.gui.wording import count
from fiberstudio.project.store import Project

_DIALECTS = [("1.5, 2.5  (decimal point, commas)", "comma"), ("1,5; 2,5  (decimal comma, semicolons)", "semicolon")]
_ALWAYS = (
    "Tables of fibers, junctions, slices and traces, and an overview, are always written.\n"
    "Run study adds the comparison, the workbook and the report."
)


def chosen_exports(project: Project) -> tuple[list[str], Any]:
    """The project's own, for exports and its study alike. A project that has none takes the user's last."""
    from fiberstudio.project.study import plan_of

    if (plan := plan_of(project)).kinds or plan.dialect != "comma":
        return list(plan.kinds), plan.dialect
    stored = preferences.stored()
    kinds = [kind for kind in cast(list[str], stored.value("export/kinds", [], list)) if kind in EXPORT_KINDS]
    return kinds, "semicolon" if stored.value("export/dialect") == "semicolon" else "comma"


class ExportOptions(QDialog):
    """What is chosen here also holds for later exports, and for the project's study."""

    def __init__(self, parent: QWidget, state: State, *, action: str = "Choose a folder…") -> None:
        super().__init__(parent)
        self._state = state
        self.setWindowTitle("Export options")
        kinds, dialect = chosen_exports(state.project)
        self.dialect = Choice()
        self.dialect.offer(_DIALECTS, dialect)
        self.kinds = {kind: check_box(text, checked=kind in kinds) for kind, text in EXPORT_KINDS.items()}
        intro = label(_ALWAYS, "muted")
        go = button(action, self.accept, primary=True)
        go.setDefault(True)
        numbers, more = label("Numbers in CSV files", "heading"), label("Also write", "heading")
        buttons = row(STRETCH, button("Cancel", self.reject), go, margin=(0, 8, 0, 0))
        boxes = scrolled(panel(column(*self.kinds.values()), ""), asks_for_all=True)
        self.setLayout(column(intro, numbers, self.dialect, more, boxes, buttons, margin=18))

    def accept(self) -> None:
        from fiberstudio.project.study import change_plan

        kinds, dialect = [kind for kind, box in self.kinds.items() if box.isChecked()], self.dialect.currentData()
        preferences.stored().setValue("export/kinds", kinds)
        preferences.stored().setValue("export/dialect", dialect)
        if self._state.may_change():
            change_plan(self._state.project, kinds=tuple(kinds), dialect=dialect)
            super().accept()

    def ask(self) -> bool:
        accepted = self.exec()
        self.deleteLater()
        return bool(accepted)


def _accepts_stale(parent: QWidget, state: State, entry_ids: list[str]) -> bool:
    stale = [state.project.entry(entry_id).name for entry_id in entry_ids if state.project.is_stale(entry_id)]
    if not stale:
        return True
    reasons = dict.fromkeys(reason for entry_id in entry_ids for reason in state.project.stale_settings(entry_id))
    changed = ", ".join(reason[0].lower() + reason[1:] for reason in reasons)
    named = stale[0] if len(stale) == 1 else count(len(stale), "volume")
    detail = f"Changed since the analysis of {named}: {changed}. The files will record what it was made with."
    return dialogs.ask(parent, "Export results that are out of date?", detail, ["Export", dialogs.CANCEL]) == "Export"


def export_results(parent: QWidget, state: State, *, ask_options: bool = False) -> None:
    finish_typing()
    project = state.project
    entry_ids = [entry.id for entry in project.volumes if entry.result]
    if state.preview_box:
        state.say("A preview cannot be exported. Choose Analyse, or switch Preview off to export the earlier results.")
        return
    if not entry_ids:
        state.say("There is nothing to export yet. Choose Analyse first.")
        return
    if not _accepts_stale(parent, state, entry_ids):
        return
    if ask_options and not ExportOptions(parent, state).ask():
        return
    folder = dialogs.choose_folder(parent, "Choose a folder for the results")
    if not folder:
        return
    kinds, dialect = chosen_exports(project)
    left_out = len(project.volumes) - len(entry_ids)
    report = f"Exported {count(len(entry_ids), 'volume')} to {folder}."
    if left_out:
        report += f" Not analysed, and so left out: {count(left_out, 'volume')}."

    def write(progress: Progress) -> None:
        from fiberstudio.workflows.study.project import export_entries

        export_entries(project, entry_ids, folder, kinds=kinds, dialect=dialect, progress=progress)

    show = "Show folder", partial(dialogs.show_folder, folder)
    state.jobs.submit("Exporting", write, lambda _: state.say(report, "warning" if left_out else "success", show))
