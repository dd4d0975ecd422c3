"""The parent's end of the debugpy in one child process."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import stepscope
from stepscope.runners.editor.channel import Channel, Message, response_to
from stepscope.runtime.debugpy_link import LOOPBACK

OnResponse = Callable[[Message], object]

_ENDED = "The workflow's process has ended."
_MAY_END_IT = ("continue", "next", "stepIn", "stepOut", "terminate", "disconnect")
"""The requests after which a process can end before it has responded."""
_OUR_FOLDER = str(Path(stepscope.__file__).parent)


class Debuggee:
    """A child process, as the Debug Adapter Protocol sees it. Requests may be made before it has connected."""

    def __init__(
        self,
        libraries: Sequence[str],
        on_event: Callable[["Debuggee", Message], None],
        on_leave: Callable[["Debuggee"], None],
    ) -> None:
        """`libraries` are folders that are not the user's code, though debugpy would take them for it."""
        self._not_the_users = [_OUR_FOLDER, *libraries]
        self._on_event = on_event
        self._on_leave = on_leave
        self._channel: Channel | None = None
        self._unsent: list[tuple[Message, OnResponse]] = []
        self._unanswered: dict[int, tuple[Message, OnResponse]] = {}
        self._stopped_threads: set[int] = set()
        self._has_editor = False
        self.port = 0
        self.has_ended = False
        self.on_stop: Callable[[bool], object] = lambda is_stopped: None
        """Is told when it stops in the editor, and when it goes on."""

    @property
    def is_stopped(self) -> bool:
        return bool(self._stopped_threads)

    async def listen(self) -> None:
        """For the child's one connection. debugpy lets its process start only after a first handshake."""
        self._listener = await asyncio.start_server(self._serve, LOOPBACK, 0)
        self.port = self._listener.sockets[0].getsockname()[1]
        self.request("initialize", {"adapterID": "debugpy"})
        for command in ("attach", "configurationDone", "disconnect"):
            self.request(command, {})

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._channel is not None or self.has_ended:
            writer.close()
            return
        self._listener.close()
        channel = self._channel = Channel(reader, writer)
        while self._unsent:
            self._send(*self._unsent.pop(0))
        while (message := await channel.receive()) is not None:
            if message["type"] == "event":
                self._take_event(message)
            elif waiting := self._unanswered.pop(message.get("request_seq", 0), None):
                waiting[1](message)
        self.end()

    def _take_event(self, event: Message) -> None:
        was_stopped = self.is_stopped
        body = event.get("body", {})
        if event["event"] == "stopped":
            self._stopped_threads.add(body["threadId"])
            if not self._has_editor:  # it was about to stop as the editor left
                self.request("continue", {"threadId": "*"})
        elif event["event"] == "continued" and body.get("allThreadsContinued"):
            self._stopped_threads.clear()
        elif event["event"] == "continued":
            self._stopped_threads.discard(body["threadId"])
        if self.is_stopped != was_stopped:
            self.on_stop(self.is_stopped)
        self._on_event(self, event)

    def request(self, command: str, arguments: dict[str, Any], on_response: OnResponse = lambda response: None) -> None:
        """Responses and events are passed on in the order in which they come, which a future would not keep."""
        self._send({"type": "request", "command": command, "arguments": arguments}, on_response)

    def _send(self, request: Message, on_response: OnResponse) -> None:
        if self.has_ended:
            on_response(_last_response(request))
        elif self._channel is None:
            self._unsent.append((request, on_response))
        else:
            self._unanswered[self._channel.send(request)] = (request, on_response)

    def pass_on(self, request: Message, on_response: OnResponse = lambda response: None) -> None:
        """An editor's request."""
        self._has_editor = True
        command = request["command"]
        arguments = dict(request.get("arguments") or {})
        if command in ("pause", "continue"):  # as debugpy's own adapter does
            arguments["threadId"] = "*"
        elif command == "attach" and arguments.get("justMyCode", True):
            ours = [{"path": folder, "include": False} for folder in self._not_the_users]
            arguments["rules"] = [*(arguments.get("rules") or ()), *ours]
        self.request(command, arguments, on_response)

    def set_up(self, requests: Iterable[Message]) -> None:
        """Repeat what an editor has asked of another process."""
        for request in requests:
            self.pass_on(request)

    async def catch_up(self) -> None:
        """Wait until it has acted on all requests so far, or has ended."""
        answered = asyncio.Event()
        self.request("pydevdSystemInfo", {}, lambda response: answered.set())
        await answered.wait()

    def let_go(self) -> None:
        """Remove the editor's breakpoints, and let stopped threads go on."""
        if self._has_editor and not self.has_ended:
            self._has_editor = False
            self.request("setFunctionBreakpoints", {"breakpoints": []})
            self.request("disconnect", {})

    def leave(self) -> None:
        """Its process is about to end, and must not stop in the editor on its way."""
        waiting = [*self._unsent, *self._unanswered.values()]
        self._unsent.clear()
        self._unanswered.clear()
        for request, on_response in waiting:
            on_response(_last_response(request))
        self._on_leave(self)  # last, as that may close the editor's connection

    def end(self) -> None:
        self.has_ended = True
        self._stopped_threads.clear()
        self._listener.close()
        if self._channel is not None:
            self._channel.close()
        self.leave()


def _last_response(request: Message) -> Message:
    return response_to(request | {"seq": 0}, "" if request["command"] in _MAY_END_IT else _ENDED)
