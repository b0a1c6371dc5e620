"""The light-field page: a capture in, a mask and its objects out."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.volume import Volume

if TYPE_CHECKING:
    from fiberstudio.gui.lightfield.page import LightFieldPage
    from fiberstudio.gui.window import MainWindow

PAGE = "lightfield"
_LARGEST_FRAME = 30e6


def install(window: "MainWindow") -> None:
    window.add_page(PAGE, "Light Field", "mdi6.hexagon-multiple-outline", partial(_build, window))
    window.add_action("Tools", "Open a &Light Field…", lambda: _show(window).capture_panel.choose_file())
    window.add_drop_handler(partial(_take_drop, window), first=True)
    window.state.volume_changed.connect(partial(_look_for_views, window, set()))
    # Opening a project shows the Images page next, so this waits for its turn.
    soon = QTimer(window, singleShot=True, interval=0)
    soon.timeout.connect(partial(_show_lone_captures, window))
    window.state.project_opened.connect(soon.start)
    soon.start()


def _build(window: "MainWindow") -> QWidget:
    from fiberstudio.gui.lightfield.page import LightFieldPage

    return LightFieldPage(window)


def _show(window: "MainWindow") -> "LightFieldPage":
    return cast("LightFieldPage", window.show_page(PAGE))


def _show_lone_captures(window: "MainWindow") -> None:
    if window.state.project.captures and not window.state.project.volumes:
        _show(window)


def _take_drop(window: "MainWindow", paths: list[Path]) -> bool:
    """Anything that is dropped on the page itself."""
    is_shown = window.page_buttons[PAGE].isChecked()
    if is_shown:
        _show(window).session.open(paths)
    return is_shown


def _look_for_views(window: "MainWindow", asked: set[Path], *_: object) -> None:
    """A light-field frame that was opened as an ordinary image is offered to this page."""
    state, volume = window.state, window.state.volume
    if not (volume and volume.path) or volume.path in asked or volume.shape[0] > 1:
        return
    path = volume.path
    asked.add(path)

    def offer(is_frame: bool) -> None:
        if is_frame:
            action = ("Open as a light field", lambda: _show(window).session.open([path]))
            state.say(
                f"{path.name} looks like a light-field frame, with several views of one specimen.", "info", action
            )

    if volume.shape[1] * volume.shape[2] <= _LARGEST_FRAME:
        state.quick.submit("Looking at the image", partial(_shows_views, volume, state.channel), offer, key="views")


def _shows_views(volume: Volume, channel: int, _: Progress) -> bool:
    from fiberstudio.gui.lightfield.hint import looks_like_a_light_field

    return looks_like_a_light_field(volume.read(channel=channel)[0])
