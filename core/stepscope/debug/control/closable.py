"""Lets a workflow be closed while its code is being loaded or a run of it is being opened."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from stepscope.errors import StepscopeError

_CLEAN_UP_SECONDS = 2.5


class WorkflowClosed(StepscopeError):
    """The error for a command whose workflow was closed before it could end."""

    def __init__(self) -> None:
        super().__init__("The workflow has been closed.")


class ClosableScope:
    """The scope of one command at a time, which `close` cancels and waits for.

    Otherwise the command would finish after its runner was closed, and nobody would close what it has made.
    """

    def __init__(self) -> None:
        self._is_closed = False
        self._timeout: asyncio.Timeout | None = None
        self._idle = asyncio.Event()
        self._idle.set()

    def check_open(self) -> None:
        if self._is_closed:
            raise WorkflowClosed

    @contextlib.asynccontextmanager
    async def command(self) -> AsyncIterator[None]:
        """Raises WorkflowClosed if it is closed before the block or during it."""
        self.check_open()
        # A timeout is asyncio's way to cancel a block, but not the rest of its task.
        timeout = asyncio.timeout(None)
        self._timeout = timeout
        self._idle.clear()
        try:
            async with timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise WorkflowClosed from None
            raise
        finally:
            self._timeout = None
            self._idle.set()

    async def close(self) -> None:
        if self._timeout is not None and not self._is_closed:
            self._timeout.reschedule(asyncio.get_running_loop().time())
        self._is_closed = True
        with contextlib.suppress(TimeoutError):  # the user's code may ignore the cancellation
            async with asyncio.timeout(_CLEAN_UP_SECONDS):
                await self._idle.wait()
