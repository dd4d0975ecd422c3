"""Calls an executor's handlers, with their retries and time-outs. Each attempt runs in an asyncio task of its own."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import Any

from msgspec import Struct

from stepscope.engine import undeclared
from stepscope.engine.context import CallContext
from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.plan import StepPlan
from stepscope.engine.shared_state import SharedView
from stepscope.errors import StepscopeError, StoreError, ValueRefused
from stepscope.graph.executors import Executor, FunctionExecutor, Retry, declares_attributes
from stepscope.graph.handlers import Handler
from stepscope.history.records import CallRecord, HandlerCall, Message
from stepscope.runtime.calls.caller import Caller, CallerFactory
from stepscope.runtime.calls.in_doubt import CallInDoubt, InDoubt
from stepscope.runtime.calls.request import CallSite, EarlierCalls
from stepscope.runtime.calls.scope import CallScope
from stepscope.runtime.calls.stops import expiring_after, running_nanoseconds
from stepscope.runtime.events import Event
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.notes import NoteCollector, current_collector
from stepscope.values.changes import Change
from stepscope.values.parts import type_name

_THREAD_POLL_SECONDS = 0.01


class CallResult(Struct):
    """What a handler did with one message."""

    record: CallRecord
    unsaved: list[Change]
    """Writes to shared keys that are not checkpointed."""


class StepState(Struct, eq=False):
    """What the handler calls of one step share, and the results that they have come to.

    What is made in every step is a Struct, which takes no Python code to construct.
    """

    executor_set: ExecutorSet
    plan: StepPlan
    results: dict[int, CallResult]
    """By place in the plan's inbox. Calls that are here from the start are not made again."""
    emit: Callable[[Event], None]
    save: Callable[[CallRecord], None]
    calls: CallerFactory
    doubts: list[CallInDoubt] = []
    """If there are any, the step cannot end until a person has decided."""
    contexts: dict[str, CallContext] = {}
    """Of the handlers that are running."""
    tasks: dict[str, "asyncio.Task[BaseException | None]"] = {}
    """Each executor's latest attempt."""
    began: int = 0
    is_abandoned: bool = False
    unstored: CallRecord | None = None
    """The call that finished last, which is stored with the checkpoint instead of on its own."""
    _calls_left: int = 0

    def begin(self, calls: int) -> None:
        self.began = running_nanoseconds()
        self._calls_left = calls - len(self.results)

    @property
    def awaits_commit(self) -> bool:
        """Whether all its calls have ended well. The step's own task learns of that a turn of the loop later."""
        return self.unstored is not None

    def abandon(self) -> None:
        """From now on nothing that a handler does counts, even if it ignores being cancelled."""
        self.is_abandoned = True
        for context in self.contexts.values():
            context.close()

    def check_not_abandoned(self) -> None:
        if self.is_abandoned:
            raise asyncio.CancelledError

    def finish(self, result: CallResult) -> None:
        self.results[result.record.call.delivery] = result
        self._calls_left -= 1
        if self._calls_left:
            self.save(result.record)
        else:
            self.unstored = result.record


class _Handling(Struct, eq=False):
    """The handling of one message by an executor, over all attempts."""

    index: int
    message: Message
    collector: NoteCollector
    watch: undeclared.AttributeWatch | None
    began: int = -1
    """When its first attempt began to run, which may be long after that task was made."""


