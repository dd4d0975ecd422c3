"""OpenAI's chat completions, which Azure and most local servers speak too."""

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
    list_at,
    options_in,
    split_instructions,
    text_at,
    text_of_parts,
)
from stepscope.runtime.calls.apis.openai_chat_stream import ChatAssembler, chat_events
from stepscope.runtime.calls.apis.over_http import AZURE_DEPLOYMENT, HttpApi, StreamShape
from stepscope.runtime.calls.apis.typed import parsed_or_text, typed_message
from stepscope.values.changes import RawPath

_ROLES = {"developer": "system", "function": "tool"}


class OpenAIChat(HttpApi):
    """The format of POST /chat/completions."""

    name = "openai-chat"
    path_pattern = r"/chat/completions/?$"
    model_pattern = AZURE_DEPLOYMENT

    def is_call(self, request: Json, path: str) -> bool:
        return "messages" in request

    def assembler(self) -> ChatAssembler:
        return ChatAssembler()

    def events_of(self, response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
        return chat_events(response, shape, request)

    def read_request(self, request: Json, url: str) -> Prompt:
        messages = [_message(each, ("messages", index)) for index, each in enumerate(list_at(request, "messages"))]
        instructions, conversation = split_instructions(messages)
        tools = [_tool(each) for each in list_at(request, "tools")]
        options = options_in(request, "model", "messages", "tools")
        return Prompt(self.model_in(request, url), instructions, tools, conversation, options)

    def read_response(self, response: Json) -> list[PromptMessage]:
        return [_message(field(choice, "message"), None) for choice in list_at(response, "choices")]

    def usage_in(self, response: Json) -> TokenUsage | None:
        usage = field(response, "usage")
        if not usage:
            return None
        cached = count_at(usage, "prompt_tokens_details", "cached_tokens")
        return TokenUsage(count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens"), cached)

    def response_for(self, typed: str, request: Json) -> Json:
        if list_at(whole := parsed_or_text(typed), "choices"):
            return whole
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        return response_with(typed_message(typed), text_at(request, "model")) | {"usage": usage}


class FrameworkChat(OpenAIChat):
    """The form in which a framework's chat model is recorded if it uses no HTTP client that is followed."""

    name = "framework-chat"


class OwnChat(OpenAIChat):
    """The form in which `stepscope.agents.Model` records its calls: the response is one message."""

    name = ""

    def read_response(self, response: Json) -> list[PromptMessage]:
        if isinstance(response, dict) and (response.get("role") == "assistant" or "tool_calls" in response):
            return [_message({**response, "role": "assistant"}, None)]
        return [PromptMessage("assistant", response if isinstance(response, str) else json.dumps(response))]

    def response_for(self, typed: str, request: Json) -> Json:
        return parsed_or_text(typed)


def message_json(message: PromptMessage) -> Json:
    """A message in this API's form."""
    data: dict[str, Json] = {"role": message.role, "content": message.text}
    if message.tool_requests:
        data["tool_calls"] = [_tool_call_json(each) for each in message.tool_requests]
    if message.answers:
        data["tool_call_id"] = message.answers
    if message.speaker:
        data["name"] = message.speaker
    return data


def response_with(answer: PromptMessage, model: str) -> Json:
    reason = "tool_calls" if answer.tool_requests else "stop"
    choice = {"index": 0, "message": message_json(answer), "finish_reason": reason}
    return {"id": "", "object": "chat.completion", "created": 0, "model": model, "choices": [choice]}


def _tool_call_json(request: ToolRequest) -> Json:
    arguments = request.arguments
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return {"id": request.id, "type": "function", "function": {"name": request.name, "arguments": arguments}}


def _message(message: Json, path: RawPath | None) -> PromptMessage:
    role = text_at(message, "role") or "assistant"
    text, text_path = text_of_parts(field(message, "content"), path and (*path, "content"))
    text = text or text_at(message, "refusal")
    requests = tuple(_tool_request(each) for each in list_at(message, "tool_calls"))
    answers = text_at(message, "tool_call_id")
    return PromptMessage(_ROLES.get(role, role), text, requests, answers, text_at(message, "name"), text_path)


def _tool_request(call: Json) -> ToolRequest:
    arguments = parsed_or_text(field(call, "function", "arguments"))
    return ToolRequest(text_at(call, "id"), text_at(call, "function", "name"), arguments)


def _tool(tool: Json) -> OfferedTool:
    function = field(tool, "function") or tool
    name = text_at(function, "name") or text_at(tool, "type")
    return OfferedTool(name, text_at(function, "description"), field(function, "parameters"))
