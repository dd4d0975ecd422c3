"""The Debugger: the one object that the window, the command line and tests drive."""

import contextlib
from typing import Self

from stepscope.debug.breakpoints.hits import hits
from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.control.answers import AnswerRouter
from stepscope.debug.control.console import LiveConsole
from stepscope.debug.control.execution import ExecutionControl
from stepscope.debug.control.go_decision import GoAction, GoDecision, decide_go
from stepscope.debug.control.line_stops import LineStopControl
from stepscope.debug.control.load_consent import LoadConsent
from stepscope.debug.control.replays import Replays
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.conversation.conversations import Conversations
from stepscope.debug.evaluation.watches import Watches
from stepscope.debug.lines.selection import LineSelection
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.notices import Notices
from stepscope.debug.review.drafts import Drafts
from stepscope.debug.signals import ChangeSignal
from stepscope.diagnostics import log
from stepscope.graph.topology import Topology
from stepscope.runtime.lines.live.breakpoint_calls import taking_breakpoint_calls


class Debugger:
    """A debugging session on one store, and on one workflow once that is loaded.

    It is composed of parts, which callers use directly. It has only the commands that span several of them.
    """

    def __init__(
        self,
        store: str,
        *,
        create: bool = True,
        isolated: bool = False,
        watch_attributes: bool = False,
        stops_at_lines: bool = True,
    ) -> None:
        """Without `stops_at_lines`, nobody is there to let a line go on, and an embedded `breakpoint()` is Python's."""
        self.notices = Notices()
        """The message about what just happened."""
        self.breakpoints = Breakpoints()
        self.console = LiveConsole()
        """The output of the step in progress."""
        self.history = HistoryNavigator(store, create=create, notices=self.notices)
        """The store, and the selected checkpoint. It only reads."""
        self.lines = LineSelection(self.history)
        """The selected line within a step."""
        self.workflow = WorkflowSession(
            self.history,
            self.breakpoints,
            self.console,
            self.notices,
            isolated=isolated,
            watch_attributes=watch_attributes,
            stops_at_lines=stops_at_lines,
        )
        """The loaded code and the live run: load, start, resume, rehydrate and restore."""
        self.execution = ExecutionControl(self.workflow, self.history, self.breakpoints, self.console, self.notices)
        """Runs, pauses and stops the live run."""
        self.line_stops = LineStopControl(self.workflow, self.execution, self.history, self.lines, self.console)
        """Steps and evaluates where the live run is stopped at a line."""
        self.load_consent = LoadConsent(self.workflow)
        """Which of the store's workflows may be loaded."""
        self.answers = AnswerRouter(self.workflow, self.execution, self.load_consent, self.notices)
        """Takes answers to requests."""
        self.drafts = Drafts(self.history.catalog, self.notices)
        """Answers that were typed and not sent."""
        self.history.refreshed.connect(self.drafts.refresh)
        self.replays = Replays(self.workflow, self.history, self.lines, self.notices)
        """Opens a past step line by line."""
        self.watches = Watches(self.history.source)
        """The watched expressions: the workflow's, or until one is loaded, the store's."""
        self.conversations = Conversations()
        """What was said up to a checkpoint."""
        self.workflow.changed.connect(self._use_workflows_watches)
        self.changed = ChangeSignal()
        """Emitted whenever a part changes, even in the middle of a command. So only take note, and read later."""
        for part in (
            self.notices,
            self.breakpoints,
            self.console,
            self.history,
            self.lines,
            self.workflow,
            self.execution,
            self.watches,
            self.drafts,
            self.replays,
            self.conversations,
        ):
            part.changed.connect(self.changed.emit)
        self.history.live_run = self._live_run
        self._hooks = contextlib.ExitStack()
        if stops_at_lines:
            self._hooks.enter_context(taking_breakpoint_calls())

    def _use_workflows_watches(self) -> None:
        if self.workflow.target is not None:
            self.watches.use_workflow(str(self.workflow.target))

    def _live_run(self) -> str | None:
        return self.workflow.live.run if self.workflow.live else None

    @property
    def topology(self) -> Topology | None:
        """The graph of the selected checkpoint, or with none, of the loaded code."""
        selection = self.history.selection
        if selection is not None and selection.topology is not None:
            return selection.topology
        return self.workflow.loaded.topology if self.workflow.loaded else None

    def decide_go(self) -> GoDecision:
        """What `go` would do now."""
        return decide_go(self.history, self.workflow, self.console)

    async def go(self, steps: int | None = None) -> None:
        """F5, or with `steps`, Step. It asks nothing: the caller sees to what the decision needs from the user."""
        decision = self.decide_go()
        log.info("go: %s, steps: %s", decision.action.name, steps)
        match decision.action:
            case GoAction.MOVE_FORWARD:
                if steps is None:
                    await self._seek(backward=False)
                else:
                    self.history.move(steps)
            case GoAction.CONTINUE:
                if not self.workflow.is_running:
                    self.notices.dismiss()
                await self.execution.drive(steps)
            case GoAction.RELEASE_CALL:
                self.notices.dismiss()
                await self.execution.release_call(steps)
            case GoAction.RELEASE_LINE:
                self.notices.dismiss()
                await (self.line_stops.go_on() if steps is None else self.line_stops.next_line())
            case GoAction.START:
                await self.workflow.start(self.workflow.input, options=self.workflow.last_options())
                await self.execution.run_from_here(steps)
            case GoAction.RESUME:
                await self.workflow.resume(self.history.current_selection().run.id, decision.new_limit)
                await self.execution.drive(steps)

    async def go_backward(self) -> None:
        """Move the selection back to the last breakpoint, else to the start. Nothing runs."""
        await self._seek(backward=True)

    async def _seek(self, *, backward: bool) -> None:
        found = hits(self.history.current_selection(), self.breakpoints, backward=backward)
        await self.history.seek(found, backward=backward)

    async def rehydrate_and_continue(self) -> None:
        """Go on from the selected checkpoint in a new run, with the code as it is now."""
        await self.workflow.rehydrate(self.history.current_selection().checkpoint)
        await self.execution.drive(None)

    async def close(self) -> None:
        self.changed.disconnect_all()
        self.history.stop_reading()
        self.conversations.stop()
        try:
            await self.replays.close()
            await self.workflow.close()
        finally:
            self._hooks.close()
            self.answers.runs.stop()
            await self.execution.wait_until_idle()
            self.history.close()  # last, as background work may still use the store

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
