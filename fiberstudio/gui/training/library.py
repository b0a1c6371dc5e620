"""The model library: what there is, each model's card, and importing, exporting, renaming and deleting."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QInputDialog, QListWidget, QWidget

from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import MODEL_SUFFIX
from fiberstudio.gui import dialogs
from fiberstudio.gui.state import State
from fiberstudio.gui.training.source import lay_out_tab
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row
from fiberstudio.gui.wording import column_title
from fiberstudio.project import models

_FILES = f"FiberStudio model (*{MODEL_SUFFIX})"
_PURPOSES = {"fibers": "finds fibers", "refiner": "mends gaps", "lightfield": "light fields"}
_SETTING_OF = {"fibers": "model", "refiner": "refiner"}


def _facts(card: ModelCard) -> dict[str, str]:
    options = "".join(
        f", with {name}" if value is True else f", {name} {value}" for name, value in card.options.items()
    )
    thesis = "For the older method only." if card.training.get("method") == "thesis" else ""
    return {
        "About": f"{card.description} {thesis}".strip(),
        "Architecture": card.architecture + options,
        "Scale": card.scale,
        "Trained on": card.data,
        "Fine-tuned from": card.parent or "",
        "Filters": ", ".join(f"{name} {value}" for name, value in (card.training.get(models.FILTERS) or {}).items()),
        "Scored worse than": str(card.training.get(models.WORSE_THAN, "")),
        "Made": card.created,
        "Held-out scores": "\n".join(f"{column_title(name)}: {value:.3f}" for name, value in card.scores.items()),
        "Hash": card.sha256,
    }


class LibraryTab(QWidget):
    def __init__(self, state: State, fine_tune: Callable[[str], None]) -> None:
        super().__init__()
        self._state = state
        self._models: list[models.LibraryModel] = []
        self.list = QListWidget()
        self.list.setAccessibleName("Models")
        self.list.setMinimumHeight(300)
        self.title, self._status, self._facts = label(role="title"), label(role="muted", wrap=True), QFormLayout()
        self._facts.setSpacing(10)
        self.use = button("Use for Analysis", self._use, "mdi6.check", primary=True)
        self.make_default = button("Use for New Projects", self._make_default, "mdi6.star-outline")
        self.tune = button("Fine-tune…", lambda: fine_tune(self.chosen.name), "mdi6.school-outline")
        self.export = button("Export…", self._export, "mdi6.export-variant", tip="As one file, with its card")
        self.rename = button("Rename…", self._rename, "mdi6.rename-outline")
        self.delete = button("Delete…", self._delete, "mdi6.delete-outline")
        self.add = button(
            "Import…", lambda: self.import_files(dialogs.open_files(self, "Import", _FILES)), "mdi6.import"
        )
        actions = column(
            row(self.use, self.make_default, STRETCH), row(self.tune, self.export, self.rename, self.delete, STRETCH)
        )
        card = panel(column(self.title, self._status, actions, self._facts, STRETCH, margin=22, spacing=14), "")
        lay_out_tab(self, [label("Models", "heading"), self.list], [self.add], card)
        self.list.currentRowChanged.connect(self._show_card)
        state.models_changed.connect(self.refresh)
        state.project_changed.connect(self._show_use)
        self.refresh()

    @property
    def chosen(self) -> models.LibraryModel:
        return self._models[self.list.currentRow()]

    def refresh(self, name: str = "") -> None:
        name = name or self.title.text() or self._state.recipe.model
        self.list.clear()
        self._models = [model for model in models.list_models() if not model.card or model.card.purpose in _PURPOSES]
        self.list.addItems([model.name for model in self._models])
        names = [model.name for model in self._models]
        self.list.setCurrentRow(names.index(name) if name in names else 0)

    def import_files(self, paths: Sequence[Path]) -> None:
        for path in paths:
            self._change("Importing a model", partial(models.import_model, path), "Imported {}.")

    def _change(
        self, title: str, change: Callable[[], Path], message: str, then: Callable[[str], object] | None = None
    ) -> None:
        def changed(path: Path) -> None:
            self._state.models_changed.emit()
            self.refresh(path.stem)
            self._state.say(message.format(path.stem), "success")
            if then:
                then(path.stem)

        self._state.quick.submit(title, lambda _: change(), changed)

    def _show_card(self, position: int) -> None:
        if position < 0:
            return
        model = self.chosen
        self.title.setText(model.name)
        while self._facts.rowCount():
            self._facts.removeRow(0)
        for name, text in (_facts(model.card) if model.card else {"Problem": model.problem}).items():
            if text:
                value = label(text, wrap=True)
                value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
                value.setMinimumWidth(200)  # Or the hash would keep the window wider than a small screen.
                self._facts.addRow(label(name, "muted"), value)
        self._show_use()

    def _show_use(self) -> None:
        if self.list.currentRow() < 0:
            return
        recipe, for_new = self._state.recipe, models.model_for_new_projects()
        for position, each in enumerate(self._models):
            words = [_PURPOSES[each.card.purpose] if each.card else "damaged", *["shipped"] * each.is_shipped]
            words += ["in use"] * (each.name in (recipe.model, recipe.refiner))
            words += ["for new projects"] * (each.name == for_new and not each.is_shipped)
            self.list.item(position).setText(f"{each.name}  ·  {', '.join(words)}")
        model, setting = self.chosen, self._setting()
        self.make_default.setEnabled(setting == "model" and model.name != for_new)
        in_use = self._is_in_use()
        self._status.setText(("Ships with FiberStudio." if model.is_shipped else str(model.path)) + " In use." * in_use)
        self.use.setEnabled(bool(setting) and not in_use)
        self.tune.setEnabled(bool(setting))
        self.export.setEnabled(model.card is not None)
        self.rename.setEnabled(not model.is_shipped)
        self.delete.setEnabled(not model.is_shipped)

    def _setting(self) -> str:
        """The recipe's setting that could name the chosen model."""
        return _SETTING_OF.get(self.chosen.card.purpose, "") if self.chosen.card else ""

    def _is_in_use(self) -> bool:
        return bool(self._setting()) and getattr(self._state.recipe, self._setting()) == self.chosen.name

    def _use(self) -> None:
        self._state.change_settings(**{self._setting(): self.chosen.name})

    def _make_default(self) -> None:
        self._change(
            "Choosing a model", partial(models.set_model_for_new_projects, self.chosen.name), "New projects use {}."
        )

    def _export(self) -> None:
        name = self.chosen.name
        if path := dialogs.save_file(self, "Export the model", f"{name}{MODEL_SUFFIX}", _FILES):
            folder = ("Show folder", lambda: dialogs.show_folder(path.parent))
            self._state.quick.submit(
                "Exporting a model",
                lambda _: models.export_model(name, path, replace=True),
                lambda _: self._state.say(f"Exported {name} to {path}.", "success", folder),
            )

    def _rename(self) -> None:
        name, setting, in_use = self.chosen.name, self._setting(), self._is_in_use()
        new_name, accepted = QInputDialog.getText(self, "Rename the model", "New name", text=name)
        if accepted and new_name.strip() != name and self._state.may_change():
            follow = (lambda renamed: self._state.change_settings(**{setting: renamed})) if in_use else None
            self._change("Renaming", partial(models.rename_model, name, new_name.strip()), "Renamed to {}.", follow)

    def _delete(self) -> None:
        name = self.chosen.name
        detail = "This cannot be undone. Projects that use it will need another model."
        if dialogs.ask(self, f"Delete the model {name}?", detail, ["Delete", dialogs.CANCEL]) != dialogs.CANCEL:
            self._change("Deleting a model", partial(models.remove_model, name), "Deleted {}.")
