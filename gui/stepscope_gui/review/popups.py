"""Opens a dialog for each new request, one at a time. A closed dialog is only hidden, so its draft stays."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.session import Session

_GAP = 10


class RequestPopups(QObject):
    """The manager of the request dialogs. It decides which one is shown, and when."""

    def __init__(self, session: Session, inspector: QWidget, conversation: QWidget) -> None:
        """An answer may depend on what the `inspector` shows, or still more on the `conversation`, if that shows."""
        super().__init__(inspector)
        self._session = session
        self._inspector = inspector
        self._conversation = conversation
        self.dialogs: dict[str, RequestDialog] = {}
        self._forget()
        inspector.installEventFilter(self)
        session.changed.connect(self._update)
        session.opened.connect(self._forget)
        session.request_asked.connect(self.show)

    def _forget(self) -> None:
        for dialog in self.dialogs.values():
            _discard(dialog)
        self.dialogs = {}
        debugger = self._session.debugger
        self._shown: dict[str, int] = {}
        """How many of each request's answers had been refused when it was last shown."""
        self._old = set(debugger.history.catalog.open_requests) if debugger else set()
        self._first_run = ""
        self._live_run = ""

    def _update(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        for id, dialog in list(self.dialogs.items()):
            if id not in debugger.history.catalog.open_requests and not dialog.answer.is_sending:
                del self.dialogs[id]
                _discard(dialog)
        if debugger.workflow.live is not None and debugger.workflow.live.run != self._live_run:
            self._live_run = debugger.workflow.live.run
            self._leave_other_runs()
        if (
            debugger.history.selection is not None
            and not (debugger.workflow.busy or self._session.is_reviewing)
            and not any(each.isVisible() for each in self.dialogs.values())
        ):
            self._first_run = self._first_run or debugger.history.selection.segment.run
            if id := self._next_due(debugger, debugger.history.selection.segment.run):
                self._offer(id, debugger)

    def _offer(self, id: str, debugger: Debugger) -> None:
        if self._session.is_answered_in_place(id):
            self._shown[id] = len(debugger.history.catalog.open_requests[id].refusals)
        else:
            self._show(id)

    def _leave_other_runs(self) -> None:
        """A dialog that the user left alone to go to another run must not pass for that run's, or hold those up."""
        self._first_run = self._live_run
        for dialog in self.dialogs.values():
            if dialog.request.run != self._live_run and not (dialog.answer.is_edited or dialog.answer.is_sending):
                dialog.hide()

    def _next_due(self, debugger: Debugger, viewed: str) -> str:
        """Merely browsing other runs does not open their old requests; Review mode has those."""
        eager = (self._first_run, debugger.workflow.live.run if debugger.workflow.live else "")
        fresh = [each for each in debugger.history.catalog.inbox() if self._is_fresh(each.id, each)]
        for request in fresh:
            if request.run in eager or (request.run == viewed and request.id not in self._old):
                return request.id
        return ""

    def _is_fresh(self, id: str, request: StoredRequest) -> bool:
        return self._shown.get(id) != len(request.refusals)

    def _postpone_all(self) -> None:
        if (debugger := self._session.debugger) is not None:
            self._shown |= {id: len(each.refusals) for id, each in debugger.history.catalog.open_requests.items()}

    def show(self, id: str) -> None:
        """At the user's wish. What they had put off is then asked in turn again."""
        self._shown = {}
        self._show(id)

    def hide(self) -> None:
        for dialog in self.dialogs.values():
            dialog.hide()

    def _show(self, id: str) -> None:
        debugger = self._session.debugger
        request = debugger.history.catalog.open_requests.get(id) if debugger else None
        if debugger is None or request is None:
            return
        self._shown[id] = len(request.refusals)
        dialog = self.dialogs.get(id)
        if dialog is None:
            dialog = RequestDialog(self._inspector.window(), self._session, debugger, request)
            self.dialogs[id] = dialog
            dialog.finished.connect(lambda: self._session.note_change())
            dialog.dismissed.connect(self._postpone_all)
            dialog.adjustSize()
            self._position(dialog)
        for other in self.dialogs.values():
            if other is not dialog:
                other.hide()
        dialog.show_remaining(sum(each.id != id for each in debugger.history.catalog.inbox()))
        dialog.answer.show_refusal(request)
        dialog.present()

    def _position(self, dialog: RequestDialog) -> None:
        """Low and to the right: under the inspector if there is room, else beside it, but not on the conversation."""
        window = self._inspector.window()
        frame = window.frameGeometry().size() - window.size()
        geometry = QRect(QPoint(), dialog.size() + frame)
        geometry.moveBottomRight(window.geometry().bottomRight() - QPoint(_GAP, _GAP))
        self._move_clear_of_inspector(dialog, geometry)

    def _move_clear_of_inspector(self, dialog: RequestDialog, geometry: QRect) -> None:
        window = self._inspector.window()
        taken = self._inspector_area()
        if self._inspector.isVisible() and not self._conversation.isVisible() and geometry.intersects(taken):
            geometry.moveRight(taken.left() - _GAP)
        dialog.move(max(geometry.x(), window.x()), max(geometry.y(), window.y()))

    def _inspector_area(self) -> QRect:
        return QRect(self._inspector.mapToGlobal(QPoint()), self._inspector.size())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The inspector widens to fit what it shows, which may arrive after a dialog was placed beside it."""
        if isinstance(event, QResizeEvent):
            self._make_way(event.oldSize())
        return False

    def _make_way(self, old_size: QSize) -> None:
        """A dialog that covered the inspector already was put there by the user, and stays."""
        area = self._inspector_area()
        old_area = QRect(QPoint(), old_size)
        old_area.moveTopRight(area.topRight())
        for dialog in self.dialogs.values():
            geometry = dialog.frameGeometry()
            if geometry.intersects(area) and not geometry.intersects(old_area):
                self._move_clear_of_inspector(dialog, geometry)


def _discard(dialog: RequestDialog) -> None:
    dialog.hide()
    dialog.deleteLater()
