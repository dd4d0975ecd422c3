"""Messages of the Debug Adapter Protocol on a socket."""

import asyncio
import itertools
import json
import re
from typing import Any

from stepscope.diagnostics import log_error

Message = dict[str, Any]

# Nothing else may begin a message, so that a web page cannot have a browser send one as the body of a request.
_HEADER = re.compile(rb"Content-Length: (\d{1,9})\r\n\r\n")


def response_to(request: Message, refusal: str = "") -> Message:
    response = {"type": "response", "request_seq": request["seq"], "command": request["command"], "success": True}
    if refusal:
        response.update(success=False, message=refusal)
    return response


class Channel:
    """A connection to an editor, or to a child's debugpy."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count(1)

    async def receive(self) -> Message | None:
        """None once the other end has left, or has sent something else than a message."""
        try:
            header = _HEADER.fullmatch(await self._reader.readuntil(b"\r\n\r\n"))
            if header is None:
                raise ValueError("This is not the Debug Adapter Protocol.")
            message = json.loads(await self._reader.readexactly(int(header[1])))
        except (asyncio.IncompleteReadError, OSError):
            return None
        except (asyncio.LimitOverrunError, ValueError) as error:
            log_error("Reading a message about debugpy", error)
            return None
        return message if isinstance(message, dict) else None

    def send(self, message: Message) -> int:
        """Returns the number that the message was given."""
        number = next(self._numbers)
        body = json.dumps(message | {"seq": number}).encode()
        if not self._writer.is_closing():
            self._writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        return number

    def close(self) -> None:
        self._writer.close()
