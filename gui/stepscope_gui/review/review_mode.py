"""Review mode: the queue, and the page of its current request."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.origin import find_origin
from stepscope.diagnostics import log_error
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest
from stepscope.values.display import shorten
from stepscope_gui.panes.graph_pane.card_stack import CardStack
from stepscope_gui.review.actions import ReviewActions
from stepscope_gui.review.answered_page import AnsweredPage
from stepscope_gui.review.cards import ReviewCards
from stepscope_gui.review.queue_pane import QueuePane
from stepscope_gui.review.repeat_guard import RepeatGuard
from stepscope_gui.review.request_page import ReadingArea, RequestPage
from stepscope_gui.review.toolbar import ReviewToolBar
from stepscope_gui.review.waiting_page import WaitingPage
from stepscope_gui.shell.mode_controller import ModeController
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, boxed, column, is_enter

_SETTLE_MS = 120
_SHARE_OF_QUEUE = 0.23
_WIDEST_QUEUE = 400
_SIDE_WIDTH = 300
_LONGEST_PROBLEM = 600


class ReviewMode(QWidget):
    """The page of the window for people who answer requests."""

    def __init__(self, parent: QWidget, session: Session, modes: ModeController, commands: ReviewActions) -> None:
        super().__init__(parent)
        self._session = session
        self._modes = modes
        self._commands = commands
        self.toolbar = ReviewToolBar(session)
        self.queue = QueuePane(session)
        self.cards = CardStack()
        self.page: RequestPage | None = None
        self.placeholder = Label("", "dim", wrap=True, scale=1.1)
        """Stands in the page's place while there is none."""
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.placeholder.setMargin(40)
        self.placeholder.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._card_source = ReviewCards(session, self._show_run)
        self._shown: object = None
        """What the page was made for."""
        self._side_width = _SIDE_WIDTH
        self._guard = RepeatGuard(self)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._holder = QStackedWidget()
        self._holder.addWidget(ReadingArea(self.placeholder))
        beside_queue = column(self.cards, self._holder, gap=0)
        beside_queue.setStretch(1, 1)
        self.splitter = QSplitter(childrenCollapsible=False)
        self.splitter.addWidget(self.queue)
        self.splitter.addWidget(boxed(beside_queue))
        self.splitter.setStretchFactor(1, 1)
        layout = column(self.toolbar, self.splitter, gap=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._connect()

    def _connect(self) -> None:
        commands = self._commands
        queue = self.queue
        commands.send.triggered.connect(self._send)
        commands.skip.triggered.connect(self._go_to_next)
        commands.answer_differently.triggered.connect(self._answer_differently)
        commands.next.triggered.connect(lambda: queue.move(1))
        commands.previous.triggered.connect(lambda: queue.move(-1))
        commands.waiting.triggered.connect(lambda: self._show_list(answered=False))
        commands.answered.triggered.connect(lambda: self._show_list(answered=True))
        commands.filter.triggered.connect(lambda: queue.focus_filter())
        commands.to_request.triggered.connect(self._focus_request)
        commands.to_answer.triggered.connect(self.focus_answer)
        commands.show_in_debugger.triggered.connect(self._show_in_debugger)
        queue.current_changed.connect(self._follow_queue)
        queue.activated.connect(self.focus_answer)
        self._settling.timeout.connect(self._refresh)
        self._session.changed.connect(self._refresh)
        self._session.restyled.connect(self._refresh)
        self._session.opened.connect(self._drop_page)

    # Layout

    def reset_layout(self) -> None:
        width = self.window().width()
        queue = min(round(width * _SHARE_OF_QUEUE), _WIDEST_QUEUE)
        self.splitter.setSizes([queue, width - queue])
        self._set_side_width(_SIDE_WIDTH)

    def save_layout(self) -> None:
        self._session.settings.set("review/queue", self.splitter.saveState())
        self._session.settings.set("review/side", str(self._side_width))

    def restore_layout(self) -> None:
        self.reset_layout()
        self.splitter.restoreState(self._session.settings.data("review/queue"))
        saved = self._session.settings.text("review/side")
        if saved.isdecimal():
            self._set_side_width(min(int(saved), self.window().width()))

    def _set_side_width(self, width: int) -> None:
        self._side_width = width
        if self.page is not None:
            self.page.set_side_width(round(width * theme.magnification()))

    def _note_side_width(self) -> None:
        if self.page is not None:
            self._side_width = round(self.page.side_width / theme.magnification())

    # The page

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _follow_queue(self) -> None:
        """While a held key runs through the queue, no page is made for the requests that it passes."""
        if not self._settling.isActive():
            self._show_current()
        self._settling.start()

    def _refresh(self) -> None:
        debugger = self._session.debugger
        if debugger is None or not self.isVisible():
            return
        if not self._settling.isActive():
            self._show_current()
        self.cards.show_cards(self._card_source.current(debugger, self.queue.current))

    def _show_current(self) -> None:
        debugger = self._session.debugger
        if debugger is None or not self.isVisible():
            return
        request = debugger.history.catalog.requests.get(self.queue.current)
        page = self.page
        if isinstance(page, WaitingPage) and request is not None and page.request.id == request.id:
            if page.answer.is_sending:
                return
            page.show_state(request)
        if request is None:
            self.placeholder.setText(_what_to_do(debugger))
        wanted = request and (request.id, request.is_open, debugger.history.outages)
        if wanted != self._shown:
            had_focus = self._holder.isAncestorOf(self.window().focusWidget() or self)
            self._drop_page()
            self._shown = wanted
            if request is not None:
                self._add_page(debugger, request)
            if had_focus:
                self._focus_page()
        self._enable_commands(request)

    def _drop_page(self) -> None:
        page = self.page
        self.page = None
        self._shown = None
        if page is None:
            return
        if isinstance(page, WaitingPage):
            page.answer.save_draft()
        if page.isAncestorOf(self.window().focusWidget() or self):
            self.placeholder.setFocus()  # or Qt would hand it to the queue's filter, or to a button
        self._holder.removeWidget(page)
        page.deleteLater()

    def _add_page(self, debugger: Debugger, request: StoredRequest) -> None:
        page: RequestPage
        try:
            if request.is_open:
                page = WaitingPage(self._session, debugger, request, self._guard)
            else:
                page = AnsweredPage(self._session, debugger, request)
        except Exception as error:  # a store can hold anything, and one request must not block the others
            log_error("A request's page", error)
            reason = str(error) if isinstance(error, StepscopeError) else repr(error)
            self.placeholder.setText(f"Request {request.id} cannot be shown.\n{shorten(reason, _LONGEST_PROBLEM)}")
            return
        self.page = page
        page.debugger_asked.connect(self._show_in_debugger)
        page.splitterMoved.connect(self._note_side_width)
        if isinstance(page, WaitingPage):
            page.skipped.connect(self._go_to_next)
            page.answer.sent.connect(lambda: self._note_sent(page.request))
        self._holder.addWidget(page)
        page.resize(self._holder.size())
        self._holder.setCurrentWidget(page)
        self._set_side_width(self._side_width)

    def _enable_commands(self, request: StoredRequest | None) -> None:
        commands = self._commands
        commands.send.setEnabled(isinstance(self.page, WaitingPage))
        commands.answer_differently.setEnabled(isinstance(self.page, AnsweredPage))
        commands.skip.setEnabled(request is not None)
        commands.show_in_debugger.setEnabled(request is not None)
        for action in (commands.to_request, commands.to_answer):
            action.setEnabled(self.page is not None)

    # Commands

    def open_request(self, id: str) -> None:
        self.queue.select(id)
        self.focus_answer()

    def focus_answer(self) -> None:
        self._show_current()
        self._focus_page()

    def _focus_page(self) -> None:
        """Without a page, the placeholder keeps the focus for the next request that comes."""
        if isinstance(self.page, WaitingPage):
            self.page.focus_answer()
        elif self.page is not None:
            self.page.scroller.setFocus()
        else:
            self.placeholder.setFocus()

    def _focus_request(self) -> None:
        self._show_current()
        if self.page is not None:
            self.page.scroller.setFocus()

    def _show_list(self, *, answered: bool) -> None:
        self.queue.setFocus()
        self.queue.show_list(answered=answered)

    def _send(self) -> None:
        """Never a request that the queue has moved to, and whose page has not been seen yet."""
        if isinstance(self.page, WaitingPage) and self.page.request.id == self.queue.current:
            self.page.send()

    def _answer_differently(self) -> None:
        if isinstance(self.page, AnsweredPage) and self.page.request.id == self.queue.current:
            self.page.answer_differently()

    def _note_sent(self, request: StoredRequest) -> None:
        self._card_source.watch(request)
        if request.id == self.queue.current:
            self._go_to_next()

    def _go_to_next(self) -> None:
        self.queue.move_on()
        self.focus_answer()

    def _show_in_debugger(self) -> None:
        def select_origin(debugger: Debugger) -> None:
            catalog = debugger.history.catalog
            if request := catalog.requests.get(self.queue.current):
                debugger.history.select_branch(*find_origin(catalog, request))
                self._session.spawn(self._modes.to_debug())

        self._session.do(select_origin)

    def _show_run(self, run: str) -> None:
        if run:
            self._session.do(lambda debugger: debugger.history.select_run(run))
        self._session.spawn(self._modes.to_debug())

    def event(self, event: QEvent) -> bool:
        """On a busy X11 desktop, Qt takes some repeats of a held key for new presses. They must not send either."""
        if isinstance(event, QKeyEvent) and event.isAutoRepeat() and is_enter(event):
            self._guard.prolong()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.queue.setFocus()
        else:
            super().keyPressEvent(event)


def _what_to_do(debugger: Debugger) -> str:
    catalog = debugger.history.catalog
    if catalog.waiting_count:
        return "Choose a request in the queue."
    if catalog.request_index.answered():
        return "All requests are answered.\nThe next one appears here as soon as a run asks."
    return "No run has asked anything yet.\nStart one in Debug mode (Ctrl+M), and its requests appear here."
