"""OpenAI's Responses API, in which a conversation is a list of items."""

import itertools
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
    list_at,
    options_in,
    split_instructions,
    text_at,
    text_of_parts,
)
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.runtime.calls.apis.openai_responses_stream import ResponseAssembler, response_events
from stepscope.runtime.calls.apis.over_http import AZURE_DEPLOYMENT, HttpApi, StreamShape
from stepscope.runtime.calls.apis.typed import id_seed, parsed_or_text, typed_message
from stepscope.values.changes import RawPath


class OpenAIResponses(HttpApi):
    """The format of POST /responses."""

    name = "openai-responses"
    path_pattern = r"/responses/?$"
    model_pattern = AZURE_DEPLOYMENT
    names_events = True

    def is_call(self, request: Json, path: str) -> bool:
        has_input = any(key in request for key in ("input", "previous_response_id", "conversation"))
        names_model = bool(text_at(request, "model")) or "/openai/" in path
        return (has_input and names_model) or bool(text_at(request, "prompt", "id"))

    def read_request(self, request: Json, url: str) -> Prompt:
        messages = []
        for key, role in (("instructions", "system"), ("input", "user")):
            if text := text_at(request, key):
                messages.append(PromptMessage(role, text, text_path=(key,)))
        messages += _turns([_message(item, ("input", index)) for index, item in enumerate(list_at(request, "input"))])
        instructions, conversation = split_instructions(messages)
        tools = [_tool(each) for each in list_at(request, "tools")]
        options = options_in(request, "model", "instructions", "input", "tools")
        return Prompt(self.model_in(request, url), instructions, tools, conversation, options)

    def read_response(self, response: Json) -> list[PromptMessage]:
        items = [_message(item, None) for item in list_at(response, "output")]
        return [_joined(items)] if items else []

    def usage_in(self, response: Json) -> TokenUsage | None:
        usage = field(response, "usage")
        if not usage:
            return None
        cached = count_at(usage, "input_tokens_details", "cached_tokens")
        written = count_at(usage, "input_tokens_details", "cache_write_tokens")
        return TokenUsage(count_at(usage, "input_tokens"), count_at(usage, "output_tokens"), cached, written)

    def response_for(self, typed: str, request: Json) -> Json:
        response = {"id": "", "object": "response", "created_at": 0, "status": "completed"}
        response |= {
            "model": text_at(request, "model"),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        whole = parsed_or_text(typed)
        if text_at(whole, "output", 0, "type"):
            return response | whole
        usage: Json = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return response | {"output": _items_of(typed_message(typed), id_seed(typed)), "usage": usage}

    def error_in(self, data: Json) -> str:
        if field(data, "type") == "error" and text_at(data, "message"):
            return text_at(data, "message")
        if field(data, "type") == "response.failed":
            return super().error_in(field(data, "response")) or "The response has failed."
        return super().error_in(data)

    def assembler(self) -> ResponseAssembler:
        return ResponseAssembler()

    def events_of(self, response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
        for number, event in enumerate(response_events(response, shape)):
            yield {**event, "sequence_number": number}


def _items_of(answer: PromptMessage, seed: str) -> list[Json]:
    """Clients match a stream's events by the items' ids, and the server wants these prefixes."""
    items: list[Json] = []
    if answer.text or not answer.tool_requests:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        items.append({"id": f"msg_{seed}", "type": "message", "role": "assistant", "content": [part]})
    for index, call in enumerate(list_at(message_json(answer), "tool_calls")):
        items.append({"id": f"fc_{seed}{index}", "type": "function_call", "call_id": call["id"], **call["function"]})
    return [item | {"status": "completed"} for item in items]


def _message(item: Json, path: RawPath | None) -> PromptMessage:
    kind = text_at(item, "type") or "message"
    if kind == "message":
        role = text_at(item, "role") or "assistant"
        text, text_path = text_of_parts(field(item, "content"), path and (*path, "content"))
        return PromptMessage("system" if role == "developer" else role, text, text_path=text_path)
    if kind.endswith("_output"):
        text, text_path = text_of_parts(field(item, "output"), path and (*path, "output"))
        return PromptMessage("tool", text, answers=text_at(item, "call_id"), text_path=text_path)
    if kind in ("function_call", "custom_tool_call"):
        arguments = parsed_or_text(field(item, "arguments") or field(item, "input"))
        return PromptMessage(
            "assistant", "", (ToolRequest(text_at(item, "call_id"), text_at(item, "name"), arguments),)
        )
    return PromptMessage("assistant", f"[{kind}]")


def _turns(items: list[PromptMessage]) -> list[PromptMessage]:
    """The items of one answer are one message, as in the other APIs."""
    turns: list[PromptMessage] = []
    for role, group in itertools.groupby(items, lambda item: item.role):
        messages = list(group)
        turns += [_joined(messages)] if role == "assistant" else messages
    return turns


def _joined(items: list[PromptMessage]) -> PromptMessage:
    with_text = [item for item in items if item.text]
    requests = tuple(request for item in items for request in item.tool_requests)
    text_path = with_text[0].text_path if len(with_text) == 1 else None
    return PromptMessage("assistant", "\n".join(item.text for item in with_text), requests, text_path=text_path)


def _tool(tool: Json) -> OfferedTool:
    name = text_at(tool, "name") or text_at(tool, "server_label") or text_at(tool, "type")
    return OfferedTool(name, text_at(tool, "description"), field(tool, "parameters"))
