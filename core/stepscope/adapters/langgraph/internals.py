"""Every private name of LangGraph that Stepscope uses, and every patch. Importing this applies the patches.

They only observe, and do nothing unless `observer` knows the loop or the task.
Where LangGraph's versions differ, this file looks for the feature, so that the other files need not.
"""

import asyncio
import contextlib
import functools
import importlib
import importlib.util
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Protocol
from weakref import WeakValueDictionary

from langgraph import errors
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph._internal._runnable import RunnableCallable
from langgraph._internal._typing import MISSING as EMPTY
from langgraph.pregel import Pregel, _retry, _runner
from langgraph.pregel._algo import prepare_next_tasks
from langgraph.pregel._io import read_channels
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop
from langgraph.pregel._runner import PregelRunner
from langgraph.runtime import Runtime

from stepscope.adapters.common.execution import containing_exit
from stepscope.adapters.langgraph.channels import INTERRUPT, RESUME, is_result
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.saver import SnapshotSaver
from stepscope.graph.object_fingerprints import fields_of
from stepscope.runtime.lines.variables.inspecting import show_parts

_STATE_METHODS = (
    *("get_state", "get_state_history", "bulk_update_state"),
    *("aget_state", "aget_state_history", "abulk_update_state"),
)
"""Those of a graph's methods that use its checkpointer without running it."""
_POINTER_CHANNELS = tuple(
    getattr(importlib.import_module(f"langgraph.channels.{module}"), name)
    for module, name in (("delta", "DeltaChannel"), ("transcript", "TranscriptChannel"))
    if importlib.util.find_spec(f"langgraph.channels.{module}")
)
"""The kinds of channel that leave only a pointer in a checkpoint. Older versions have none."""

LANGGRAPH.require(PregelRunner, "tick", "atick")
LANGGRAPH.require(_runner, "run_with_retry", "arun_with_retry")
LANGGRAPH.require(_retry, "_should_retry_on")
LANGGRAPH.require(Pregel, "_defaults", *_STATE_METHODS)
LANGGRAPH.require(RunnableCallable, "ainvoke")
LANGGRAPH.require(
    PregelLoop,
    *("config", "input", "nodes", "channels", "checkpointer", "checkpoint", "checkpoint_pending_writes", "tasks"),
    *("step", "status", "checkpoint_id_saved", "is_nested", "updated_channels", "interrupt_before", "interrupt_after"),
    *("managed", "stop", "manager"),
)

Waits = Iterator[Future[None]]
"""What must be waited for, one after another, by a thread or a task."""


class LangGraphHooks(Protocol):
    """The calls that the patches make while a graph runs. For one invocation of one graph, the order is:

    1. `checkpointer_for`, before the graph's loop is made.
    2. `before_tasks`, when the last step's writes are applied and the next step's tasks are known.
    3. `run_task` (under `invoke`) or `await_task` (under `ainvoke`), around each task. Tasks may overlap. Within one
       come all the hooks of a nested graph. Then 2 again.
    4. `at_exit`, when the graph has ended, was interrupted or has raised.

    They are called on the thread or event loop that invoked the graph, except that `run_task` may be called on a thread
    of LangGraph's pool. `before_tasks` and `at_exit` yield the futures to wait for, so that the same code can block a
    thread or suspend a task. That is how the debugger pauses a run.
    """

    def before_tasks(self, loop: "LoopHandle") -> Waits: ...

    def at_exit(self, loop: "LoopHandle", error: BaseException | None) -> Waits: ...

    def run_task(self, task: Any, run: Any) -> Any: ...

    async def await_task(self, task: Any, running: Any) -> Any: ...

    def before_retry(self, task: Any) -> None:
        """Within `run_task` or `await_task`, when a RetryPolicy applies to the task's error."""

    def checkpointer_for(self, checkpointer: Any) -> Any: ...


