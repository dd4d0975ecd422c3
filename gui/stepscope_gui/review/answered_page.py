"""The page of Review mode for a request that was answered."""

from functools import partial

from PySide6.QtCore import QDateTime, QLocale, Qt, QTimer
from PySide6.QtWidgets import QLayout
from shiboken6 import isValid

from stepscope.debug.asking_again import check_can_ask_again
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.stored_answers import has_answer_to_take
from stepscope.debug.review.answer_history import delivery_text, newest_copy
from stepscope.debug.review.answer_reading import AnswerReading, Verdict, read_answer
from stepscope.debug.review.offers import fields_holding
from stepscope.debug.review.sections import Section
from stepscope.errors import StepscopeError
from stepscope.history.records import AnswerRecord
from stepscope.history.requests import StoredRequest
from stepscope.values.display import counted, shorten
from stepscope_gui.panes.runs.labels import age, status_of
from stepscope_gui.review.answered_text import AnsweredTextView
from stepscope_gui.review.answering.again import answer_differently
from stepscope_gui.review.answering.sending import prepare_to_go_on
from stepscope_gui.review.kept_draft import KeptDraft
from stepscope_gui.review.reading.card import link
from stepscope_gui.review.reading.section_view import SectionView
from stepscope_gui.review.request_page import RequestPage, scrolling
from stepscope_gui.shell.load_question import agrees_to_load
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.saving import read_artifact
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, restyle

_LONGEST_LINE = 300
_MOST_REFUSALS = 5
_SECTION_ROOM = 2000
_CLOCK_MS = 30_000
_LOOKS = {True: ("✓ ", "done"), False: ("✕ ", "failed"), None: ("", "")}


