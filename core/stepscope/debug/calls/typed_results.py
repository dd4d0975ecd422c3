"""The text that a person types in place of a call's result: what it begins as, and what is refused."""

import json

from stepscope.debug.calls.view import CallView
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import PromptMessage
from stepscope.runtime.calls.apis.embeddings import GeminiEmbeddings, OpenAIEmbeddings
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.runtime.calls.apis.typed import parsed_or_text, typed_message
from stepscope.values.schemas import parse_json
from stepscope.values.tree import TYPE

_TOOL_CALL_EXAMPLE = '[{"name": "refund", "arguments": {"id": 7}}]'


def answers_with_message(call: CallView) -> bool:
    return call.kind == "model" and not isinstance(call.api, OpenAIEmbeddings | GeminiEmbeddings)


def result_as_text(call: CallView) -> str:
    """The recorded result of a tool, an effect or a read. Empty if it did not return."""
    if call.outcome is None or not call.attempt.is_done:
        return ""
    result = call.response
    if call.outcome.source == "typed":
        return str(call.outcome.result)
    # A tool's hook knows that its result was text. Any other call would take "7" for a number.
    if isinstance(result, str) and (call.kind == "tool" or parsed_or_text(result) == result):
        return result
    return json.dumps(result, ensure_ascii=False, indent=2)


def check_result(call: CallView, text: str) -> None:
    """Raises ValueRefused. Only the code knows the type that it needs, so the recorded result is the guide."""
    if call.outcome is None or not call.attempt.is_done or call.outcome.source == "typed":
        return
    if call.response is None or isinstance(call.response, str):
        return
    try:
        value = parse_json(text)
    except ValueRefused as error:
        raise ValueRefused(f"{error} The recorded result is not text, so put any text in quotes.") from None
    is_record = isinstance(call.response, dict) and TYPE in call.outcome.result
    if is_record and call.kind != "tool" and not isinstance(value, dict | None):
        raise ValueRefused(f"The result is a record with the fields {', '.join(call.response)}. Give a JSON object.")


def tool_calls_as_text(answer: PromptMessage) -> str:
    if not answer.tool_requests:
        return ""
    calls = [{"name": each.name, "arguments": each.arguments} for each in answer.tool_requests]
    return json.dumps(calls, ensure_ascii=False, indent=2)


def typed_answer(text: str, tool_calls: str = "") -> str:
    """A model's answer, from its text and a JSON list of its tool calls. Raises ValueRefused."""
    if not tool_calls.strip():
        if not text.strip():
            raise ValueRefused("The answer needs some text, or a tool call.")
        if parsed_or_text(text) == text:
            return text
    message = json.dumps({"role": "assistant", "content": text, "tool_calls": _parsed_tool_calls(tool_calls or "[]")})
    return json.dumps(message_json(typed_message(message)), ensure_ascii=False)


def _parsed_tool_calls(text: str) -> list[object]:
    try:
        calls = parse_json(text.strip() or "[]")
    except ValueRefused as error:
        raise ValueRefused(f"The tool calls: {error}") from None
    if isinstance(calls, dict):
        calls = [calls]
    if not (isinstance(calls, list) and all(isinstance(each, dict) for each in calls)):
        raise ValueRefused(f"The tool calls must be a list such as {_TOOL_CALL_EXAMPLE}.")
    for number, each in enumerate(calls, 1):
        if not isinstance(each.get("arguments", {}), dict):
            raise ValueRefused(f"The arguments of tool call {number} must be a JSON object, in braces.")
    return calls
