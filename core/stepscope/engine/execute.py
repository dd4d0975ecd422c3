"""The second third of a superstep: handlers run, with their retries and time-outs."""

import asyncio
import inspect
import time
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from msgspec import Struct

from stepscope.engine import undeclared
from stepscope.engine.context import CallContext
from stepscope.engine.executor_set import Cast
from stepscope.engine.plan import Plan, Position
from stepscope.engine.state import SharedView
from stepscope.errors import StepscopeError, StoreError, ValueRefused
from stepscope.graph.executors import Executor, FunctionExecutor, declares_attributes
from stepscope.graph.handlers import Handler
from stepscope.history.records import CallRecord, HandlerCall, Message
from stepscope.runtime.calls.caller import Caller, Calls, Earlier, Seat
from stepscope.runtime.calls.doubts import Doubt, InDoubt
from stepscope.runtime.events import Event
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.notes import Notebook, current_notebook
from stepscope.values.changes import Change
from stepscope.values.parts import type_name

_THREAD_POLL_SECONDS = 0.01


class Outcome(Struct):
    record: CallRecord
    unsaved: list[Change]
    """Writes to shared keys that are not checkpointed."""


class Execution(Struct, eq=False):
    """Runs the calls of a plan that are not among `outcomes` yet, and adds theirs.

    What is made in every step is a Struct, which takes no Python code to construct, and is in no cycle.
    """

    cast: Cast
    plan: Plan
    outcomes: dict[int, Outcome]
    emit: Callable[[Event], None]
    _save: Callable[[CallRecord], None]
    calls: Calls
    doubts: list[Doubt] = []
    """If there are any, the step cannot end until a person has decided."""
    contexts: dict[str, CallContext] = {}
    """Of the handlers that are running."""
    began: int = 0
    abandoned: bool = False
    unstored: CallRecord | None = None
    """The call that finished last, which is stored with the checkpoint instead of on its own."""
    _left: int = 0

    async def run(self) -> list[StepFailed]:
        """The failures, in graph order. One executor's failure does not stop the others."""
        self.began = time.perf_counter_ns()
        cast = self.cast
        turns = []
        left = -len(self.outcomes)
        for path, indexes in self.plan.turns.items():
            if path in cast.program.executors:
                turns.append(Turn(path, cast.program.executors[path], self, cast, self.plan.position))
                left += len(indexes)
        self._left = left
        if len(turns) == 1:
            failure = await turns[0].run()
            self.check_wanted()
            return [] if failure is None else [failure]
        begun = []
        tasks = []
        try:
            for turn in turns:
                begun.append(each := self.cast.launcher.launch(turn.run()))
                if isinstance(each, asyncio.Task):
                    tasks.append(each)
                    self.check_wanted()
            if tasks:
                await asyncio.gather(*tasks)
        except BaseException:
            self.abandon()
            for task in tasks:
                task.cancel()
            if tasks:
                await asyncio.wait(tasks)
            raise
        self.check_wanted()
        failures = (each.result() if isinstance(each, asyncio.Task) else each for each in begun)
        return [failure for failure in failures if failure is not None]

    def abandon(self) -> None:
        """From now on nothing that a handler does counts, even if it ignores being cancelled."""
        self.abandoned = True
        for context in self.contexts.values():
            context.close()

    def check_wanted(self) -> None:
        if self.abandoned:
            raise asyncio.CancelledError

    def finish(self, outcome: Outcome) -> None:
        self.outcomes[outcome.record.call.delivery] = outcome
        self._left -= 1
        if self._left:
            self._save(outcome.record)
        else:
            self.unstored = outcome.record