class ExecutorCalls(Struct, eq=False):
    """One executor's part in a step: its messages, one at a time."""

    path: str
    _node: Executor
    _step: StepState
    _earlier: list[CallResult] = []
    _view: SharedView | None = None
    _earlier_calls: EarlierCalls | None = None
    _index: int = 0
    _retry_number: int = 0
    _counted: int = 0

    async def run(self) -> StepFailed | None:
        """It stops at the first message that fails or is in doubt."""
        step = self._step
        for index in step.plan.receivers[self.path]:
            if index not in step.results:
                self._index = index
                self._retry_number = 0
                message = step.plan.inbox[index].message
                collector = NoteCollector(self.path)
                watch = undeclared.watch(step.executor_set, self.path)
                token = current_collector.set(collector)
                try:
                    error = await self._handle(_Handling(index, message, collector, watch))
                finally:
                    current_collector.reset(token)
                    collector.end()
                if isinstance(error, InDoubt):
                    step.doubts += error.doubts
                    return None
                if error is not None:
                    failure = failure_of(self.path, error, message.value, collector.notes())
                    return step.executor_set.for_storing(StepFailed(failure, error))
            self._earlier.append(step.results[index])
        return None

    async def _handle(self, handling: _Handling) -> BaseException | None:
        """Returns the error of the last attempt."""
        error = await self._start_attempt(handling)
        if error is not None and self._node._stepscope.retry is not None:
            error = await self._retry(handling, self._node._stepscope.retry, error)
        if isinstance(error, InDoubt):
            return await self._restore_attributes() or error
        return error

    async def _retry(self, handling: _Handling, retry: Retry, error: BaseException | None) -> BaseException | None:
        delay = retry.delay
        for attempt in range(1, retry.attempts):
            if not isinstance(error, Exception) or not isinstance(error, retry.on):
                break
            if isinstance(error, (ValueRefused, StoreError)):
                break
            delay = min(delay, retry.max_delay)
            wait = max(delay, min(_asked_delay(error), retry.max_delay))
            note = f"Attempt {attempt} of {retry.attempts} failed: {failure_of('', error)}. Next in {wait:g} s."
            handling.collector.add("retry", note)
            await asyncio.sleep(wait)
            if not await self._thread_has_ended():
                error.add_note(
                    "It was not tried again, because its thread is still running and may change the executor."
                )
                break
            if hook_error := await self._restore_attributes():
                return hook_error
            self._view = None
            self._retry_number = attempt
            error = await self._start_attempt(handling)
            delay *= retry.backoff
        return error

    async def _restore_attributes(self) -> BaseException | None:
        """Undo what a failed attempt did to the executor. Returns what its restore hook raised."""
        position = self._step.plan.position
        try:
            await self._step.executor_set.restore_attributes(self.path, position.step, position.document["shared"])
        except (Exception, SystemExit) as error:
            return error
        return None

    async def _thread_has_ended(self) -> bool:
        """A timed-out thread has lost its context, but an object's attributes are still within its reach."""
        deadline = time.monotonic() + (self._node._stepscope.timeout or 0)
        while declares_attributes(self._node) and self.path in self._step.executor_set.threads.busy():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_THREAD_POLL_SECONDS)
        return True

    def _start_attempt(self, handling: _Handling) -> "asyncio.Task[BaseException | None]":
        task = asyncio.create_task(self._attempt(handling))
        self._step.tasks[self.path] = task
        return task

    async def _attempt(self, handling: _Handling) -> BaseException | None:
        """The body of a handler's task. Its error is returned, since a task's SystemExit would end the event loop."""
        if handling.began < 0:
            handling.began = running_nanoseconds()
        try:
            handler, context = await self._call_handler(handling)
            result = self._result_of(handling, handler, context)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if self._is_stopped(error):
                raise asyncio.CancelledError from None
            return error
        # Still in this task, so that the call is saved before a sibling can block the loop or crash the process.
        self._step.finish(result)
        return None

    async def _call_handler(self, handling: _Handling) -> tuple[Handler, CallContext]:
        step = self._step
        executor_set = step.executor_set
        codec = executor_set.program.codec
        message = handling.message
        value = codec.decode(message.value)
        handler = executor_set.program.handler_for(self.path, value)
        if handler is None:
            raise StepscopeError(f"No handler takes this {type_name(message.value)}.")
        context = CallContext(self.path, step.plan.position.step + 1, codec, executor_set.own_state, self._shared)
        context.begin_handling(handler, message.request, handling.collector, step.emit, self._caller)
        step.contexts[self.path] = context
        try:
            try:
                if step.calls.intercepts:
                    with CallScope(codec, context.require_caller):
                        returned = await self._start(handler, value, context)
                else:
                    returned = await self._start(handler, value, context)
            except BaseException as error:
                self._raise_fatal_error(context.caller, error)
                raise
            step.check_not_abandoned()
            if context.caller is not None:
                self._raise_fatal_error(context.caller)
                context.caller.check_awaited()
            if returned is not None:
                warning = "The handler's return value is ignored: use ctx.send or ctx.output."
                handling.collector.add("log", warning, "WARNING")
            context.end_handling()
            if self.path in executor_set.with_attributes:
                await executor_set.capture(context)
                step.check_not_abandoned()
        finally:
            context.close()
            del step.contexts[self.path]
        return handler, context

    def _start(self, handler: Handler, value: Any, context: CallContext) -> Awaitable[Any]:
        awaitable = handler.function(value, context) if handler.is_async else self._in_thread(handler, value, context)
        # A plain decorator may have answered for the handler.
        if type(awaitable) is not CoroutineType and not inspect.isawaitable(awaitable):
            awaitable = asyncio.sleep(0, awaitable)
        seconds = self._node._stepscope.timeout
        return awaitable if seconds is None else _within(seconds, awaitable)

    async def _in_thread(self, handler: Handler, value: Any, context: CallContext) -> Any:
        result = await self._step.executor_set.threads.call(self.path, handler.function, value, context)
        return await result if inspect.isawaitable(result) else result

    def _result_of(self, handling: _Handling, handler: Handler, context: CallContext) -> CallResult:
        changes = context.take_writes()
        shared: list[Change] = []
        unsaved: list[Change] = []
        if self._view is not None:
            shared = self._view.take_writes()
            unsaved = self._view.take_unsaved_writes()
        if changes:
            self._step.executor_set.write(self.path, changes)
            changes = [Change(each.op, ("state", self.path, *each.path), each.value, each.span) for each in changes]
        if handling.watch is not None:
            uses = context.caller.uses if context.caller else []
            handling.watch.report(handling.collector, made_calls=any(not use.role for use in uses))
        call = HandlerCall(
            self.path,
            "" if isinstance(self._node, FunctionExecutor) else handler.name,
            handling.index,
            (handling.began - self._step.began) // 1000 if handling.index else 0,
            (running_nanoseconds() - handling.began) // 1000,
            changes,
            context.outputs,
            handling.collector.notes(),
            context.caller.all_uses() if context.caller else [],
        )
        answers = [answer.request for answer in self._step.plan.answers]
        return CallResult(CallRecord(call, context.sends, shared, answers), unsaved)

    def _shared(self) -> SharedView:
        if self._view is None:
            self._view = self._step.executor_set.shared_view(self.path, self._step.plan.position.document["shared"])
            for result in self._earlier:
                self._view.replay(result.record.shared, result.unsaved)
        return self._view

    def _caller(self) -> Caller:
        if self._earlier_calls is None:
            self._earlier_calls = EarlierCalls()
        for result in self._earlier[self._counted :]:
            self._earlier_calls.add(result.record.call.effects)
        self._counted = len(self._earlier)
        site = CallSite(self.path, self._index, self._step.plan.position, self._earlier_calls, retry=self._retry_number)
        return self._step.calls.caller(self._step.executor_set.program.codec, site)

    def _raise_fatal_error(self, caller: Caller | None, error: BaseException | None = None) -> None:
        """A call in doubt, or one that could not be recorded, ends the attempt even if the handler caught it."""
        if caller and caller.fatal_error and not self._is_stopped(error):
            raise caller.fatal_error

    def _is_stopped(self, error: BaseException | None) -> bool:
        """`cancelling` alone does not tell, as a TaskGroup of Python 3.11 that failed leaves it set."""
        task = asyncio.current_task()
        is_cancelled = isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0
        return self._step.is_abandoned or is_cancelled


def _asked_delay(error: Exception) -> float:
    """The seconds that a server asked to wait, which a built-in gives as its error's `retry_after`."""
    if isinstance(error, StepscopeError):
        return float(getattr(error, "retry_after", 0))
    return 0


async def _within(seconds: float, awaitable: Any) -> Any:
    try:
        async with asyncio.timeout(None) as deadline:
            with expiring_after(seconds, deadline):
                result = await awaitable
    except TimeoutError as error:
        if not deadline.expired():
            raise
        # The cancellation's traceback shows where the handler was waiting.
        waiting_at = error.__cause__.__traceback__ if error.__cause__ else None
        raise TimeoutError(f"timed out after {seconds:g} s").with_traceback(waiting_at) from None
    if deadline.expired():
        raise TimeoutError(f"timed out after {seconds:g} s")
    return result
