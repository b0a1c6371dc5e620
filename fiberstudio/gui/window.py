"""The frame: a bar of pages, the menus, drops, and closing. What the pages show is their own business."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QByteArray, QEvent, QMimeData, QSize
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QPushButton, QSizePolicy, QStackedWidget, QWidget

from fiberstudio.gui import preferences, tasks, theme
from fiberstudio.gui.banner import Banner
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.job_bar import JobBar
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.menus import Menus
from fiberstudio.gui.state import State
from fiberstudio.gui.welcome import Welcome
from fiberstudio.gui.widgets import STRETCH, Factory, button, column, label, panel, row, scrolled_if_cramped, set_icon
from fiberstudio.project.document import SUFFIX

if TYPE_CHECKING:
    from fiberstudio.gui.viewer.viewer import SliceViewer
    from fiberstudio.gui.workspace import Workspace


def _dropped_paths(content: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in content.urls() if url.isLocalFile()]


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        theme.apply(str(preferences.stored().value("theme", "system")))
        self.setWindowIcon(theme.logo())
        self.state = State(self)
        self.commands = Commands(self, self.state)
        self.side_panels: dict[str, tuple[str, Factory]] = {}
        self.page_buttons: dict[str, QPushButton] = {}
        self._factories: dict[str, Factory] = {}
        self._pages: dict[str, QWidget] = {}
        self._drop_handlers: list[Callable[[list[Path]], bool]] = [self.commands.load_regions]
        self._workspace: Workspace | None = None
        self._anticipates = False
        self._stack, self._image_page = QStackedWidget(), QStackedWidget()
        self.welcome = Welcome(self.commands)
        self._image_page.addWidget(self.welcome)
        self._tabs = row(spacing=0)
        self._project_name = label(role="muted")
        bar = panel(row(self._tabs, STRETCH, self._project_name, margin=(4, 0, 14, 0)), "topbar")
        self.banner = Banner()
        self.page_area = scrolled_if_cramped(self._stack)
        layout = column(bar, self.page_area, self.banner, spacing=0)
        layout.setStretch(1, 1)
        self.setCentralWidget(panel(layout, ""))
        self._drop_outline = panel(row(), "dropping")
        self._drop_outline.setParent(self.centralWidget())
        self._drop_outline.hide()
        self.job_bar = JobBar(self.state)
        self.setStatusBar(self.job_bar)
        self.menus = Menus(self, self.state, self.commands, lambda: self.workspace)
        self.add_page("image", "Images", "mdi6.image-outline", lambda: self._image_page)
        self.show_page("image")
        self.commands.page_wanted.connect(self.show_page)
        self.commands.paths_chosen.connect(lambda paths, analyse: self.open_paths(paths, analyse=analyse))
        self.commands.message_outdated.connect(self.banner.dismiss)
        self.state.said.connect(self.banner.show_message)
        self.state.project_opened.connect(self.banner.dismiss_all)
        self.state.project_changed.connect(self._show_project)
        self._show_project()
        self.resize(self.screen().availableSize().boundedTo(QSize(1600, 960)))
        self.restoreGeometry(cast(QByteArray, preferences.stored().value("geometry", QByteArray())))
        self.commands.announce_recovery()

    @property
    def workspace(self) -> "Workspace":
        """The page of viewer and panels, built on first use."""
        if self._workspace is None:
            from fiberstudio.gui.workspace import Workspace

            is_narrow = max(self.width(), self.screen().availableSize().width()) < 1260
            self._workspace = Workspace(self.state, self.commands, self.side_panels, is_narrow=is_narrow)
            self._image_page.addWidget(self._workspace)
            if self._anticipates:
                self._workspace.preview.anticipate()
        return self._workspace

    @property
    def viewer(self) -> "SliceViewer":
        return self.workspace.viewer

    def anticipate(self) -> None:
        """From now on, get each volume's preview ready while the user looks at it."""
        self._anticipates = True
        if self._workspace:
            self._workspace.preview.anticipate()

    def warm_up(self) -> None:
        """Use the time in which the user looks for a file."""
        JobQueue(self).submit("Getting ready", tasks.load_libraries, lambda _: self.workspace)

    def add_page(self, key: str, title: str, icon: str, factory: Factory) -> None:
        tab = self.page_buttons[key] = button(f" {title}", lambda: self.show_page(key))
        tab.setProperty("role", "page")
        tab.setCheckable(True)
        set_icon(tab, icon, "muted")
        self._tabs.addWidget(tab)
        self._factories[key] = factory
        self.menus.add_page(title, lambda: self.show_page(key), len(self._factories))

    def show_page(self, key: str) -> QWidget:
        self.banner.show_page(key)
        if key not in self._pages:
            self._pages[key] = self._factories[key]()
            self._stack.addWidget(self._pages[key])
        self._stack.setCurrentWidget(self._pages[key])
        for name, page in self._pages.items():  # A page that is out of sight must not make this one scroll.
            policy = QSizePolicy.Policy.Preferred if name == key else QSizePolicy.Policy.Ignored
            page.setSizePolicy(policy, policy)
        for name, tab in self.page_buttons.items():
            tab.setChecked(name == key)
        self.menus.show_page(key)
        return self._pages[key]

    def add_side_panel(self, key: str, title: str, factory: Factory) -> None:
        self.side_panels[key] = title, factory
        if self._workspace:
            self._workspace.add_side_panel(key, title, factory)

    def show_side_panel(self, key: str) -> QWidget:
        self.show_page("image")
        return self.workspace.show_side_panel(key)

    def add_action(
        self, menu: str, text: str, callback: Callable[[], object], shortcut: str | QKeySequence.StandardKey = ""
    ) -> QAction:
        return self.menus.add(menu, text, callback, shortcut)

    def add_drop_handler(self, handler: Callable[[list[Path]], bool], *, first: bool = False) -> None:
        """A handler answers True to claim the paths."""
        self._drop_handlers.insert(0 if first else len(self._drop_handlers), handler)

    def open_paths(self, paths: Sequence[Path], *, analyse: bool = False) -> None:
        projects = [path for path in paths if path.suffix.lower() == SUFFIX]
        others = [path for path in paths if path not in projects]
        if paths:
            self.banner.dismiss()
        if len(projects) > 1:
            self.state.complain("One project can be open at a time. Drop only the one that you want.")
        elif projects:
            self.commands.open_project(projects[0])
        elif others and not any(handler(others) for handler in self._drop_handlers):
            self.state.add_volumes(others, analyse=analyse)
            self.show_page("image")
            _ = self.workspace  # Built while the files open.

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_paths(event.mimeData()):
            event.acceptProposedAction()
            self._drop_outline.setGeometry(self.centralWidget().rect())
            self._drop_outline.show()
            self._drop_outline.raise_()

    def dragLeaveEvent(self, event: QEvent) -> None:
        self._drop_outline.hide()

    def dropEvent(self, event: QDropEvent) -> None:
        self._drop_outline.hide()
        event.acceptProposedAction()
        self.open_paths(_dropped_paths(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.commands.may_leave_project():
            event.ignore()
            return
        preferences.stored().setValue("geometry", self.saveGeometry())
        if self._workspace:
            self._workspace.remember_layout()
        self.shutdown()

    def shutdown(self) -> None:
        """End every thread and release every file, without asking."""
        queues = self.findChildren(JobQueue)
        for queue in queues:
            queue.cancel()
        self.hide()
        for queue in queues:
            queue.shutdown()
        self.state.shutdown()
        self.state.project.close()

    def _show_project(self) -> None:
        project = self.state.project
        name = "Untitled project" if project.untitled else project.path.stem
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] \N{EN DASH} FiberStudio")
        self.setWindowModified(project.modified)
        self._project_name.setText(f"{name}  ·  not saved" if project.modified else "" if project.untitled else name)
        self._image_page.setCurrentWidget(self.workspace if project.volumes else self.welcome)
