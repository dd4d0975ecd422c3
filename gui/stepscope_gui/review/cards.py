"""What a reviewer must know about the runs, as cards. Debug mode has the details, and each card leads there."""

from collections.abc import Callable, Iterator
from functools import partial

from stepscope.debug.breakpoints.stopped_calls import title_of
from stepscope.debug.breakpoints.stopped_lines import title_of_line
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.summaries import refusal_text
from stepscope.history.records import Failure, Status
from stepscope.history.requests import StoredRequest
from stepscope.history.runs import RunInfo
from stepscope.values.display import shorten
from stepscope_gui.panes.graph_pane.cards import Card, notice_card
from stepscope_gui.shell.session import Session

_MOST_RUNS = 3
_LONGEST_REASON = 300


class ReviewCards:
    """The source of Review mode's cards. It keeps an eye on the runs that the user has answered."""

    def __init__(self, session: Session, show_run: Callable[[str], None]) -> None:
        """`show_run` goes to Debug mode: to a run, or with an empty id, to what is selected there."""
        self._session = session
        self._show_run = show_run
        self.forget()
        session.opened.connect(self.forget)

    def forget(self) -> None:
        self._heads: dict[str, str] = {}
        """The watched runs, each with its head when it was last answered."""
        self._sent: dict[str, int] = {}
        """The requests that were answered here, each with how many refusals it had before."""
        self._dismissed: set[object] = set()

    def watch(self, request: StoredRequest) -> None:
        """The user has just answered it."""
        debugger = self._session.debugger
        if debugger is not None and (run := debugger.history.catalog.runs.get(request.run)):
            self._heads[run.id] = run.head
            self._sent[request.id] = len(request.refusals)

    def current(self, debugger: Debugger, shown: str) -> list[Card]:
        """`shown` is the request on the page, which tells of its own refusal."""
        live = debugger.workflow.live
        if live is not None and debugger.workflow.is_running:
            self._heads.setdefault(live.run, live.head)
        others = [*self._refusals(debugger, shown), *self._halted_runs(debugger)]
        return [*self._about_the_debugger(debugger), *others[-_MOST_RUNS:]]

    def _leading_to(self, run: str, card: Card) -> Card:
        return card._replace(buttons=(("Open in Debug mode", partial(self._show_run, run)),))

    def _dismiss(self, key: object) -> None:
        self._dismissed.add(key)
        self._session.note_change()

    def _about_the_debugger(self, debugger: Debugger) -> Iterator[Card]:
        notice = debugger.notices.current
        if notice is not None and notice.kind != "resumed":  # which any answer may lead to
            card = notice_card(debugger, notice)
            yield card if notice.kind == "info" else self._leading_to("", card)
        stop = ""
        if debugger.line_stops.stopped is not None:
            stop = title_of_line(debugger.line_stops.stopped)
        elif debugger.console.stopped_call is not None:
            stop = title_of(debugger.console.stopped_call)
        if stop:
            yield self._leading_to("", Card("accent", "debug-breakpoint", stop))
        if debugger.console.prompt is not None:
            yield self._leading_to("", Card("changed", "question", "The script is waiting for input"))
        error = debugger.workflow.load_error
        target = debugger.workflow.target
        if error is not None and target is not None and error not in self._dismissed:
            title = f"{target.title} cannot be loaded. {_reason(error.failure)}"
            yield self._leading_to("", Card("failed", "error", title, dismiss=partial(self._dismiss, error)))

    def _refusals(self, debugger: Debugger, shown: str) -> Iterator[Card]:
        catalog = debugger.history.catalog
        for id, count in self._sent.items():
            request = catalog.open_requests.get(id)
            if request is None or len(request.refusals) == count or id == shown:
                continue
            if request.answer_key not in self._dismissed:
                title = f"{catalog.run_title(request.run)} asks again. {refusal_text(request)}"
                reopen = ("Answer again", partial(self._session.review_asked.emit, id))
                dismiss = partial(self._dismiss, request.answer_key)
                yield Card("changed", "warning", shorten(title, _LONGEST_REASON), buttons=(reopen,), dismiss=dismiss)

    def _halted_runs(self, debugger: Debugger) -> Iterator[Card]:
        catalog = debugger.history.catalog
        for id, head in self._heads.items():
            run = catalog.runs.get(id)
            if run is None or (key := (id, run.head, run.statuses)) in self._dismissed:
                continue
            name = catalog.run_title(id)
            card = _why_halted(name, run)
            if card is None and run.head != head and _is_left_paused(debugger, run):
                card = Card("accent", "debug-pause", f"{name} is paused at step {run.step:,}, and does not go on.")
            if card is not None:
                yield self._leading_to(id, card._replace(dismiss=partial(self._dismiss, key)))


def _why_halted(name: str, run: RunInfo) -> Card | None:
    if run.status is Status.FAILED:
        reason = _reason(run.failures[0]) if run.failures else shorten(run.reason, _LONGEST_REASON)
        return Card("failed", "error", f"{name} failed in step {run.step + 1:,}. {reason}")
    if run.status in (Status.STUCK, Status.LIMIT_REACHED):
        return Card("changed", "warning", f"{name} has stopped. {shorten(run.reason, _LONGEST_REASON)}")
    return None


def _is_left_paused(debugger: Debugger, run: RunInfo) -> bool:
    """Not if another process is stepping it, or if a breakpoint's notice already says so."""
    workflow = debugger.workflow
    if run.status is not Status.PAUSED:
        return False
    if workflow.live is None or workflow.live.run != run.id:
        return not run.owned
    notice = debugger.notices.current
    return bool(debugger.answers.runs.paused_run) and not (notice and notice.kind == "breakpoint")


def _reason(failure: Failure) -> str:
    return shorten(": ".join(filter(None, (failure.type, failure.message))), _LONGEST_REASON)
