"""The built-ins that only compute. They keep nothing themselves, so going back needs nothing of them."""

import asyncio
from collections.abc import Mapping
from typing import Any, Never

from stepscope.design.formulas import EXECUTOR_NAMES, Scope, TextTemplate
from stepscope.graph.context import Context
from stepscope.graph.executors import Executor
from stepscope.graph.handlers import handler
from stepscope.values import expressions


def parsed(text: str) -> expressions.ParsedExpression:
    return expressions.ParsedExpression(text, EXECUTOR_NAMES)


class Expression(Executor):
    """Sends the value of an expression."""

    def __init__(self, id: str, *, value: str, **options: Any) -> None:
        super().__init__(id, **options)
        self._value = parsed(value)

    @handler
    async def evaluate(self, message: Any, ctx: Context[Any, Never]) -> None:
        ctx.send(Scope(message, ctx).value(self._value))


class Template(Executor):
    """Sends text with each {{ expression }} filled in."""

    def __init__(self, id: str, *, text: str, **options: Any) -> None:
        super().__init__(id, **options)
        self._text = TextTemplate(text)

    @handler
    async def fill(self, message: Any, ctx: Context[str, Never]) -> None:
        ctx.send(self._text.fill(Scope(message, ctx)))


class SetState(Executor):
    """Writes shared keys, and sends the message on."""

    def __init__(
        self, id: str, *, set: Mapping[str, str] | None = None, merge: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        super().__init__(id, **options)
        self._set = {key: parsed(text) for key, text in (set or {}).items()}
        self._merge = {key: parsed(text) for key, text in (merge or {}).items()}

    @handler
    async def write(self, message: Any, ctx: Context[Any, Never]) -> None:
        scope = Scope(message, ctx)
        assigned = {key: scope.value(each) for key, each in self._set.items()}
        merged = {key: scope.value(each) for key, each in self._merge.items()}
        ctx.shared.update(assigned)
        for key, value in merged.items():
            ctx.shared.merge(key, value)
        ctx.send(message)


class Switch(Executor):
    """Sends the message along its first edge whose condition holds."""

    @handler
    async def choose(self, message: Any, ctx: Context[Any, Never]) -> None:
        ctx.send(message)


class FanIn(Executor):
    """Sends the messages of its edges as one list."""

    @handler
    async def gather(self, messages: list[Any], ctx: Context[list[Any], Never]) -> None:
        ctx.send(messages)


class Delay(Executor):
    """Waits, then sends the message on."""

    def __init__(self, id: str, *, seconds: float, **options: Any) -> None:
        super().__init__(id, **options)
        self._seconds = seconds

    @handler
    async def wait(self, message: Any, ctx: Context[Any, Never]) -> None:
        await asyncio.sleep(self._seconds)
        ctx.send(message)


class Output(Executor):
    """Adds a value to the workflow's outputs."""

    def __init__(self, id: str, *, value: str = "message", **options: Any) -> None:
        super().__init__(id, **options)
        self._value = parsed(value)

    @handler
    async def output(self, message: Any, ctx: Context[Never, Any]) -> None:
        ctx.output(Scope(message, ctx).value(self._value))
