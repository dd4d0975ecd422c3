"""The conversation that led to a request, folded until it is asked for."""

import math

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from stepscope.debug.conversation.entries import EntryAtStep
from stepscope.debug.review.conversation import ConversationSoFar
from stepscope.values.display import counted
from stepscope_gui.panes.conversation.rows import FOLD, OPEN, can_fold, identity_of, rows_of
from stepscope_gui.panes.conversation.view import MENU, ConversationView, show_said_in_full
from stepscope_gui.review.reading.card import link
from stepscope_gui.review.reading.fitted_text import leave_scrolling_to_page
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, column
from stepscope_gui.widgets.menus import copy, pop_up

_PAGE = 20
_POLL_MILLISECONDS = 150
_RETRY_MILLISECONDS = 3000


class _FittedConversation(ConversationView):
    """A conversation that is as high as its rows, so that only the page around it scrolls."""

    def __init__(self) -> None:
        super().__init__()
        leave_scrolling_to_page(self)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)

    def _fit_height(self) -> None:
        self.setFixedHeight(math.ceil(self.document().size().height()))

    def reveal_current(self) -> None:
        super().reveal_current()
        page = self.parentWidget()
        while page is not None and not isinstance(page, QScrollArea):
            page = page.parentWidget()
        if page is not None and (content := page.widget()) is not None and 0 <= self.current < len(self.rows):
            top = self.viewport().mapTo(content, self.row_area(self.current).topLeft())
            page.ensureVisible(top.x(), top.y())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            event.ignore()
        else:
            super().keyPressEvent(event)


class ConversationFold(QWidget):
    """The messages that `toggle` opens and closes. Its holder places that link, which shows once there are any.

    History is read only while it is on the screen, and messages are laid out only when it is opened.
    """

    def __init__(self, session: Session, conversation: ConversationSoFar, *, is_open: bool) -> None:
        super().__init__()
        self._session = session
        self._conversation = conversation
        self._is_open = is_open
        self._is_reading = False
        self._most = _PAGE
        self._opened: set[object] = set()
        self.view: ConversationView | None = None
        self.toggle = link("", self._toggle, is_quiet=True)
        self._problem = Label("", "failed", wrap=True)
        self._earlier = link("Show earlier messages", self._show_earlier)
        self._layout = column(self._problem, self._earlier, gap=4)
        self.setLayout(self._layout)
        self._reading = QTimer(self, singleShot=True)
        self._reading.timeout.connect(self._read)
        session.restyled.connect(self._refresh)
        self._problem.hide()
        self._earlier.hide()
        self.toggle.hide()

    def showEvent(self, event: QShowEvent) -> None:
        if self._conversation.is_complete:
            self._refresh()
        else:
            self._reading.start(_POLL_MILLISECONDS)  # so that passing it in the queue reads nothing

    def hideEvent(self, event: QHideEvent) -> None:
        self._reading.stop()

    def _read(self) -> None:
        self._conversation.read()
        self._is_reading = not self._conversation.is_complete
        if not self._conversation.is_complete:
            self._reading.start(_RETRY_MILLISECONDS if self._conversation.problem else _POLL_MILLISECONDS)
        self._refresh()

    def _toggle(self) -> None:
        self._is_open = not self._is_open
        self._refresh()

    def _show_earlier(self) -> None:
        self._most *= 2
        self._refresh()

    def _refresh(self) -> None:
        conversation = self._conversation
        words = "The conversation so far"
        if conversation.count:
            words += f", {counted(conversation.count, 'message')}"
        elif conversation.problem:
            words += " cannot be read"
        else:
            words += ": reading…"
        self.toggle.setText(f"{'▾' if self._is_open else '▸'} {words}")
        self.toggle.setVisible(bool(conversation.count or conversation.problem) or self._is_reading)
        self._problem.show_text(conversation.problem if self._is_open else "")
        is_shown = self._is_open and conversation.count > 0
        self._earlier.setVisible(is_shown and conversation.count > self._most)
        if is_shown:
            rows = rows_of(conversation.last(self._most), self._opened, {}, is_read_only=True)
            self._made_view().show_rows(rows)
        if self.view is not None:
            self.view.setVisible(is_shown)

    def _made_view(self) -> ConversationView:
        if self.view is None:
            self.view = _FittedConversation()
            self.view.asked.connect(self._act)
            self._layout.addWidget(self.view)
            QWidget.setTabOrder(self.toggle, self._earlier)
            QWidget.setTabOrder(self._earlier, self.view)
        return self.view

    def _act(self, action: str, said: EntryAtStep) -> None:
        view = self._made_view()
        if action == FOLD and can_fold(said):
            self._opened ^= {identity_of(said)}
            self._refresh()
        elif action in (FOLD, OPEN):
            show_said_in_full(self, self._session, said)
        elif action == MENU:
            copied = view.textCursor().selection().toPlainText() or said.part.text
            entries = [("Show in full", lambda: self._act(OPEN, said)), ("Copy", lambda: copy(copied))]
            pop_up(self, entries, view.viewport().mapToGlobal(view.row_area(view.current).center()))
