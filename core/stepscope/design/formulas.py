"""The expressions, templates and conditions of a design, on live values."""

import ast
import enum
import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import pydantic_core

from stepscope.graph.context import Context
from stepscope.values.budget import MAX_MEMORY, Budget, OverLimit
from stepscope.values.codec import Codec
from stepscope.values.costs import measure
from stepscope.values.display import shorten
from stepscope.values.expressions import MAX_EXPRESSION_LENGTH, ExpressionError, ParsedExpression
from stepscope.values.tree import MAX_DEPTH
from stepscope.values.views import Lazy, unview, view

EXECUTOR_NAMES = ("message", "shared", "request", "step")
MESSAGE_ONLY = ("message",)

MAX_GROWTH = 64 * 2**20
"""How much larger the values of one handler call may be than what they were made from."""

_MOST_CLOSERS_TRIED = 20


class Scope:
    """The variables that the expressions of one handler call can read, and the limits that they share."""

    def __init__(self, message: Any, ctx: Context[Any, Any] | None = None) -> None:
        self._codec = Codec()
        self._budget = Budget()
        self._size_of_values = 0
        self._size_allowed = MAX_GROWTH
        self._names: dict[str, Any] = {"message": self._view(message)}
        if ctx is not None:
            shared = Lazy({key: partial(self._shared, ctx, key) for key in ctx.shared})
            self._names |= {"shared": shared, "request": self._view(ctx.request), "step": ctx.step}

    def _view(self, value: Any) -> Any:
        return view(self._codec.encode(value))

    def _shared(self, ctx: Context[Any, Any], key: str) -> Any:
        return self._view(ctx.shared[key])

    def value(self, expression: ParsedExpression) -> Any:
        try:
            result = expression.evaluate(self._names, self._budget)
            self._count(result)
            return self._real_value(result)
        except ExpressionError as error:
            raise ExpressionError(f"{shorten(expression.text, 80)} has no value. {error}") from None

    def _real_value(self, result: Any) -> Any:
        try:
            return unview(result, self._codec)
        except TypeError:  # a view of a list can be hashed, but the list cannot
            raise ExpressionError("A list cannot be a key, or an item of a set. Make it a tuple.") from None
        except RecursionError:
            raise OverLimit(f"A value may be nested at most {MAX_DEPTH} levels deep.") from None

    def _count(self, result: Any) -> None:
        """A result that holds one part many times is small only until it is copied, written or stored."""
        size = measure(result, into_views=True, limit=self._size_allowed).size
        if self._size_of_values + size > self._size_allowed:
            self._size_allowed = MAX_GROWTH + self._size_read()
            size = measure(result, into_views=True, limit=self._size_allowed).size
        self._size_of_values += size
        if self._size_of_values > self._size_allowed:
            raise OverLimit(f"Values may be at most {MAX_GROWTH // 2**20} MB larger than what they are made from.")

    def _size_read(self) -> int:
        values = [each.computed if isinstance(each, Lazy) else each for each in self._names.values()]
        return measure(values, into_views=True, limit=4 * MAX_MEMORY).size


def as_json(value: Any) -> Any:
    return pydantic_core.to_jsonable_python(value, bytes_mode="base64", fallback=str)


def as_text(value: Any) -> str:
    """Text as it is, an enum member by name, a date in ISO form, and anything else as JSON."""
    if isinstance(value, enum.Enum):
        data = value.name
    else:
        data = as_json(value)
    if isinstance(data, str):
        return data
    return json.dumps(data, ensure_ascii=False)


class TextTemplate:
    """A text with `{{ expression }}` in it. What is filled in is never read as a template again."""

    def __init__(self, text: str) -> None:
        self.parts = _template_parts(text)

    def fill(self, scope: Scope, escape: Callable[[str], str] = str) -> str:
        pieces = []
        for part in self.parts:
            if isinstance(part, str):
                pieces.append(part)
            else:
                pieces.append(escape(as_text(scope.value(part))))
        return "".join(pieces)


@lru_cache(maxsize=64)  # a sub-workflow is built once for each use of it
def _template_parts(text: str) -> tuple[str | ParsedExpression, ...]:
    parts: list[str | ParsedExpression] = []
    position = 0
    while (opening := text.find("{{", position)) >= 0:
        parts.append(text[position:opening])
        expression, position = _placeholder(text, opening + 2)
        parts.append(expression)
    return (*parts, text[position:])


def _placeholder(text: str, start: int) -> tuple[ParsedExpression, int]:
    """A placeholder's expression, and where it ends.

    That is at the first }} that completes an expression, since an expression may hold braces itself.
    """
    errors: list[ExpressionError] = []
    closing = start - 1
    while len(errors) < _MOST_CLOSERS_TRIED:
        if (closing := text.find("}}", closing + 1, start + 2 * MAX_EXPRESSION_LENGTH)) < 0:
            break
        try:
            return ParsedExpression(text[start:closing], EXECUTOR_NAMES), closing + 2
        except ExpressionError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    raise ExpressionError('A {{ is not closed. For the braces themselves, write {{ "{{" }}.')


def expressions_in(text: str, format: str) -> list[ParsedExpression]:
    """The expressions in a text of the given `format`. Raises ExpressionError."""
    if format == "template":
        return [part for part in TextTemplate(text).parts if not isinstance(part, str)]
    if format == "expression":
        return [ParsedExpression(text, EXECUTOR_NAMES)]
    if format in ("condition", "prefill"):
        if any(path[0] == "shared" for path in ParsedExpression(text).paths):
            advice = "Put what it needs into the message, with an expression before it."
            raise ExpressionError(f"A {format} sees only message. {advice}")
        return [ParsedExpression(text, MESSAGE_ONLY)]
    return []


def shared_operands(expression: ParsedExpression) -> list[str]:
    """The shared keys that its outermost sum, difference or product takes as they are."""
    match expression.tree.body:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            fields = [each for each in (left, right) if isinstance(each, ast.Attribute)]
            return [each.attr for each in fields if isinstance(each.value, ast.Name) and each.value.id == "shared"]
    return []


def check_text(text: str, format: str) -> str | None:
    """What is wrong with an `expression`, a `template`, a `condition` or a `prefill`, for showing as it is typed."""
    try:
        expressions_in(text, format)
    except ExpressionError as error:
        return str(error)
    return None


class Condition:
    """An edge's `when`. Like a function, it has a name to be labelled with and code to be fingerprinted."""

    def __init__(self, text: str) -> None:
        self._expression = ParsedExpression(text, MESSAGE_ONLY)
        self.__name__ = condition_label(text)
        self.__code__ = compile(repr(self._expression.text), "<when>", "eval")

    def __call__(self, message: Any) -> bool:
        return bool(Scope(message).value(self._expression))


def condition_label(text: str) -> str:
    return shorten(text.strip().replace("\n", " "), 120)
