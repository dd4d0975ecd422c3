"""Reads and writes server-sent events, in which models stream their answers."""

import json

from stepscope.runtime.calls.apis.base import Json, text_at
from stepscope.runtime.calls.apis.over_http import DONE
from stepscope.runtime.calls.apis.typed import parsed_or_text


class EventReader:
    """A parser for a stream that arrives in arbitrary parts."""

    def __init__(self) -> None:
        self._unended = b""
        self._follows_return = False
        self._data: list[bytes] = []

    def feed(self, part: bytes) -> list[Json]:
        """The data of the events that this part completes, parsed if it is JSON."""
        if self._follows_return:
            part = part.removeprefix(b"\n")
        self._follows_return = part.endswith(b"\r")
        text = self._unended + part.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, self._unended = text.split(b"\n")
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:").strip())
            elif line.startswith((b"{", b"}", b" ")):  # Gemini sends an error as bare JSON
                self._data.append(line)
            elif not line and self._data:
                events.append(parsed_or_text(b"\n".join(self._data).decode(errors="replace")))
                self._data = []
        return events

    def end(self) -> list[Json]:
        return self.feed(b"\n\n\n")


def event_bytes(event: Json, *, is_named: bool) -> bytes:
    name = f"event: {text_at(event, 'type')}\n" if is_named else ""
    data = DONE if event == DONE else json.dumps(event)
    return f"{name}data: {data}\n\n".encode()
