"""Which methods a value has in an expression, and what to advise when it lacks an attribute."""

import ast
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from stepscope.values.budget import ExpressionError
from stepscope.values.display import shorten
from stepscope.values.expression_syntax import LIST_METHODS, MAPPING_METHODS, TEXT_METHODS
from stepscope.values.parts import RECORD_TAGS, follow, parts_of
from stepscope.values.paths import format_steps
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING, tag_of
from stepscope.values.unknown import CutText, UnknownValue
from stepscope.values.views import EnumMember, Fields, Items

_MOST_KEYS_SUGGESTED = 1000
_MOST_KEYS_LISTED = 12


def has_method(value: Any, name: str) -> bool:
    if isinstance(value, CutText) and name == "startswith":
        return True
    if isinstance(value, UnknownValue):
        value.refuse()
    if isinstance(value, str):
        return name in TEXT_METHODS
    if isinstance(value, Mapping):
        return name in MAPPING_METHODS
    return name in LIST_METHODS and isinstance(value, (Items, Sequence))


def no_attribute(node: ast.Attribute, container: Any, *, in_loop: bool) -> ExpressionError:
    """`in_loop` says that the container is one of the items that a comprehension goes through."""
    owner = ast.unparse(node.value)
    advice = _advice(owner, node.attr, container)
    if in_loop and isinstance(container, Mapping):
        advice += f' If only some have it, write {owner}.get("{node.attr}").'
    return ExpressionError(f"{owner} has no {node.attr}.{advice}")


def _advice(owner: str, name: str, container: Any) -> str:
    if has_method(container, name):
        return f" To call the method, write {name}()."
    if isinstance(container, EnumMember):
        return " Only a member's name is stored."
    if isinstance(container, Fields) and (path := _path_within(container, name)):
        return f" Did you mean {owner}{path}?"
    if isinstance(container, Mapping):
        return _advice_on_fields(name, container)
    if isinstance(container, (Items, list, tuple)):
        return f" It is a list: write {owner}[0].{name}, or [each.{name} for each in {owner}]."
    return " It is None." if container is None else ""


def _advice_on_fields(name: str, container: Mapping[Any, Any]) -> str:
    all_keys = (part.step for part in parts_of(container.tree)) if isinstance(container, Fields) else container
    keys = [key for key in islice(all_keys, _MOST_KEYS_SUGGESTED) if isinstance(key, str)]
    if suggestion := did_you_mean(name, keys):
        return suggestion
    if not keys:
        return ""
    listed = ", ".join(shorten(key, 40) for key in keys[:_MOST_KEYS_LISTED])
    if len(keys) > _MOST_KEYS_LISTED:
        listed += " and more"
    if isinstance(container, Fields) and tag_of(container.tree) in RECORD_TAGS:
        return f" Its fields are {listed}. A property is code, and is not run."
    return f" It has {listed}."


def _path_within(container: Fields, name: str) -> str:
    """To a field of that name one level down, as `.contents[0].text` for a message's `text`."""
    for part in islice(parts_of(container.tree), _MOST_KEYS_LISTED):
        for steps in ((name,), (0, name)):
            if follow(part.tree, steps) is not MISSING:
                return format_steps(("_", part.step, *steps))[1:]
    return ""
