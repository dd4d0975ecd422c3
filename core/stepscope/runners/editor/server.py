"""The port at which an editor attaches."""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import AsyncIterator, Callable, Sequence

from stepscope.errors import StepscopeError
from stepscope.runners.editor.channel import Channel, Message, response_to
from stepscope.runners.editor.debuggee import Debuggee
from stepscope.runners.editor.session import EditorSession
from stepscope.runtime.debugpy_link import LOOPBACK

DEFAULT_PORT = 5678
HIGHEST_PORT = 65535


class PortRefused(StepscopeError):
    """The error that a port cannot be listened at."""


def bind(port: int) -> socket.socket:
    """A listening socket, on loopback. For 0, the system chooses the port."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        if error.errno == errno.EADDRINUSE:
            cause = "another program uses that port"
        raise PortRefused(f"No editor can attach at {LOOPBACK}:{port}: {cause}. Choose another port.") from None


def _is_request(message: Message) -> bool:
    return "seq" in message and "command" in message and isinstance(message.get("arguments") or {}, dict)


class EditorServer:
    """The listener for an editor, which it connects with the debugpy in the newest run's process.

    Each run has a new process while the old one still lives. So the port is held here, and an editor stays attached
    from run to run. It listens only as long as there is such a process.
    """

    def __init__(self, port: int, on_change: Callable[[], None]) -> None:
        self.port = port
        self.waits = False
        """Whether a run is opened only once an editor is attached."""
        self._on_change = on_change
        self._listener: asyncio.Server | None = None
        self._connections: set[Channel] = set()
        self._session: EditorSession | None = None
        self._debuggees: list[Debuggee] = []
        """The editor has the first."""
        self._wait: asyncio.Future[None] | None = None

    @property
    def is_listening(self) -> bool:
        return self._listener is not None

    @property
    def is_attached(self) -> bool:
        return self._session is not None and self._session.is_attached

    @property
    def is_stopped(self) -> bool:
        return self.is_attached and self._debuggees[0].is_stopped

    @property
    def is_waiting(self) -> bool:
        return self._wait is not None and not self._wait.done()

    async def add_debuggee(self, libraries: Sequence[str]) -> Debuggee:
        """For a child process that is about to be started."""
        debuggee = Debuggee(libraries, self._take_event, self._remove)
        await debuggee.listen()
        self._debuggees.append(debuggee)
        try:
            if self._listener is None:
                bound = bind(self.port)
                self.port = bound.getsockname()[1]
                self._listener = await asyncio.start_server(self._serve, sock=bound)
        except BaseException:
            debuggee.end()
            raise
        self._on_change()
        return debuggee

    def _remove(self, debuggee: Debuggee) -> None:
        if debuggee in self._debuggees:
            self._reorder([each for each in self._debuggees if each is not debuggee])

    def _reorder(self, debuggees: list[Debuggee]) -> None:
        before = self._debuggees
        self._debuggees = debuggees
        if not debuggees:
            self._stop_listening()
        elif self._session is not None and debuggees[0] is not before[0]:
            self._session.move_to(debuggees[0])
        self._on_change()

    def _put_first(self, debuggee: Debuggee) -> None:
        self._reorder(sorted(self._debuggees, key=lambda each: each is not debuggee))

    @contextlib.asynccontextmanager
    async def moving_to(self, debuggee: Debuggee) -> AsyncIterator[None]:
        """Around the opening of a run in this process. If that is refused, the editor goes back to the old one."""
        await self._wait_for_editor()
        old = next(iter(self._debuggees), debuggee)
        self._put_first(debuggee)
        try:
            await debuggee.catch_up()
            yield
        except StepscopeError:
            self._put_first(old)
            await old.catch_up()
            raise

    @contextlib.asynccontextmanager
    async def letting_go(self) -> AsyncIterator[None]:
        """Around a command that a process could not act on while it is stopped in the editor."""
        session = self._session if self.is_stopped else None
        if session is not None:
            session.let_go()
        try:
            yield
        finally:
            if session is not None and session is self._session:
                session.move_to(self._debuggees[0])
                await self._debuggees[0].catch_up()

    async def _wait_for_editor(self) -> None:
        if self.waits and self.is_listening and not self.is_attached:
            self._wait = asyncio.get_running_loop().create_future()
            self._on_change()
            try:
                await self._wait
            finally:
                self._wait = None
                self._on_change()

    def stop_waiting(self) -> None:
        """The run goes on, with or without an editor."""
        if self._wait is not None and self.is_waiting:
            self._wait.set_result(None)
        self._on_change()

    def cancel_wait(self) -> None:
        if self._wait is not None and self.is_waiting:
            self._wait.set_exception(StepscopeError("Nothing was run: the wait for an editor was cancelled."))

    def _take_event(self, debuggee: Debuggee, event: Message) -> None:
        if self._session is not None:
            self._session.take_event(debuggee, event)
        if event["event"] in ("stopped", "continued"):
            self._on_change()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        channel = Channel(reader, writer)
        self._connections.add(channel)
        try:
            request = await channel.receive()  # so that a mere probe of the port disturbs nobody
            if request is None or not _is_request(request) or not self._debuggees:
                return
            if self._session is None:
                await self._serve_editor(channel, request)
            else:
                channel.send(response_to(request, "Another editor is attached to this workflow."))
        finally:
            self._connections.discard(channel)
            channel.close()

    async def _serve_editor(self, channel: Channel, request: Message | None) -> None:
        session = self._session = EditorSession(channel, self._debuggees[0], self.stop_waiting)
        try:
            while request is not None and _is_request(request) and session is self._session:
                session.take_request(request)
                request = await channel.receive()
        finally:
            if session is self._session:
                self._end_session()

    def _end_session(self) -> None:
        if self._session is not None:
            self._session.end()
            self._session = None
            self._on_change()

    def _stop_listening(self) -> None:
        self._end_session()
        self.stop_waiting()  # the run's opening then finds that its process is gone
        for channel in self._connections:
            channel.close()
        if self._listener is not None:
            self._listener.close()
            self._listener = None
