"""A worker's executor objects. Each serves one task of a step at a time, and keeps nothing from one to the next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from stepscope.engine.executor_set import ExecutorSet, NoRun
from stepscope.graph.executors import FunctionExecutor
from stepscope.graph.program import Program
from stepscope.history.document import ValuesByOwner

_POLL_SECONDS = 0.01


class DetachedExecutorSet(ExecutorSet):
    """An ExecutorSet that knows the objects' initial state, but touches none of them unless it is told which."""

    def __init__(self, original: ExecutorSet) -> None:
        super().__init__(original.program, original.owner)
        self.keeps_locals = True
        self.initial_states = original.initial_states
        self.initial_shared = original.initial_shared
        self.reset_unsaved()

    async def load(self, states: ValuesByOwner, shared: ValuesByOwner, step: int, *, starting: bool = False) -> None:
        pass

    async def reset(self, path: str) -> None:
        if path in self._objects:
            await self._reset(self._objects[path])


class ExecutorPool:
    """The executor objects of a worker. It tries to build more when several runs need one executor at once."""

    def __init__(self, program: Program, build: Callable[[], Program | None]) -> None:
        self.program = program
        self._build: Callable[[], Program | None] | None = build
        self._executor_sets: list[ExecutorSet] = []
        self._in_use: dict[int, ExecutorSet | None] = {}
        """By the object's id. None while a task has it; then its set, whose threads may still hold it."""

    async def open(self) -> None:
        await self._add(self.program)

    async def _add(self, program: Program) -> None:
        executor_set = ExecutorSet(program, NoRun())
        await executor_set.claim()
        self._executor_sets.append(executor_set)

    def detached_set(self) -> DetachedExecutorSet:
        return DetachedExecutorSet(self._executor_sets[0])

    def _is_free(self, executor_set: ExecutorSet, path: str) -> bool:
        key = id(executor_set.program.executors[path])
        if key not in self._in_use:
            return True
        last_user = self._in_use[key]
        return last_user is not None and not last_user.threads.busy()

    async def _free_executor_set(self, path: str) -> ExecutorSet:
        while True:
            for executor_set in self._executor_sets:
                if self._is_free(executor_set, path):
                    return executor_set
            if self._build is None:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            program = self._build()
            if (
                program is not None
                and all(node._stepscope.used_by is None for node in program.executors.values())
                and program.topology.digest() == self.program.topology.digest()
            ):
                await self._add(program)
            else:
                self._build = None  # it gives no new objects of the same workflow, so wait from now on

    @contextlib.asynccontextmanager
    async def acquired(self, path: str) -> AsyncIterator[DetachedExecutorSet]:
        node = self.program.executors.get(path)
        if node is None or isinstance(node, FunctionExecutor):
            yield self.detached_set()
            return
        executor_set = DetachedExecutorSet(await self._free_executor_set(path))
        key = id(executor_set.program.executors[path])
        self._in_use[key] = None
        try:
            yield executor_set
        finally:
            self._in_use[key] = executor_set

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            for executor_set in self._executor_sets:
                stack.push_async_callback(executor_set.close)
