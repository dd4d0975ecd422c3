"""Gemini's generateContent, of the developer API and of Vertex AI."""

import itertools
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
)
from stepscope.runtime.calls.apis.over_http import HttpApi, StreamAssembler, StreamShape, pieces_of
from stepscope.runtime.calls.apis.typed import arguments_object, parsed_or_text, typed_message
from stepscope.values.changes import RawPath

MODEL_IN_URL = r"(?<=/)[^/:?]+(?=:[a-zA-Z]+(\?|$))"


class Gemini(HttpApi):
    """The format of :generateContent and :streamGenerateContent."""

    name = "gemini"
    path_pattern = r":(generateContent|streamGenerateContent)$"
    model_pattern = MODEL_IN_URL

    def is_call(self, request: Json, path: str) -> bool:
        return "contents" in request

    def is_streamed(self, request: Json, url: str) -> bool:
        return ":streamGenerateContent" in url

    def has_event_stream(self, url: str) -> bool:
        return "alt=sse" in url

    def identity(self, request: Json, url: str) -> Json:
        return super().identity(request, url.replace(":streamGenerateContent", ":generateContent"))

    def with_model(self, request: Json, url: str, model: str) -> tuple[Json, str]:
        return super().with_model(request, url, model.removeprefix("models/"))

    def read_request(self, request: Json, url: str) -> Prompt:
        key = _spelling(request, "systemInstruction", "system_instruction")
        instructions = [each._replace(role="system") for each in _messages(field(request, key), (key, "parts"))]
        messages = [
            each
            for index, content in enumerate(list_at(request, "contents"))
            for each in _messages(content, ("contents", index, "parts"))
        ]
        tools = [each for tool in list_at(request, "tools") for each in _tools(tool)]
        options = options_in(request, key, "contents", "tools")
        if options.get("generationConfig") == {}:
            del options["generationConfig"]
        return Prompt(self.model_in(request, url), instructions, tools, messages, options)

    def read_response(self, response: Json) -> list[PromptMessage]:
        answers = []
        for candidate in list_at(response, "candidates"):
            messages = _messages(field(candidate, "content"), None)
            answers += [each._replace(role="assistant") for each in messages] or [PromptMessage("assistant", "")]
        if reason := text_at(response, "promptFeedback", "blockReason"):
            answers.append(PromptMessage("assistant", f"[blocked: {reason}]"))
        return answers

    def usage_in(self, response: Json) -> TokenUsage | None:
        usage = field(response, "usageMetadata")
        if not usage:
            return None
        all_input = count_at(usage, "promptTokenCount") + count_at(usage, "toolUsePromptTokenCount")
        all_output = count_at(usage, "candidatesTokenCount") + count_at(usage, "thoughtsTokenCount")
        return TokenUsage(all_input, all_output, count_at(usage, "cachedContentTokenCount"))

    def response_for(self, typed: str, request: Json) -> Json:
        if field(whole := parsed_or_text(typed), "candidates", 0, "content"):
            return whole
        answer = typed_message(typed)
        parts: list[Json] = [{"text": answer.text}] if answer.text or not answer.tool_requests else []
        parts += [
            {"functionCall": {"name": each.name, "args": arguments_object(each)}} for each in answer.tool_requests
        ]
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}
        return {"candidates": [candidate], "usageMetadata": usage}

    def assembler(self) -> StreamAssembler:
        return _ContentAssembler()

    def events_of(self, response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
        candidates = enumerate(list_at(response, "candidates"))
        chunks = [chunk for index, candidate in candidates for chunk in _candidate_chunks(candidate, index, shape)]
        head = options_in(response) if shape.get("counts_early") else options_in(response, "usageMetadata")
        for chunk in chunks[:-1]:
            yield {**head, "candidates": [chunk]}
        yield {**response, "candidates": chunks[-1:]} if chunks else response


def _spelling(data: Json, camel_case: str, snake_case: str) -> str:
    """The server takes both."""
    return snake_case if field(data, snake_case) else camel_case


def _messages(content: Json, path: RawPath | None) -> list[PromptMessage]:
    """Each tool's result is a message of its own, as in the other APIs."""
    messages = []
    requests = []
    others = []
    for index, part in enumerate(list_at(content, "parts")):
        result_key = _spelling(part, "functionResponse", "function_response")
        if call := field(part, _spelling(part, "functionCall", "function_call")):
            requests.append(ToolRequest(_id_of(call), text_at(call, "name"), field(call, "args") or {}))
        elif result := field(part, result_key):
            messages.append(_tool_result(result, path and (*path, index, result_key, "response")))
        elif field(part, "text") != "":
            others.append((index, _with_type(part)))
    if others or requests:
        role = "assistant" if field(content, "role") == "model" else "user"
        text, text_path = joined_parts(others, path)
        messages.append(PromptMessage(role, text, tuple(requests), text_path=text_path))
    return messages


def _with_type(part: Json) -> Json:
    if field(part, "thought"):
        return {"type": "thinking"}
    return part if text_at(part, "text") else {"type": next(iter(options_in(part)), "")}


def _id_of(call: Json) -> str:
    return text_at(call, "id") or text_at(call, "name")


def _tool_result(result: Json, path: RawPath | None) -> PromptMessage:
    """A result must be an object, so frameworks put a text in its only field."""
    response = options_in(field(result, "response"))
    if len(response) == 1:
        [(key, value)] = response.items()
        if isinstance(value, str) and key in ("output", "result", "content"):
            return PromptMessage("tool", value, answers=_id_of(result), text_path=path and (*path, key))
    return PromptMessage("tool", json.dumps(response, ensure_ascii=False), answers=_id_of(result))


def _tools(tool: Json) -> list[OfferedTool]:
    key = _spelling(tool, "functionDeclarations", "function_declarations")
    tools = [OfferedTool(name) for name in options_in(tool, key)]
    for function in list_at(tool, key):
        schema_key = _spelling(function, "parametersJsonSchema", "parameters_json_schema")
        schema = field(function, "parameters") or field(function, schema_key)
        tools.append(OfferedTool(text_at(function, "name"), text_at(function, "description"), schema))
    return tools


class _ContentAssembler(StreamAssembler):
    """A response in the making. Each event is a response that has the next parts."""

    def add(self, event: Json) -> None:
        self.shape.setdefault("counts_early", "usageMetadata" in event)
        self.response |= {key: value for key, value in event.items() if key != "candidates"}
        for chunk in list_at(event, "candidates"):
            self._add_candidate(chunk)
        candidates = list_at(self.response, "candidates")
        self.is_whole = bool(candidates) and all("finishReason" in each for each in candidates)

    def is_whole_at_end(self) -> bool:
        """No event marks the end, and a blocked prompt has no candidate."""
        return bool(self.response)

    def _add_candidate(self, chunk: Json) -> None:
        index = chunk.get("index") or 0
        candidates = self.response.setdefault("candidates", [])
        candidates += [{} for _ in range(index + 1 - len(candidates))]
        candidate = candidates[index]
        parts = list_at(candidate, "content", "parts")
        new_parts = list_at(chunk, "content", "parts")
        for part in new_parts:
            self._add_part(parts, part, index)
        self.shape.setdefault(f"{index}.chunks", []).append(len(new_parts))
        candidate |= options_in(chunk, "content")
        if "content" in chunk:
            candidate["content"] = options_in(candidate.get("content")) | chunk["content"] | {"parts": parts}

    def _add_part(self, parts: list[Json], part: Json, index: int) -> None:
        self.has_begun = True
        if "text" not in part:
            parts.append(part)
            return
        # A signature belongs to the part that it came with.
        others = options_in(part, "text")
        if not (parts and "text" in parts[-1] and options_in(parts[-1], "text") == others):
            parts.append(others)
        self.append(parts[-1], "text", part["text"], f"{index}.{len(parts) - 1}")


def _candidate_chunks(candidate: Json, index: int, shape: StreamShape) -> Iterator[Json]:
    parts = []
    for number, part in enumerate(list_at(candidate, "content", "parts")):
        pieces = pieces_of(text_at(part, "text"), shape, f"{index}.{number}")
        parts += [{**part, "text": piece} for piece in pieces] or [part]
    unsent = iter(parts)
    content = options_in(field(candidate, "content"))
    place = {"index": candidate["index"]} if field(candidate, "index") is not None else {}
    for count in list_at(shape, f"{index}.chunks")[:-1]:
        yield {**place, "content": {**content, "parts": list(itertools.islice(unsent, count))}}
    yield {**candidate, "content": {**content, "parts": list(unsent)}} if content else candidate
