"""Plain functions as a model's tools: their signatures describe them, and check what the model passes."""

import inspect
import re
import typing
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

import stepscope as ss
from stepscope.agents.replies import ToolCall, as_text

Function = Callable[..., Any]

recorded_tool: ContextVar[str] = ContextVar("recorded_tool", default="")
"""The tool that is running as one recorded call. When that is reused, nothing within it runs."""


class Tool:
    """A function that a model can call, with the JSON schema of its parameters."""

    def __init__(self, function: Function, *, is_read: bool) -> None:
        self.name: str = getattr(function, "__name__", "")
        if not callable(function) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ss.StepscopeError(f"A tool is a function with a name of up to 64 ASCII letters, not {function!r}.")
        self._function = function
        self._is_read = is_read
        self._takes_context = "ctx" in inspect.signature(function).parameters
        if self._takes_context and not inspect.iscoroutinefunction(function):
            raise ss.StepscopeError(f"The tool {self.name} takes ctx, so it must be async, to await its own calls.")
        try:
            self._arguments = self._arguments_model()
            self._schema = self._arguments.model_json_schema()
        except (NameError, TypeError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise ss.StepscopeError(f"The parameters of the tool {self.name} have no JSON form: {reason}") from None

    def _arguments_model(self) -> Any:
        import pydantic

        hints = typing.get_type_hints(self._function, include_extras=True)
        injected = "ctx" if self._takes_context else "idempotency_key"
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ss.StepscopeError(f"The tool {self.name} must take {name} by keyword.")
            if name == "max_age" and self._is_read:
                raise ss.StepscopeError(f"The read {self.name} cannot have a parameter max_age, which ctx.read takes.")
            if name != injected:
                default = ... if parameter.default is parameter.empty else parameter.default
                # By alias, since a parameter may have a name that pydantic keeps for itself.
                fields[f"field_{name}"] = (hints.get(name, Any), pydantic.Field(default, alias=name, title=name))
        return pydantic.create_model(self.name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)

    @property
    def description(self) -> dict[str, Any]:
        about = {"name": self.name, "description": inspect.getdoc(self._function) or "", "parameters": self._schema}
        return {"type": "function", "function": about}

    async def call(self, ctx: ss.Context, arguments: str, max_age: float | None) -> str:
        import pydantic

        try:
            checked = self._arguments.model_validate_json(arguments)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors())
            return f"Error: {self.name} was not called. {'; '.join(problems)}."
        given = {name.removeprefix("field_"): value for name, value in checked if name in checked.model_fields_set}
        if self._takes_context:
            return as_text(await self._function(ctx=ctx, **given))
        before = recorded_tool.set(self.name)
        try:
            if self._is_read:
                return as_text(await ctx.read(self.name, self._function, max_age=max_age, **given))
            return as_text(await ctx.effect(self.name, self._function, **given))
        finally:
            recorded_tool.reset(before)


class Toolbox:
    """The tools of one chat, by name."""

    def __init__(self, effects: Iterable[Function], reads: Iterable[Function]) -> None:
        self._tools: dict[str, Tool] = {}
        for tool in (*(Tool(each, is_read=False) for each in effects), *(Tool(each, is_read=True) for each in reads)):
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ss.StepscopeError(f"Two tools are named {tool.name}.")

    @property
    def descriptions(self) -> list[dict[str, Any]]:
        return [tool.description for tool in self._tools.values()]

    async def answer(self, ctx: ss.Context, call: ToolCall, max_age: float | None) -> str:
        """The model is told of its own mistakes, so that it can try again. A tool's exception is not caught."""
        if call.name not in self._tools:
            return f"Error: there is no tool {call.name}. There are: {', '.join(self._tools) or 'none'}."
        return await self._tools[call.name].call(ctx, call.arguments, max_age)
