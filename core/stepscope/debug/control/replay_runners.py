"""The processes in which steps are replayed. The next is started ahead, since importing a framework takes seconds."""

import asyncio
import os
from typing import NamedTuple

from stepscope.adapters.targets import Target
from stepscope.diagnostics import log_error
from stepscope.errors import StepscopeError
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.subprocess.runner import SubprocessRunner
from stepscope.runtime.loading import LoadResult, Stamps, stamps_of
from stepscope.runtime.options import NO_OPTIONS, GivenOptions


class _Surroundings(NamedTuple):
    """What a process is given when it starts."""

    target: Target
    launch: Launch | None
    variables: dict[str, str]
    folder: str


class _ReplayRunner(SubprocessRunner):
    """A SubprocessRunner that gets ready for a replay as soon as it is made. None of the user's code runs for that."""

    def __init__(self, store: str, surroundings: _Surroundings) -> None:
        super().__init__(store, lambda chunk: None, launch=surroundings.launch, is_quiet=True)
        self._surroundings = surroundings
        self._settings: Stamps = {}
        self._preparing = asyncio.ensure_future(self._prepare())

    async def _prepare(self) -> None:
        try:
            self._settings = await self.prepare_trace(str(self._surroundings.target))
        except StepscopeError as error:  # the load meets it too, and says more
            log_error("Preparing a replay", error)

    def fits(self, surroundings: _Surroundings) -> bool:
        return self._surroundings == surroundings and stamps_of(self._settings) == self._settings

    async def load(self, target: str, options: GivenOptions = NO_OPTIONS) -> LoadResult:
        await self._preparing
        return await super().load(target, options)

    async def close(self) -> None:
        self._preparing.cancel()
        await asyncio.wait([self._preparing])
        await super().close()


class ReplayRunners:
    """The maker of a runner for each replay. It may hold one spare."""

    def __init__(self, store: str) -> None:
        self._store = store
        self._last: _Surroundings | None = None
        self._spare: _ReplayRunner | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def take(self, target: Target, launch: Launch | None) -> SubprocessRunner:
        """Whoever takes it closes it."""
        self.prepare(target, launch)
        runner = self._spare
        self._spare = None
        assert runner is not None
        return runner

    def prepare(self, target: Target, launch: Launch | None) -> None:
        self._last = _Surroundings(target, launch, dict(os.environ), os.getcwd())
        if self._spare is None or not self._spare.fits(self._last):
            self.drop_spare()
            self._spare = _ReplayRunner(self._store, self._last)

    def prepare_another(self) -> None:
        """One like the last."""
        if self._last is not None:
            self.prepare(self._last.target, self._last.launch)

    def drop_spare(self) -> None:
        if self._spare is not None:
            task = asyncio.ensure_future(self._spare.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
            self._spare = None

    async def close(self) -> None:
        self._last = None
        self.drop_spare()
        await asyncio.gather(*self._closing)
