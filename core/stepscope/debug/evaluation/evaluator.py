"""The value of an expression in a Scope, from history alone. No user code is imported or run."""

import ast
import contextlib
import re
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple

from stepscope.debug.evaluation.scope import Scope, UnknownClass
from stepscope.debug.evaluation.slices import SLICE_WORK, OneSlice, SliceEnded, in_slices
from stepscope.history.value_paths import ValuePath
from stepscope.values.budget import Budget, ExpressionError, OverLimit
from stepscope.values.expression_syntax import bound_names
from stepscope.values.expressions import FUNCTIONS, ParsedExpression, unknown_name
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING, Tree
from stepscope.values.views import Lazy

_RESULTS_KEPT = 2
"""A watch asks for the selected checkpoint and for the one before."""


class Result(NamedTuple):
    """An expression's value, or the sentence that says why it has none."""

    value: Tree = MISSING
    error: str = ""
    is_over_limit: bool = False


class Evaluator:
    """One expression, to be evaluated in many scopes. The constructor raises ExpressionError for bad syntax.

    Checkpoints share the parts that did not change, so it is not evaluated again while it reads the very same ones.
    """

    def __init__(self, text: str) -> None:
        self._expression = ParsedExpression(text)
        self.text = self._expression.text
        self._bound = bound_names(self._expression.tree)
        self._enums = _compared_enums(self._expression.tree)
        self._recent: deque[tuple[list[Any], Result]] = deque(maxlen=_RESULTS_KEPT)
        self._is_slow = False

    def result(self, scope: Scope) -> Result:
        """However long it takes."""
        return self._evaluate(scope, Budget())

    def value(self, scope: Scope) -> Tree:
        """Raises ExpressionError if it has none there."""
        result = self.result(scope)
        if result.error:
            raise ExpressionError(result.error)
        return result.value

    def quick_result(self, scope: Scope) -> Result | None:
        """None if it takes more than a few milliseconds."""
        inputs = self._inputs(scope)
        for earlier, result in self._recent:
            if len(earlier) == len(inputs) and all(map(_is_same, earlier, inputs)):
                return result
        if not self._is_slow:
            try:
                return self._evaluate(scope, OneSlice())
            except SliceEnded:
                self._is_slow = True
        return None

    def result_in_slices(self, scope: Scope) -> Generator[None, None, Result]:
        """Yields every few milliseconds. Closing it cancels the evaluation."""
        return self.quick_result(scope) or (yield from in_slices(partial(self._evaluate, scope)))

    async def result_with_pauses(self, scope: Scope, pause: Callable[[], Awaitable[None]]) -> Result:
        """Awaits `pause` before each slice."""
        with contextlib.closing(self.result_in_slices(scope)) as slices:
            while True:
                await pause()
                try:
                    next(slices)
                except StopIteration as end:
                    result: Result = end.value
                    return result

    def _evaluate(self, scope: Scope, budget: Budget) -> Result:
        names = scope.names()
        if scope.line:  # where `Config.LIMIT` may as well be a number
            names = {name: partial(UnknownClass, name) for name in self._enums} | names
        try:
            self._check_names(names, scope)
            result = Result(self._expression.evaluate_to_tree(Lazy(names), budget))
        except OverLimit as error:
            result = Result(error=str(error), is_over_limit=True)
        except ExpressionError as error:
            return Result(error=f"{error} {self.warning(scope)}".rstrip())
        self._is_slow = budget.work > SLICE_WORK
        self._recent.append((self._inputs(scope), result))
        return result

    def _check_names(self, names: Mapping[str, Any], scope: Scope) -> None:
        for name, *rest in self._expression.paths:
            if name in names or name in self._enums:
                continue
            if name in FUNCTIONS:
                raise ExpressionError(f"Unknown name {name}. To call the function, write {name}(…).")
            if paths := _paths_ending_in(name, scope):
                raise ExpressionError(f"Unknown name {name}. Did you mean {' or '.join(paths[:3])}?")
            if did_you_mean(name, [*names, "True", "False", "None"]) or not (scope.line or rest):
                raise unknown_name(name, names)
            if scope.line:
                raise ExpressionError(f"Unknown name {name}. No such variable was kept at this line.")
            raise ExpressionError(f"Unknown name {name}. To read a handler's variables, open its step line by line.")

    def warning(self, scope: Scope) -> str:
        """In a graph's own code, its shared keys are `state["messages"]`, and here those words mean other things."""
        shared = scope.checkpoint.document["shared"].get("", {})
        for name, *_ in self._expression.paths:
            if name in scope.variables:
                continue
            if name in ("message", "messages") and name in shared:
                return f"Here, {name} is what is in flight. For the shared key, write shared.{name}."
            if name == "state" and (key := self._shared_key_after_state(scope)):
                return f"Here, state is by executor. A shared key is read as in {ValuePath('shared', '', (key,))}."
        return ""

    def _shared_key_after_state(self, scope: Scope) -> str:
        document = scope.checkpoint.document
        keys = re.findall(r"""\bstate(?:\.get\(["']|\[["']|\.)(\w+)""", self.text)
        return next((key for key in keys if key in document["shared"].get("", {}) and key not in document["state"]), "")

    def _inputs(self, scope: Scope) -> list[Any]:
        """The stored values that it reads, as far as its dotted names tell."""
        names = Lazy(scope.names())
        if not self._bound.isdisjoint(names):  # its paths leave out such a name, although it may be read
            return [object()]
        inputs: list[Any] = [bool(scope.line)]
        for path in self._expression.paths:
            value: Any = names
            for name in path:
                if not isinstance(value, Mapping):
                    break
                try:
                    value = value[name]
                except (KeyError, ExpressionError):
                    break
            inputs += [type(value), getattr(value, "tree", value)]
        return inputs


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, str) and a == b)


def _compared_enums(tree: ast.AST) -> set[str]:
    """`Signal` in `message == Signal.BELOW`. Anywhere but in a comparison, an unknown name is a mistake."""
    return {
        node.value.id
        for comparison in ast.walk(tree)
        if isinstance(comparison, ast.Compare)
        for node in ast.walk(comparison)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id[0].isupper()
    }


def _paths_ending_in(key: str, scope: Scope) -> list[str]:
    document = scope.checkpoint.document
    return [
        str(ValuePath(section, owner, (key,)))
        for section in ("shared", "state")
        for owner, values in document[section].items()
        if key in values
    ]
