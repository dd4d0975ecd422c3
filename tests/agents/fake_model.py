"""A model server on loopback that answers from a script.

    with FakeModel(Refusal(429), Reply(calls=[("add", {"a": 1, "b": 2})]), "It is 3.") as server:
        client = openai.OpenAI(base_url=server.url, api_key="any")
        ...
        server.requests  # the bodies that it was sent; server.headers has their headers

Each request takes the next item of the script. When none is left, `otherwise(body)` gives one.
A token is a word. Besides chat completions, it serves the APIs of fake_apis.py.
Azure's, Anthropic's and Gemini's clients take `server.origin`.
"""

import contextlib
import gzip
import json
import re
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agents import fake_apis
from tests.agents.fake_apis import pieces


@dataclass
class Reply:
    """A scripted answer."""

    text: str | None = None
    calls: list[tuple[str, dict | str]] = field(default_factory=list)
    """Tools to call, with their arguments; text is sent as it is, JSON or not."""
    finish: str | None = None
    usage: bool = True
    break_after: int | None = None
    """Drops the connection after so many pieces of a stream."""
    end_after: int | None = None
    """Ends a stream in good order after so many pieces, without saying that the answer is whole."""
    hold: threading.Event | None = None
    """A stream waits for this after its first piece."""
    extras: dict = field(default_factory=dict)
    """Further fields of the message. Text and lists are streamed in pieces."""
    call_extras: dict = field(default_factory=dict)
    """Further fields of the first tool call."""
    one_index: bool = False
    """A stream gives every tool call the index 0."""
    error_after: int | None = None
    """Ends a stream with an error event after so many pieces."""
    thought: str = ""
    """The model's reasoning, in the APIs other than chat completions."""
    is_compressed: bool = False


@dataclass
class Refusal:
    """A scripted HTTP error."""

    status: int
    message: str = "Refused."


@dataclass
class Raw:
    """A scripted response that is sent as it is, whether or not a stream was asked for."""

    body: str | dict | list = ""
    """What is not text is sent as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def events(*chunks):
    """A stream of these chunks."""
    lines = (f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks)
    return Raw("".join(lines) + "data: [DONE]\n\n", headers={"Content-Type": "text/event-stream"})


def answer(stream, message, **choice):
    """A response with one choice, which has this message and these further fields."""
    choice = {"index": 0, "finish_reason": "stop", **choice}
    if stream:
        return events({"choices": [{"index": 0, "delta": message}]}, {"choices": [{**choice, "delta": {}}]})
    return Raw({"choices": [{**choice, "message": message}]})


def _no_more(body):
    return Refusal(400, "The script has no more replies.")


class FakeModel:
    """The server, which runs in a thread of its own."""

    def __init__(self, *script, otherwise=_no_more):
        self.script = list(script)
        self.otherwise = otherwise
        self.requests = []
        self.headers = []
        self.paths = []
        self.tokens = (0, 0)
        """The input and the output of all replies."""
        self._lock = threading.Lock()  # each request has a thread of its own
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def next_item(self, body, headers):
        """The item that answers a request, and the request's number."""
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            item = self.script.pop(0) if self.script else self.otherwise(body)
            return Reply(item) if isinstance(item, str) else item, len(self.requests)

    def count(self, read, written):
        with self._lock:
            self.tokens = (self.tokens[0] + read, self.tokens[1] + written)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64  # for calls that are made in parallel


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client may leave a stream early
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.model.paths.append(self.path)
        path = self.path.partition("?")[0]
        api = fake_apis.api_at(path)
        if not (api or re.fullmatch(r"/(v1|openai/deployments/[^/]+)/chat/completions", path)):
            return self._send_json(404, {"error": {"message": f"There is no {self.path}."}})
        item, number = self.server.model.next_item(body, {name.lower(): value for name, value in self.headers.items()})
        if isinstance(item, Raw):
            return self._send_raw(item)
        if isinstance(item, Refusal):
            return self._send_json(item.status, {"error": {"message": item.message}})
        if api:
            return self._send_answer(item, api(path, body, item, number), body.get("stream") or ":stream" in path)
        calls = [
            {
                "id": f"call_{number}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
                **({} if index else item.call_extras),
            }
            for index, (name, given) in enumerate(item.calls)
        ]
        prompt_tokens = sum(len(str(message.get("content") or "").split()) for message in body["messages"])
        completion_tokens = len((item.text or "").split()) + len(calls)
        usage = {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        }
        self.server.model.count(prompt_tokens, completion_tokens)
        head = {"id": f"chatcmpl-{number}", "created": 0, "model": body["model"]}
        finish = item.finish or ("tool_calls" if calls else "stop")
        if body.get("stream"):
            wanted = item.usage and body.get("stream_options", {}).get("include_usage")
            return self._send_stream(item, head, calls, finish, usage if wanted else None)
        message = {"role": "assistant", "content": item.text, **item.extras} | ({"tool_calls": calls} if calls else {})
        completion = {**head, "object": "chat.completion"}
        completion["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
        return self._send_raw(Raw(completion | ({"usage": usage} if item.usage else {})), item.is_compressed)

    def _send_answer(self, reply, answer, is_streamed):
        self.server.model.count(*answer.tokens)
        if is_streamed:
            self._send_events(reply, answer.events, [], answer.error_event)
        else:
            self._send_raw(Raw(answer.whole), reply.is_compressed)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status, data):
        self._send_raw(Raw(data, status, {"Retry-After-Ms": "1"}))

    def _send_raw(self, raw, is_compressed=False):
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        headers = {"Content-Type": "application/json"}
        if is_compressed:
            data = gzip.compress(data)
            headers["Content-Encoding"] = "gzip"
        self._begin(raw.status, {**headers, "Content-Length": str(len(data)), **raw.headers})
        self.wfile.write(data)

    def _send_stream(self, reply, head, calls, finish, usage):
        def chunk(choices, **more):
            return {**head, "object": "chat.completion.chunk", "choices": choices, **more}

        deltas = [
            {name: piece}
            for name, value in (reply.extras | {"content": reply.text or ""}).items()
            for piece in (pieces(value) if isinstance(value, str) else [[item] for item in value])
        ]
        for number, call in enumerate(calls):
            index = 0 if reply.one_index else number
            name, arguments = call["function"].values()
            deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]})
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(arguments)]

        chunks = [
            chunk([{"index": 0, "delta": delta | ({} if sent else {"role": "assistant"}), "finish_reason": None}])
            for sent, delta in enumerate(deltas or [{"content": ""}])
        ]
        ending = [chunk([{"index": 0, "delta": {}, "finish_reason": finish}])]
        if usage:
            ending.append(chunk([], usage=usage))
        self._send_events(reply, chunks, [*ending, "[DONE]"], {"error": {"message": "Overloaded"}})

    def _send_events(self, reply, events, ending, error_event):
        compressor = zlib.compressobj(wbits=31) if reply.is_compressed else None

        def write(data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        def send(event):
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            write(compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH) if compressor else data)

        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self._begin(200, headers | ({"Content-Encoding": "gzip"} if compressor else {}))
        for sent, event in enumerate(events):
            if sent == reply.break_after:
                return None
            if sent == reply.error_after:
                send(error_event)
            if sent in (reply.end_after, reply.error_after):
                return write(b"")
            if sent == 1 and reply.hold:
                reply.hold.wait()
            send(event)
        for event in ending:
            send(event)
        if compressor:
            write(compressor.flush())
        return write(b"")
