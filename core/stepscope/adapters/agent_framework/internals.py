"""Every private name of Agent Framework that Stepscope uses, and every patch.

The patches only observe, and do nothing unless the observer knows the workflow.
"""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Protocol

from agent_framework import (
    Executor,
    FanInEdgeGroup,
    InProcRunnerContext,
    Workflow,
    WorkflowCheckpoint,
    WorkflowContext,
    WorkflowExecutor,
    normalize_tools,
)
from agent_framework._workflows._checkpoint_encoding import decode_checkpoint_value, encode_checkpoint_value
from agent_framework._workflows._edge import Edge
from agent_framework._workflows._runner import RunnerImpl
from agent_framework._workflows._runner_context import MessageType, WorkflowMessage
from agent_framework._workflows._state import State

from stepscope.adapters.agent_framework.checkpoint_format import EDGE_STATE, EXECUTOR_STATE, is_run_argument
from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.graph.object_fingerprints import fields_of
from stepscope.runtime.lines.variables.inspecting import show_parts

__all__ = ["WorkflowMessage", "decode_checkpoint_value", "encode_checkpoint_value"]

AGENT_FRAMEWORK.require(RunnerImpl, "_run_iteration", "create_checkpoint_if_enabled")
AGENT_FRAMEWORK.require(RunnerImpl, "restore_checkpoint", "restore_from_checkpoint")
AGENT_FRAMEWORK.require(Workflow, "_run_workflow_with_tracing", "_send_responses_internal", "_finalize_events")
AGENT_FRAMEWORK.require(Executor, "execute", "_find_handler", "_create_context_for_handler", "_get_execution_lock")
AGENT_FRAMEWORK.require(WorkflowExecutor, "_process_workflow_result")
AGENT_FRAMEWORK.require(InProcRunnerContext, "send_message", "add_event", "next_event", "create_checkpoint")
AGENT_FRAMEWORK.require(Edge, "should_route")


def new_message(data: Any, source: str, target: str | None, request: Any) -> Any:
    kind = MessageType.STANDARD if request is None else MessageType.RESPONSE
    return WorkflowMessage(data, source, target, kind, original_request_info_event=request)


def code_of(executor: Any) -> Any:
    """The user's function, or else the executor itself."""
    return fields_of(executor).get("_original_func", executor)


def handoff_targets_of(executor: Any) -> set[str] | None:
    """The ids of those to whom it may give the turn. None unless it is an agent of a handoff."""
    fields = fields_of(executor)
    targets = fields.get("_handoff_targets")
    if type(targets) is not set:
        return None
    answerer = fields.get("_user_response_target_id")
    return {*targets, answerer} if answerer else targets


def handlers_of(executor: Any) -> dict[str, Any]:
    """The user's functions, by name."""
    if hasattr(executor, "_original_func"):
        return {executor._original_func.__name__: executor._original_func}
    AGENT_FRAMEWORK.require(executor, "_handlers")
    functions = (*executor._handlers.values(), *getattr(executor, "_response_handlers", {}).values())
    return {function.__name__: function for function in functions}


def handler_name(executor: Any, message: Any) -> str:
    with contextlib.suppress(RuntimeError):  # running it says that no handler fits
        handler = getattr(executor, "_original_func", None) or executor._find_handler(message)
        return str(getattr(handler, "func", handler).__name__)
    return ""


def request_types(executor: Any) -> list[Any]:
    return [each for pair in response_types(executor) for each in pair]


def response_types(executor: Any) -> list[tuple[Any, Any]]:
    """For each of its response handlers, the type of the request and that of the answer."""
    return list(getattr(executor, "_response_handlers", ()))


def set_response_type(request: Any, response_type: type) -> None:
    AGENT_FRAMEWORK.require(request, "_response_type")
    request._response_type = response_type


def condition_of(edge: Any) -> Any:
    return edge._condition


def _key_of(group: Any) -> str:
    """The name of a group of edges in the framework's checkpoints, and so in ours."""
    edges = sorted([edge.source_id, edge.target_id] for edge in group.edges)
    return f"{type(group).__name__}:{json.dumps(edges, separators=(',', ':'))}"


def _buffer_of(edge_runner: Any) -> dict[str, list[Any]]:
    """The messages that a fan-in holds, by source."""
    if not isinstance(edge_runner._edge_group, FanInEdgeGroup):
        return {}
    AGENT_FRAMEWORK.require(edge_runner, "_buffer")
    buffer: dict[str, list[Any]] = edge_runner._buffer
    return buffer


def _values_in(state: Any) -> dict[str, Any]:
    items = state._committed | state._pending
    return {key: item for key, item in items.items() if state.has(key) and key not in (EXECUTOR_STATE, EDGE_STATE)}


def _shown_state(state: Any) -> dict[str, Any]:
    return {key: item for key, item in _values_in(state).items() if not is_run_argument(key)}


