"""What a model answered, read from the record of the call, which a person may have typed."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import stepscope as ss
from stepscope.agents.finish_reasons import is_complete
from stepscope.agents.reasoning import REASONING, THINKING_PARTS
from stepscope.agents.value import AgentValue

Message = dict[str, Any]
"""One message of a conversation, as the chat-completions API has it."""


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
    def is_complete(self) -> bool:
        """False if the answer was cut off, filtered, refused or ended by an error, however the provider says so."""
        return is_complete(self.finish_reason)

    @property
    def message(self) -> Message:
        """To add to the conversation. It has the extras only where tools are used, as some endpoints refuse them."""
        if not self.tool_calls:
            return {"role": "assistant", "content": self.text}
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | deepcopy(call.extras)
            for call in self.tool_calls
        ]
        return _with_extras({"role": "assistant", "content": self.text or None, "tool_calls": calls}, self.extras)


class ReplyAfterTools(Reply):
    """A Reply that calls no tool, in a conversation that uses tools. The endpoint wants its reasoning back too."""

    @property
    def message(self) -> Message:
        return _with_extras(super().message, self.extras)


def _with_extras(message: Message, extras: dict[str, Any]) -> Message:
    message = message | deepcopy(extras)
    if thinking := message.pop(THINKING_PARTS, None):
        text = [{"type": "text", "text": message["content"]}] if message["content"] else []
        message["content"] = [*thinking, *text]
    return message


def as_text(value: Any) -> str:
    import pydantic_core

    if isinstance(value, str):
        return value
    return json.dumps(pydantic_core.to_jsonable_python(value, bytes_mode="base64", fallback=str), ensure_ascii=False)


def _is_message(recorded: Any) -> bool:
    return isinstance(recorded, dict) and (recorded.get("role") == "assistant" or "tool_calls" in recorded)


def is_fragment(recorded: Any) -> bool:
    """Whether the answer is incomplete: cut off, filtered, refused or ended by an error."""
    return _is_message(recorded) and not is_complete(recorded.get("finish_reason") or "stop")


def reply_of(recorded: Any, turn: int, *, uses_tools: bool) -> Reply:
    """What is not an assistant's message is taken as the text of one. `turn` tells apart calls that lack an id."""
    if not _is_message(recorded):
        return Reply(as_text(recorded))
    # Cut-off arguments may still parse, and whole calls may depend on one that is missing, so none is given.
    recorded_calls = None if is_fragment(recorded) else recorded.get("tool_calls")
    try:
        calls = tuple(
            ToolCall(
                call.get("id") or f"call_{turn}_{number}",
                call["function"]["name"],
                as_text(call["function"].get("arguments") or "{}"),
                {key: value for key, value in call.items() if key not in ("id", "type", "function")},
            )
            for number, call in enumerate(recorded_calls or ())
        )
        usage = recorded.get("usage") or {}
        extras = {name: recorded[name] for name in (*REASONING, THINKING_PARTS) if name in recorded}
        reply_class = ReplyAfterTools if uses_tools and extras and not calls else Reply
        return reply_class(
            as_text(recorded.get("content") or ""),
            calls,
            recorded.get("finish_reason") or "stop",
            usage.get("prompt_tokens", 0),
            usage.get("completion_tokens", 0),
            extras,
        )
    except (AttributeError, KeyError, TypeError):
        raise ss.StepscopeError(
            'The model\'s answer has the wrong shape. A tool call is {"function": {"name": ..., "arguments": ...}}.'
        ) from None
