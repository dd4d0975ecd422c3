"""Anthropic's Messages API, also as Vertex AI serves it."""

import json
from collections.abc import Iterator

from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.apis.base import (
    Json,
    OfferedTool,
    Prompt,
    PromptMessage,
    ToolRequest,
    count_at,
    field,
    joined_parts,
    list_at,
    options_in,
    text_at,
    text_of_parts,
)
from stepscope.runtime.calls.apis.over_http import DONE, HttpApi, StreamAssembler, StreamShape, pieces_of
from stepscope.runtime.calls.apis.typed import arguments_object, parsed_or_text, typed_message
from stepscope.values.changes import RawPath

_TEXT_DELTAS = {"thinking_delta": "thinking", "text_delta": "text", "signature_delta": "signature"}
"""For each type of delta, the field that it continues."""
_ENDING = ("stop_reason", "stop_sequence", "stop_details", "container")


class AnthropicMessages(HttpApi):
    """The format of POST /v1/messages."""

    name = "anthropic-messages"
    path_pattern = r"(/messages/?|/anthropic/models/[^/]+:(rawPredict|streamRawPredict))$"
    model_pattern = r"(?<=/anthropic/models/)[^/:]+"
    names_events = True

    def is_call(self, request: Json, path: str) -> bool:
        return "messages" in request and "max_tokens" in request

    def identity(self, request: Json, url: str) -> Json:
        return super().identity(request, url.replace(":streamRawPredict", ":rawPredict"))

    def read_request(self, request: Json, url: str) -> Prompt:
        instructions = []
        if system := text_at(request, "system"):
            instructions.append(PromptMessage("system", system, text_path=("system",)))
        for block in enumerate(list_at(request, "system")):
            text, text_path = joined_parts([block], ("system",))
            instructions.append(PromptMessage("system", text, text_path=text_path))
        messages = [
            each
            for index, message in enumerate(list_at(request, "messages"))
            for each in _messages(message, ("messages", index, "content"))
        ]
        tools = [_tool(each) for each in list_at(request, "tools")]
        options = options_in(request, "model", "system", "messages", "tools")
        return Prompt(self.model_in(request, url), instructions, tools, messages, options)

    def read_response(self, response: Json) -> list[PromptMessage]:
        return _messages(response, None)

    def usage_in(self, response: Json) -> TokenUsage | None:
        usage = field(response, "usage")
        if not usage:
            return None
        read = count_at(usage, "cache_read_input_tokens")
        written = count_at(usage, "cache_creation_input_tokens")
        all_input = count_at(usage, "input_tokens") + read + written
        return TokenUsage(all_input, count_at(usage, "output_tokens"), read, written)

    def response_for(self, typed: str, request: Json) -> Json:
        given = parsed_or_text(typed)
        if field(given, "role") != "assistant" or not text_at(given, "content", 0, "type"):
            given = {"content": _blocks_of(typed_message(typed))}
        reason = "tool_use" if any(field(block, "type") == "tool_use" for block in given["content"]) else "end_turn"
        response: Json = {"id": "", "type": "message", "role": "assistant", "model": text_at(request, "model")}
        response |= {"stop_reason": reason, "stop_sequence": None, "usage": {"input_tokens": 0, "output_tokens": 0}}
        return response | given

    def assembler(self) -> StreamAssembler:
        return _MessageAssembler()

    def events_of(self, response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
        usage = options_in(field(response, "usage"))
        ending = {key: response[key] for key in _ENDING if key in response}
        start = {**response, **dict.fromkeys(ending), "content": [], "usage": {**usage, "output_tokens": 0}}
        yield {"type": "message_start", "message": shape.get("start", start)}
        for index, block in enumerate(list_at(response, "content")):
            yield {"type": "content_block_start", "index": index, "content_block": _begun(block, index, shape)}
            for delta in _deltas(block, index, shape):
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield from shape.get("end", [{"type": "message_delta", "delta": ending, "usage": usage}])
        yield {"type": "message_stop"}


def _messages(message: Json, path: RawPath | None) -> list[PromptMessage]:
    """Each tool's result is a message of its own, as in the other APIs."""
    role = text_at(message, "role") or "assistant"
    if isinstance(content := field(message, "content"), str):
        return [PromptMessage(role, content, text_path=path)]
    messages = []
    requests = []
    others = []
    for index, block in enumerate(list_at(content)):
        if field(block, "type") == "tool_result":
            text, text_path = text_of_parts(field(block, "content"), path and (*path, index, "content"))
            messages.append(PromptMessage("tool", text, answers=text_at(block, "tool_use_id"), text_path=text_path))
        elif field(block, "type") == "tool_use":
            requests.append(ToolRequest(text_at(block, "id"), text_at(block, "name"), field(block, "input")))
        else:
            others.append((index, block))
    if others or requests:
        text, text_path = joined_parts(others, path)
        messages.append(PromptMessage(role, text, tuple(requests), text_path=text_path))
    return messages


def _tool(tool: Json) -> OfferedTool:
    name = text_at(tool, "name") or text_at(tool, "type")
    return OfferedTool(name, text_at(tool, "description"), field(tool, "input_schema"))


def _blocks_of(answer: PromptMessage) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": answer.text}] if answer.text or not answer.tool_requests else []
    for request in answer.tool_requests:
        blocks.append({"type": "tool_use", "id": request.id, "name": request.name, "input": arguments_object(request)})
    return blocks


class _MessageAssembler(StreamAssembler):
    """A message in the making."""

    def add(self, event: Json) -> None:
        kind = "" if event == DONE else event["type"]
        if kind == "message_start":
            self.shape["start"] = event["message"]
            self.response = {**event["message"], "content": []}
        elif kind == "content_block_start":
            self._begin_block(event["content_block"])
        elif kind == "content_block_delta":
            self._add_delta(event["index"], event["delta"])
        elif kind == "content_block_stop":
            self._end_block(event["index"])
        elif kind == "message_delta":
            self._add_ending(event)
        elif kind == "message_stop":
            self.is_whole = True
            self.is_over = True

    def _begin_block(self, block: Json) -> None:
        content = self.response["content"]
        if block["type"] in ("text", "thinking") or "input" in block:
            self.shape[f"{len(content)}.start"] = block
        self.has_begun = self.has_begun or "input" in block
        content.append(dict(block))

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self.response["content"][index]
        if key := _TEXT_DELTAS.get(delta["type"]):
            self.append(block, key, delta[key], f"{index}.{key}")
        elif delta["type"] == "input_json_delta":
            # Its spelling cannot be told from the parsed input.
            self.shape.setdefault(f"{index}.json", []).append(delta["partial_json"])
        elif delta["type"] == "citations_delta":
            block["citations"] = [*list_at(block, "citations"), delta["citation"]]
        else:
            self.shape.setdefault(f"{index}.start", dict(block))
            self.shape.setdefault(f"{index}.other", []).append(delta)
            block.update(options_in(delta, "type"))

    def _end_block(self, index: int) -> None:
        arguments = parsed_or_text("".join(list_at(self.shape, f"{index}.json")))
        if isinstance(arguments, dict):
            self.response["content"][index]["input"] = arguments

    def _add_ending(self, event: Json) -> None:
        self.shape.setdefault("end", []).append(event)
        counts = {key: value for key, value in options_in(event.get("usage")).items() if value is not None}
        self.response |= event["delta"] | options_in(event, "type", "delta", "usage")
        self.response["usage"] = options_in(self.response.get("usage")) | counts
        self.is_whole = bool(self.response.get("stop_reason"))


def _begun(block: Json, index: int, shape: StreamShape) -> Json:
    if shape:
        return shape.get(f"{index}.start", block)
    empty: Json = {key: "" for key in _TEXT_DELTAS.values() if text_at(block, key)}
    if field(block, "input"):
        empty["input"] = {}
    return options_in(block, "citations") | empty


def _deltas(block: Json, index: int, shape: StreamShape) -> Iterator[Json]:
    begun = _begun(block, index, shape)
    for citation in list_at(block, "citations")[len(list_at(begun, "citations")) :]:
        yield {"type": "citations_delta", "citation": citation}
    for kind, key in _TEXT_DELTAS.items():
        for piece in pieces_of(text_at(block, key).removeprefix(text_at(begun, key)), shape, f"{index}.{key}"):
            yield {"type": kind, key: piece}
    pieces = list_at(shape, f"{index}.json")
    if not shape and field(block, "input"):
        pieces = [json.dumps(block["input"], ensure_ascii=False)]
    for piece in pieces:
        yield {"type": "input_json_delta", "partial_json": piece}
    yield from list_at(shape, f"{index}.other")
