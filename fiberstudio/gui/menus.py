"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence, QUndoGroup
from PySide6.QtWidgets import QMainWindow

from fiberstudio.gui import preferences, theme
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.exporting import export_results
from fiberstudio.gui.help import show_about, show_log, show_manual
from fiberstudio.gui.state import State

if TYPE_CHECKING:
    from fiberstudio.gui.workspace import Workspace

Key = QKeySequence.StandardKey


class Menus(QObject):
    def __init__(
        self, window: QMainWindow, state: State, commands: Commands, workspace: Callable[[], "Workspace"]
    ) -> None:
        """`workspace` builds the page of the viewer on first use."""
        super().__init__(window)
        self._window, self._state, self._commands, self._workspace = window, state, commands, workspace
        self._page = ""
        self.actions: dict[str, QAction] = {}
        names = ("File", "Edit", "View", "Analysis", "Tools", "Help")
        self._menus = {name: window.menuBar().addMenu(f"&{name}") for name in names}
        self._menus["Tools"].menuAction().setVisible(False)
        self._ends: dict[str, QAction] = {}
        self._need_volume: list[QAction] = []
        for build in (self._file, self._edit, self._view, self._analysis, self._help):
            build()
        self._state.project_changed.connect(self.enable)

    def add(self, menu: str, text: str, callback: Callable[[], object], shortcut: str | Key = "") -> QAction:
        action = self.actions[text.rstrip("…")] = QAction(text, self)
        action.setShortcuts(shortcut if isinstance(shortcut, Key) else [QKeySequence(shortcut)])
        action.triggered.connect(lambda: callback())
        self._menus[menu].insertAction(self._ends.get(menu), action)  # type: ignore[arg-type]
        self._menus[menu].menuAction().setVisible(True)
        return action

    def add_page(self, title: str, show: Callable[[], object], number: int) -> None:
        self.add("View", title, show, f"Ctrl+{number}")

    def show_page(self, key: str) -> None:
        self._page = key
        self.enable()

    def enable(self) -> None:
        """Fibers are changed only while they are in sight: Ctrl+Z on another page must not take back a correction."""
        state = self._state
        for action in self._need_volume:
            action.setEnabled(state.entry is not None)
        self.actions["Find Missing Files"].setEnabled(bool(state.project.volumes or state.project.captures))
        may_edit = self._page == "image" and not state.study_running
        self._history.setActiveStack(state.undo if may_edit else None)  # type: ignore[arg-type]
        self.actions["Delete Selected Fibers"].setEnabled(may_edit and state.entry is not None)

    def _add_for_volume(self, menu: str, text: str, callback: Callable[[], object], shortcut: str | Key = "") -> None:
        self._need_volume.append(self.add(menu, text, callback, shortcut))

    def _file(self) -> None:
        window, commands, menu = self._window, self._commands, self._menus["File"]
        self.add("File", "New Project", commands.new_project, Key.New)
        self.add("File", "Open Project…", commands.open_project, "Ctrl+Shift+O")
        self._recent = menu.addMenu("Recent Projects")
        self._recent.aboutToShow.connect(self._list_recent)
        self.add("File", "Save", commands.save, Key.Save)
        self.add("File", "Save As…", commands.save_as, "Ctrl+Shift+S")
        menu.addSeparator()
        self.add("File", "Open Images…", commands.add_files, Key.Open)
        self.add("File", "Open Folder…", commands.add_folder)
        self.add("File", "Find Missing Files…", commands.find_missing)
        self._add_for_volume("File", "Remove Volume", commands.remove_volume)
        menu.addSeparator()
        self._add_for_volume("File", "Export Results…", partial(export_results, window, self._state), "Ctrl+E")
        with_options = partial(export_results, window, self._state, ask_options=True)
        self._add_for_volume("File", "Export with Options…", with_options, "Ctrl+Shift+E")
        self._add_for_volume("File", "Save View as Picture…", lambda: self._workspace().viewer.save_picture())
        end = menu.addSeparator()
        self.add("File", "Quit", window.close, "Ctrl+Q")
        self._ends["File"] = end

    def _edit(self) -> None:
        menu = self._menus["Edit"]
        self._history = QUndoGroup(self)
        self._history.addStack(self._state.undo)
        self.actions["Undo"] = undo = self._history.createUndoAction(self)
        self.actions["Redo"] = redo = self._history.createRedoAction(self)
        undo.setShortcut(Key.Undo)
        redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        menu.addActions([undo, redo])
        menu.addSeparator()
        self._add_for_volume("Edit", "Delete Selected Fibers", lambda: self._workspace().toolbox.delete_selected())
        self._add_for_volume("Edit", "Select Nothing", lambda: self._state.select([]), "Ctrl+Shift+A")

    def _view(self) -> None:
        menu = self._menus["View"]
        end = menu.addSeparator()
        self._add_for_volume("View", "Zoom In", lambda: self._workspace().viewer.canvas.zoom(1.5), Key.ZoomIn)
        self._add_for_volume("View", "Zoom Out", lambda: self._workspace().viewer.canvas.zoom(1 / 1.5), Key.ZoomOut)
        self._add_for_volume("View", "Fit to Window", lambda: self._workspace().viewer.fit(), "Ctrl+0")
        self._add_for_volume(
            "View", "Automatic Contrast", lambda: self._workspace().viewer.auto_contrast(), "Ctrl+Shift+C"
        )
        menu.addSeparator()
        themes, group = menu.addMenu("Theme"), QActionGroup(self)
        for choice in ("system", "light", "dark"):
            action = self.actions[choice.title()] = group.addAction(choice.title())
            action.setCheckable(True)
            action.setChecked(choice == preferences.stored().value("theme", "system"))
            action.triggered.connect(partial(self._choose_theme, choice))
            themes.addAction(action)
        self._ends["View"] = end

    def _analysis(self) -> None:
        commands = self._commands
        self._add_for_volume("Analysis", "Analyse", commands.analyse, "Ctrl+R")
        self._add_for_volume("Analysis", "Analyse All", commands.analyse_all, "Ctrl+Shift+R")
        self._add_for_volume("Analysis", "Preview", lambda: self._workspace().settings.preview_button.click(), "Ctrl+P")
        self.add("Analysis", "Cancel Jobs", self._state.jobs.cancel, "Ctrl+.")
        self._menus["Analysis"].addSeparator()
        self.add("Analysis", "Load Settings…", commands.load_settings)
        self.add("Analysis", "Save Settings…", commands.save_settings)
        self.add("Analysis", "Default Settings", commands.reset_settings)

    def _help(self) -> None:
        window = self._window
        self.add("Help", "Manual", partial(show_manual, window), Key.HelpContents)
        self.add("Help", "Try a Sample", self._commands.try_sample)
        self.add("Help", "Log File", show_log)
        self.add("Help", "About FiberStudio", partial(show_about, window))

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in preferences.recent_projects():
            action = self._recent.addAction(str(path).replace("&", "&&"))
            action.triggered.connect(lambda _=False, path=path: self._commands.open_project(path))
        if self._recent.isEmpty():
            self._recent.addAction("None yet").setEnabled(False)

    def _choose_theme(self, choice: str, _: bool = False) -> None:
        preferences.stored().setValue("theme", choice)
        theme.apply(choice)