def _shown_context(context: Any) -> dict[str, Any]:
    """What `ctx` shows among a handler's variables, under the names that Stepscope has for them on every engine."""
    fields = fields_of(context)
    names = {"shared": "_state", "sent": "_sent_messages", "outputs": "_yielded_outputs"}
    return {name: fields[field] for name, field in names.items() if field in fields}


class WorkflowHandle:
    """The running parts of one workflow."""

    def __init__(self, workflow: Any) -> None:
        AGENT_FRAMEWORK.require(workflow, "_runner", "_active_run")
        AGENT_FRAMEWORK.require(workflow._runner, "_edge_runners", "_iteration", "_previous_checkpoint_id")
        AGENT_FRAMEWORK.require(workflow._runner.context, "_messages", "_pending_request_info_events")
        AGENT_FRAMEWORK.require(workflow._runner.state, "_committed", "_pending")
        self.workflow = workflow
        self._runner = workflow._runner
        self.context = workflow._runner.context

    @property
    def messages(self) -> list[Any]:
        return [message for some in self.context._messages.values() for message in some]

    @property
    def requests(self) -> dict[str, Any]:
        return dict(self.context._pending_request_info_events)

    @property
    def values(self) -> dict[str, Any]:
        """The shared state, with the writes of a step that a script has left."""
        return _values_in(self._runner.state)

    @property
    def iteration(self) -> int:
        return int(self._runner._iteration)

    @property
    def last_saved(self) -> str | None:
        """The id of the last checkpoint in the user's own store."""
        saved: str | None = self._runner._previous_checkpoint_id
        return saved

    def give_tools(self, tools: Any) -> None:
        """As `run` does with its keyword, which older versions lack."""
        if tools is not None:
            self.context.set_runtime_tools(normalize_tools(tools))

    def edges(self) -> list[tuple[str, Any, dict[str, list[Any]]]]:
        """Each group of edges, with its key in a checkpoint and, if it is a fan-in, the messages that it holds."""
        return [
            (_key_of(each._edge_group), each._edge_group, {id: some for id, some in _buffer_of(each).items() if some})
            for each in self._runner._edge_runners
        ]

    def hold(self, held: dict[str, dict[str, list[Any]]]) -> None:
        """Fill the fan-ins. This is not left to the framework, since the checkpoints of older versions lack them."""
        for each in self._runner._edge_runners:
            buffer = _buffer_of(each)
            buffer.clear()
            buffer.update(held.get(_key_of(each._edge_group), {}))

    def select_with(self, select: Callable[[Any, Any, list[str]], Any]) -> None:
        """Let `select(group, data, targets)` stand in for the selection function of each fan-out and switch."""
        for each in self._runner._edge_runners:
            if getattr(each._edge_group, "selection_func", None) is not None:
                each._selection_func = lambda data, targets, group=each._edge_group: select(group, data, targets)

    def checkpoint(self, frame: dict[str, Any], values: dict[str, Any], states: dict[str, Any]) -> Any:
        """`frame` has the framework's own objects as its messages and requests."""
        by_source: dict[str, list[Any]] = {}
        for message in frame["messages"]:
            by_source.setdefault(message.source_id, []).append(message)
        checkpoint = WorkflowCheckpoint(
            self.workflow.name,
            self.workflow.graph_signature_hash,
            messages=by_source,
            state={**values, EXECUTOR_STATE: states},
            pending_request_info_events=frame["requests"],
            iteration_count=frame["iteration"],
        )
        checkpoint.checkpoint_id = frame["saved"]
        return checkpoint

    async def restore(self, checkpoint: Any) -> None:
        await self._runner.restore_checkpoint(checkpoint)

    def release(self) -> None:
        """Forget a run that was abandoned in the middle."""
        self.workflow._active_run = None
        for executor in self.workflow.executors.values():
            executor._execution_lock = None

    async def continue_run(self, responses: dict[str, Any], streaming: bool, arguments: dict[str, Any]) -> None:
        """The public `run` needs a message, a response or a store to load from. `arguments` are keywords of it."""
        send = (lambda: self.workflow._send_responses_internal(responses)) if responses else None
        kept = {name: item for name, item in arguments.items() if name.endswith("_kwargs")}
        async for _ in self.workflow._run_workflow_with_tracing(send, True, streaming=streaming, **kept):
            pass


async def finish_child(executor: Any, arguments: tuple[Any, ...], events: Callable[[], Awaitable[list[Any]]]) -> None:
    """Do what a WorkflowExecutor does with the events of its child's run, which `events` gives in place of that."""
    async with executor._get_execution_lock():
        context = executor._create_context_for_handler(*arguments[:3])
        await executor._process_workflow_result(Workflow._finalize_events(await events()), context)


OnEnd = Callable[[BaseException | None], Awaitable[None]]
"""Called when a run has given its last event, or with what it raised, or was closed or cancelled with."""


