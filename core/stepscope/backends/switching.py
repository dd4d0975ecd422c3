"""A backend that hands each target to the one that fits it."""

from collections.abc import Awaitable, Callable

from stepscope.backends.frameworks import ForeignWorkflow
from stepscope.backends.protocol import STILL_RUNNING, Backend, Given, Live, Loaded, LoadError
from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, Choices
from stepscope.history.findings import Report, Scope


class SwitchingBackend:
    """A file may be saved as another kind, so the live run and the loaded code may be with different backends."""

    def __init__(self, kind_of: Callable[[str], str], make: Callable[[str], Backend], first: str) -> None:
        self._kind_of, self._make = kind_of, make
        self._backends: dict[str, Backend] = {}
        self._next = self._current = self._backend(first)
        self._has_run = False
        self._advances = 0
        self.name, self.cannot_kill = self._next.name, self._next.cannot_kill

    def _backend(self, kind: str) -> Backend:
        if kind not in self._backends:
            self._backends[kind] = self._make(kind)
        return self._backends[kind]

    def _use(self, backend: Backend) -> None:
        self._current, self.name, self.cannot_kill = backend, backend.name, backend.cannot_kill

    async def _load_with(self, kind: str, target: str) -> Loaded:
        self._next = self._backend(kind)
        if not self._has_run:
            self._use(self._next)
        return await self._next.load(target)

    async def load(self, target: str) -> Loaded:
        try:
            return await self._load_with(self._kind_of(target), target)
        except LoadError as error:
            if not isinstance(error.__cause__, ForeignWorkflow):
                raise
        return await self._load_with("framework", target)

    async def _open(self, opening: Callable[[Backend], Awaitable[Live]]) -> Live:
        if self._advances:
            raise StepscopeError(STILL_RUNNING)
        old, new = self._current, self._next
        live = await opening(new)
        self._use(new)
        self._has_run = True
        if old is not new:
            try:
                await old.close()
            except StepscopeError as error:
                live.changes.append(f"while the run before was closed, {error}")
        return live

    async def start(self, input: Given | None, limit: int, effects: Choices = REUSE) -> Live:
        return await self._open(lambda backend: backend.start(input, limit, effects))

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, Given], limit: int | None, effects: Choices = REUSE
    ) -> Live:
        return await self._open(lambda backend: backend.rehydrate(checkpoint, edits, limit, effects))

    async def resume(self, run: str, limit: int | None) -> Live:
        return await self._open(lambda backend: backend.resume(run, limit))

    async def restore(self, checkpoint: str, edits: dict[str, Given], effects: Choices = REUSE) -> Live:
        return await self._current.restore(checkpoint, edits, effects)

    async def advance(self, steps: int | None) -> Live:
        self._advances += 1
        try:
            return await self._current.advance(steps)
        finally:
            self._advances -= 1

    async def pause(self) -> Live:
        return await self._current.pause()

    async def respond(self, request: str, answer: Given) -> Live:
        return await self._current.respond(request, answer)

    async def cancel(self) -> Live:
        return await self._current.cancel()

    async def type_line(self, line: str | None) -> None:
        for backend in list(self._backends.values()):
            await backend.type_line(line)

    async def audit(self, scope: Scope) -> Report:
        return await self._next.audit(scope)

    async def kill(self) -> None:
        await self._current.kill()
        if self._next is not self._current and not self._next.cannot_kill:
            await self._next.kill()

    async def close(self) -> None:
        try:
            for backend in self._backends.values():
                if backend is not self._current:
                    await backend.close()
        finally:
            await self._current.close()
