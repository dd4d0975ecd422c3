"""Records the model and tool calls of a framework's nodes, and holds a call in doubt until a person has decided."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.past_calls import PastCalls
from stepscope.adapters.common.requests import FrameworkRequests
from stepscope.adapters.common.scratch_journal import ScratchJournal
from stepscope.adapters.common.snapshot import NodeCall
from stepscope.errors import StepscopeError
from stepscope.history.records import CallUse, Status
from stepscope.runtime.branch import Branch
from stepscope.runtime.calls.caller import Caller, CallerFactory, PreparedCall
from stepscope.runtime.calls.in_doubt import CallInDoubt
from stepscope.runtime.calls.intercepted import note_agent_run
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.calls.live_interception import LiveToolCall
from stepscope.runtime.calls.numbering import CallNumbering
from stepscope.runtime.calls.replay import ReplayedCall
from stepscope.runtime.calls.request import CallSite, EarlierCalls
from stepscope.runtime.calls.scope import CallScope, active_scope, pause
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.lines.variables.failure_frames import frames_of
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree


class _Execution(Protocol):
    """The part of a FrameworkExecution that its calls need."""

    branch: Branch
    requests: FrameworkRequests
    run: RunLifecycle
    is_abandoned: bool
    is_scripted: bool

    @property
    def codec(self) -> Codec: ...

    @property
    def context(self) -> ExecutionContext[Any]: ...

    def storing(self) -> contextlib.AbstractContextManager[None]: ...

    def wait_for_next_step(self) -> Future[None]: ...

    def stopped_by(self, error: BaseException) -> None: ...

    def abandon(self) -> None: ...

    def is_awaiting(self, node_call: NodeCall) -> bool: ...

    def warn(self, text: str) -> None: ...


class FrameworkCalls:
    """The recorded calls of one FrameworkExecution.

    A framework cannot end a node and run it again later without disturbing its siblings. So a call in doubt waits
    where it is, and the run waits with it.
    """

    def __init__(self, execution: _Execution) -> None:
        self.execution = execution
        self.source: CallerFactory | None = None
        """The branch's journal, unless a replay has set another before the first node runs."""
        self._numbering: CallNumbering | None = None
        self._held: list[Future[None]] = []
        """The call in doubt, and the tools that came after it."""
        self.past = PastCalls()
        self.is_loading = False
        """Whether the code runs for a checkpoint that is being loaded, so that its calls cannot wait for a person."""
        self._loading_error: StepscopeError | None = None
        self._scopes: dict[NodeCall, _NodeScope] = {}
        self._before_run: ScratchJournal | None = None

    def _source(self) -> CallerFactory:
        with self.execution.context.gate.lock:
            if self.source is None:
                branch = self.execution.branch
                branch.journal.begin_intercepting(frames_of)
                branch.journal.catch_up(branch.document["made"])
                self._numbering = CallNumbering(branch.journal.counts, EarlierCalls())
                self.source = LiveCalls(branch.journal, self._numbering)
            return self.source

    @contextlib.contextmanager
    def recording(self, node_call: NodeCall) -> Iterator[None]:
        """Around a node's code."""
        note_agent_run()
        if not (self.execution.run.head or self.is_loading):
            with self._scope_before_run(node_call):
                yield
            return
        if not self._source().intercepts:
            yield
            return
        scope = _NodeScope(self, self._source(), node_call)
        self._scopes[node_call] = scope
        try:
            with scope:
                yield
        finally:
            self._scopes.pop(node_call, None)
            scope.is_open = self.execution.is_abandoned  # its thread may run on, and must find that it is given up
            if scope.caller is not None:
                node_call.uses = [*node_call.uses, *scope.caller.all_uses()]
                self._report(scope.caller.fatal_error)

    def _scope_before_run(self, node_call: NodeCall) -> contextlib.AbstractContextManager[object]:
        """For code that leads to a run's first checkpoint, such as a router. A script records such calls itself."""
        execution = self.execution
        if execution.is_scripted or self.source is not None:
            return contextlib.nullcontext()
        scratch = self._before_run = self._before_run or ScratchJournal(execution.context.redo)
        if not scratch.journal.intercepts:
            return contextlib.nullcontext()
        site = CallSite(node_call.executor, 0, scratch.position, EarlierCalls())
        caller = LiveCalls(scratch.journal).caller(execution.codec, site)
        scope = CallScope(execution.codec, lambda: caller)
        scope.stops = None  # there is no run yet that could wait at a breakpoint
        return scope

    def store_calls_before_run(self) -> None:
        """Once the run exists, they are its calls of step 0, which are listed with its first checkpoint."""
        if self._before_run is not None:
            for attempt, may_repeat in self._before_run.take_ended():
                self.execution.branch.journal.adopt(attempt, 0, may_repeat=may_repeat)
            self._before_run = None

    def take_uses(self, node_call: NodeCall) -> list[CallUse]:
        """The calls that have ended since the last time, of code that runs for several steps."""
        taken = node_call.uses
        node_call.uses = []
        scope = self._scopes.get(node_call)
        while scope is not None and scope.caller is not None and scope.caller.uses:
            taken.append(scope.caller.uses.pop(0))
        return taken

    def gate_calls(self, node_call: NodeCall, wait: Callable[[], Future[None]]) -> None:
        """Have each new call of code that runs for several steps wait first, until its step has begun."""
        if node_call in self._scopes:
            self._scopes[node_call].wait_for_step = wait

    @contextlib.contextmanager
    def loading(self, past_calls: Sequence[Tree]) -> Iterator[None]:
        """Around user's code that is run in order to load a checkpoint."""
        self.past.expect(past_calls)
        self.is_loading = True
        self._loading_error = None
        try:
            yield
        finally:
            self.is_loading = False
            self.past.expect([])
        if self._loading_error is not None:
            raise self._loading_error

    def _report(self, fatal_error: BaseException | None) -> None:
        """A call that could not be recorded ends the run, even if the node caught the error."""
        if not isinstance(fatal_error, StepscopeError) or self.execution.is_abandoned:
            return
        if self.is_loading:
            self._loading_error = fatal_error
            return
        with self.execution.storing():
            raise fatal_error

    def forget_attempt(self, caller: Caller) -> None:
        """As on our own engine, only the last attempt's calls are the step's."""
        if self._numbering is not None:
            self._numbering.give_back_all(caller.uses)
            caller.uses.clear()

    def before_commit(self, node_calls: list[NodeCall]) -> None:
        self._source()
        if self._numbering is not None:
            self._numbering.include(use for node_call in node_calls for use in node_call.uses)

    # Calls in doubt. The gate's lock is held in all of these.

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def hold(self) -> Future[None]:
        self._held.append(Future())
        self.execution.context.wake()
        return self._held[-1]

    def ask(self, doubt: CallInDoubt) -> None:
        execution = self.execution
        with execution.storing():
            execution.branch.requests.open_doubts([doubt], execution.requests)
            execution.run.set_status(Status.WAITING)

    def release(self) -> None:
        """Let the held calls look for their answer."""
        held = self._held
        self._held = []
        for future in held:
            if future.set_running_or_notify_cancel():
                future.set_result(None)


