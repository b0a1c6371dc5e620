"""Messages, in a strip under the page that they arose on."""

from dataclasses import dataclass, field

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QSizePolicy

from fiberstudio.gui.state import Message
from fiberstudio.gui.widgets import button, label, row, set_style, tool_button

_SHOWN_MS = 9000
_MOST_LINES = 4


@dataclass
class _Said:
    errors: list[str] = field(default_factory=list)
    last: Message | None = None


class Banner(QFrame):
    """Errors gather, and stay until they are closed or something succeeds. Warnings stay; the rest leaves by itself."""

    def __init__(self) -> None:
        super().__init__()
        self._said = _Said()
        self._of_page: dict[str, _Said] = {}
        self._text = label(wrap=True)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._text.setMinimumWidth(200)  # Or a long path would widen the window.
        self.action_button = button("", self._act)
        close = tool_button("mdi6.close", "Close", self.dismiss)
        layout = row(self._text, self.action_button, close, margin=(12, 4, 8, 4))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._timer = QTimer(self, singleShot=True, interval=_SHOWN_MS)
        self._timer.timeout.connect(self.dismiss)
        self.hide()

    def text(self) -> str:
        return self._text.text()

    def show_page(self, key: str) -> None:
        self._said = self._of_page.setdefault(key, _Said())
        self._show()

    def show_message(self, message: Message) -> None:
        said = self._said
        if message.kind == "success":
            said.errors.clear()
        if message.kind == "error" and message.text not in said.errors:
            said.errors.append(message.text)
        said.last = message
        self._show()

    def dismiss(self) -> None:
        self._said.errors, self._said.last = [], None
        self._show()

    def dismiss_all(self) -> None:
        for said in self._of_page.values():
            said.errors, said.last = [], None
        self._show()

    def _show(self) -> None:
        errors, last = self._said.errors, self._said.last or Message("", "warning")
        earlier = len(errors) - _MOST_LINES
        lines = [f"{earlier} earlier errors are in Help > Log File."] * (earlier > 0) + errors[-_MOST_LINES:]
        self._text.setText("\n".join(lines + [last.text] * (last.kind != "error")))
        self.action_button.setVisible(last.action is not None)
        self.action_button.setText(last.action[0] if last.action else "")
        set_style(self, role="banner", kind="error" if errors else last.kind)
        self._timer.stop() if errors or last.kind == "warning" else self._timer.start()
        self.setVisible(bool(self.text()))

    def _act(self) -> None:
        last = self._said.last
        self.dismiss()
        if last and last.action:
            last.action[1]()