_graphs: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""By the id of their nodes, which is all that a loop knows of its graph."""
_running_task: ContextVar[Any] = ContextVar("running_task", default=None)


class LoopHandle:
    """A view of LangGraph's loop, which runs one invocation of one graph."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self.key = id(loop)
        self.is_async = isinstance(loop, AsyncPregelLoop)
        self.is_nested: bool = loop.is_nested
        self.input = loop.input
        self.checkpointer = loop.checkpointer
        self.status = loop.status
        self.loaded_id: str = loop.checkpoint_id_saved
        """The id of the checkpoint that the invocation began with."""
        self.has_past: bool = loop.step > 0
        """Before its first tasks: whether its thread had run before."""
        self.namespace: str = loop.config["configurable"].get("checkpoint_ns", "")

    @property
    def graph(self) -> Any:
        return _graphs[id(self._loop.nodes)]

    @property
    def tasks(self) -> Mapping[str, Any]:
        """Those of the step that is next or in progress. More may be added to the same dict."""
        if self.status in ("interrupt_after", "out_of_steps"):
            return self._next_tasks
        tasks: Mapping[str, Any] = getattr(self._loop, "tasks", {})
        return tasks

    @functools.cached_property
    def _next_tasks(self) -> Mapping[str, Any]:
        """An older loop that stops after a step still holds that step's tasks."""
        loop = self._loop
        return prepare_next_tasks(
            *(loop.checkpoint, [], loop.nodes, loop.channels, loop.managed, loop.config, loop.step, loop.stop),
            for_execution=True,
            store=loop.store,
            checkpointer=None,
            manager=None,
            trigger_to_nodes=loop.trigger_to_nodes,
            updated_channels=loop.updated_channels,
        )

    @property
    def checkpoint(self) -> dict[str, Any]:
        """Without its values, which a graph that has no checkpointer does not keep there."""
        loop = self._loop
        if loop.updated_channels is None:
            updated = None
        else:
            updated = sorted(loop.updated_channels)
        return {**loop.checkpoint, "channel_values": {}, "updated_channels": updated, "step": loop.step - 1}

    @property
    def pending_writes(self) -> list[tuple[str, str, Any]]:
        """Without the interrupts of tasks that have finished since, which a graph's own checkpointer keeps."""
        writes = list(self._loop.checkpoint_pending_writes)
        finished = {task for task, channel, _ in writes if is_result(channel)}
        return [each for each in writes if each[1] != INTERRUPT or each[0] not in finished]

    def values(self) -> dict[str, Any]:
        """As `from_checkpoint` takes them."""
        values = {
            name: channel.get() if isinstance(channel, _POINTER_CHANNELS) else channel.checkpoint()
            for name, channel in self._loop.channels.items()
        }
        return {name: value for name, value in values.items() if value is not EMPTY}

    def output(self) -> Any:
        return read_channels(self._loop.channels, self.graph.output_channels)

    @property
    def callback_handlers(self) -> list[Any]:
        """Those that its nodes inherit."""
        return list(self._loop.manager.inheritable_handlers)

    def arguments(self) -> dict[str, Any]:
        """What it was invoked with, besides its input and its place in a thread."""
        loop = self._loop
        config = self._loop.config
        own = {key: item for key, item in config["configurable"].items() if not key.startswith(("__", "checkpoint_"))}
        kept = {key: config[key] for key in ("recursion_limit", "max_concurrency", "tags", "metadata") if key in config}
        return {
            "config": kept | {"configurable": own},
            "context": config["configurable"][CONFIG_KEY_RUNTIME].context,
            "interrupt_before": loop.interrupt_before,
            "interrupt_after": loop.interrupt_after,
        }


def response_schema_of(interrupt: Any) -> dict[str, Any] | None:
    """The JSON schema of its answer. In older versions an interrupt cannot declare one."""
    schema = getattr(interrupt, "response_schema", None)
    return schema if isinstance(schema, dict) else None


def is_refused_answer(error: BaseException) -> bool:
    """Whether an interrupt's `response_schema` raised it. Then LangGraph lets the interrupt be answered again."""
    check = getattr(errors, "is_invalid_resume", None)
    return check is not None and bool(check(error))


def error_handler_of(node: Any) -> str | None:
    """The name of the node that handles a node's errors. Older versions have no such handlers."""
    return getattr(node, "error_handler_node", None)


def clear_resuming_flag(task: Any) -> None:
    """Without this, a subgraph that remembers its last call would take this call for the resumption of that one."""
    task.config["configurable"].pop(CONFIG_KEY_RESUMING, None)


def with_runtime(config: Any, runtime: Any) -> Any:
    """A config with which a router that is called outside any step gets its context and its store."""
    return {**config, "configurable": {**config.get("configurable", {}), CONFIG_KEY_RUNTIME: runtime}}


def listen_to_stream(task: Any, on_chunk: Any) -> None:
    """Let `on_chunk` get what the task gives to its stream writer, too."""
    runtime = task.config["configurable"][CONFIG_KEY_RUNTIME]
    write = getattr(runtime.stream_writer, "original", runtime.stream_writer)

    def write_and_report(chunk: Any) -> None:
        on_chunk(chunk)
        write(chunk)

    write_and_report.original = write  # type: ignore[attr-defined]
    task.config["configurable"][CONFIG_KEY_RUNTIME] = runtime.override(stream_writer=write_and_report)


def _wait(waits: Waits) -> None:
    for future in waits:
        future.result()


async def _await(waits: Waits) -> None:
    for future in waits:
        await asyncio.wrap_future(future)