class AgentFrameworkHooks(Protocol):
    """The calls that the patches make while a workflow runs.

    They are made on the event loop that runs the workflow: the runner's, or a script's own. `wrote` can also come from
    the thread of a plain `def` executor. The order is:

    1. `begin`, once for each run of a workflow, and then `restored` if that starts from one of its own checkpoints.
    2. `after_step`, once the input or the answers are queued, as the framework saves a checkpoint there.
    3. `step`, around each superstep.
    4. `passes` for each edge's condition, and `execute` around each executor's call. Calls may overlap. Within one come
       `sent`, `emitted` and `wrote`, and all the hooks of a child workflow.
    5. `after_step`, and within it `save` if the user has a store. Then 3 again.

    The debugger pauses a run by not returning from `after_step`, or by waiting at the start of `step`.
    """

    async def begin(self, workflow: Any, is_continuation: bool, arguments: dict[str, Any]) -> OnEnd: ...

    async def restored(self, context: Any, checkpoint_id: str, storage: Any) -> None: ...

    async def step(self, context: Any, take: Callable[[], Awaitable[None]]) -> None: ...

    async def before_reading(self, context: Any) -> None:
        """Before whoever runs the workflow waits for the next event of a step."""

    async def after_step(self, context: Any, save: Callable[[], Awaitable[None]]) -> None: ...

    async def save(self, context: Any, saving: Callable[[], Awaitable[Any]]) -> Any: ...

    async def execute(self, executor: Any, message: Any, arguments: tuple[Any, ...], run: Any) -> None: ...

    def sent(self, context: Any, message: Any) -> None: ...

    def emitted(self, context: Any, event: Any) -> None: ...

    def wrote(self, key: str) -> None: ...

    async def passes(self, edge: Any, data: Any, test: Callable[[], Awaitable[bool]]) -> bool: ...


def install(observer: AgentFrameworkHooks) -> None:
    show_parts(State, _shown_state, "dict", name="dict")
    show_parts(WorkflowContext, _shown_context)

    def patch(owner: Any, name: str) -> Callable[[Any], None]:
        """The new function gets the old one first."""

        def apply(new: Any) -> None:
            old = getattr(owner, name)
            setattr(owner, name, lambda *args, **kwargs: new(old, *args, **kwargs))

        return apply

    @patch(Workflow, "_run_workflow_with_tracing")
    async def _run(
        old: Any, self: Any, initial_executor_fn: Any = None, is_continuation: bool = False, **kwargs: Any
    ) -> AsyncIterator[Any]:
        on_end = await observer.begin(self, is_continuation, kwargs)
        async with contextlib.aclosing(old(self, initial_executor_fn, is_continuation, **kwargs)) as events:
            try:
                async for event in events:
                    yield event
            except BaseException as error:
                await on_end(error)
                raise
        await on_end(None)

    @patch(RunnerImpl, "restore_from_checkpoint")
    async def _restore(old: Any, self: Any, checkpoint_id: str, checkpoint_storage: Any = None) -> None:
        await old(self, checkpoint_id, checkpoint_storage)
        await observer.restored(self.context, checkpoint_id, storage_of(self.context) or checkpoint_storage)

    @patch(RunnerImpl, "_run_iteration")
    async def _step(old: Any, self: Any) -> None:
        await observer.step(self.context, lambda: old(self))

    @patch(InProcRunnerContext, "next_event")
    async def _next_event(old: Any, self: Any) -> Any:
        await observer.before_reading(self)
        return await old(self)

    @patch(RunnerImpl, "create_checkpoint_if_enabled")
    async def _checkpoint(old: Any, self: Any) -> None:
        await observer.after_step(self.context, lambda: old(self))

    @patch(InProcRunnerContext, "create_checkpoint")
    async def _save(old: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        return await observer.save(self, lambda: old(self, *args, **kwargs))

    @patch(Executor, "execute")
    async def _execute(old: Any, self: Any, message: Any, *args: Any, **kwargs: Any) -> None:
        await observer.execute(self, message, args, lambda: old(self, message, *args, **kwargs))

    @patch(InProcRunnerContext, "send_message")
    async def _send(old: Any, self: Any, message: Any) -> None:
        observer.sent(self, message)
        await old(self, message)

    @patch(InProcRunnerContext, "add_event")
    async def _emit(old: Any, self: Any, event: Any) -> None:
        observer.emitted(self, event)
        await old(self, event)

    @patch(State, "set")
    def _set(old: Any, self: Any, key: str, value: Any) -> None:
        observer.wrote(key)
        old(self, key, value)

    @patch(Edge, "should_route")
    async def _route(old: Any, self: Any, data: Any) -> bool:
        return await observer.passes(self, data, lambda: old(self, data))


def storage_of(context: Any) -> Any:
    return context._get_effective_checkpoint_storage()
