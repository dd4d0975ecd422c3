"""One editor's debugging session, which goes along from each run's process to the next."""

from collections.abc import Callable
from typing import Any

from stepscope.runners.editor.channel import Channel, Message, response_to
from stepscope.runners.editor.debuggee import Debuggee

_SET_UP = (
    *("initialize", "attach", "setDebuggerProperty", "setPydevdSourceMap"),
    *("setBreakpoints", "setFunctionBreakpoints", "setExceptionBreakpoints", "configurationDone"),
)
"""The requests whose effect lasts, so that the next process must get them too."""


class EditorSession:
    """An editor's connection. It passes messages between the editor and one Debuggee at a time."""

    def __init__(self, channel: Channel, debuggee: Debuggee, on_attached: Callable[[], None]) -> None:
        self._channel = channel
        self._debuggee = debuggee
        self._on_attached = on_attached
        self._set_up: dict[tuple[str, str], Message] = {}
        """The newest such request, by its command and its file."""
        self._threads: set[int] = set()
        self._is_initialized = False
        self.is_attached = False
        """Whether the editor has sent its breakpoints, and lets the program go on."""

    def take_request(self, request: Message) -> None:
        command = request["command"]
        arguments = request.get("arguments") or {}
        if command == "disconnect" and not arguments.get("terminateDebuggee"):
            self._channel.send(response_to(request))
            self._channel.close()
        elif command == "launch":
            self._channel.send(response_to(request, 'Stepscope starts the workflow. Use "request": "attach".'))
        else:
            if command in _SET_UP:
                self._set_up[command, str(arguments.get("source", {}).get("path"))] = request
            self._debuggee.pass_on(request, lambda response: self._respond(request, response))

    def _respond(self, request: Message, response: Message) -> None:
        self._channel.send(response | {"request_seq": request["seq"]})
        if request["command"] == "configurationDone" and response["success"]:
            self.is_attached = True
            self._on_attached()

    def take_event(self, debuggee: Debuggee, event: Message) -> None:
        name = event["event"]
        if debuggee is not self._debuggee or name in ("exited", "terminated"):  # the session may outlast the process
            return
        if name == "initialized":
            if self._is_initialized or ("attach", "None") not in self._set_up:
                return
            self._is_initialized = True
        elif name == "thread" and event["body"]["reason"] == "started":
            self._threads.add(event["body"]["threadId"])
        elif name == "thread":
            self._threads.discard(event["body"]["threadId"])
        self._channel.send(event)

    def _send_event(self, name: str, **body: Any) -> None:
        self._channel.send({"type": "event", "event": name, "body": body})

    def let_go(self) -> None:
        """Until the next `move_to`, nothing stops. To the editor, the threads go on and then end."""
        self._debuggee.let_go()
        for thread in self._threads:
            self._send_event("continued", threadId=thread, allThreadsContinued=True)
            self._send_event("thread", reason="exited", threadId=thread)
        self._threads.clear()

    def move_to(self, debuggee: Debuggee) -> None:
        self.let_go()
        self._debuggee = debuggee
        debuggee.set_up(self._set_up.values())

    def end(self) -> None:
        self._debuggee.let_go()
        self._send_event("terminated")
        self._channel.close()
