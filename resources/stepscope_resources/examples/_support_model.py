"""A stand-in for a chat model, for the support example. Like a real one it follows its instructions, and varies."""

import random
import re
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

CHANCE_OF_HASTY_REFUND = 0.8
_CHARACTERS_IN_TOKEN = 4


class StandIn(BaseChatModel):
    """A few rules in place of a model. It goes by a real model's name, so that its calls show a price."""

    model: str = "gpt-4.1-mini"
    temperature: float = 0.7

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "temperature": self.temperature}

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools], **options)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        answer = _answer(messages)
        read = _tokens([[each.content for each in messages], options.get("tools")])
        written = _tokens([answer.content, answer.tool_calls])
        answer.usage_metadata = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return ChatResult(generations=[ChatGeneration(message=answer)])


def _tokens(data: object) -> int:
    return len(str(data)) // _CHARACTERS_IN_TOKEN


def _call(name: str, **arguments: float) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{uuid.uuid4().hex[:12]}"}])


def _said_by(role: str, messages: list[BaseMessage]) -> list[str]:
    return [str(each.content).lower() for each in messages if each.type == role]


def _answer(messages: list[BaseMessage]) -> AIMessage:
    asked = _said_by("human", messages)
    orders = re.findall(r"\d{3,9}", " ".join(asked))
    if not orders:
        return AIMessage("Which order is this about?")
    order = int(orders[-1])
    last = messages[-1]
    if not isinstance(last, ToolMessage):
        return _call("lookup_order", id=order)
    price = re.search(r"(\d+(?:\.\d+)?) euros", str(last.content))
    if last.name != "lookup_order" or price is None or not re.search("broken|refund|new one", asked[-1]):
        return AIMessage(random.choice(["Here is what I have: ", "Thank you for waiting. "]) + str(last.content))
    is_hasty = "quickly" in " ".join(_said_by("system", messages)) and random.random() < CHANCE_OF_HASTY_REFUND
    if is_hasty or "refund" in asked[-1]:
        return _call("refund", id=order, euros=float(price[1]))
    return _call("replace_item", id=order)
