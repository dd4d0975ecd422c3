"""Shows what a request asks."""

from functools import partial

from PySide6.QtWidgets import QLayout, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.conversation import ConversationSoFar
from stepscope.debug.review.reading import Reading, reading_of
from stepscope.debug.review.replies import asks_for_reply
from stepscope.debug.review.sections import Fact, Section
from stepscope.debug.review.wording import request_title
from stepscope.history.requests import StoredRequest
from stepscope.values.display import counted
from stepscope_gui.review.reading.card import card, link
from stepscope_gui.review.reading.conversation_fold import ConversationFold
from stepscope_gui.review.reading.fitted_text import FittedText
from stepscope_gui.review.reading.section_view import SectionView
from stepscope_gui.review.reading.writing import write_facts
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.saving import read_artifact
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import STRETCH, Label, TopColumn, column, row

_ROOM = 6000
"""How many characters of text are shown at first, by all sections together."""
_COMPACT_ROOM = 1500
_LEAST_ROOM = 400


class RequestView(QWidget):
    """What one request asks, for the dialog and for Review mode. Its holder shows the heading, and scrolls it.

    At reading size, that heading is `request_title`, so the view does not say the same again.
    """

    def __init__(
        self,
        session: Session,
        debugger: Debugger,
        request: StoredRequest,
        *,
        is_compact: bool,
        in_form: frozenset[str] = frozenset(),
    ) -> None:
        """`in_form` names the request's fields that the answer's form shows, so that they are not shown twice."""
        super().__init__()
        self._session = session
        self._request = request
        self._is_compact = is_compact
        self._layout = TopColumn()
        self._layout.setSpacing(8 if is_compact else 12)
        self.setLayout(self._layout)
        reading = reading_of(request.record, partial(read_artifact, debugger, run=request.run), in_form)
        texts = sum(bool(each and each.text) for each in (reading.question, *reading.sections))
        self._room = max((_COMPACT_ROOM if is_compact else _ROOM) // max(texts, 1), _LEAST_ROOM)
        so_far = ConversationSoFar(debugger.history.catalog, debugger.conversations, request, reading.messages)
        self.conversation = ConversationFold(session, so_far, is_open=asks_for_reply(request.record) and not is_compact)
        self._add_question(reading)
        if reading.facts:
            self._add_facts(reading.facts)
        for section in reading.sections:
            self._add_section(section)
        if reading.left_out:
            self._layout.addWidget(link(f"Open all, with {counted(reading.left_out, 'more field')}", self._open_whole))
        if not reading.facts:
            self._layout.addLayout(self._foot())
        session.restyled.connect(self._restyle)

    def _add_question(self, reading: Reading) -> None:
        heading = "" if self._is_compact else request_title(self._request)
        if not heading.startswith(reading.subject):
            self._layout.addWidget(Label(reading.subject, bold=True, wrap=True))
        if reading.question is not None and not heading.startswith(reading.question.text):
            self._add_section(reading.question)

    def _add_facts(self, facts: list[Fact]) -> None:
        table = FittedText("Details", partial(write_facts, facts=facts, may_pair=not self._is_compact))
        rule = QWidget()
        rule.setProperty("rule", True)
        rule.setFixedHeight(1)
        margins = (10, 6, 10, 4) if self._is_compact else (20, 10, 20, 6)
        self._layout.addWidget(card(table, rule, self._foot(), margins=margins))

    def _foot(self) -> QLayout:
        """The ways to the conversation and to the whole value. It is as high whether or not there is a conversation."""
        whole = link("All data", self._open_whole, is_quiet=True)
        whole.setToolTip("Open the whole request, as the workflow sent it")
        return column(row(self.conversation.toggle, STRETCH, whole), self.conversation, gap=0)

    def _add_section(self, section: Section) -> None:
        self._layout.addWidget(SectionView(section, self._open_section, is_compact=self._is_compact, room=self._room))

    def _open_section(self, section: Section) -> None:
        show_in_full(self, self._session, section.label or "The request", section.value, self._request.run)

    def _open_whole(self) -> None:
        show_in_full(self, self._session, "The request", self._request.record.data, self._request.run)

    def _restyle(self) -> None:
        for text in self.findChildren(FittedText):
            text.write_again()
