"""Review mode: the queue, and the page of its current request."""

from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from stepscope_gui.review.answered_page import AnsweredPage
from stepscope_gui.review.queue_pane import QueuePane
from stepscope_gui.review.request_page import RequestPage
from stepscope_gui.review.waiting_page import WaitingPage
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column


class ReviewMode(QWidget):
    """The page of the window for people who answer requests."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self.queue = QueuePane(session)
        self.page: RequestPage | None = None
        self._holder = QStackedWidget()
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(self.queue)
        splitter.addWidget(self._holder)
        splitter.setSizes([330, 1110])
        self.setLayout(column(splitter))
        self.queue.current_changed.connect(self._show_current)
        self.queue.activated.connect(self._focus_answer)
        session.changed.connect(self._show_current)

    def _show_current(self) -> None:
        debugger = self._session.debugger
        request = debugger.history.catalog.requests.get(self.queue.current) if debugger else None
        old = self.page
        if old is not None and request is not None and old.request.id == request.id:
            is_sending = isinstance(old, WaitingPage) and old.answer.is_sending
            if is_sending or old.request.is_open == request.is_open:
                return
        self.page = None
        if debugger is not None and request is not None:
            self.page = (WaitingPage if request.is_open else AnsweredPage)(self._session, debugger, request)
            self._holder.addWidget(self.page)
            self._holder.setCurrentWidget(self.page)
            self.page.set_side_width(300)
        if isinstance(self.page, WaitingPage):
            self.page.done.connect(self._go_to_next)
        if old is not None:
            self._holder.removeWidget(old)
            old.deleteLater()

    def _go_to_next(self) -> None:
        self.queue.move_on()
        self._focus_answer()

    def _focus_answer(self) -> None:
        if isinstance(self.page, WaitingPage):
            self.page.answer.focus_form()
