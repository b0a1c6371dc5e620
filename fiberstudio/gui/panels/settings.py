"""The recipe as a form, with Preview and Analyse under it."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from fiberstudio.core.channel_names import channel_index, channel_setting
from fiberstudio.core.recipe import NO_NUCLEI, Recipe
from fiberstudio.gui import dialogs
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.form import SettingsForm, group_of, is_length
from fiberstudio.gui.preview import Preview
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import STRETCH, button, column, label, link, panel, row, rule, scrolled
from fiberstudio.gui.wording import UNITS, number
from fiberstudio.project.blinding import is_blind
from fiberstudio.project.models import list_models

_UPFRONT = (
    *("channel", "sarcomere_channel", "nuclei", "time", "all_times", "frame_interval", "series", "axes"),
    *("pixel_size", "z_step", "fiber_width", "striation_period", "mode"),
)
_MADE_IN_THE_VIEWER = ("regions", "nucleus_edits")
_FOLDED = ("Tracing", "Filters", "Region", "Graph", "Older method", "Computer")
_FIXED_UNITS = {"pixel_size": "µm", "frame_interval": "s", "axis_angle": "°"}


class SettingsPanel(QWidget):
    def __init__(self, state: State, commands: Commands, preview: Preview) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._models = list_models()
        self._unit = state.frame.unit if state.frame else None
        self._entry_id = state.entry.id if state.entry else None
        others = [
            name for name in Recipe.model_fields if name not in (*_UPFRONT, "format_version", *_MADE_IN_THE_VIEWER)
        ]
        choices: dict[str, Any] = {
            "channel": self._channels,
            "nuclei": self._nuclear_channels,
            "sarcomere_channel": lambda: [("Same channel", None), *self._channel_names()],
            "series": self._series,
            "model": partial(self._model_names, "fibers"),
            "refiner": partial(self._model_names, "refiner"),
        }
        moved = dict.fromkeys(_UPFRONT, "")
        moved |= {name: "Tracing" for name in others if group_of(Recipe.model_fields[name]) not in _FOLDED}
        self.form = SettingsForm(Recipe, [*_UPFRONT, *others], _FOLDED, choices, moved)
        self.regions = label(role="muted", wrap=True)
        self._clear_button = link("Clear", lambda: state.change_undoably("Clear Regions", "regions", ()))
        from_fiji = link("From Fiji…", self._choose_regions, "Read a .roi file, or a ROI Manager's .zip")
        region_row = row(from_fiji, self._clear_button, STRETCH, spacing=14)
        self.form.add_to_section("Region", panel(column(self.regions, region_row, spacing=0), ""))
        self.preview_button = button(
            "Preview", icon="mdi6.eye-outline", tip="Analyse just the part in view, again whenever a setting changes"
        )
        self.preview_button.setCheckable(True)
        self.analyse_button = button("Analyse", commands.analyse, "mdi6.play", primary=True, tip="Trace this volume")
        self.all_button = button("All", commands.analyse_all, tip="Analyse every volume without an up-to-date result")
        buttons = row(self.preview_button, self.analyse_button, self.all_button, margin=(7, 10, 7, 10), spacing=4)
        buttons.setStretch(0, 1)
        buttons.setStretch(1, 1)
        content = panel(column(label("Settings", "heading"), self.form, STRETCH, margin=(12, 10, 12, 4)), "")
        self.setLayout(column(scrolled(content, asks_for_all=True), rule(), buttons, spacing=0))
        self.preview_button.clicked.connect(preview.switch)
        preview.switched.connect(self.preview_button.setChecked)
        self.form.changed.connect(lambda settings: state.change_settings(**settings))
        for signal in (state.project_changed, state.volume_changed, state.analysis_changed):
            signal.connect(self._show)
        state.volume_changed.connect(self._warn_of_new_unit)
        state.project_opened.connect(self._forget_unit)
        state.models_changed.connect(self._list_models)
        self._show()

    @staticmethod
    def _numbered(names: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(name, position) for position, name in enumerate(names, 1)]

    def _series(self) -> list[tuple[str, int]]:
        named = self._numbered(self._state.volume.series_names if self._state.volume else ())
        return [(str(position) if is_blind(self._state.project) else name, position) for name, position in named]

    def _channels(self) -> list[tuple[str, int | str | None]]:
        state = self._state
        names = state.volume.channels if state.volume else ()
        chosen = f"{names[state.channel]} (auto)" if names and state.recipe.channel is None else "auto"
        given = state.recipe.channel  # The Study page gives it by name.
        in_use = channel_index(names, given) if given else None
        return [(chosen, None), *((name, given if at == in_use else at + 1) for at, name in enumerate(names))]

    def _channel_names(self) -> list[tuple[str, int | str]]:
        """For settings that all volumes share, whose files may order their channels differently."""
        names = self._state.volume.channels if self._state.volume else ()
        return [(name, channel_setting(names, index)) for index, name in enumerate(names)]

    def _nuclear_channels(self) -> list[tuple[str, int | str | None]]:
        analysis = self._state.analysis
        run = analysis.tracing.run if analysis else None
        found = run.estimates.nuclei_channel_name if run and run.recipe.nuclei is None else ""
        return [(f"{found} (auto)" if found else "auto", None), ("None", NO_NUCLEI), *self._channel_names()]

    def _model_names(self, purpose: str) -> list[str]:
        return [model.name for model in self._models if model.card and model.card.purpose == purpose]

    def _list_models(self) -> None:
        self._models = list_models()
        self._show()

    def _forget_unit(self) -> None:
        self._unit = None

    def _warn_of_new_unit(self) -> None:
        """A length is a bare number, so a pixel size that comes or goes changes what it means."""
        frame, entry = self._state.frame, self._state.entry
        if not (frame and entry):
            return
        # A volume's own lengths were typed in its own unit, so only the shared ones matter when another is chosen.
        recipe = self._state.recipe if entry.id == self._entry_id else self._state.project.recipe
        typed = [
            f"{field.title} ({getattr(recipe, name):g})".lower()
            for name, field in Recipe.model_fields.items()
            if is_length(field) and getattr(recipe, name)
        ]
        if typed and self._unit not in (None, frame.unit):
            text = f"Lengths are now in {UNITS[frame.unit]}. Check the ones that you typed: {', '.join(typed)}."
            self._state.say(text, "warning")
        self._unit, self._entry_id = frame.unit, entry.id

    def _choose_regions(self) -> None:
        if path := dialogs.open_file(self, "Read regions from Fiji", "Fiji regions (*.roi *.zip)"):
            self._commands.load_regions([path])

    def _estimates(self) -> dict[str, float | str | None]:
        state = self._state
        found: dict[str, float | str | None] = {}
        if state.volume:
            found["axes"] = f"file: {''.join(state.volume.axis_sizes)}yx"
            z, _, x = state.volume.spacing
            for name, size in ("pixel_size", x), ("z_step", z), ("frame_interval", state.volume.frame_interval):
                found[name] = f"file: {number(size)}" if size else "unknown"
        if state.analysis and state.frame == state.analysis.network.frame:
            run = state.analysis.tracing.run
            for name in ("fiber_width", "striation_period", "merge_slices"):
                if getattr(run.recipe, name) is None:
                    found[name] = getattr(run.estimates, name) or "auto: none"
            if run.recipe.axis_angle is None:
                found["axis_angle"] = state.analysis.summary.get("axis_angle_deg")
        return found

    def _show(self) -> None:
        state, form, volume, recipe = self._state, self.form, self._state.volume, self._state.recipe
        form.set_value(recipe)
        form.set_unit(state.frame.unit if state.frame else "um")
        for name, unit in _FIXED_UNITS.items():
            form.titles[name].setText(f"{Recipe.model_fields[name].title} ({unit})")
        form.titles["sarcomere_channel"].setText("Sarcomeres")  # Short, to leave room for the channel's name.
        form.show_setting("refiner", bool(recipe.refiner or self._model_names("refiner")))
        for name in form.editors:
            if name.startswith("thesis_"):
                form.show_setting(name, recipe.method == "thesis")
        form.set_estimates(self._estimates())
        if volume:
            sizes = {"channel": len(volume.channels), "time": volume.timepoints, "series": len(volume.series_names)}
            sizes |= dict.fromkeys(("all_times", "frame_interval"), volume.timepoints)
            sizes |= dict.fromkeys(("nuclei", "sarcomere_channel"), len(volume.channels))
            sizes |= dict.fromkeys(("z_step", "mode", "first_slice", "last_slice"), volume.shape[0])
            sizes["axes"] = max(volume.axis_sizes.values(), default=1)
            for name, size in sizes.items():
                form.show_setting(name, size > 1 or getattr(recipe, name) != Recipe.model_fields[name].default)
        excluded = sum(region.exclude for region in recipe.regions)
        counts = f"Regions: {len(recipe.regions) - excluded} to measure, {excluded} left out."
        self.regions.setText(counts if recipe.regions else "Draw regions with the tools beside the image.")
        self._clear_button.setVisible(bool(recipe.regions))
        ready = volume is not None and state.entry is not None and state.entry.id not in state.queued
        self.preview_button.setEnabled(ready)
        self.analyse_button.setEnabled(ready)
        self.all_button.setVisible(len(state.project.volumes) > 1)
