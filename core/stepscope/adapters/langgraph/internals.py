"""Every private name of LangGraph that Stepscope uses, and every patch. Importing this applies the patches.

They only observe, and do nothing unless `observer` knows the loop or the task.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Protocol
from weakref import WeakValueDictionary

from langgraph._internal._constants import CONFIG_KEY_RESUMING, CONFIG_KEY_RUNTIME
from langgraph._internal._runnable import RunnableCallable
from langgraph._internal._typing import MISSING as EMPTY
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.pregel import Pregel, _runner
from langgraph.pregel._io import read_channels
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop
from langgraph.pregel._runner import PregelRunner

from stepscope.adapters.common.execution import containing_exit
from stepscope.adapters.langgraph.framework import LANGGRAPH

LANGGRAPH.require(PregelRunner, "tick", "atick")
LANGGRAPH.require(_runner, "run_with_retry", "arun_with_retry")
LANGGRAPH.require(Pregel, "_defaults", "_resolve_checkpointer")
LANGGRAPH.require(
    PregelLoop,
    *("config", "input", "nodes", "channels", "checkpointer", "checkpoint", "checkpoint_pending_writes", "tasks"),
    *("step", "status", "checkpoint_id_saved", "is_nested", "updated_channels", "interrupt_before", "interrupt_after"),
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

    def checkpointer_for(self, checkpointer: Any) -> Any: ...


_graphs: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""By the id of their nodes, which is all that a loop knows of its graph."""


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
        tasks: Mapping[str, Any] = getattr(self._loop, "tasks", {})
        return tasks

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
        return list(self._loop.checkpoint_pending_writes)

    def values(self) -> dict[str, Any]:
        """As `from_checkpoint` takes them. Two kinds of channel leave only a pointer in a checkpoint."""
        values = {
            name: channel.get() if isinstance(channel, (DeltaChannel, TranscriptChannel)) else channel.checkpoint()
            for name, channel in self._loop.channels.items()
        }
        return {name: value for name, value in values.items() if value is not EMPTY}

    def output(self) -> Any:
        return read_channels(self._loop.channels, self.graph.output_channels)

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


def install(observer: LangGraphHooks) -> None:
    pregel = _untyped(Pregel)
    runner = _untyped(PregelRunner)
    module = _untyped(_runner)
    sync_loop = _untyped(SyncPregelLoop)
    async_loop = _untyped(AsyncPregelLoop)
    defaults = pregel._defaults
    resolve = pregel._resolve_checkpointer
    tick = runner.tick
    atick = runner.atick
    run = module.run_with_retry
    arun = module.arun_with_retry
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
        return observer.run_task(task, lambda: run(task, *args, **kwargs))

    async def observed_arun(task: Any, *args: Any, **kwargs: Any) -> Any:
        return await observer.await_task(task, arun(task, *args, **kwargs))

    async def contained_call(self: Any, *args: Any, **kwargs: Any) -> Any:
        with containing_exit():  # here, since a node's function runs in a task of its own
            return await call(self, *args, **kwargs)

    call = RunnableCallable.ainvoke
    _untyped(RunnableCallable).ainvoke = contained_call
    pregel._defaults = register_graph
    runner.tick = held_tick
    runner.atick = held_atick
    pregel._resolve_checkpointer = lambda self, config: observer.checkpointer_for(resolve(self, config))
    module.run_with_retry = observed_run
    module.arun_with_retry = observed_arun
    sync_loop.__exit__ = observed_exit
    async_loop.__aexit__ = observed_aexit


def _untyped(item: object) -> Any:
    return item
