"""Opens a dialog for each new request, one at a time."""

from PySide6.QtCore import QObject

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.turns import RequestTurns
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.review.placement import DialogPlacement
from stepscope_gui.review.polite_focus import PoliteFocus
from stepscope_gui.review.repeat_guard import RepeatGuard
from stepscope_gui.review.unsent_drafts import UnsentDrafts
from stepscope_gui.shell.session import Session


class RequestPopups(QObject):
    """The manager of the request dialog in Debug mode. It decides which request is shown, and when."""

    def __init__(self, session: Session, placement: DialogPlacement) -> None:
        super().__init__(placement)
        self._session = session
        self._placement = placement
        self._guard = RepeatGuard(self)
        self._focus = PoliteFocus(self)
        self._unsent = UnsentDrafts(self)
        self.dialog: RequestDialog | None = None
        self._was_reviewing = False
        self._start_afresh()
        session.changed.connect(self._update)
        session.opened.connect(self._start_afresh)
        session.request_asked.connect(self.show)

    def _start_afresh(self) -> None:
        self.hide()
        self._unsent.forget()
        debugger = self._session.debugger
        self._turns = RequestTurns(debugger.history.catalog) if debugger else None
        self._first_run = ""
        """The run that was shown first, or is live. Even its old requests are asked."""
        self._live_run = ""
        self._was_reviewing = self._session.is_reviewing

    def show(self, id: str) -> None:
        """At the user's wish. What they had put off in that run is then asked in turn again."""
        debugger = self._session.debugger
        request = debugger.history.catalog.open_requests.get(id) if debugger else None
        if debugger is None or self._turns is None or request is None:
            return
        if self._session.is_reviewing:
            self._session.review_asked.emit(id)
            return
        self._note_return_from_review(self._turns)
        self._turns.ask_again(request.run)
        self._turns.note_asked(request)
        if self.dialog is None or self.dialog.request.id != id:
            self._open(debugger, self._turns, request)
        assert self.dialog is not None
        self._focus.give(self.dialog)
        self._session.note_change()

    def hide(self) -> None:
        """Close the dialog, without going on to the next request that it has counted."""
        self._close()
        self._unsent.hide()
        self._was_reviewing = self._was_reviewing or self._session.is_reviewing
        self._going_through = ""
        """The run whose requests the last dialog has said are waiting."""

    def _update(self) -> None:
        debugger = self._session.debugger
        turns = self._turns
        if debugger is None or turns is None:
            return
        if self._session.is_reviewing or self._session.is_designing:
            self.hide()
            return
        self._note_return_from_review(turns)
        self._follow_live_run(debugger)
        if self.dialog is not None and not self.dialog.answer.is_sending:
            self._follow_request(debugger, turns, self.dialog)
        if self.dialog is None and not debugger.workflow.busy:
            self._ask_next(debugger, turns)
        if self.dialog is not None:
            count = len(turns.due_in(self.dialog.request.run))
            is_open = self.dialog.kept_draft is None
            self.dialog.show_remaining(count, max(0, debugger.history.catalog.waiting_count - count - is_open))
        self._unsent.tell(self._placement.window, debugger)

    def _note_return_from_review(self, turns: RequestTurns) -> None:
        """The user has seen there what waits."""
        if self._was_reviewing and self._session.debugger is not None:
            self._was_reviewing = False
            turns.postpone_all()
            self._unsent.note_seen(self._session.debugger.drafts.overtaken())

    def _follow_live_run(self, debugger: Debugger) -> None:
        """A dialog that the user left to go to another run must not pass for that run's, or hold those up."""
        live = debugger.workflow.live
        if live is None or live.run == self._live_run:
            return
        self._live_run = live.run
        self._first_run = live.run
        if self._going_through != live.run and not (self.dialog and self.dialog.answer.is_sending):
            self._close()
            self._going_through = ""

    def _follow_request(self, debugger: Debugger, turns: RequestTurns, dialog: RequestDialog) -> None:
        """Its request may have been answered elsewhere, refused, closed or deleted."""
        request = debugger.history.catalog.requests.get(dialog.request.id)
        if dialog.kept_draft is not None:
            if request is None or request.is_open:
                self._close()
        elif request is not None and request.is_open:
            turns.note_asked(request)
            dialog.answer.show_refusal(request)
        else:
            dialog.answer.save_draft()
            if request is not None and any(each.id == request.id for each in debugger.drafts.overtaken()):
                dialog.show_overtaken(request)
                self._unsent.note_seen([request])
            else:
                self._close()

    def _ask_next(self, debugger: Debugger, turns: RequestTurns) -> None:
        if counted := turns.due_in(self._going_through):
            self._open(debugger, turns, counted[0])
            return
        self._going_through = ""
        if debugger.history.selection is None:
            return
        viewed = debugger.history.selection.segment.run
        self._first_run = self._first_run or viewed
        live = debugger.workflow.live
        request = turns.next_due([live.run if live else "", self._first_run], viewed)
        if request is not None and self._session.is_answered_in_place(request.id):
            turns.note_asked(request)
        elif request is not None:
            self._open(debugger, turns, request)

    def _open(self, debugger: Debugger, turns: RequestTurns, request: StoredRequest) -> None:
        self._close()
        turns.note_asked(request)
        self._going_through = request.run
        dialog = RequestDialog(self._placement.window, self._session, debugger, request, self._guard)
        self.dialog = dialog
        dialog.dismissed.connect(turns.postpone_all)
        dialog.finished.connect(self._go_on)
        self._placement.place(dialog)
        self._focus.show(dialog)
        dialog.answer.focus_form()
        dialog.answer.show_refusal(request)

    def _go_on(self) -> None:
        if self.sender() is self.dialog:
            self._focus.note_handed_back(self._placement.window)
            self._close()
            self._session.note_change()

    def _close(self) -> None:
        dialog = self.dialog
        self.dialog = None
        if dialog is not None:
            self._placement.remember()
            dialog.hide()
            dialog.deleteLater()
