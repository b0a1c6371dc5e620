"""The Models page: the library, training, evaluation, sweeps and the thesis's experiment, a tab each."""

from pathlib import Path

from PySide6.QtWidgets import QTabWidget

from fiberstudio.gui.state import State
from fiberstudio.gui.training.evaluate_tab import EvaluateTab
from fiberstudio.gui.training.experiment_tab import ExperimentTab
from fiberstudio.gui.training.library import LibraryTab
from fiberstudio.gui.training.source import Source
from fiberstudio.gui.training.sweep_tab import SweepTab
from fiberstudio.gui.training.train_tab import TrainTab


class ModelsPage(QTabWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.source = Source(self)
        self.library = LibraryTab(state, self._fine_tune)
        self.training = TrainTab(state, self.source)
        self.evaluation = EvaluateTab(state, self.source)
        self.sweeping = SweepTab(state, self.source)
        self.experiment = ExperimentTab(state, self.source)
        self._tabs = {
            "Library": self.library,
            "Train": self.training,
            "Evaluate": self.evaluation,
            "Sweep": self.sweeping,
            "Experiment": self.experiment,
        }
        for title, tab in self._tabs.items():
            self.addTab(tab, title)

    def show_tab(self, title: str) -> None:
        self.setCurrentWidget(self._tabs[title])

    def train_on(self, folder: Path | None) -> None:
        """Without a folder, on the project's annotations."""
        self.source.choose("folder" if folder else "annotations", folder)
        self.show_tab("Train")

    def _fine_tune(self, name: str) -> None:
        self.training.start_from(name)
        self.show_tab("Train")
