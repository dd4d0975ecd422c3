"""Expressions that people type, such as `judge.tries > 3 and message == 40`. They can read, and nothing else."""

import ast
import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import simpleeval

from stepscope.values.attributes import has_method, no_attribute
from stepscope.values.budget import Budget, ExpressionError, OverLimit
from stepscope.values.costs import flat_size
from stepscope.values.display import shorten
from stepscope.values.expression_syntax import (
    MAX_EXPRESSION_LENGTH,
    calls_type,
    read_expression,
)
from stepscope.values.functions import FUNCTIONS, KeyFunction, call_function, call_method, dict_of, formatted, written
from stepscope.values.operators import OPERATORS, built, subscript, too_long
from stepscope.values.results import result_tree
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import Tree
from stepscope.values.unknown import UnknownValue
from stepscope.values.views import EnumMember, Fields

__all__ = ["DATE_PARTS", "FUNCTIONS", "MAX_EXPRESSION_LENGTH", "ExpressionError", "ParsedExpression", "unknown_name"]

MAX_ITEMS_LOOPED = 200_000

_NODE_WORK = 9
_COMPREHENSION_WORK = 25
_ENUM_MEMBER_WORK = 30
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "days", "seconds")
_BUILDS_A_VALUE = frozenset((ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp, ast.JoinedStr))


class ParsedExpression:
    """A parsed expression that can be evaluated many times.

    The constructor raises ExpressionError for bad syntax and, if `known` is given, for any other name. A capitalised
    unknown name with an attribute, such as `Signal.BELOW`, stands for that enum member.
    """

    def __init__(self, text: str, known: Collection[str] | None = None) -> None:
        self.text = text.strip()
        self.tree, self.paths = read_expression(self.text)
        """`paths` are the dotted names that it reads."""
        if known is not None:
            self._check_names(known)

    def _check_names(self, known: Collection[str]) -> None:
        for name, *rest in self.paths:
            is_enum_member = name[0].isupper() and len(rest) == 1
            if name in known or is_enum_member:
                continue
            raise unknown_name(name, known)

    def evaluate(self, names: Mapping[str, Any], budget: Budget | None = None) -> Any:
        """`names` hold scalars and views of trees. Expressions that are given one `budget` share its limits."""
        return self._evaluate(names, budget or Budget(), as_tree=False)

    def evaluate_to_tree(self, names: Mapping[str, Any], budget: Budget) -> Tree:
        """The result as it would be stored. What it took from a view has its stored type."""
        return self._evaluate(names, budget, as_tree=True)

    def predicate(self) -> Callable[[Mapping[str, Any]], bool]:
        """A quick test of whether it holds, for many sets of names. Each has the limits to itself."""
        evaluator = _Evaluator({}, Budget())

        def holds(names: Mapping[str, Any]) -> bool:
            budget = Budget()
            evaluator.start_again(names, budget)
            with _evaluating(budget):
                return bool(evaluator.value_of(self.text, self.tree.body))

        return holds

    def _evaluate(self, names: Mapping[str, Any], budget: Budget, *, as_tree: bool) -> Any:
        with _evaluating(budget):
            result = _Evaluator(names, budget).value_of(self.text, self.tree.body)
            return result_tree(result) if as_tree else result


@contextmanager
def _evaluating(budget: Budget) -> Iterator[None]:
    try:
        with budget.in_use():
            yield
    except ExpressionError:
        raise
    except Exception as error:
        raise ExpressionError(_reason(error)) from None


