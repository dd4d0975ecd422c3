"""Finds out whose run an Agent Framework workflow belongs to. Those of nobody's are left alone."""

import asyncio
import inspect
import uuid
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_framework import AgentResponse, AgentResponseUpdate, InMemoryCheckpointStorage

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.agent_framework.execution import WorkflowTake, levels
from stepscope.adapters.agent_framework.invocation import Level
from stepscope.adapters.agent_framework.restoring import replay
from stepscope.adapters.common.snapshot import Work
from stepscope.adapters.common.tracking import authors, driven, working
from stepscope.runtime.failures import failure_of

if TYPE_CHECKING:
    from stepscope.adapters.agent_framework.workflow import Flow

_LIFECYCLE = ("executor_invoked", "executor_completed", "executor_failed", "executor_bypassed")


def _at_work(context: Any = None) -> tuple[Level, Work] | None:
    """The executor whose code runs, if it is of the workflow that has this context."""
    inside = working.get()
    if inside is None or not isinstance(inside[0], WorkflowTake):
        return None
    level = next(each for each in inside[0].root.family() if inside[1].executor in each.executors)
    return (level, inside[1]) if context is None or context is level.machine.context else None


class Observer:
    def __init__(self, subject_of: "Callable[[Any, str], Flow]") -> None:
        self._subject_of = subject_of
        self._updates: dict[Work, list[Any]] = {}
        """The pieces of an agent's streamed answer."""

    def begin(self, workflow: Any, is_continuation: bool, streaming: bool) -> Callable[[BaseException], None]:
        machine = internals.Machine(workflow)
        inside = working.get()
        level = levels.get(id(machine.context))
        if inside is not None:
            found = _at_work()
            child = found[0].children.get(inside[1].executor) if found else None
            if child is not None and child.machine.workflow is workflow:
                levels[id(machine.context)] = child
                if not (is_continuation and child.is_routed and child.has_work):  # which `replay` has seen to
                    child.runs.append([])
            elif level is not None and level.take is not inside[0]:
                del levels[id(machine.context)]
        elif level is not None and level.take is driven.get():
            return level.take.stopped_by
        elif authors:
            return self._scripts_take(level, machine, is_continuation, streaming).stopped_by
        else:
            levels.pop(id(machine.context), None)
        return lambda error: None

    def _scripts_take(
        self, level: Level | None, machine: internals.Machine, goes_on: bool, streaming: bool
    ) -> WorkflowTake:
        """A run goes on if the script answers it. Anything else is a new run."""
        if level and goes_on and not (machine.is_restoring or level.path or level.take.run.ending):
            return level.take
        subject = self._subject_of(machine.workflow, authors[0].name)
        subject.home = asyncio.get_running_loop()
        subject.is_streaming = streaming
        subject.tools = machine.context.get_runtime_tools()
        take = authors[0].capture(subject)
        assert isinstance(take, WorkflowTake)
        take.attach()
        return take

    async def before_step(self, context: Any) -> None:
        level = levels.get(id(context))
        if level is not None and level.take.is_abandoned:
            await asyncio.wrap_future(level.take.hold())
        elif level is not None and not level.take.run.ending:
            await level.before_step()

    async def after_step(self, context: Any, save: Callable[[], Awaitable[None]]) -> None:
        level = levels.get(id(context))
        if level is None:
            return await save()
        if level.take.is_abandoned:
            return await asyncio.wrap_future(level.take.hold())
        if level.take.is_original:
            await save()
        if not level.take.run.ending:
            await level.after_step()
        return None

    async def save(self, context: Any, saving: Callable[[], Awaitable[Any]]) -> Any:
        """To the user's own store."""
        if authors and authors[0].is_replay and type(internals.storage_of(context)) is not InMemoryCheckpointStorage:
            return str(uuid.uuid4())
        try:
            return await saving()
        except Exception as error:
            if (level := levels.get(id(context))) is not None:
                store = type(internals.storage_of(context)).__name__
                cause = failure_of("", error)
                level.take.warn(
                    f"Your {store} could not save a checkpoint, and Agent Framework went on without it. {cause}"
                )
            raise

    async def execute(self, executor: Any, message: Any, arguments: tuple[Any, ...], run: Any) -> None:
        level = levels.get(id(arguments[2])) if len(arguments) > 2 else None
        if level is None or level.executors.get(at := level.at(executor.id)) is not executor:
            return await run()  # type: ignore[no-any-return]
        work = Work(at, level.parcel_for(at, message), internals.handler_name(executor, message))
        level.works.append(work)
        child = level.children.get(at)
        # Decided before any waiting, as the calls that a checkpoint cut through are the first of this step.
        is_cut = child is not None and sum(each.executor == at for each in level.works) <= child.cut_runs
        try:
            await level.take.do(
                work, internals.finish_child(executor, arguments, partial(replay, child)) if child and is_cut else run()
            )
        finally:
            if updates := self._updates.pop(work, None):
                work.outputs.append(level.take.codec.encode(AgentResponse.from_updates(updates)))
        return None

    def sent(self, context: Any, message: Any) -> None:
        if found := _at_work(context):
            found[0].senders[id(message)] = found[1]

    def emitted(self, context: Any, event: Any) -> None:
        found = _at_work(context)
        if found is None or event.type in _LIFECYCLE:
            return
        (level, work) = found
        take = found[0].take
        if event.type == "request_info":
            level.senders[id(event)] = work
            if level.runs:  # it becomes a request only if the child's node passes it on
                level.runs[-1].append([event.type, event.request_id])
                take.say("event", "asks", take.codec.encode(event.data))
        elif isinstance(event.data, AgentResponseUpdate) and not level.path:
            take.say("stream", event.data.text)
            if event.type == "output":
                self._updates.setdefault(work, []).append(event.data)
        elif event.type == "output" and not level.path:
            work.outputs.append(take.codec.encode(event.data))
        else:
            take.say("event", str(event.type), tree := take.codec.encode(event.data))
            if level.runs and event.type in ("output", "intermediate"):
                level.runs[-1].append([event.type, tree])

    def wrote(self, key: str) -> None:
        if found := _at_work():
            found[1].writes[found[0].path, key] = None

    async def passes(self, edge: Any, data: Any, test: Callable[[], Awaitable[bool]]) -> bool:
        level = next((each for each in list(levels.values()) if each.verdicts.has(edge, data)), None)
        verdict = test() if level is None else level.verdicts.recall(edge, data, test)
        return bool(await verdict if inspect.isawaitable(verdict) else verdict)