@contextlib.contextmanager
def _keeping_answers(task: Any) -> Iterator[None]:
    """Stepscope gives answers by id. Older versions forget such an answer if the task asks another question."""
    try:
        yield
    except errors.GraphInterrupt:
        configurable = task.config["configurable"]
        answers = configurable[CONFIG_KEY_SCRATCHPAD].resume
        is_driven = isinstance(configurable.get(CONFIG_KEY_CHECKPOINTER), SnapshotSaver)
        if is_driven and answers and all(channel != RESUME for channel, _ in task.writes):
            task.writes.append((RESUME, answers))
        raise


@contextlib.contextmanager
def _running(task: Any) -> Iterator[None]:
    token = _running_task.set(task)
    try:
        with _keeping_answers(task):
            yield
    finally:
        _running_task.reset(token)


def _with_chosen_checkpointer(method: Any, observer: LangGraphHooks) -> Any:
    """Wrap a graph's method, so that it uses the checkpointer that `observer` chooses."""

    @functools.wraps(method)
    def call(graph: Any, *args: Any, **kwargs: Any) -> Any:
        chosen = observer.checkpointer_for(graph.checkpointer)
        if chosen is not graph.checkpointer:
            graph = graph.copy({"checkpointer": chosen})
        return method(graph, *args, **kwargs)

    return call


def _shown_runtime(runtime: Any) -> dict[str, Any]:
    """What `runtime` shows among a node's variables."""
    fields = fields_of(runtime)
    return {name: fields[name] for name in ("context", "store", "previous") if fields.get(name) is not None}


def install(observer: LangGraphHooks) -> None:
    show_parts(Runtime, _shown_runtime)
    pregel = _untyped(Pregel)
    runner = _untyped(PregelRunner)
    module = _untyped(_runner)
    sync_loop = _untyped(SyncPregelLoop)
    async_loop = _untyped(AsyncPregelLoop)
    defaults = _with_chosen_checkpointer(pregel._defaults, observer)
    tick = runner.tick
    atick = runner.atick
    run = module.run_with_retry
    arun = module.arun_with_retry
    should_retry = _retry._should_retry_on
    exit_loop = sync_loop.__exit__
    aexit_loop = async_loop.__aexit__

    def register_graph(self: Any, *args: Any, **kwargs: Any) -> Any:
        _graphs[id(self.nodes)] = self
        return defaults(self, *args, **kwargs)

    def held_tick(self: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
        # The runner reaches its loop only through a weak reference to the loop's `put_writes`.
        _wait(observer.before_tasks(LoopHandle(self.put_writes().__self__)))
        yield from tick(self, *args, **kwargs)

    async def held_atick(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[None]:
        await _await(observer.before_tasks(LoopHandle(self.put_writes().__self__)))
        async for _ in atick(self, *args, **kwargs):
            yield

    def observed_exit(self: Any, kind: Any, error: BaseException | None, trace: Any) -> Any:
        try:
            return exit_loop(self, kind, error, trace)
        except Exception as failed:  # the graph's own checkpointer
            error = failed
            raise
        finally:
            _wait(observer.at_exit(LoopHandle(self), error))

    async def observed_aexit(self: Any, kind: Any, error: BaseException | None, trace: Any) -> Any:
        try:
            return await aexit_loop(self, kind, error, trace)
        except Exception as failed:
            error = failed
            raise
        finally:
            await _await(observer.at_exit(LoopHandle(self), error))

    def observed_run(task: Any, *args: Any, **kwargs: Any) -> Any:
        with _running(task):
            return observer.run_task(task, lambda: run(task, *args, **kwargs))

    async def observed_arun(task: Any, *args: Any, **kwargs: Any) -> Any:
        with _running(task):
            return await observer.await_task(task, arun(task, *args, **kwargs))

    def observed_should_retry(*args: Any) -> bool:
        applies = should_retry(*args)
        if applies and (task := _running_task.get()) is not None:
            observer.before_retry(task)
        return applies

    async def contained_call(self: Any, *args: Any, **kwargs: Any) -> Any:
        with containing_exit():  # here, since a node's function runs in a task of its own
            return await call(self, *args, **kwargs)

    call = RunnableCallable.ainvoke
    _untyped(RunnableCallable).ainvoke = contained_call
    pregel._defaults = register_graph
    runner.tick = held_tick
    runner.atick = held_atick
    for name in _STATE_METHODS:
        setattr(pregel, name, _with_chosen_checkpointer(getattr(pregel, name), observer))
    module.run_with_retry = observed_run
    module.arun_with_retry = observed_arun
    _untyped(_retry)._should_retry_on = observed_should_retry
    sync_loop.__exit__ = observed_exit
    async_loop.__aexit__ = observed_aexit


def _untyped(item: object) -> Any:
    return item
