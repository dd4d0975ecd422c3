"""The result of an expression as a tree, in which stored values keep their types although no class is rebuilt."""

from collections.abc import Mapping
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.budget import MAX_MEMORY, ExpressionError, current_budget, spend
from stepscope.values.codec import Codec
from stepscope.values.costs import measure
from stepscope.values.tree import PAYLOAD, TAG, Tree, dumps, tag_of, tagged
from stepscope.values.unknown import UnknownValue
from stepscope.values.views import EnumMember, ValueView, Viewer, view

_CODEC = Codec()
_PART_WORK = 10


class RegisteredText(str):
    """An object of a registered type that is stored as a text, and compares as that."""

    tree: Tree


HAS_TREE = (ValueView, EnumMember, RegisteredText, UnknownValue)


def typed_view(tree: Tree, viewer: Viewer | None = None) -> Any:
    """As `view`, for an expression whose result goes to `result_tree`."""
    if tag_of(tree) == "registered" and type(tree[PAYLOAD]) is str:
        text = RegisteredText(tree[PAYLOAD])
        text.tree = tree
        return text
    return view(tree, viewer or typed_view)


def result_tree(result: Any) -> Tree:
    """It is charged to the current budget."""
    if not isinstance(result, (*HAS_TREE, str)):
        # A small list may hold a large value many times, which whoever shows it would unfold.
        current_budget().check_room(measure(result, into_views=True, limit=MAX_MEMORY).size)
    return _tree_of(result)


def _tree_of(value: Any) -> Tree:
    spend(_PART_WORK)
    if isinstance(value, HAS_TREE):
        return value.tree
    if type(value) is list:
        return [_tree_of(item) for item in value]
    if type(value) is tuple:
        return tagged("tuple", [_tree_of(item) for item in value])
    if type(value) is set:
        return tagged("set", sorted(map(_tree_of, value), key=dumps))
    if isinstance(value, Mapping):
        pairs = [[_tree_of(key), _tree_of(item)] for key, item in value.items()]
        is_plain = all(type(key) is str and key != TAG for key, _ in pairs)
        return dict(pairs) if is_plain else tagged("dict", pairs)
    if callable(value):
        raise ExpressionError("A function is no value. Call it, as in len(messages).")
    try:
        return _CODEC.encode(value, "The result", is_restored=False)
    except ValueRefused as refusal:
        raise ExpressionError(str(refusal)) from None
