"""What the window remembers between starts."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import QSettings

from fiberstudio.core.files import user_folder

_RECENT_COUNT = 8


def stored() -> QSettings:
    return QSettings(str(user_folder() / "window.ini"), QSettings.Format.IniFormat)


def recent_projects() -> list[Path]:
    return [Path(name) for name in cast(list[str], stored().value("recent", [], list))]


def remember_project(path: Path) -> None:
    others = [str(other) for other in recent_projects() if other != path]
    stored().setValue("recent", [str(path), *others][:_RECENT_COUNT])
