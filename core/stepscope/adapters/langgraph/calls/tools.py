"""Records the calls of LangChain's tools, by wrapping `BaseTool.run` and `arun`."""

import contextlib
import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from stepscope.adapters.langgraph.calls.comparing import Comparable
from stepscope.adapters.langgraph.calls.injected import injected_names, parts_read
from stepscope.adapters.langgraph.calls.interrupts import ToolInterrupts
from stepscope.adapters.langgraph.calls.running import running_tools, tool_runs
from stepscope.adapters.langgraph.calls.shown import shown_tree
from stepscope.adapters.langgraph.calls.steering import only_steers, watching_channels
from stepscope.adapters.langgraph.calls.store_use import StoreUse
from stepscope.adapters.langgraph.calls.tool_makers import makers_of, noting_maker
from stepscope.adapters.langgraph.calls.tool_results import (
    ToolResult,
    content_type,
    given_result,
    restored_result,
    stored_result,
    strings_in,
    with_reply,
)
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.intercepted import CallDescription, InterceptedCall, Objection, RecordedResult
from stepscope.runtime.calls.scope import CallScope, current_scope
from stepscope.runtime.calls.tool_code import source_of, tool_fingerprint
from stepscope.values.tree import Tree


class ToolRun:
    """One call of a LangChain tool."""

    call: InterceptedCall
    """Once it has begun."""

    def __init__(self, scope: CallScope, given: dict[str, Any], *, is_async: bool) -> None:
        """`given` has the arguments of `BaseTool.run`."""
        self.scope = scope
        self.interrupts = ToolInterrupts(scope.codec)
        self.store_use = StoreUse(scope.codec)
        self._codec = scope.codec
        self._tool = given["self"]
        self._call_id: str | None = given.get("tool_call_id")
        self._functions = _functions_of(self._tool)
        self._function = self._functions[-1 if is_async else 0]
        tool_input = given["tool_input"]
        if not isinstance(tool_input, dict):
            tool_input = {next(iter(self._tool.args), "input"): tool_input}
        hidden = injected_names(self._tool)
        self._arguments = {name: value for name, value in tool_input.items() if name not in hidden}
        injected = {name: value for name, value in tool_input.items() if name in hidden and not self._is_id(value)}
        self._seen = Comparable(parts_read(self._function, injected, given.get("config")))

    def _is_id(self, value: Any) -> bool:
        return type(value) is str and value == self._call_id

    def description(self) -> CallDescription:
        source = source_of(self._function)
        return CallDescription(
            "tool",
            self._tool.name,
            {str(name): shown_tree(self._codec, value) for name, value in self._arguments.items()},
            source=source if source.file else None,
            code=tool_fingerprint(*self._functions, makers=() if source.file else makers_of(self._tool)),
            object_to=self._object_to,
            result_type=content_type(self._tool, self._function) if self._call_id is None else Any,
            always_runs=only_steers(self._function),
        )

    def _object_to(self, recorded: RecordedResult) -> Objection | None:
        details = recorded.details
        if "lost" in details:
            return Objection(f"its result was not kept: {details['lost']}")
        if details.get("is_text") and self._call_id is None:
            return Objection("only the text of its result was kept")
        if details["seen"] != self._seen.digest:
            return Objection("the state, context or config that the tool reads is different now")
        if not self.store_use.reads_as(details):
            return Objection("what it read from the long-term store is different now")
        try:
            self._codec.decode([recorded.value, details])
        except ValueRefused as error:
            return Objection(str(error))
        return None if self.interrupts.are_answered_as(details.get("interrupts", [])) else Objection()

    # Making the call

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        tool_runs[self.call] = self
        try:
            with self.call.running():
                try:
                    yield
                except Exception as error:
                    self._note_steering(error)
                    raise
        finally:
            del tool_runs[self.call]

    def _note_steering(self, error: Exception) -> None:
        """LangGraph steers by exceptions too."""
        if _is_langgraphs(error, "ParentCommand"):
            self.finish(ToolResult(error.args[0]), error.args[0], is_raised=True)
        elif _is_langgraphs(error, "GraphBubbleUp"):
            details = None
            with contextlib.suppress(ValueRefused):  # then a replay raises a copy of the error
                details = {"interrupts": self.interrupts.as_tree()}
            self.call.fail(error, details, is_interrupt=True)

    def finish(self, result: ToolResult, output: Any, *, is_raised: bool = False) -> None:
        try:
            shown, details = stored_result(self._codec, result, output)
            details |= self.store_use.as_tree()
            if interrupts := self.interrupts.as_tree():
                details["interrupts"] = interrupts
        except ValueRefused as refusal:
            self.call.finish(shown_tree(self._codec, result.content), {"lost": str(refusal).rstrip(".")})
            return
        if is_raised:
            details["is_raised"] = True
        mentioned = strings_in([details.get("output"), details.get("artifact")])
        if ids := {id: place for place, id in enumerate(self._ids()) if id in mentioned}:
            details["ids"] = ids
        self.call.finish(shown, details | {"seen": self._seen.digest})

    def _ids(self) -> list[str | None]:
        """Those that differ from run to run, in an order that does not."""
        return [self._call_id, *self._seen.ids]

    # Reusing a result

    def stand_in(self, recorded: RecordedResult) -> Any:
        """A copy of the tool that gives the recorded result. LangChain runs that, and so tells its callbacks."""
        details = recorded.details or {}

        def run(*_: Any, **__: Any) -> ToolResult:
            self.interrupts.are_answered_as(details.get("interrupts", []))
            self.store_use.write_again(details)
            return self._result_of(recorded)

        async def run_async(*_: Any, **__: Any) -> ToolResult:
            self.interrupts.are_answered_as(details.get("interrupts", []))
            await self.store_use.write_again_async(details)
            return self._result_of(recorded)

        tool = copy.copy(self._tool)
        vars(tool).update(_run=run, _arun=run_async, response_format="content_and_artifact")
        if recorded.error is None and recorded.details is None:  # a person may answer a call with bad arguments
            vars(tool)["_to_args_and_kwargs"] = lambda *_: ((), {})
        return tool

    def _result_of(self, recorded: RecordedResult) -> ToolResult:
        details: Tree = recorded.details
        if recorded.error is not None:
            raise recorded.error
        if details is None:
            return self._given_result(recorded)
        if "lost" in details:
            raise ValueRefused(f"The result of {self._tool.name!r} was not kept: {details['lost']}.")
        return _returned(self._restored(recorded), details)

    def _restored(self, recorded: RecordedResult) -> ToolResult:
        ids = self._ids()
        new_ids = {old: ids[place] for old, place in recorded.details.get("ids", {}).items() if place < len(ids)}
        return restored_result(self._codec, recorded, new_ids)

    def _given_result(self, recorded: RecordedResult) -> ToolResult:
        """In place of a Command, it is only the text of its message, unless that Command came of another state."""
        given = given_result(self._codec, recorded, self._tool, self._function, is_message=self._call_id is not None)
        replaced = recorded.replaced or {}
        if "output" in replaced and replaced["seen"] == self._seen.digest:
            command = with_reply(self._restored(RecordedResult(details=replaced)), given.content)
            if command is not None:
                return _returned(command, replaced)
        return given


