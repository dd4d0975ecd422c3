"""The processes of scripts that have ended, while Python runs their exit handlers."""

import asyncio
from typing import Protocol

_PATIENCE_SECONDS = 1


class ExitingProcess(Protocol):
    """A child process that ends by itself."""

    async def wait(self) -> int:
        """Its exit status, which is negative if a signal ended it."""

    async def kill(self) -> None: ...


class ExitingScripts:
    """The scripts that outlive their runners, so that a slow exit handler holds up neither the next run nor a window.

    They end with this program, so it waits for them first.
    """

    def __init__(self) -> None:
        self._waits: dict[ExitingProcess, asyncio.Task[None]] = {}
        self.last_status: int | None = None
        """Of the script that ended its own process last, since one was last started."""

    def add(self, process: ExitingProcess) -> None:
        if process not in self._waits:
            self._waits[process] = asyncio.ensure_future(self._follow(process))

    async def _follow(self, process: ExitingProcess) -> None:
        try:
            status = await process.wait()
            self.last_status = status if status >= 0 else None
        finally:
            del self._waits[process]

    async def wait(self, seconds: float | None = _PATIENCE_SECONDS) -> bool:
        """Whether all have ended within that time. If the wait is cancelled, they are killed."""
        if self._waits:
            try:
                await asyncio.wait(self._waits.values(), timeout=seconds)
            except asyncio.CancelledError:
                await self.kill()
                raise
        return not self._waits

    async def kill(self) -> None:
        await asyncio.gather(*(process.kill() for process in self._waits))


exiting_scripts = ExitingScripts()
