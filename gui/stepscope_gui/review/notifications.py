"""Tells the user of new requests while the application is in the background."""

import time

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.new_requests import NewRequests
from stepscope.debug.review.queue_labels import QueueLabels
from stepscope.debug.review.wording import request_title
from stepscope.history.requests import StoredRequest
from stepscope.values.display import shorten
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.desktop_notifications import DesktopNotification

_GATHER_SECONDS = 0.3
_QUIET_SECONDS = 30
"""The least time between two notifications, unless the user has been back meanwhile."""
_LONGEST_TEXT = 200


class RequestNotifier(QObject):
    """The sender of desktop notifications for new requests. One notification stands for all that came unseen."""

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(actions.window)
        self._session = session
        self._window = actions.window
        self._new: NewRequests | None = None
        self._unseen: dict[str, None] = {}
        """The ids of the requests that came since a window was last active, oldest first."""
        self._notified = ""
        """The request that a click leads to."""
        self._quiet_until = 0.0
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self._notify)
        self._notification = DesktopNotification(self)
        self._notification.clicked.connect(self._open)
        hint = "Show a desktop notification for a new request while the window is in the background"
        self.switch = actions.add("Notify of new re&quests", self._save_switch, hint=hint)
        self.switch.setCheckable(True)
        self.switch.setChecked(session.settings.text("notifications") != "no")
        session.opened.connect(self._watch_store)
        session.changed.connect(self._look)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.applicationStateChanged.connect(self._follow_activation)

    def _save_switch(self) -> None:
        self._session.settings.set("notifications", "yes" if self.switch.isChecked() else "no")

    def _watch_store(self) -> None:
        debugger = self._session.debugger
        self._new = NewRequests(debugger.history.catalog) if debugger else None
        self._forget()

    def _follow_activation(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive:
            self._forget()

    def _forget(self) -> None:
        self._unseen = {}
        self._quiet_until = 0.0
        self._due.stop()
        self._notification.withdraw()

    def _look(self) -> None:
        new = self._new.take() if self._new else []
        is_active = QApplication.applicationState() == Qt.ApplicationState.ApplicationActive
        if not new or is_active or not self.switch.isChecked():
            return
        self._unseen |= dict.fromkeys(each.id for each in new)
        if not self._due.isActive():
            self._due.start(round(max(_GATHER_SECONDS, self._quiet_until - time.monotonic()) * 1000))

    def _notify(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        still_open = debugger.history.catalog.open_requests
        requests = [still_open[id] for id in self._unseen if id in still_open]
        if not requests:
            return
        self._notified = requests[0].id
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        QApplication.alert(self._window)
        self._notification.show(*_words(debugger, requests))

    def _open(self) -> None:
        self._window.setWindowState(self._window.windowState() & ~Qt.WindowState.WindowMinimized)
        self._window.raise_()
        self._session.review_asked.emit(self._notified)

    def close(self) -> None:
        self._new = None
        self._due.stop()
        self._notification.close()


def _words(debugger: Debugger, requests: list[StoredRequest]) -> tuple[str, str]:
    """The notification's title and its body."""
    title = _one_line(request_title(requests[0]))
    if len(requests) > 1:
        return f"{len(requests):,} new requests", f"{title}\nand {len(requests) - 1:,} more"
    return title, _one_line(QueueLabels(debugger.history.catalog).origin(requests[0]))


def _one_line(text: str) -> str:
    return shorten(" ".join(text.replace("\0", " ").split()), _LONGEST_TEXT)