def unknown_name(name: str, known: Collection[str]) -> ExpressionError:
    spelling = "None" if name == "null" else name
    hint = did_you_mean(spelling, [*known, "True", "False", "None"]) or f' For text, write "{name}".'
    return ExpressionError(f"Unknown name {name}.{hint}")


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError) and error.args:
        key = error.args[0]
        try:
            return f"There is no key {shorten(repr(key[:200]) if type(key) is str else reprlib.repr(key), 200)}."
        except ValueError:  # a number with too many digits to be written
            return "There is no such key."
    if isinstance(error, MemoryError):
        return "The computer has too little free memory for it."
    cause = shorten(str(error), 300) or type(error).__name__
    if "UnknownValue" in cause or "CutText" in cause:  # Python's own text functions refuse these by their class
        return "It needs a value that was not kept whole, or is masked."
    cause = cause.removeprefix("Sorry, ").replace("'Items'", "'list'").replace("'Fields'", "'dict'")
    return f"{cause[:1].upper()}{cause[1:].rstrip('.')}."


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """A simpleeval evaluator that charges all it does to a budget.

    Its attributes are keys and fields, so no method or class can be reached.
    """

    def __init__(self, names: Mapping[str, Any], budget: Budget) -> None:
        super().__init__(OPERATORS, {}, names)
        self.functions.clear()  # else a missing name such as `type`, or an enum such as `Counter`, would be one
        self.nodes[ast.SetComp] = self._eval_set_comprehension
        self.nodes[ast.Lambda] = self._eval_lambda
        self.start_again(names, budget)

    def start_again(self, names: Mapping[str, Any], budget: Budget) -> None:
        self.names = names
        self._budget = budget
        self._turns = 0
        self._loop_names: dict[str, Any] = {}

    def value_of(self, text: str, node: ast.expr) -> Any:
        self.expr = text
        try:
            return self._eval(node)
        except simpleeval.IterableTooLong:
            raise too_long() from None

    def _eval(self, node: ast.AST) -> Any:
        # simpleeval's own also searches all of each result for modules, which takes time and cannot find any here.
        budget = self._budget
        budget.spend(_NODE_WORK)
        memory = budget.memory
        result = self.nodes[type(node)](node)
        if type(node) in _BUILDS_A_VALUE:
            built(result)
        if budget.memory > memory and (kept := flat_size(result)) is not None:
            budget.memory = min(budget.memory, memory + kept)  # the values on the way to the result are gone
        return result

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        return subscript(self._eval(node.value), self._eval(node.slice))

    def _eval_set(self, node: ast.Set) -> Any:
        return call_function(set, [self._eval(item) for item in node.elts])

    def _eval_dict(self, node: ast.Dict) -> Any:
        pairs = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:  # {**value}
                pairs += call_function(dict, self._eval(value)).items()
            else:
                pairs.append((self._eval(key), self._eval(value)))
        return dict_of(pairs)

    def _eval_lambda(self, node: ast.Lambda) -> KeyFunction:
        def evaluate(item: Any) -> Any:
            outer_names = self._loop_names
            self._budget.spend(_NODE_WORK + len(outer_names) // 8)
            self._loop_names = {**outer_names, node.args.args[0].arg: item}
            try:
                return self._eval(node.body)
            finally:
                self._loop_names = outer_names

        return KeyFunction(evaluate)

    def _eval_set_comprehension(self, node: ast.SetComp) -> Any:
        return call_function(set, self._eval_comprehension(node))

    def _eval_comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Any:
        # simpleeval's own gives no way to charge for a turn, and its limit on turns is global.
        element = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        outer_names = self._loop_names
        self._budget.spend(_COMPREHENSION_WORK + len(outer_names) // 8)
        self._loop_names = dict(outer_names)
        results: list[Any] = []
        try:
            self._loop(node.generators, element, results)
        finally:
            self._loop_names = outer_names
        return dict_of(results) if isinstance(node, ast.DictComp) else results

    def _loop(self, loops: list[ast.comprehension], element: ast.expr, results: list[Any]) -> None:
        loop, *inner_loops = loops
        for item in self._eval(loop.iter):
            self._turns += 1
            if self._turns > MAX_ITEMS_LOOPED:
                raise OverLimit(f"Its comprehensions take too many turns. The limit is {MAX_ITEMS_LOOPED:,}.")
            self._assign(loop.target, item)
            if not all(map(self._eval, loop.ifs)):
                continue
            if inner_loops:
                self._loop(inner_loops, element, results)
            else:
                results.append(self._eval(element))

    def _assign(self, target: Any, value: Any) -> None:
        if type(target) is ast.Name:
            self._loop_names[target.id] = value
            return
        self._budget.spend(_NODE_WORK + 2 * len(target.elts))
        for part, item in zip(target.elts, value, strict=False):
            self._assign(part, item)

    def _eval_name(self, node: ast.Name) -> Any:
        if node.id in self._loop_names:
            return self._loop_names[node.id]
        return super()._eval_name(node)

    def _eval_keyword(self, node: ast.keyword) -> tuple[str | None, Any]:
        """Only here does a function stand as a value, as in `key=len`."""
        try:
            return node.arg, self._eval(node.value)
        except simpleeval.NameNotDefined:
            if isinstance(node.value, ast.Name) and node.value.id in FUNCTIONS:
                return node.arg, FUNCTIONS[node.value.id]
            raise

    def _is_loop_name(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._loop_names

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        try:
            container = self._eval(node.value)
        except simpleeval.NameNotDefined:
            if isinstance(node.value, ast.Name) and node.value.id[0].isupper():
                self._budget.spend(_ENUM_MEMBER_WORK)
                return node.attr
            raise
        if type(container) is Fields or isinstance(container, Mapping):
            try:
                return container[node.attr]
            except KeyError:
                raise no_attribute(node, container, in_loop=self._is_loop_name(node.value)) from None
        if isinstance(container, UnknownValue):
            return container.attribute(node.attr)
        if node.attr in DATE_PARTS and type(container).__module__ == "datetime":
            return getattr(container, node.attr)
        if node.attr == "shape" and type(container).__module__ == "numpy":
            return container.shape
        if node.attr == "name" and isinstance(container, EnumMember):
            return str(container)
        if node.attr == "__name__" and calls_type(node.value):
            return container
        raise no_attribute(node, container, in_loop=self._is_loop_name(node.value))

    def _eval_call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            owner = self._eval(node.func.value)
            if not has_method(owner, node.func.attr):
                raise ExpressionError(f"{ast.unparse(node.func.value)} has no method {node.func.attr}.")
            call = partial(call_method, owner, node.func.attr)
        else:
            assert isinstance(node.func, ast.Name)
            call = partial(call_function, FUNCTIONS[node.func.id])
        return call(*map(self._eval, node.args), **dict(map(self._eval, node.keywords)))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self._eval(node.value)
        spec = self._eval(node.format_spec) if node.format_spec else ""
        if node.conversion == ord("r"):
            value = written(repr, value)
        return formatted(value, spec)
