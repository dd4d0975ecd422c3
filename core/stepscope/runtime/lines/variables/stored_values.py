"""Stand-ins for values that an engine holds only as trees, so that they show without the user's classes being run."""

import enum
from functools import cache
from itertools import islice
from typing import Any

from stepscope.runtime.lines.variables.inspecting import Kind, Shape, show_as, show_parts
from stepscope.values.codec import Codec
from stepscope.values.pandas_types import PANDAS_FORMS
from stepscope.values.parts import RECORD_TAGS, is_sequence, parts_of, size_of, type_name
from stepscope.values.tree import CONTAINER_TYPES, PAYLOAD, TYPE, Tree, tag_of

_MOST_ITEMS = 200
"""Of one container. The handler has not read it, so it must not make the recording slow."""


class _StoredContainer:
    """A stand-in for a tree with parts."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def read(self, most: int) -> tuple[list[Any], int]:
        is_keyed = not is_sequence(self._tree)
        slots = []
        for part in islice(parts_of(self._tree), min(most, _MOST_ITEMS)):
            slots += [part.step, stand_in(part.tree)] if is_keyed else [stand_in(part.tree)]
        return slots, size_of(self._tree) or 0


class Merging:
    """A stand-in for a value that a reducer has yet to make. The reducer is the user's code, so it is not run."""

    def __init__(self, before: Any) -> None:
        self.before = before
        self.merged: list[Any] = []


show_parts(Merging, vars)


def stand_in(tree: Tree) -> Any:
    """A recorder tells objects apart by identity, so keep it for as long as the tree is shown."""
    if type(tree) not in CONTAINER_TYPES:
        return tree
    if size_of(tree) is not None:
        return _container_class(_kind_of(tree), type_name(tree))(tree)
    if tag_of(tree) == "enum":
        return _member(type_name(tree), str(tree[PAYLOAD]))
    if TYPE in tree or tag_of(tree) in ("ndarray", *PANDAS_FORMS):
        return _unreadable(type_name(tree))
    return Codec().decode(tree, lenient=True)


def _kind_of(tree: Tree) -> Kind:
    tag = tag_of(tree)
    if not is_sequence(tree):
        return "object" if tag in RECORD_TAGS else "dict"
    if tag in ("set", "frozenset"):
        return "set"
    return "tuple" if tag == "tuple" else "list"


@cache
def _container_class(kind: Kind, name: str) -> type:
    cls = type(name, (_StoredContainer,), {})
    show_as(cls, Shape(kind, name, _StoredContainer.read, can_change=False))
    return cls


@cache
def _member(name: str, member: str) -> Any:
    make: Any = enum.Enum
    return make(name, [member])[member]


@cache
def _unreadable(name: str) -> Any:
    """It shows only its type's name."""
    return type(name, (), {"__slots__": ()})()
