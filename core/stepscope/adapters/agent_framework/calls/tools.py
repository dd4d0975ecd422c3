"""Records the calls of a FunctionTool. The tools of an MCP server are such tools too."""

import contextlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from types import MethodType
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import Content, FunctionTool, MiddlewareTermination, RawAgent, WorkflowAgent
from agent_framework.exceptions import UserInputRequiredException

from stepscope.adapters.agent_framework.calls import surroundings
from stepscope.adapters.agent_framework.calls.surroundings import holding, tool_watchers
from stepscope.adapters.agent_framework.calls.tool_changes import ToolChanges
from stepscope.adapters.agent_framework.calls.values import CallCodec
from stepscope.adapters.agent_framework.functional.internals import WorkflowInterrupted
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.intercepted import CallDescription, InterceptedCall, Objection, RecordedResult
from stepscope.runtime.calls.scope import current_scope
from stepscope.runtime.calls.tool_code import source_of, tool_fingerprint
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.tree import Tree

_STEERING = (MiddlewareTermination, UserInputRequiredException, WorkflowInterrupted)

_counted: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
"""For each tool with a limit, the calls that its counter includes. A restore in place does not turn that back."""


class ToolCall:
    """One call of a tool's function.

    Its record's details have the `result`, whether that `is_parsed` into contents, and the tool's `changes`. If these
    could not be stored, they have only why that is, as `lost`.
    """

    def __init__(self, tool: Any, keywords: Mapping[str, Any], context_name: str | None) -> None:
        scope = current_scope()
        assert scope is not None
        self._scope = scope
        self._codec = CallCodec(scope.codec)
        self._tool = tool
        self._function = tool.func
        while isinstance(self._function, FunctionTool):
            self._function = self._function.func
        if tool._instance is not None:
            self._function = MethodType(self._function, tool._instance)
        self._arguments = {name: item for name, item in keywords.items() if name != context_name}
        self._changes = ToolChanges(scope, self._codec, self._function, keywords.get(context_name or ""))
        self._is_parsed_as_usual = tool.result_parser is None and not surroundings.skips_parsing.get()

    def _description(self) -> CallDescription:
        return CallDescription(
            "tool",
            self._tool.name,
            {name: self._codec.encode(item) for name, item in self._arguments.items()},
            source=source_of(self._function),
            code=tool_fingerprint(self._function),
            object_to=self._object_to,
            always_runs=_is_agent_as_tool(self._function),
        )

    async def run(self, make: Callable[[], Awaitable[Any]]) -> Any:
        call = await self._scope.begin_async(self._description())
        if call.recorded is not None:
            return await self._reuse(call, call.recorded)
        self._note_counted(call)
        with call.running():
            self._changes.begin()
            try:
                with holding(tool_watchers, (*tool_watchers.get(), self._changes)):
                    result = await make()
            except _STEERING as signal:
                _finish_steering(call, self._codec, signal)
                raise
            self._finish(call, result)
        return result

    def _finish(self, call: InterceptedCall, result: Any) -> None:
        """What the model is told of an object may depend on its address, so that text is what is kept."""
        is_parsed = self._is_parsed_as_usual and not (isinstance(result, str) or _are_contents(result))
        kept = _parsed(result) if is_parsed else result
        try:
            details = {"result": self._exact_result(kept), "is_parsed": is_parsed, "changes": self._changes.record()}
        except ValueRefused as error:
            details = {"lost": str(error)}
        is_plain = isinstance(result, (dict, list, int, float, type(None))) and not _has_contents(result)
        call.finish(self._codec.encode(result if is_plain else _readable(kept)), details)

    def _exact_result(self, result: Any) -> Tree:
        try:
            return self._codec.encode_exactly(result)
        except ValueRefused:
            raise ValueRefused(f"its result, a {type(result).__name__}, cannot be stored") from None

    def _object_to(self, recorded: RecordedResult) -> Objection | None:
        details = recorded.details
        if details is None:
            return None
        if "lost" in details:
            return Objection(details["lost"])
        if details["is_parsed"] and not self._is_parsed_as_usual:
            return Objection("only the text of its result was kept, and now the result itself is needed")
        try:
            self._codec.decode(details["result"])
            if details["changes"] is not None:
                self._changes.check(details["changes"])
        except ValueRefused as error:
            return Objection(str(error).rstrip("."))
        return None

    async def _reuse(self, call: InterceptedCall, recorded: RecordedResult) -> Any:
        if self._note_counted(call):
            self._tool.invocation_count += 1
        if recorded.error is not None:
            self._tool.invocation_exception_count += 1
            raise recorded.error
        details = recorded.details
        if details is None:
            return self._given_result(recorded)
        if "lost" in details:  # only a replay does not ask first
            error = ValueRefused(f"The earlier call {self._tool.name!r} cannot be replayed: {details['lost']}.")
            self._scope.end_with(error)  # the framework would only tell the model
            raise error
        if details["changes"] is not None:
            await self._changes.repeat(details["changes"])
        return self._codec.decode(details["result"])

    def _note_counted(self, call: InterceptedCall) -> bool:
        """False if the tool's counter includes the call already."""
        if self._tool.max_invocations is None:
            return True
        counted = _counted.setdefault(self._tool, set())
        id = getattr(call, "id", "")
        is_new = id not in counted
        counted.add(id)
        return is_new

    def _given_result(self, recorded: RecordedResult) -> Any:
        """What a person gave, as the type that the function declares if it fits that. A model takes any text."""
        given = self._scope.codec.decode(recorded.value)
        with contextlib.suppress(ValueRefused, TypeError, ValueError, NameError):
            declared = inspect.signature(self._function, eval_str=True).return_annotation
            if declared is not inspect.Signature.empty:
                return DeclaredType(declared).convert(given if recorded.typed is None else TypedText(recorded.typed))
        return given


async def record_handoff(context: Any, hand_off: Callable[[], Awaitable[None]]) -> None:
    """The function of a handoff's tool is never called: a middleware ends the agent's turn in its place."""
    scope = current_scope()
    assert scope is not None
    call = await scope.begin_async(CallDescription("tool", context.function.name, {}, always_runs=True))
    with call.running():
        try:
            await hand_off()
        except MiddlewareTermination as signal:
            _finish_steering(call, CallCodec(scope.codec), signal)
            raise
        call.finish(None)


def _finish_steering(call: InterceptedCall, codec: CallCodec, signal: BaseException) -> None:
    call.allow_repeat()
    if isinstance(signal, MiddlewareTermination):
        call.finish(codec.encode(_readable(signal.result)))
    else:
        call.finish("It asks for a person's input.")


def _is_agent_as_tool(function: Any) -> bool:
    """Of an agent whose own calls are recorded. Any other, such as a remote one, is an effect like any tool."""
    if getattr(function, "__qualname__", "") != "BaseAgent.as_tool.<locals>._agent_wrapper":
        return False
    return isinstance(inspect.getclosurevars(function).nonlocals.get("self"), (RawAgent, WorkflowAgent))


def _are_contents(value: Any) -> bool:
    return type(value) is list and all(isinstance(each, Content) for each in value)


def _has_contents(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, Content) for each in value)


def _parsed(result: Any) -> list[Content]:
    """As the framework does it."""
    try:
        return FunctionTool.parse_result(result)
    except Exception:
        return [Content.from_text(str(result))]


def _readable(result: Any) -> Any:
    if not (result and _are_contents(result)):
        return result
    return "\n".join(each.text if each.type == "text" else f"[{each.media_type or each.type}]" for each in result)