class Turn(Struct, eq=False):
    """One executor's part in a step: its messages, one at a time."""

    path: str
    _node: Executor
    _execution: Execution
    _cast: Cast
    _position: Position
    _earlier: list[Outcome] = []
    _view: SharedView | None = None
    _uses: Earlier | None = None
    _delivery: int = 0
    _tallied: int = 0

    def _shared(self) -> SharedView:
        if self._view is None:
            self._view = self._cast.shared_view(self.path, self._position.document["shared"])
            for outcome in self._earlier:
                self._view.replay(outcome.record.shared, outcome.unsaved)
        return self._view

    def _caller(self) -> Caller:
        uses = self._uses = self._uses or Earlier()
        for outcome in self._earlier[self._tallied :]:
            uses.add(outcome.record.call.effects)
        self._tallied = len(self._earlier)
        seat = Seat(self.path, self._delivery, self._position, uses)
        return self._execution.calls.caller(self._cast.program.codec, seat)

    async def run(self) -> StepFailed | None:
        execution = self._execution
        for index in execution.plan.turns[self.path]:
            if index not in execution.outcomes:
                message = execution.plan.inbox[index].message
                notebook = Notebook(self.path)
                token = current_notebook.set(notebook)
                try:
                    outcome = await self._call(index, message, notebook)
                except (KeyboardInterrupt, GeneratorExit):
                    raise
                except InDoubt as halt:
                    execution.doubts += halt.doubts
                    return None
                except BaseException as error:
                    if self._is_stopped(error):
                        raise asyncio.CancelledError from None
                    return StepFailed(failure_of(self.path, error, message.value, notebook.notes()), error)
                finally:
                    current_notebook.reset(token)
                execution.finish(outcome)
            self._earlier.append(execution.outcomes[index])
        return None

    async def _call(self, index: int, message: Message, notebook: Notebook) -> Outcome:
        watch = undeclared.watch(self._cast, self.path)
        is_retried = self._node._stepscope.retry is not None
        began = time.perf_counter_ns()
        self._delivery = index
        try:
            handler, context = await (self._with_retries if is_retried else self._attempt)(message, notebook)
        except InDoubt:
            await self._cast.restore_attributes(self.path, self._position.step, self._position.document["shared"])
            raise
        changes = context.take_writes()
        shared, unsaved = (
            (self._view.take_writes(), self._view.take_unsaved_writes()) if self._view is not None else ([], [])
        )
        if changes:
            self._cast.write(self.path, changes)
            changes = [Change(each.op, ("state", self.path, *each.path), each.value, each.span) for each in changes]
        if watch is not None:
            watch.report(notebook, made_calls=bool(context.caller and context.caller.uses))
        call = HandlerCall(
            self.path,
            "" if isinstance(self._node, FunctionExecutor) else handler.name,
            index,
            (began - self._execution.began) // 1000 if index else 0,
            (time.perf_counter_ns() - began) // 1000,
            changes,
            context.outputs,
            notebook.notes(),
            context.caller.all_uses() if context.caller else [],
        )
        taken = self._execution.plan.answers
        answers = [answer.request for answer in taken] if taken else []
        return Outcome(CallRecord(call, context.sends, shared, answers), unsaved)

    async def _with_retries(self, message: Message, notebook: Notebook) -> tuple[Handler, CallContext]:
        retry = self._node._stepscope.retry
        assert retry is not None
        attempt = 1
        delay = retry.delay
        while True:
            try:
                return await self._attempt(message, notebook)
            except Exception as error:
                self._view = None
                if (
                    attempt >= retry.attempts
                    or isinstance(error, (ValueRefused, StoreError))
                    or not isinstance(error, retry.on)
                ):
                    raise
                self._execution.check_wanted()
                delay = min(delay, retry.max_delay)
                cause = failure_of("", error)
                notebook.add("retry", f"Attempt {attempt} of {retry.attempts} failed: {cause}. Next in {delay:g} s.")
                await asyncio.sleep(delay)
                if not await self._thread_has_ended():
                    error.add_note(
                        "It was not tried again, because its thread is still running and may change the executor."
                    )
                    raise
            await self._cast.restore_attributes(self.path, self._position.step, self._position.document["shared"])
            attempt = attempt + 1
            delay = delay * retry.backoff

    async def _thread_has_ended(self) -> bool:
        """A timed-out thread has lost its context, but an object's attributes are still within its reach."""
        deadline = time.monotonic() + (self._node._stepscope.timeout or 0)
        while self._node_has_attributes_at_stake():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_THREAD_POLL_SECONDS)
        return True

    def _node_has_attributes_at_stake(self) -> bool:
        return declares_attributes(self._node) and self.path in self._cast.threads.busy()

    async def _attempt(self, message: Message, notebook: Notebook) -> tuple[Handler, CallContext]:
        program = self._cast.program
        value = program.codec.decode(message.value)
        handler = program.handler_for(self.path, value)
        if handler is None:
            raise StepscopeError(f"No handler takes this {type_name(message.value)}.")
        execution = self._execution
        step = self._position.step + 1
        context = execution.contexts[self.path] = CallContext(
            self.path, step, program.codec, self._cast.own_state, self._shared
        )
        context.begin_handling(handler, message.request, notebook, execution.emit, self._caller)
        try:
            seconds = self._node._stepscope.timeout
            handling = (
                handler.function(value, context) if handler.is_async else self._in_thread(handler, value, context)
            )
            # A plain decorator may have answered for the handler.
            if type(handling) is not CoroutineType and not inspect.isawaitable(handling):
                handling = asyncio.sleep(0, handling)
            try:
                returned = await (handling if seconds is None else _within(seconds, handling))
            except BaseException as error:
                self._heed(context.caller, error)
                raise
            execution.check_wanted()
            if context.caller is not None:
                self._heed(context.caller)
                context.caller.check_awaited()
            if returned is not None:
                notebook.add("log", "The handler's return value is ignored: use ctx.send or ctx.output.", "WARNING")
            context.end_handling()
            if self.path in self._cast.with_attributes:
                await self._cast.capture(context)
                execution.check_wanted()
        finally:
            context.close()
            del execution.contexts[self.path]
        return handler, context

    def _heed(self, caller: Caller | None, error: BaseException | None = None) -> None:
        """A call in doubt, or one that could not be recorded, ends the attempt even if the handler caught it."""
        if caller and caller.halt and not self._is_stopped(error):
            raise caller.halt

    def _is_stopped(self, error: BaseException | None) -> bool:
        """`cancelling` alone does not tell, as a TaskGroup of Python 3.11 that failed leaves it set."""
        task = asyncio.current_task()
        is_cancelled = isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0
        return self._execution.abandoned or is_cancelled

    async def _in_thread(self, handler: Handler, value: Any, context: CallContext) -> Any:
        result = await self._cast.threads.call(self.path, handler.function, value, context)
        return await result if inspect.isawaitable(result) else result


async def _within(seconds: float, handling: Any) -> Any:
    try:
        async with asyncio.timeout(seconds) as deadline:
            result = await handling
    except TimeoutError as error:
        if not deadline.expired():
            raise
        # The cancellation's traceback shows where the handler was waiting.
        waiting_at = error.__cause__.__traceback__ if error.__cause__ else None
        raise TimeoutError(f"timed out after {seconds:g} s").with_traceback(waiting_at) from None
    if deadline.expired():
        raise TimeoutError(f"timed out after {seconds:g} s")
    return result
