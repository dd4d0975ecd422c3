"""Finds out whose run a LangGraph loop or task belongs to. Those of nobody's are left alone."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from stepscope.adapters.common.snapshot import Work
from stepscope.adapters.common.tracking import authors, working
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.execution import GraphTake
from stepscope.adapters.langgraph.internals import Loop, Waits
from stepscope.adapters.langgraph.invocation import Level, is_call
from stepscope.adapters.langgraph.saver import SceneSaver

if TYPE_CHECKING:
    from stepscope.adapters.langgraph.workflow import Graph


class Observer:
    def __init__(self, subject_of: "Callable[[Any, str], Graph]") -> None:
        self._subject_of = subject_of
        self._levels: dict[int, Level] = {}
        """Those that are running, by their loop."""
        self._parents: dict[Work, Level] = {}
        self._stand_in = InMemorySaver()

    def before_tasks(self, loop: Loop) -> Waits:
        level = self._levels.get(loop.key)
        if level is None:
            yield from self._settle_unread(loop)
            level = self._level_for(loop)
        if level is not None:
            self._levels[loop.key] = level
            yield from level.before_tasks(loop)

    def at_exit(self, loop: Loop, error: BaseException | None) -> Waits:
        if (level := self._levels.pop(loop.key, None)) is not None:
            yield from level.at_exit(loop, error)

    def _settle_unread(self, loop: Loop) -> Waits:
        """A script may stop reading a stream at an interrupt, and answer before that stream is closed."""
        is_answer = isinstance(loop.input, Command) and not isinstance(loop.checkpointer, SceneSaver)
        for level in list(self._levels.values()) if is_answer else ():
            if level.parent is None and level.loop.checkpoint["id"] == loop.checkpoint["id"]:
                yield from self.at_exit(level.loop, GraphInterrupt())

    def _level_for(self, loop: Loop) -> Level | None:
        if (inside := working.get()) is not None:
            parent = self._parents.get(inside[1])
            if parent is None or not loop.is_nested:
                return None
            with parent.take.storing():
                parent.take.subject.learn_graph(inside[1].executor, loop.graph)
            return Level(parent.take, loop, parent, inside[1].executor)
        if isinstance(loop.checkpointer, SceneSaver) and isinstance(loop.checkpointer.take, GraphTake):
            return None if loop.is_nested else Level(loop.checkpointer.take, loop)
        return Level(self._scripts_take(loop), loop) if authors and not loop.is_nested else None

    def _scripts_take(self, loop: Loop) -> GraphTake:
        """A run goes on if the script resumes it just where it stopped. Anything else is a new run."""
        for take in list(authors[0].takes):
            waits = take.is_scripted and take.scene.is_idle and not take.run.ending
            if waits and isinstance(take, GraphTake) and take.stands_at(loop.checkpoint["id"]):
                return take
        subject = self._subject_of(loop.graph, authors[0].name)
        subject.arguments = loop.arguments()
        subject.is_sync = not loop.is_async
        subject.home = asyncio.get_running_loop() if loop.is_async else None
        captured = authors[0].capture(subject)
        assert isinstance(captured, GraphTake)
        return captured

    def _work_for(self, task: Any) -> tuple[Level, Work] | None:
        level = next((each for each in list(self._levels.values()) if each.tasks.get(task.id) is task), None)
        if level is None:
            return None
        take = level.take
        if is_call(task):
            take.say("event", f"task {task.name}")
            return None

        def hear(chunk: Any) -> None:
            take.say("stream", chunk) if isinstance(chunk, str) else take.say(
                "event", "custom", take.codec.encode(chunk)
            )

        internals.overhear_stream(task, hear)
        work = level.work_for(task)
        self._parents[work] = level
        return level, work

    def run_task(self, task: Any, run: Any) -> Any:
        if (found := self._work_for(task)) is None:
            return run()
        try:
            with found[0].take.doing(found[1]):
                return run()
        finally:
            del self._parents[found[1]]

    async def await_task(self, task: Any, running: Any) -> Any:
        if (found := self._work_for(task)) is None:
            return await running
        try:
            return await found[0].take.do(found[1], running)
        finally:
            del self._parents[found[1]]

    def checkpointer_for(self, checkpointer: Any) -> Any:
        """While a script is run again, what it writes stays in memory."""
        is_lasting = isinstance(checkpointer, BaseCheckpointSaver) and type(checkpointer) not in (
            InMemorySaver,
            SceneSaver,
        )
        return self._stand_in if is_lasting and authors and authors[0].is_replay else checkpointer