class AnsweredPage(RequestPage):
    """A request with the answer that it got: from whom, when, and what has become of it."""

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        assert request.answer is not None
        reading = AnswerReading()
        if not request.answer.closed:
            artifacts = partial(read_artifact, debugger, run=request.run)
            reading = read_answer(request.record, request.answer.value, artifacts)
        offered = [each.offered for each in reading.texts]
        super().__init__(session, debugger, request, fields_holding(request.record.data, offered))
        self._session = session
        self._debugger = debugger
        self._answer = request.answer
        self._is_working = False
        self._shown: object = None
        self.kept_draft = KeptDraft(debugger, request) if debugger.drafts.get(request) else None
        self.texts = [AnsweredTextView(each) for each in reading.texts]
        self.who = _line(_who_answered(request.answer), bold=True)
        self.when = _line("", "dim")
        self.delivery = _line("", "dim")
        self.run_status = _line("")
        self.outlook = _line("", "dim")
        """What going back will do, or why it cannot be done."""
        self.go_on_button = button("Go on with the run", self._go_on, hint="Resume it, so that it takes the answer")
        self.again_button = button("Answer differently", self.answer_differently, primary=True, hint="Ctrl+D")
        self._fill_middle(reading)
        self._fill_side(reading)
        self._refresh()
        session.changed.connect(self._refresh)
        clock = QTimer(self, interval=_CLOCK_MS)
        clock.timeout.connect(self._refresh)
        clock.start()

    def _fill_middle(self, reading: AnswerReading) -> None:
        if self.kept_draft is not None:
            self.middle.insertWidget(1, self.kept_draft)
        for section in reading.sections:
            self.middle.addWidget(SectionView(section, self._open_section, is_compact=False, room=_SECTION_ROOM))
        for text in self.texts:
            self.middle.addWidget(text, 1)

    def _fill_side(self, reading: AnswerReading) -> None:
        parts = column(gap=12)
        for verdict in reading.verdicts:
            parts.addLayout(_verdict_lines(verdict))
        for fact in reading.facts:
            parts.addLayout(column(_line(fact.label, "dim"), _line(fact.text), gap=2))
        if not self._answer.closed:
            parts.addWidget(link("All data", self._open_whole))
        parts.addLayout(column(self.who, self.when, gap=2))
        parts.addLayout(column(self.run_status, self.delivery, gap=2))
        if refusals := self.request.refusals:
            heading = _line(f"Turned down before: {counted(len(refusals), 'answer')}", "changed")
            parts.addLayout(column(heading, *(_line(each, "dim") for each in refusals[-_MOST_REFUSALS:]), gap=4))
        self.side.addWidget(Label("The answer", bold=True))
        self.side.addWidget(scrolling(column(parts, STRETCH)), 1)
        for widget in (self.go_on_button, self.outlook, self.again_button):
            self.side.addWidget(widget)

    def _open_section(self, section: Section) -> None:
        show_in_full(self, self._session, section.label, section.value, self.request.run)

    def _open_whole(self) -> None:
        show_in_full(self, self._session, "The answer", self._answer.value, self.request.run)

    def _refresh(self) -> None:
        debugger = self._debugger
        self.when.setText(_when(self._answer.at))
        state = debugger.history.catalog.version, debugger.workflow.target, debugger.workflow.busy, self._is_working
        if debugger is not self._session.debugger or state == self._shown:
            return
        self._shown = state
        self.go_on_button.hide()
        try:
            self._show_run(debugger)
        except StepscopeError as error:
            self.outlook.setText(str(error))
            self.again_button.setEnabled(False)
        else:
            self.again_button.setEnabled(True)

    def _show_run(self, debugger: Debugger) -> None:
        catalog = debugger.history.catalog
        latest = newest_copy(catalog, self.request)
        word, tone = status_of(catalog.run(latest.run))
        self.run_status.setText(f"{catalog.run_title(latest.run)}: {word}")
        restyle(self.run_status, "tone", tone)
        self.delivery.setText(delivery_text(catalog, latest))
        place = check_can_ask_again(debugger, latest)
        is_idle = debugger.answers.needs_resuming(latest.run) and latest.run not in debugger.answers.runs
        if is_idle and place.is_current and not place.is_taken:
            self.go_on_button.setVisible(has_answer_to_take(catalog, latest.run))
        outlook = f"This goes back to step {place.checkpoint.step:,}, on a new branch. The history keeps this answer."
        self.outlook.setText("Working…" if self._is_working else outlook)

    def answer_differently(self) -> None:
        """Go back to where it was asked, and show it as a request that waits."""
        if self.again_button.isEnabled() and not self._is_working:
            self._is_working = True
            self._refresh()
            self._session.spawn(self._go_back()).add_done_callback(lambda _: self._end_work())

    async def _go_back(self) -> None:
        asked = await answer_differently(self, self._debugger, self.request)
        if asked is not None:
            self._session.review_asked.emit(asked.id)

    def _end_work(self) -> None:
        self._is_working = False
        if isValid(self):
            self._refresh()

    def _go_on(self) -> None:
        window = self.window()

        async def go_on(debugger: Debugger) -> None:
            latest = newest_copy(debugger.history.catalog, self.request)
            is_agreed = await agrees_to_load(window, debugger, debugger.load_consent.target_for(latest.run))
            if is_agreed and await prepare_to_go_on(window, debugger, latest.run):
                debugger.notices.dismiss()
                debugger.answers.go_on(latest.run)

        self._session.do(go_on)


def _line(text: str, tone: str = "", *, bold: bool = False, scale: float = 1) -> Label:
    label = Label(shorten(text, _LONGEST_LINE), tone, bold=bold, wrap=True, scale=scale)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _verdict_lines(verdict: Verdict) -> QLayout:
    sign, tone = _LOOKS[verdict.is_consent]
    lines = column(_line(sign + verdict.words, tone, bold=True, scale=1.15), gap=2)
    if verdict.subject:
        lines.insertWidget(0, _line(verdict.subject, "dim"))
    if verdict.reason:
        lines.addWidget(_line(verdict.reason))
    return lines


def _who_answered(answer: AnswerRecord) -> str:
    if answer.closed:
        return "Closed without an answer"
    return f"Answered by {answer.by}" if answer.by else "Answered without a name"


def _when(at: float) -> str:
    try:
        moment = QDateTime.fromSecsSinceEpoch(int(at))
    except (OverflowError, ValueError):  # a store can hold any number
        return ""
    return f"{QLocale().toString(moment, 'd MMM yyyy, HH:mm')} · {age(at)}"
