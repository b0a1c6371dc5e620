"""The status bar: the running job, its time left, Cancel, and the device."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar

from fiberstudio.core.compiling import COMPILING, NOTICE
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import label, link, panel, row
from fiberstudio.gui.wording import time_left, tooltip
from fiberstudio.project.blinding import masked

_DEVICES = {"cpu": "CPU", "cuda": "NVIDIA GPU", "mps": "Apple GPU"}


class JobBar(QStatusBar):
    def __init__(self, state: State) -> None:
        super().__init__(sizeGripEnabled=False)
        self._state, self._jobs, self._quick = state, state.jobs, state.quick
        self.text, self.device = label(role="muted"), label(role="muted")
        self.device.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for text in (self.text, self.device):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.bar.setFixedWidth(180)
        self.cancel_button = link("Cancel", lambda: self._jobs.pending[0].cancel())
        self.cancel_all_button = link("Cancel all", self._jobs.cancel)
        layout = row(self.bar, self.cancel_button, self.cancel_all_button, margin=(10, 0, 10, 0), spacing=12)
        layout.addWidget(self.text, 1)
        layout.addWidget(self.device, 1)
        self.addPermanentWidget(panel(layout, ""), 1)
        self.setFixedHeight(31)
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_job)
        state.jobs.changed.connect(self._show_job)
        state.quick.changed.connect(self._show_job)
        state.device_chosen.connect(self._show_device)
        self._show_job()

    def _show_job(self) -> None:
        pending = self._jobs.pending
        self.bar.setVisible(bool(pending))
        self.cancel_button.setVisible(bool(pending))
        self.cancel_all_button.setVisible(len(pending) > 1)
        if not pending:
            self._timer.stop()
            self._tell(f"{self._quick.pending[0].title}…" if self._quick.busy else "Ready")
            return
        self._timer.start()
        job, seconds = pending[0], pending[0].seconds_left()
        self.bar.setMaximum(1000 if job.fraction else 0)  # Until there is progress, the bar just moves.
        self.bar.setValue(round(1000 * job.fraction))
        waiting = f"{len(pending) - 1} waiting" if len(pending) > 1 else ""
        doing = [NOTICE] if COMPILING.is_running else [job.stage, time_left(seconds) if seconds else ""]
        doing = ["stopping…"] if job.cancelled else doing
        self._tell("  ·  ".join(filter(None, [job.title, *doing, waiting])))

    def _tell(self, text: str) -> None:
        self.text.setText(masked(self._state.project, text))

    def _show_device(self, name: str, reason: str) -> None:
        self.device.setText(f"{_DEVICES.get(name, name)}: {reason}" if reason else _DEVICES.get(name, name))
        self.device.setToolTip(tooltip(self.device.text()))