class _NodeScope(CallScope):
    """The CallScope of one run of a framework's node."""

    def __init__(self, calls: FrameworkCalls, source: CallerFactory, node_call: NodeCall) -> None:
        super().__init__(calls.execution.codec, self._caller_now)
        self.stops = None if calls.is_loading else calls.execution.context.call_stops
        self._calls = calls
        self._execution = calls.execution
        self._source = source
        self._node_call = node_call
        self.caller: Caller | None = None
        self.retries = 0
        self.wait_for_step: Callable[[], Future[None]] | None = None

    def _caller_now(self) -> Caller:
        """A node that runs a nested graph lasts for several steps."""
        execution = self._execution
        with execution.context.gate.lock:
            node_call = self._node_call
            position = execution.branch.position
            site = CallSite(node_call.executor, 0, position, EarlierCalls(), node_call.fan_out, retry=self.retries)
            if execution.is_scripted:
                site = site._replace(script=execution.context.script_began)
            if self.caller is None:
                self.caller = self._source.caller(self.codec, site)
                self.caller.stand_in = self._calls.past.stand_in
            elif self.caller.site.retry != self.retries:
                self._warn_of_reuse(self.caller)
                self._calls.forget_attempt(self.caller)
            self.caller.site = site
            return self.caller

    def _waits_before(self, call: PreparedCall, *, is_blocking: bool) -> Generator[Future[Any], None, None]:
        if isinstance(call, ReplayedCall) or (call.description.is_provisional and self._calls.past.is_catching_up):
            call.has_stopped = True  # no breakpoint is for the past
        if self.wait_for_step and call.outer is None and not _blocks_a_loop(is_blocking):
            yield self.wait_for_step()
            self._caller_now()
        yield from super()._waits_before(call, is_blocking=is_blocking)

    def _warn_of_reuse(self, failed: Caller) -> None:
        for use in failed.uses:
            if use.role == "tool" and use.how == "made":
                self._execution.warn(
                    f"When {self._node_call.executor} is retried, an equal call of the tool {use.name!r} gets the "
                    "result that it had. To have the tool run again, raise the error within it."
                )

    def _prepare(self, call: PreparedCall, *, is_blocking: bool) -> Future[None] | None:
        execution = self._execution
        with execution.context.gate.lock:
            if execution.is_abandoned:  # a thread cannot be stopped, but it must make no more calls
                return self._end_with_run(is_blocking=is_blocking)
            if self._calls.is_holding and call.description.role == "tool" and not _blocks_a_loop(is_blocking):
                return self._calls.hold()
            return super()._prepare(call, is_blocking=is_blocking)

    def _end_with_run(self, *, is_blocking: bool) -> Future[None]:
        """A script stays where it is. An async node must end first, and its script is held after that."""
        execution = self._execution
        if execution.is_scripted and not (_blocks_a_loop(is_blocking) and execution.is_awaiting(self._node_call)):
            return execution.wait_for_next_step()
        return super()._end_with_run(is_blocking=is_blocking)

    def _put_to_person(self, call: PreparedCall, doubt: CallInDoubt, *, is_blocking: bool) -> Future[None]:
        if self._calls.is_loading:
            error = StepscopeError(f"{doubt.data['doubt']} To decide about it, go back one step further.")
            self.end_with(error)
            raise error
        if self._has_other_tools_running(call) and not _blocks_a_loop(is_blocking):
            return pause()  # whoever closes a waiting run would cut them off
        self._calls.ask(doubt)
        if is_blocking and self._execution.context.thread == threading.get_ident():
            raise self._cannot_wait(doubt)
        return self._calls.hold()

    def _has_other_tools_running(self, call: PreparedCall) -> bool:
        outer = (each for each in call.with_outer_calls() if isinstance(each, LiveToolCall))
        own = {each.attempt.key for each in outer if each.attempt is not None}
        return bool(self._execution.branch.journal.in_progress - own)

    def _cannot_wait(self, doubt: CallInDoubt) -> BaseException:
        error = StepscopeError(
            f"{doubt.data['doubt']} An async node calls it without await, so it cannot wait for your answer. "
            "Answer the request, and resume the run."
        )
        self._execution.stopped_by(error)
        self._execution.abandon()
        return asyncio.CancelledError()


def note_retry() -> None:
    """The node whose code ran in this context has failed, and its framework may run it again."""
    if isinstance(scope := active_scope.get(), _NodeScope):
        scope.retries += 1


def _blocks_a_loop(is_blocking: bool) -> bool:
    """Whether a wait here would stop the tasks that it waits for."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return is_blocking
