"""What a LangChain chat model answered, as it is stored and as it is given back, whole or as a stream."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message, messages_from_dict
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from stepscope.adapters.langgraph.calls.chat_requests import chat_message
from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.apis.base import Json, PromptMessage, count_at
from stepscope.runtime.calls.apis.openai_chat import FrameworkChat, response_with
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

API = FrameworkChat()


def stored_generation(codec: Codec, generation: ChatGeneration) -> Tree:
    """Raises ValueRefused. Empty fields are left out, since a stream has one of these for each token."""
    fields = {name: value for name, value in vars(generation.message).items() if value or name == "content"}
    if generation.generation_info is not None:
        fields["generation_info"] = generation.generation_info
    for name in fields.keys() & {"response_metadata", "generation_info"}:
        fields[name] = _without_headers(fields[name])
    return codec.encode_exactly(fields)


def stored_answer(codec: Codec, result: ChatResult) -> Tree:
    generations = [stored_generation(codec, each) for each in result.generations]
    return {"generations": generations, "llm_output": codec.encode_exactly(_without_headers(result.llm_output))}


def _without_headers(metadata: Any) -> Any:
    if type(metadata) is not dict:
        return metadata
    return {key: _without_headers(item) for key, item in metadata.items() if not str(key).lower().endswith("headers")}


def _generation(fields: dict[str, Any], cls: Any) -> Any:
    info = fields.pop("generation_info", None)
    (message,) = messages_from_dict([{"type": fields["type"], "data": fields}])
    return cls(message=message, generation_info=info)


def restored_answer(codec: Codec, details: Tree) -> ChatResult:
    if "chunks" in details:
        return joined(restored_chunks(codec, details))
    generations = [_generation(each, ChatGeneration) for each in codec.decode(details["generations"])]
    return ChatResult(generations=generations, llm_output=codec.decode(details["llm_output"]))


def restored_chunks(codec: Codec, details: Tree) -> list[ChatGenerationChunk]:
    if "chunks" not in details:
        return as_chunks(restored_answer(codec, details))
    return [_generation(each, ChatGenerationChunk) for each in codec.decode(details["chunks"])]


def typed_answer(typed: str, request: Json) -> ChatResult:
    answers = API.read_response(API.response_for(typed, request))
    return ChatResult(generations=[ChatGeneration(message=_ai_message(each)) for each in answers])


def _ai_message(answer: PromptMessage) -> AIMessage:
    valid = []
    invalid = []
    for request in answer.tool_requests:
        call = {"name": request.name, "id": request.id, "args": request.arguments}
        if isinstance(request.arguments, dict):
            valid.append(call)
        else:
            invalid.append(call | {"args": str(request.arguments), "error": "The arguments are no JSON object."})
    return AIMessage(answer.text, tool_calls=valid, invalid_tool_calls=invalid)


def joined(chunks: Sequence[ChatGenerationChunk]) -> ChatResult:
    whole = chunks[0] + list(chunks[1:]) if len(chunks) > 1 else chunks[0]
    message = message_chunk_to_message(whole.message)
    return ChatResult(generations=[ChatGeneration(message=message, generation_info=whole.generation_info)])


def as_chunks(result: ChatResult) -> list[ChatGenerationChunk]:
    generation = result.generations[0]
    fields = {name: value for name, value in vars(generation.message).items() if name in AIMessage.model_fields}
    del fields["type"]
    calls = [call | {"args": json.dumps(call["args"])} for call in fields.pop("tool_calls", [])]
    calls += fields.pop("invalid_tool_calls", [])
    fields["tool_call_chunks"] = [
        {"name": call["name"], "args": call["args"], "id": call["id"], "index": index}
        for index, call in enumerate(calls)
    ]
    return [ChatGenerationChunk(message=AIMessageChunk(**fields), generation_info=generation.generation_info)]


def response_of(result: ChatResult, model: str) -> Json:
    """In the form of an OpenAI chat response."""
    choices = []
    for index, generation in enumerate(result.generations):
        message = chat_message(generation.message)
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choices.append({"index": index, "message": message, "finish_reason": reason})
    metadata = result.generations[0].message.response_metadata if result.generations else {}
    answered_by = metadata.get("model_name")
    model = answered_by if isinstance(answered_by, str) and answered_by else model
    return response_with(PromptMessage("assistant", ""), model) | {"choices": choices}


def usage_of(result: ChatResult) -> TokenUsage | None:
    """Where there are several answers, each has the usage of the whole call."""
    usage = getattr(result.generations[0].message, "usage_metadata", None) if result.generations else None
    if not usage:
        return API.usage_in({"usage": (result.llm_output or {}).get("token_usage")})
    return TokenUsage(
        count_at(usage, "input_tokens"),
        count_at(usage, "output_tokens"),
        count_at(usage, "input_token_details", "cache_read"),
        count_at(usage, "input_token_details", "cache_creation"),
    )
