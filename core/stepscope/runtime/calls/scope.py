"""How a hook, deep within a library, reaches the journal of the handler that it runs for."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Self

from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.graph.code_owners import is_users_file
from stepscope.runtime.calls.caller import Caller, PreparedCall, enclosing_call, enclosing_effect
from stepscope.runtime.calls.in_doubt import CallInDoubt
from stepscope.runtime.calls.intercepted import CallDescription, InterceptedCall, SourceLine, running_call
from stepscope.runtime.calls.stops import CallStops, Reuse, active_stops
from stepscope.runtime.calls.strands import Strand
from stepscope.values.codec import Codec
from stepscope.values.tree import storable_text

POLL_SECONDS = 0.05

active_scope: ContextVar["CallScope | None"] = ContextVar("active_scope", default=None)
agents_line: ContextVar[SourceLine | None] = ContextVar("agents_line", default=None)
"""Where the user's code made the agent that began last in this context."""


def current_scope() -> "CallScope | None":
    """The scope that records the calls made here. With None, a hook leaves its call alone."""
    scope = active_scope.get()
    if scope is None or not scope.is_open:
        return None
    enclosing = enclosing_call.get()
    if enclosing is not None and enclosing.request.is_own_model_call:  # which is on record already
        return None
    return scope


class CallScope:
    """One attempt of a handler, or one run of a node, whose model and tool calls are recorded.

    It is a context manager for the handler's code. Calls that begin after it has ended are left alone.
    """

    def __init__(self, codec: Codec, get_caller: Callable[[], Caller]) -> None:
        self.codec = codec
        self.is_open = False
        self.open_streams: set[Callable[[BaseException | None], None]] = set()
        """For each stream that is not read to its end, what to call with the handler's error when that has ended."""
        self.stops = active_stops.get()
        self.strand = Strand()
        self._get_caller = get_caller

    def __enter__(self) -> Self:
        self.is_open = True
        self._token = active_scope.set(self)
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        self.is_open = False
        active_scope.reset(self._token)
        for leave in self.open_streams.copy():
            leave(error)

    def end_with(self, error: StepscopeError) -> None:
        """Have the handler fail with this error, whatever a library makes of it."""
        caller = self._get_caller()
        caller.fatal_error = caller.fatal_error or error

    def begin(self, description: CallDescription) -> InterceptedCall:
        """Decide whether a call is reused or made. This may block, so async code uses `begin_async`."""
        call = self._intercept(description)
        with call.preparing():
            for wait in self._waits_before(call, is_blocking=True):
                wait.result()
        return call

    async def begin_async(self, description: CallDescription) -> InterceptedCall:
        call = self._intercept(description)
        with call.preparing():
            for wait in self._waits_before(call, is_blocking=False):
                await asyncio.wrap_future(wait)
        return call

    def _intercept(self, description: CallDescription) -> PreparedCall:
        if description.source is None:
            description.source = users_line()
        if description.role == "model":
            description.strand = self.strand.current().name
        has_stopped = False
        outer = running_call.get()
        while description.role == "model" and outer is not None and outer.description.is_provisional:
            has_stopped |= outer.has_stopped and not outer.is_forgotten
            outer.forget()
            outer = outer.outer
        call = self._get_caller().intercept(description)
        call.has_stopped = has_stopped
        return call

    def _waits_before(self, call: PreparedCall, *, is_blocking: bool) -> Generator[Future[Any], None, None]:
        if self.stops is not None and self.stops.breakpoints and not call.has_stopped:
            yield from self._stop_at_breakpoint(self.stops, call, is_blocking=is_blocking)
        while (wait := self._prepare(call, is_blocking=is_blocking)) is not None:
            yield wait

    def _stop_at_breakpoint(
        self, stops: CallStops, call: PreparedCall, *, is_blocking: bool
    ) -> Generator[Future[Any], None, None]:
        description = call.description
        file, line = description.source or SourceLine()
        record = call.request.record_at(self._get_caller().site)
        stopped = stops.match(replace(record, api=description.api, file=file, line=line))
        if stopped is None:
            return
        call.has_stopped = True
        reuse: Reuse = "perhaps" if description.is_provisional else "no"
        if call.would_be_reused():
            reuse = "yes"
        may_go_on = stops.stop(replace(stopped, reuse=reuse, within=enclosing_effect()), is_blocking=is_blocking)
        yield may_go_on
        if not may_go_on.result():
            yield self._end_with_run(is_blocking=is_blocking)

    def _end_with_run(self, *, is_blocking: bool) -> Future[None]:
        """The run was cancelled while a call waited. A client would retry after an ordinary exception."""
        raise asyncio.CancelledError

    def _prepare(self, call: PreparedCall, *, is_blocking: bool) -> Future[None] | None:
        """What to wait for before trying again, or None if the call is ready."""
        decision = call.prepare()
        if isinstance(decision, CallInDoubt):
            return self._put_to_person(call, decision, is_blocking=is_blocking)
        return None if decision else pause()

    def _put_to_person(self, call: PreparedCall, doubt: CallInDoubt, *, is_blocking: bool) -> Future[None]:
        """Our own engine ends the handler, and runs it again after the answer."""
        raise self._get_caller().end_in_doubt(doubt)


def pause() -> Future[None]:
    """A short wait, which suits threads and tasks alike."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    timer = threading.Timer(POLL_SECONDS, future.set_result, [None])
    timer.daemon = True
    timer.start()
    return future


def users_line() -> SourceLine:
    """The innermost line of the user's code that is running. A library's own task has only its agent's, if that."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") != "asyncio.events":
        if is_users_file(frame.f_code.co_filename):
            return SourceLine(storable_text(frame.f_code.co_filename), frame.f_lineno)
        frame = frame.f_back
    return agents_line.get() or SourceLine()
