"""What a LangChain tool returned, as it is stored and as it is given back."""

import inspect
import json
import typing
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin

from stepscope.adapters.langgraph.calls.shown import shown_tree
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.intercepted import RecordedResult
from stepscope.values.annotations import classes_in
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.tree import Tree


class ToolResult(NamedTuple):
    """What a tool returned, before LangChain makes a message of it."""

    content: Any
    artifact: Any = None


def stored_result(codec: Codec, result: ToolResult, output: Any) -> tuple[Tree, dict[str, Tree]]:
    """The result for people, and the details. `output` is what LangChain made of it. Raises ValueRefused."""
    content = result.content
    details = {} if result.artifact is None else {"artifact": codec.encode_exactly(result.artifact)}
    if _is_for_the_graph(content):
        details["output"] = codec.encode_exactly(content)
        reply = _reply_in(content)
        return details["output"] if reply is None else shown_tree(codec, reply), details
    if output is not content and not _is_json(content):
        # Only its text reaches the graph, so it does not matter whether the object could be stored.
        return codec.encode_exactly(output.content), details | {"is_text": True}
    return codec.encode_exactly(content), details


def restored_result(codec: Codec, recorded: RecordedResult, new_ids: dict[str, str | None]) -> ToolResult:
    """`new_ids` has today's id for each id of a message or a tool call in the recording."""
    details = recorded.details
    trees = _with_ids([details.get("output", recorded.value), details.get("artifact")], new_ids)
    return ToolResult(*codec.decode(trees))


def given_result(codec: Codec, recorded: RecordedResult, tool: Any, function: Any, *, is_message: bool) -> ToolResult:
    """A person's result, as the type that the tool declares. For a message, any text will do."""
    value = codec.decode(recorded.value)
    try:
        declared = DeclaredType(content_type(tool, function))
        return ToolResult(declared.convert(value if recorded.typed is None else TypedText(recorded.typed)))
    except ValueRefused as error:
        if is_message:
            return ToolResult(value)
        raise ValueRefused(f"The result that was given for {tool.name!r} cannot be used: {error}") from None


def with_reply(result: ToolResult, reply: Any) -> ToolResult | None:
    """A Command with another text in its last tool message. None if it has no such message."""
    if _reply_in(result.content) is None or isinstance(result.content, ToolMessage):
        return None
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
    message = _reply_message_in(result.content)
    if isinstance(message, dict):
        message["content"] = text
    else:
        message.content = text
    return result


def strings_in(tree: Tree) -> set[str]:
    if type(tree) in (dict, list):
        return set().union(*map(strings_in, tree.values() if type(tree) is dict else tree))
    return {tree} if type(tree) is str else set()


def _with_ids(tree: Tree, new_ids: dict[str, str | None]) -> Tree:
    if type(tree) is dict:
        return {key: _with_ids(part, new_ids) for key, part in tree.items()}
    if type(tree) is list:
        return [_with_ids(part, new_ids) for part in tree]
    return new_ids.get(tree, tree) if type(tree) is str else tree


def content_type(tool: Any, function: Any) -> Any:
    """As the tool declares it, apart from any artifact."""
    try:
        annotation = inspect.signature(function, eval_str=True).return_annotation
    except (TypeError, ValueError, NameError, AttributeError, SyntaxError):
        return Any
    if tool.response_format == "content_and_artifact":
        annotation = next(iter(typing.get_args(annotation)), Any)
    is_for_the_graph = any(issubclass(cls, ToolOutputMixin) for cls in classes_in([annotation]))
    return Any if is_for_the_graph or annotation is inspect.Signature.empty else annotation


def _is_for_the_graph(content: Any) -> bool:
    """Whether it is a Command or a ToolMessage, or a list of them."""
    items = content if type(content) is list and content else [content]
    return all(isinstance(each, ToolOutputMixin) for each in items)


def _reply_in(value: Any) -> Any:
    """The content of the last tool message in it, or None."""
    message = _reply_message_in(value)
    return message.get("content") if isinstance(message, dict) else getattr(message, "content", None)


def _reply_message_in(value: Any) -> Any:
    if isinstance(value, ToolMessage):
        return value
    if isinstance(value, ToolOutputMixin):
        return _reply_message_in(getattr(value, "update", None))
    if isinstance(value, dict):
        return value if value.get("role") == "tool" else _reply_message_in(list(value.values()))
    replies = map(_reply_message_in, reversed(value)) if isinstance(value, (list, tuple)) else ()
    return next((each for each in replies if each is not None), None)


def _is_json(value: Any, depth: int = 0) -> bool:
    if type(value) in (dict, list) and depth < 50:
        return all(_is_json(each, depth + 1) for each in (value.values() if type(value) is dict else value))
    return value is None or type(value) in (str, int, float, bool)
