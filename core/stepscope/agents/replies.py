"""What a model answered, read from the record of the call, which a person may have typed."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import stepscope as ss
from stepscope.agents.value import AgentValue

Message = dict[str, Any]
"""One message of a conversation, as the chat-completions API has it."""

REASONING = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
"""What endpoints add to an answer, and want back with the results of its tool calls."""


@dataclass(frozen=True)
class ToolCall(AgentValue):
    """A model's request to call one tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which should be a JSON object."""
    extras: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Reply(AgentValue):
    """A model's answer: its text, the tools that it calls, and the tokens that it used."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    extras: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def message(self) -> Message:
        """To add to the conversation. Without tool calls it has no extras, as some endpoints then refuse them."""
        if not self.tool_calls:
            return {"role": "assistant", "content": self.text}
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | deepcopy(call.extras)
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.text or None, "tool_calls": calls} | deepcopy(self.extras)


def as_text(value: Any) -> str:
    import pydantic_core

    if isinstance(value, str):
        return value
    return json.dumps(pydantic_core.to_jsonable_python(value, bytes_mode="base64", fallback=str), ensure_ascii=False)


def reply_of(recorded: Any, turn: int) -> Reply:
    """What is not an assistant's message is taken as the text of one. `turn` tells apart calls that lack an id."""
    if not isinstance(recorded, dict) or not (recorded.get("role") == "assistant" or "tool_calls" in recorded):
        return Reply(as_text(recorded))
    try:
        calls = tuple(
            ToolCall(
                call.get("id") or f"call_{turn}_{number}",
                call["function"]["name"],
                as_text(call["function"].get("arguments") or "{}"),
                {key: value for key, value in call.items() if key not in ("id", "type", "function")},
            )
            for number, call in enumerate(recorded.get("tool_calls") or ())
        )
        usage = recorded.get("usage") or {}
        return Reply(
            as_text(recorded.get("content") or ""),
            calls,
            recorded.get("finish_reason") or "stop",
            usage.get("prompt_tokens", 0),
            usage.get("completion_tokens", 0),
            {name: recorded[name] for name in REASONING if name in recorded},
        )
    except (AttributeError, KeyError, TypeError):
        raise ss.StepscopeError(
            'The model\'s answer has the wrong shape. A tool call is {"function": {"name": ..., "arguments": ...}}.'
        ) from None
