"""Opens a dialog for each new request, one at a time. A closed dialog is only hidden, so its draft stays."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.summaries import refusal_text
from stepscope.history.requests import StoredRequest
from stepscope_gui.forms.form import Form
from stepscope_gui.panes.calls.doubt import doubt_dialog_class, result_form
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.session import Session

_GAP = 10
_KEPT_NOTICES = ("problem", "breakpoint")


class RequestPopups(QObject):
    """The manager of the request dialogs. It decides which one is shown, and when."""

    def __init__(self, session: Session, inspector: QWidget, conversation: QWidget) -> None:
        """An answer may depend on what the `inspector` shows, or still more on the `conversation`, if that shows."""
        super().__init__(inspector)
        self._session = session
        self._inspector = inspector
        self._conversation = conversation
        self.dialogs: dict[str, RequestDialog] = {}
        self._drafts: list[RequestDialog] = []
        """Of requests that a restore closed, in case the new branch asks the same."""
        self._forget()
        inspector.installEventFilter(self)
        session.changed.connect(self._update)
        session.opened.connect(self._forget)
        session.request_asked.connect(self.show)
        session.inbox_asked.connect(lambda id: self.show(id, from_inbox=True))

    def _forget(self) -> None:
        for dialog in (*self.dialogs.values(), *self._drafts):
            _discard(dialog)
        self.dialogs = {}
        self._drafts = []
        debugger = self._session.debugger
        self._shown: dict[str, int] = {}
        """How many of each request's answers had been refused when it was last shown."""
        self._old = set(debugger.history.catalog.open_requests) if debugger else set()
        self._first_run = ""
        self._live_run = ""
        self._is_in_inbox = False
        """The user is working through the inbox, so every run's requests are asked in turn."""

    def _update(self) -> None:
        debugger = self._session.debugger
        if debugger is None:
            return
        for id, dialog in list(self.dialogs.items()):
            if id not in debugger.history.catalog.open_requests and not dialog.is_submitting:
                del self.dialogs[id]
                request = debugger.history.catalog.requests.get(id)
                answer = request.answer if request else None
                if dialog.is_edited and answer is not None and answer.closed:
                    dialog.hide()
                    self._drafts.append(dialog)
                else:
                    _discard(dialog)
        if debugger.workflow.live is not None and debugger.workflow.live.run != self._live_run:
            self._live_run = debugger.workflow.live.run
            self._leave_other_runs()
        if (
            debugger.history.selection is not None
            and not debugger.workflow.busy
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
            if dialog.request.run != self._live_run and not (dialog.is_edited or dialog.is_submitting):
                dialog.hide()

    def _next_due(self, debugger: Debugger, viewed: str) -> str:
        """Merely browsing other runs does not open their old requests; the inbox has those."""
        eager = (self._first_run, debugger.workflow.live.run if debugger.workflow.live else "")
        fresh = [each for each in debugger.history.catalog.inbox() if self._is_fresh(each.id, each)]
        for request in fresh:
            if request.run in eager or (request.run == viewed and request.id not in self._old):
                return request.id
        if debugger.workflow.is_running:
            return ""
        self._is_in_inbox = self._is_in_inbox and bool(fresh)
        return fresh[0].id if self._is_in_inbox else ""

    def _is_fresh(self, id: str, request: StoredRequest) -> bool:
        return self._shown.get(id) != len(request.refusals)

    def _postpone_all(self) -> None:
        self._is_in_inbox = False
        if (debugger := self._session.debugger) is not None:
            self._shown |= {id: len(each.refusals) for id, each in debugger.history.catalog.open_requests.items()}

    def show(self, id: str, *, from_inbox: bool = False) -> None:
        """At the user's wish. What they had put off is then asked in turn again."""
        self._shown = {}
        self._is_in_inbox = from_inbox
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
            dialog = self._new_dialog(debugger, request)
            self.dialogs[id] = dialog
            dialog.finished.connect(lambda: self._session.note_change())
            dialog.dismissed.connect(self._postpone_all)
            dialog.fit()
            self._position(dialog)
        for other in self.dialogs.values():
            if other is not dialog:
                other.hide()
        dialog.show_remaining(sum(each.id != id for each in debugger.history.catalog.inbox()))
        if request.refusals:
            dialog.explain(refusal_text(request))
        dialog.present()
        self._session.request = id
        self._session.note_change()
        if self._is_in_inbox:
            self._session.do(lambda debugger: _select_asking_run(debugger, request.run))

    def _new_dialog(self, debugger: Debugger, request: StoredRequest) -> RequestDialog:
        draft = next((each for each in self._drafts if _question(each.request) == _question(request)), None)
        is_doubt = bool(request.record.call)
        if draft is not None:
            form = draft.form
        elif is_doubt:
            form = result_form(request)
        else:
            form = _answer_form(request)
        dialog_class = doubt_dialog_class(request) if is_doubt else RequestDialog
        dialog = dialog_class(self._inspector.window(), self._session, debugger, request, form)
        if draft is not None:
            dialog.is_edited = True
            self._drafts.remove(draft)
            _discard(draft)
        return dialog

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


def _select_asking_run(debugger: Debugger, run: str) -> None:
    """The panes show the run that asks, unless that would hide a failure or a stop."""
    selection = debugger.history.selection
    notice = debugger.notices.current
    stays = selection is not None and (selection.segment.run == run or bool(selection.failures))
    if not (stays or (notice is not None and notice.kind in _KEPT_NOTICES)) and run in debugger.history.catalog.runs:
        debugger.history.select_run(run)


def _answer_form(request: StoredRequest) -> Form:
    form = Form(request.record.schema, "Answer")
    form.clear_preselection()
    return form


def _question(request: StoredRequest) -> object:
    return request.record.port, request.record.data, request.record.schema


def _discard(dialog: RequestDialog) -> None:
    dialog.hide()
    dialog.deleteLater()
