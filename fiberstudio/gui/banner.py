"""Messages that float over the page and block nothing."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from fiberstudio.gui.state import Message
from fiberstudio.gui.widgets import button, label, row, set_style, tool_button

_SHOWN_MS = 9000
_MOST_LINES = 4


class Banner(QFrame):
    """Errors stay until they are closed, and gather; other messages leave by themselves."""

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self._over = over
        self._message = Message("")
        self._errors: list[str] = []
        self._text = label(wrap=True)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.action_button = button("", self._act)
        layout = row(self._text, self.action_button, tool_button("mdi6.close", "Close", self.dismiss), margin=10)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._timer = QTimer(self, singleShot=True, interval=_SHOWN_MS)
        self._timer.timeout.connect(self.dismiss)
        over.installEventFilter(self)
        self.hide()

    def text(self) -> str:
        return self._text.text()

    def show_message(self, message: Message) -> None:
        lines = [message.text]
        if message.kind == "error":
            self._errors += [message.text] * (message.text not in self._errors)
            lines = []
        earlier = len(self._errors) - _MOST_LINES
        errors = [f"{earlier} earlier errors are in Help > Log File."] * (earlier > 0) + self._errors[-_MOST_LINES:]
        self._message = message
        self._text.setText("\n".join(errors + lines))
        self.action_button.setVisible(message.action is not None)
        self.action_button.setText(message.action[0] if message.action else "")
        set_style(self, role="banner", kind="error" if errors else message.kind)
        self._timer.stop() if errors or message.kind == "warning" else self._timer.start()
        self._place()
        self.show()
        self.raise_()

    def dismiss(self) -> None:
        self._errors.clear()
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _act(self) -> None:
        self.dismiss()
        if self._message.action:
            self._message.action[1]()

    def _place(self) -> None:
        width = min(640, self._over.width() - 32)
        height = self.heightForWidth(width)
        self.setGeometry((self._over.width() - width) // 2, self._over.height() - height - 116, width, height)
