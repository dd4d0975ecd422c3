"""Lets the runs that were given an answer go on. Only one run is live at a time, so they take turns."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from stepscope.debug.control.execution import ExecutionControl
from stepscope.debug.control.load_consent import LoadConsent
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.stored_answers import has_answer_to_take
from stepscope.debug.notices import Notices
from stepscope.errors import LeaseRefused, StepscopeError
from stepscope.history.records import Status

_Place = tuple[str, int, str]
"""A run, its branch and its head."""


class AnsweredRuns:
    """The queue of the runs that have an answer to go on with.

    The next one is resumed when the live run has ended or waits. One that the user has paused keeps its place.
    """

    def __init__(
        self, workflow: WorkflowSession, execution: ExecutionControl, consent: LoadConsent, notices: Notices
    ) -> None:
        self._workflow = workflow
        self._history = workflow.history
        self._execution = execution
        self._consent = consent
        self._notices = notices
        self.is_debugging: Callable[[], bool] = lambda: True
        """Whether the user is looking at the selected run, and not at the requests."""
        self._due: dict[str, None] = {}
        self._holds = 0
        self._turn: asyncio.Task[None] | None = None
        self._opened_at: _Place | None = None
        """Where the live run was opened for an answer. Nobody has paused it there."""
        self._decided_at: _Place | None = None
        """Where the user was asked about the paused live run."""
        self._may_close = False
        workflow.changed.connect(self._start_next)
        execution.changed.connect(self._start_next)

    def __contains__(self, run: str) -> bool:
        return run in self._due

    def _live_place(self) -> _Place | None:
        live = self._workflow.live
        segment = self._history.live_segment()
        return (live.run, segment.branch, live.head) if live and segment else None

    @property
    def paused_run(self) -> str:
        """The live run, if the user has paused it or it has stopped at a breakpoint between steps."""
        live = self._workflow.live
        if live is None or live.status is not Status.PAUSED or not self._execution.is_at_rest:
            return ""
        return "" if self._live_place() == self._opened_at else live.run

    @property
    def is_paused_run_undecided(self) -> bool:
        return bool(self.paused_run) and self._live_place() != self._decided_at

    def decide_on_paused_run(self, *, may_close: bool) -> None:
        """Say whether the paused run gives way to the others. It holds until that run moves."""
        self._decided_at = self._live_place()
        self._may_close = may_close
        self._start_next()

    @property
    def is_free(self) -> bool:
        """Whether another run can be made the live one now."""
        is_kept = self.paused_run and (self.is_paused_run_undecided or not self._may_close)
        return self._execution.is_at_rest and not (self._holds or is_kept)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """No run takes its turn during the block."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._start_next()

    def is_owned_elsewhere(self, run: str) -> bool:
        return self._history.catalog.run(run).owned and not self._workflow.can_advance(run)

    async def open(self, run: str) -> None:
        """Make it the live run, with code that the user has agreed to, unless it has found an owner meanwhile."""
        notice = self._notices.current
        await self._consent.load_for(run)
        with contextlib.suppress(LeaseRefused):
            await self._workflow.resume(run)
            self.note_opened()
        if notice is not None and notice.kind == "problem" and not self.is_debugging():
            self._notices.post(notice.kind, notice.text, *notice.details)  # it may be of the answer before, and unread

    def note_opened(self) -> None:
        """The live run stands where it does only to be answered. The answer will let it go on."""
        self._opened_at = self._live_place()
        if self._opened_at is not None:
            self._due.pop(self._opened_at[0], None)

    def go_on(self, run: str) -> None:
        """Let it go on with the answer that was just stored, now or in its turn."""
        catalog = self._history.catalog
        stored = f"The answer is stored. {catalog.run_title(run)}"
        if self._workflow.can_advance(run) and not self._workflow.busy:
            self._continue_live_run()
            if self.paused_run:
                self._notices.post("info", f"{stored} is paused: continue it in Debug (F5).")
            return
        self._due[run] = None
        if not self.is_free and (live := self._workflow.live) is not None and not self._workflow.busy:
            self._notices.post("info", f"{stored} goes on when {catalog.run_name(live.run)} has ended or waits.")
        self._start_next()

    def _continue_live_run(self) -> None:
        notice = self._notices.current
        if notice is not None and notice.kind in ("restored", "rehydrated") and not self.is_debugging():
            self._notices.dismiss()  # it told of going back to the request that is now answered
        self._execution.continue_after_answer(is_newly_opened=self._live_place() == self._opened_at)
        self._opened_at = None

    def tell_not_resumed(self, run: str, error: StepscopeError) -> None:
        reasons = [line.strip().removeprefix("- ") for line in str(error).split("\n")]
        name = self._history.catalog.run_name(run)
        self._notices.post("problem", f"The answer is stored, but {name} could not be resumed.", *reasons)

    def _start_next(self) -> None:
        """It is called in the middle of commands, so the task looks again."""
        if self._turn is None and self._due and self.is_free:
            self._turn = self._execution.in_background(self._take_turns())

    async def _take_turns(self) -> None:
        try:
            self._history.refresh()
            self._execution.continue_if_answered()  # before a waiting run loses its place
            while self._due and self.is_free:
                run = next(iter(self._due))
                del self._due[run]
                with self.holding():
                    await self._take_turn(run)
        except asyncio.CancelledError:  # the user has cancelled a question about one run, and the others go on
            asyncio.get_running_loop().call_soon(self._start_next)
            raise
        finally:
            self._turn = None

    async def _take_turn(self, run: str) -> None:
        catalog = self._history.catalog
        try:
            if run not in catalog.runs or self.is_owned_elsewhere(run) or not has_answer_to_take(catalog, run):
                return
            if not self._workflow.can_advance(run):
                await self._open_in_background(run)
        except StepscopeError as error:
            self.tell_not_resumed(run, error)
            return
        if self._workflow.can_advance(run):
            self._continue_live_run()

    async def _open_in_background(self, run: str) -> None:
        """A user who is debugging has not asked to look at it."""
        selection = self._history.selection
        await self.open(run)
        if selection is not None and selection.segment.run != run and self.is_debugging():
            self._history.select_branch(selection.segment, selection.checkpoint)
            self._notices.post("info", f"{self._history.catalog.run_title(run)} goes on with its answer.")

    def stop(self) -> None:
        """The Debugger closes. A turn may be waiting for the user, at a question about a script or a secret."""
        if self._turn is not None:
            self._turn.cancel()
