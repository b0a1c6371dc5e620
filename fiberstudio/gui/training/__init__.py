"""Teaching the program a lab's own images: annotating, training, evaluating, and the model library."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QWidget

if TYPE_CHECKING:
    from fiberstudio.gui.training.page import ModelsPage
    from fiberstudio.gui.window import MainWindow


def install(window: "MainWindow") -> None:
    window.add_page("models", "Models", "mdi6.brain", partial(_page, window))
    window.add_side_panel("annotate", "Annotate", partial(_annotate_panel, window))
    window.add_action("Tools", "&Annotate Fibers", lambda: window.show_side_panel("annotate"))
    window.add_action("Tools", "&Train a Model…", lambda: show_models(window).show_tab("Train"))
    window.add_action("Tools", "&Evaluate Models…", lambda: show_models(window).show_tab("Evaluate"))
    window.add_drop_handler(partial(_take_drop, window))


def show_models(window: "MainWindow") -> "ModelsPage":
    return cast("ModelsPage", window.show_page("models"))


def _page(window: "MainWindow") -> QWidget:
    from fiberstudio.gui.training.page import ModelsPage

    return ModelsPage(window.state)


def _annotate_panel(window: "MainWindow") -> QWidget:
    from fiberstudio.gui.training.annotate import AnnotatePanel

    return AnnotatePanel(window.state, window.viewer, lambda: show_models(window).train_on(None))


def _take_drop(window: "MainWindow", paths: list[Path]) -> bool:
    """Model files are imported. A folder with the subfolders images and masks is training data."""
    if all(path.suffix.lower() == ".safetensors" for path in paths):
        page = show_models(window)
        page.show_tab("Library")
        page.library.import_files(paths)
        return True
    if len(paths) == 1 and all(any(paths[0].glob(name)) for name in ("[iI]mages/", "[mM]asks/")):
        show_models(window).train_on(paths[0])
        return True
    return False