def _returned(result: ToolResult, details: Tree) -> ToolResult:
    if details.get("is_raised"):
        raise sys.modules["langgraph.errors"].ParentCommand(result.content)
    return result


def _functions_of(tool: Any) -> list[Any]:
    """The one for a plain call comes first, and that for an awaited call last."""
    given = [getattr(tool, name, None) for name in ("func", "coroutine")]
    own = [each for each in (tool._run, tool._arun) if not each.__module__.startswith("langchain_core.")]
    return own + [each for each in given if callable(each)] or [tool._run]


def _is_langgraphs(error: BaseException, name: str) -> bool:
    return isinstance(error, getattr(sys.modules.get("langgraph.errors"), name, ()))


def _allow_repeats() -> None:
    for tool_run in running_tools():
        tool_run.call.allow_repeat()


def _interruption(error: Exception) -> RecordedResult:
    """A recorded question that has no answer yet stops the tool before it has begun."""
    if not _is_langgraphs(error, "GraphBubbleUp"):
        raise error
    return RecordedResult(error=error)


def _recording(run: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(run)

    @functools.wraps(run)
    def recorded_run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_scope()
        if scope is None:
            return run(tool, *args, **kwargs)
        tool_run = ToolRun(scope, signature.bind(tool, *args, **kwargs).arguments, is_async=False)
        try:
            tool_run.call = scope.begin(tool_run.description())
        except Exception as error:
            return run(tool_run.stand_in(_interruption(error)), *args, **kwargs)
        if tool_run.call.recorded is not None:
            tool = tool_run.stand_in(tool_run.call.recorded)
        elif "config" in kwargs:
            kwargs["config"] = watching_channels(kwargs["config"], _allow_repeats)
        with tool_run.running():
            return run(tool, *args, **kwargs)

    return recorded_run


def _recording_async(run: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(run)

    @functools.wraps(run)
    async def recorded_run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_scope()
        if scope is None:
            return await run(tool, *args, **kwargs)
        tool_run = ToolRun(scope, signature.bind(tool, *args, **kwargs).arguments, is_async=True)
        try:
            tool_run.call = await scope.begin_async(tool_run.description())
        except Exception as error:
            return await run(tool_run.stand_in(_interruption(error)), *args, **kwargs)
        if tool_run.call.recorded is not None:
            tool = tool_run.stand_in(tool_run.call.recorded)
        elif "config" in kwargs:
            kwargs["config"] = watching_channels(kwargs["config"], _allow_repeats)
        with tool_run.running():
            return await run(tool, *args, **kwargs)

    return recorded_run


def _tool_being_made() -> ToolRun | None:
    tool_run: ToolRun | None = next(running_tools(), None)
    if tool_run is None or current_scope() is None or tool_run.call.recorded is not None:
        return None
    return tool_run


def _noting_result(format_output: Callable[..., Any]) -> Callable[..., Any]:
    """Only here is a result seen both as the tool returned it and as the graph gets it."""

    @functools.wraps(format_output)
    def noted(content: Any, artifact: Any, *args: Any, **kwargs: Any) -> Any:
        output = format_output(content, artifact, *args, **kwargs)
        if tool_run := _tool_being_made():
            tool_run.finish(ToolResult(content, artifact), output)
        return output

    return noted


def _noting_error(handle: Callable[..., Any]) -> Callable[..., Any]:
    """A tool may be set to turn its error into a message."""

    @functools.wraps(handle)
    def noted(error: BaseException, **kwargs: Any) -> Any:
        if tool_run := _tool_being_made():
            tool_run.call.fail(error)
        return handle(error, **kwargs)

    return noted


def install(module: ModuleType) -> None:
    wrappers = {
        "_format_output": _noting_result,
        "_handle_tool_error": _noting_error,
        "_handle_validation_error": _noting_error,
    }
    LANGGRAPH.require(module, *wrappers, "_is_injected_arg_type", "_get_runnable_config_param")
    for name, wrap in wrappers.items():
        setattr(module, name, wrap(getattr(module, name)))
    module.BaseTool.__init__ = noting_maker(module.BaseTool.__init__)
    module.BaseTool.run = _recording(module.BaseTool.run)
    module.BaseTool.arun = _recording_async(module.BaseTool.arun)
