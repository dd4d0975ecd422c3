"""Shows a notification on the user's desktop."""

import html
import os
import shutil
import signal

from PySide6.QtCore import QObject, QProcess, Signal
from PySide6.QtWidgets import QSystemTrayIcon

from stepscope.diagnostics import log
from stepscope_gui.widgets import theme

_CLICK = "default"
"""The action that freedesktop.org's specification gives to a click on the notification itself."""
_EXIT_MS = 200


class DesktopNotification(QObject):
    """The application's one notification. Showing another replaces it. Nothing here waits for the desktop.

    It uses `notify-send` where that is installed, and otherwise the system tray. GNOME has no tray, and PySide's
    QtDBus cannot send the unsigned integer that the notification service takes.
    """

    clicked = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process: QProcess | None = None
        self._tray: QSystemTrayIcon | None = None

    def show(self, title: str, body: str) -> None:
        """Both are plain text."""
        self.withdraw()
        if shutil.which("notify-send"):
            # The body is markup, and notify-send also reads backslashes in it.
            self._run_notify_send([title, html.escape(body, quote=False).replace("\\", "\\\\")], takes_click=True)
        elif QSystemTrayIcon.isSystemTrayAvailable():
            self._show_in_tray(title, body)
        else:
            log.info("no desktop notification: there is neither notify-send nor a system tray")

    def _run_notify_send(self, texts: list[str], *, takes_click: bool) -> None:
        """With an action, the program runs for as long as the notification exists, and prints it if it is chosen."""

        def finished(code: int) -> None:
            process.deleteLater()
            if process is not self._process:
                return
            self._process = None
            if _CLICK.encode() in process.readAllStandardOutput().data():
                self.clicked.emit()
            elif code and takes_click and b"--action" in process.readAllStandardError().data():  # an old version
                self._run_notify_send(texts, takes_click=False)
            elif code:
                log.info("no desktop notification: notify-send ended with %d", code)

        options = ["--app-name=Stepscope", f"--icon={theme.APP_ICON_FILE}"]
        if takes_click:
            options.append(f"--action={_CLICK}=Open")
        process = QProcess(self)
        self._process = process
        process.finished.connect(finished)
        process.start("notify-send", [*options, "--", *texts])

    def _show_in_tray(self, title: str, body: str) -> None:
        if self._tray is None:
            self._tray = QSystemTrayIcon(theme.app_icon(), self)
            self._tray.messageClicked.connect(self.clicked)
            self._tray.activated.connect(self.clicked)
        self._tray.show()
        # Qt passes it on as it is, and some desktops then read it as markup.
        self._tray.showMessage(title, body.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}"), theme.app_icon())

    def withdraw(self) -> None:
        process = self._process
        self._process = None
        if process is not None and process.processId():
            os.kill(process.processId(), signal.SIGINT)  # on which notify-send closes its notification
        if self._tray is not None:
            self._tray.hide()

    def close(self) -> None:
        """Before the application ends."""
        self.withdraw()
        for process in self.findChildren(QProcess):
            if not process.waitForFinished(_EXIT_MS):
                process.kill()
                process.waitForFinished(_EXIT_MS)
