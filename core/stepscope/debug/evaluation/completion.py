"""Completes the name, field, key or method that is being typed in an expression."""

import datetime as dt
import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from stepscope.debug.evaluation.scope import Scope
from stepscope.debug.evaluation.slices import OneSlice, SliceEnded
from stepscope.values.expression_syntax import LIST_METHODS, MAPPING_METHODS, TEXT_METHODS
from stepscope.values.expressions import DATE_PARTS, FUNCTIONS, ExpressionError, ParsedExpression
from stepscope.values.parts import RECORD_TAGS, parts_of
from stepscope.values.tree import tag_of
from stepscope.values.views import EnumMember, Fields, Items, Lazy

_MOST_KEYS_READ = 5000
_MOST_OFFERED = 200
_TEXT = re.compile(r"""(?<![fF])"[^"]*"|(?<![fF])'[^']*'""")
_LOOP = re.compile(r"\bfor\s+([\w\s,()]+?)\s+in\s+")
_KEY_LAMBDA = re.compile(r"\b(?:sorted|min|max)\((?=.*?\blambda\s+(\w+)\s*:)")
_END_OF_ITEMS = re.compile(r"\s(?:if|for)\b|[,)\]}]")


class Completions(NamedTuple):
    """The texts that may take the place of what stands between `start` and the cursor."""

    start: int = 0
    choices: tuple[str, ...] = ()


def complete(text: str, position: int, scope: Scope) -> Completions:
    """`position` is the cursor's."""
    before = text[:position]
    if typed := re.search(r"""\[(["'])([^"']*)$""", before):
        keys = _keys(_value_before(text, typed.start(), scope))
        closing = "" if text[position:].startswith(typed[1]) else f"{typed[1]}]"
        quoted = (json.dumps(key, ensure_ascii=False)[1:-1].replace("'", r"\'") + closing for key in keys)
        return _fitting(quoted, typed[2], position)
    if _is_in_text(before):
        return Completions()
    word = before[start_of_word(before) :]
    start = position - len(word)
    if word[:1].isdigit():
        return Completions()
    if before[:start].endswith("."):
        return _fitting(_attributes(_value_before(text, start - 1, scope)), word, position)
    if re.search(r"\b(for|lambda)\s+(\w+,\s*)*$", before[:start]):  # a new name is being made up
        return Completions()
    variables = [name for target, _ in _loops(text) for name in re.findall(r"\w+", target)]
    names = [*variables, *reversed(list(scope.variables)), *scope.names()]
    functions = [f"{name}(" for name in sorted(FUNCTIONS)]
    return _fitting([*filter(str.isidentifier, names), *functions], word, position)


def _fitting(choices: Iterable[str], typed: str, position: int) -> Completions:
    fitting = (each for each in dict.fromkeys(choices) if each.startswith(typed))
    return Completions(position - len(typed), tuple(islice(fitting, _MOST_OFFERED)))


def start_of_word(text: str) -> int:
    start = len(text)
    while start and (text[start - 1].isalnum() or text[start - 1] == "_"):
        start -= 1
    return start


def _is_in_text(before: str) -> bool:
    """Within the braces of an f-string, it is an expression again."""
    opened = re.search(r"""([fF]?)(["'])(?:(?!\2).)*$""", re.sub(r""""[^"]*"|'[^']*'""", "_", before))
    return opened is not None and not (opened[1] and re.search(r"\{[^}]*$", opened[0]))


def _without_texts(text: str) -> str:
    """Of the same length, without the brackets and words that stand within quotes."""
    return _TEXT.sub(lambda found: "_" * len(found[0]), text)


def _value_before(text: str, end: int, scope: Scope) -> Any:
    """The value of the operand that ends there, or None. A loop's variable stands for its first item."""
    bare = _without_texts(text[:end])
    start = end
    depth = 0
    while start:
        character = bare[start - 1]
        if character in ")]}":
            depth += 1
        elif character in "([{" and depth:
            depth -= 1
        elif not depth and not (character.isalnum() or character in "_."):
            break
        start -= 1
    operand = text[start:end]
    for target, items in reversed(_loops(text)):
        if set(re.findall(r"\w+", target)) & set(re.findall(r"(?<![.\w])\w+", operand)):
            operand = f"[{operand} for {target} in [next({items})]][0]"
    try:
        return ParsedExpression(operand).evaluate(Lazy(scope.names()), OneSlice())
    except (ExpressionError, SliceEnded):
        return None


def _loops(text: str) -> list[tuple[str, str]]:
    """The variables of each comprehension and key, with the text of the items that they go through."""
    bare = _without_texts(text)
    found = sorted([*_LOOP.finditer(bare), *_KEY_LAMBDA.finditer(bare)], key=re.Match.start)
    return [(each[1], text[each.end() : _end_of_items(bare, each.end())]) for each in found]


def _end_of_items(bare: str, start: int) -> int:
    depth = 0
    for index in range(start, len(bare)):
        if not depth and _END_OF_ITEMS.match(bare, index):
            return index
        depth += (bare[index] in "([{") - (bare[index] in ")]}")
    return len(bare)


def _keys(value: Any) -> list[str]:
    keys: Iterable[Any] = ()
    if isinstance(value, Fields):
        keys = (part.step for part in parts_of(value.tree))  # which gives those of a partial one that were kept
    elif isinstance(value, Mapping):
        keys = value
    return [key for key in islice(keys, _MOST_KEYS_READ) if isinstance(key, str)]


def _attributes(value: Any) -> list[str]:
    fields = [key for key in _keys(value) if key.isidentifier()]
    methods: Iterable[str] = ()
    if isinstance(value, EnumMember):
        fields = ["name"]
    elif isinstance(value, str):
        methods = sorted(TEXT_METHODS)
    elif isinstance(value, Mapping) and tag_of(getattr(value, "tree", None)) not in RECORD_TAGS:
        methods = MAPPING_METHODS
    elif isinstance(value, (Items, list, tuple)):
        methods = LIST_METHODS
    elif isinstance(value, (dt.date, dt.time, dt.timedelta)):
        fields = [name for name in DATE_PARTS if hasattr(value, name)]
    return [*fields, *(f"{name}(" for name in methods)]
