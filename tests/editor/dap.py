"""An editor's side of the Debug Adapter Protocol, which says what VS Code says, and a look at listening sockets."""

import asyncio
import contextlib
import itertools
import json
import os
import socket
from pathlib import Path

import pytest

from stepscope.debug.control.editor_setting import launch_configuration
from tests.workflow_files import until

needs_proc = pytest.mark.skipif(not os.path.exists("/proc/net/tcp"), reason="It reads the system's table of sockets.")


def listening(*processes):
    """The addresses at which these processes listen."""
    links = set()
    for descriptor in (each for pid in processes for each in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))
    found = set()
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        file = Path("/proc/net", table)
        for row in map(str.split, file.read_text().splitlines()[1:] if file.exists() else []):
            if row[3] == "0A" and f"socket:[{row[9]}]" in links:
                host, port = row[1].split(":")
                words = [bytes.fromhex(host[at : at + 8])[::-1] for at in range(0, len(host), 8)]
                found.add((socket.inet_ntop(family, b"".join(words)), int(port, 16)))
    return found


def line_with(file, text):
    return next(number for number, line in enumerate(file.read_text().splitlines(), 1) if text in line)


class Editor:
    def __init__(self, reader, writer):
        self.writer = writer
        self.events = []
        self._responses = {}
        self._numbers = itertools.count(1)
        self._reading = asyncio.ensure_future(self._read(reader))

    async def _read(self, reader):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                header = await reader.readuntil(b"\r\n\r\n")
                message = json.loads(await reader.readexactly(int(header.split()[1])))
                if message["type"] == "event":
                    self.events.append(message)
                else:
                    self._responses[message["request_seq"]] = message

    def send(self, command, **arguments):
        number = next(self._numbers)
        body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments}).encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        return number

    async def response(self, number):
        return await until(lambda: self._responses.get(number))

    async def ask(self, command, **arguments):
        response = await self.response(self.send(command, **arguments))
        assert response["success"], response
        return response.get("body")

    async def event(self, name):
        found = await until(lambda: next((each for each in self.events if each["event"] == name), None))
        self.events.remove(found)
        return found.get("body")

    async def break_at(self, file, *texts):
        lines = [{"line": line_with(file, text)} for text in texts]
        body = await self.ask("setBreakpoints", source={"path": str(file)}, breakpoints=lines)
        assert all(each["verified"] for each in body["breakpoints"]), body

    async def stops(self):
        """Returns the stack, innermost first."""
        self.thread = (await self.event("stopped"))["threadId"]
        self.stack = (await self.ask("stackTrace", threadId=self.thread))["stackFrames"]
        return self.stack

    async def local(self, name):
        scopes = await self.ask("scopes", frameId=self.stack[0]["id"])
        body = await self.ask("variables", variablesReference=scopes["scopes"][0]["variablesReference"])
        return next(each["value"] for each in body["variables"] if each["name"] == name)

    async def go_on(self, how="continue"):
        await self.ask(how, threadId=self.thread)

    async def close(self):
        self.writer.close()
        await self._reading


class Editors:
    """Connects editors to the port that Stepscope has opened, and closes them after the test."""

    def __init__(self):
        self._connected = []

    async def connect(self, port):
        self._connected.append(Editor(*await asyncio.open_connection("127.0.0.1", port)))
        return self._connected[-1]

    async def attach(self, port, file=None, *texts):
        """With the launch.json that Stepscope offers."""
        (configuration,) = json.loads(launch_configuration(port))["configurations"]
        editor = await self.connect(configuration["connect"]["port"])
        await editor.ask("initialize", clientID="vscode", adapterID="debugpy", pathFormat="path", linesStartAt1=True)
        attaching = editor.send("attach", **configuration)
        await editor.event("initialized")
        if file is not None:
            await editor.break_at(file, *texts)
        await editor.ask("setExceptionBreakpoints", filters=["uncaught"])
        await editor.ask("configurationDone")
        assert (await editor.response(attaching))["success"]
        return editor

    async def __aexit__(self, *exception):
        for editor in self._connected:
            await editor.close()
