"""A backend that hands each target to the one that fits it."""

from collections.abc import Awaitable, Callable

from stepscope.adapters.framework import ForeignWorkflow
from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.runners.protocol import STILL_RUNNING, Runner, UserInput
from stepscope.runtime.loading import LoadError, LoadResult
from stepscope.runtime.run_state import RunState


class SwitchingRunner:
    """A file may be saved as another kind, so the live run and the loaded code may be with different backends."""

    def __init__(self, kind_of: Callable[[str], str], make: Callable[[str], Runner], first: str) -> None:
        self._kind_of = kind_of
        self._make = make
        self._runners: dict[str, Runner] = {}
        self._next = self._current = self._runner(first)
        self._has_run = False
        self._advances = 0
        self.name = self._next.name
        self.cannot_kill = self._next.cannot_kill

    def _runner(self, kind: str) -> Runner:
        if kind not in self._runners:
            self._runners[kind] = self._make(kind)
        return self._runners[kind]

    def _use(self, runner: Runner) -> None:
        self._current = runner
        self.name = runner.name
        self.cannot_kill = runner.cannot_kill

    async def _load_with(self, kind: str, target: str) -> LoadResult:
        self._next = self._runner(kind)
        if not self._has_run:
            self._use(self._next)
        return await self._next.load(target)

    async def load(self, target: str) -> LoadResult:
        try:
            return await self._load_with(self._kind_of(target), target)
        except LoadError as error:
            if not isinstance(error.__cause__, ForeignWorkflow):
                raise
        return await self._load_with("framework", target)

    async def _open(self, opening: Callable[[Runner], Awaitable[RunState]]) -> RunState:
        if self._advances:
            raise StepscopeError(STILL_RUNNING)
        old = self._current
        new = self._next
        live = await opening(new)
        self._use(new)
        self._has_run = True
        if old is not new:
            try:
                await old.close()
            except StepscopeError as error:
                live.changes.append(f"while the run before was closed, {error}")
        return live

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        return await self._open(lambda runner: runner.start(input, limit, effects))

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, UserInput], limit: int | None, effects: ReuseOptions = REUSE
    ) -> RunState:
        return await self._open(lambda runner: runner.rehydrate(checkpoint, edits, limit, effects))

    async def resume(self, run: str, limit: int | None) -> RunState:
        return await self._open(lambda runner: runner.resume(run, limit))

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        return await self._current.restore(checkpoint, edits, effects)

    async def advance(self, steps: int | None) -> RunState:
        self._advances += 1
        try:
            return await self._current.advance(steps)
        finally:
            self._advances -= 1

    async def pause(self) -> RunState:
        return await self._current.pause()

    async def respond(self, request: str, answer: UserInput) -> RunState:
        return await self._current.respond(request, answer)

    async def cancel(self) -> RunState:
        return await self._current.cancel()

    async def type_line(self, line: str | None) -> None:
        for runner in list(self._runners.values()):
            await runner.type_line(line)

    async def audit(self, scope: AuditScope) -> AuditReport:
        return await self._next.audit(scope)

    async def kill(self) -> None:
        await self._current.kill()
        if self._next is not self._current and not self._next.cannot_kill:
            await self._next.kill()

    async def close(self) -> None:
        try:
            for runner in self._runners.values():
                if runner is not self._current:
                    await runner.close()
        finally:
            await self._current.close()
