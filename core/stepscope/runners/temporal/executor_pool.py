"""A worker's executor objects. Each serves one share of a step at a time, and keeps nothing from one to the next."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from stepscope.engine.executor_set import Cast, States
from stepscope.graph.executors import FunctionExecutor
from stepscope.graph.program import Program

_POLL_SECONDS = 0.01


class _Worker:
    id = "on this worker"
    is_live = False

    def still_running(self) -> str:
        return ""


class Understudy(Cast):
    """It knows the state that the objects begin with, but touches none of them unless it is told which."""

    def __init__(self, principal: Cast) -> None:
        super().__init__(principal.program, principal.owner)
        self.initial_states = principal.initial_states
        self.initial_shared = principal.initial_shared
        self.reset_unsaved()

    async def load(self, states: States, shared: States, step: int, *, starting: bool = False) -> None:
        pass

    async def reset(self, path: str) -> None:
        if path in self._objects:
            await self._reset(self._objects[path])


class Troupe:
    """More objects are built when several runs need one executor at once, if `build` gives new ones."""

    def __init__(self, program: Program, build: Callable[[], Program | None]) -> None:
        self.program = program
        self._build: Callable[[], Program | None] | None = build
        self._casts: list[Cast] = []
        self._in_use: dict[int, Cast | None] = {}
        """By the object's id. With a cast, only a thread of that one still holds it."""

    async def open(self) -> None:
        await self._add(self.program)

    async def _add(self, program: Program) -> None:
        cast = Cast(program, _Worker())
        await cast.claim()
        self._casts.append(cast)

    def understudy(self) -> Understudy:
        return Understudy(self._casts[0])

    def _is_free(self, cast: Cast, path: str) -> bool:
        key = id(cast.program.executors[path])
        return key not in self._in_use or ((last := self._in_use[key]) is not None and not last.threads.busy())

    async def _free_cast(self, path: str) -> Cast:
        while (free := next((cast for cast in self._casts if self._is_free(cast, path)), None)) is None:
            if self._build is None:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            program = self._build()
            if (
                program is not None
                and all(node._stepscope.user is None for node in program.executors.values())
                and program.topology.digest() == self.program.topology.digest()
            ):
                await self._add(program)
            else:
                self._build = None
        return free

    @contextlib.asynccontextmanager
    async def engaged(self, path: str) -> AsyncIterator[Understudy]:
        node = self.program.executors.get(path)
        if node is None or isinstance(node, FunctionExecutor):
            yield self.understudy()
            return
        cast = Understudy(await self._free_cast(path))
        key = id(cast.program.executors[path])
        self._in_use[key] = None
        try:
            yield cast
        finally:
            self._in_use[key] = cast

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as each_in_turn:
            for cast in self._casts:
                each_in_turn.push_async_callback(cast.close)
