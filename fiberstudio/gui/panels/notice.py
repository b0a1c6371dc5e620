"""The line above a result's numbers: what they are of, whenever that is not simply the image and settings on show."""

from PySide6.QtWidgets import QWidget

from fiberstudio.core.nuclei import read_edits
from fiberstudio.core.recipe import Recipe
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import label, panel, row, set_style
from fiberstudio.gui.wording import count

_LIMITS = [name for name in Recipe.names_with(group="Region") if name not in ("axis_angle", "nucleus_edits")]
"""The others leave nothing out."""


class Notice(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self._text = label(wrap=True)
        self._frame = panel(row(self._text, margin=(10, 5, 6, 5)), "banner")
        self.setLayout(row(self._frame, margin=(10, 8, 10, 0)))
        self.hide()
        for signal in (state.analysis_changed, state.project_changed, viewer.view_changed):
            signal.connect(self.refresh)

    def text(self) -> str:
        return self._text.text()

    def refresh(self) -> None:
        warnings, remarks = self._warnings(), self._remarks()
        self._text.setText(" ".join(warnings + remarks))
        self.setVisible(bool(self.text()))
        if (kind := "warning" if warnings else "info") != self._frame.property("kind"):
            set_style(self._frame, kind=kind)

    def _warnings(self) -> list[str]:
        state, viewer, found = self._state, self._viewer, []
        if not (state.entry and state.analysis):
            return []
        run = state.analysis.tracing.run
        if state.preview_box:
            if run.recipe != state.recipe:
                found.append("Not yet with the new settings.")
        elif changed := state.project.stale_settings(state.entry.id):
            found.append(
                f"Out of date. Changed since this analysis: {', '.join(one[0].lower() + one[1:] for one in changed)}."
            )
        if viewer.volume and run.estimates.channel - 1 not in viewer.controls.channels.shown:
            name = run.estimates.channel_name or f"channel {run.estimates.channel}"
            found.append(f"These numbers are of {name}, not of the channel on show.")
        if viewer.volume and run.recipe.time != viewer.time + 1 and not state.analysis.tracing.movie:
            found.append(f"These numbers are of time point {run.recipe.time}, not of the one on show.")
        if not (found or state.preview_box or len(state.analysis.fibers)):
            found.append("No fibers were found. Check the channel and the fiber width.")
        return found

    def _remarks(self) -> list[str]:
        state, found = self._state, []
        if not state.analysis:
            return []
        run = state.analysis.tracing.run
        if box := state.preview_box:
            slices = f", slices {box[0].start + 1} to {box[0].stop}" if box[0].stop > 1 else ""
            found.append(f"Preview of the outlined part{slices}. Analyse to measure the whole volume.")
        if limits := [str(Recipe.model_fields[name].title) for name in _LIMITS if getattr(run.recipe, name)]:
            found.append(f"Only a part is measured, as set by: {', '.join(limits).lower()}.")
        if state.analysis.tracing.movie:
            found.append(f"Apart from those over time, the numbers are of time point {run.recipe.time}.")
        if corrections := len(run.edits) + len(read_edits(run.recipe.nucleus_edits)):
            found.append(f"With {count(corrections, 'correction')}, recorded in the results.")
        if not state.preview_box and state.entry and state.entry.result and (lapsed := state.entry.result.lapsed):
            found.append(f"Not applicable to these fibers: {count(len(lapsed), 'earlier correction')}.")
        return found
