"""Makes a tree of bounded size from any value, for people to read. It cannot be turned into the value again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepscope.runtime.lines.variables.inspecting import Kind, leaf_of, shape_of
from stepscope.values.parts import opaque
from stepscope.values.tree import TAG, Tree, tagged

MAX_LIBRARY_DEPTH = 3

_TAGGED = {("tuple", "tuple"), ("set", "set"), ("set", "frozenset"), ("dict", "Counter"), ("dict", "OrderedDict")}


class Limits(NamedTuple):
    """How much of a value is kept."""

    items: int
    """Of one container."""
    characters: int
    """Of one text."""
    parts: int
    """In all."""
    depth: int = 20


def assemble(kind: Kind, name: str, slots: Sequence[Tree], size: int) -> Tree:
    """The tree of an object, from the trees of its slots. `size` counts the items that were left out too."""
    if kind == "leaf":
        return slots[0]
    tree: Tree
    if kind in ("dict", "object"):
        count = len(slots) // 2
        tree = mapping_tree(slots[::2], slots[1::2])
    else:
        count = len(slots)
        tree = list(slots)
    if kind == "object":
        tree = tagged("object", tree, type=name)
    elif name not in ("", "list", "dict"):
        tree = _named(kind, name, tree)
    return tagged("partial", tree, size=size) if size > count else tree


def _named(kind: Kind, name: str, items: Tree) -> Tree:
    """A container other than a plain list or dict, in the form that the codec gives its class."""
    if (kind, name) in _TAGGED:
        return tagged(name, items)
    if (kind, name) == ("list", "deque"):
        return tagged(name, {"maxlen": None, "items": items})
    return tagged("registered", items, type=name)


def mapping_tree(keys: Sequence[Tree], values: Sequence[Tree]) -> Tree:
    """Keys that were cut or masked may be the same."""
    if all(type(key) is str for key in keys) and TAG not in keys and len(set(keys)) == len(keys):
        return dict(zip(keys, values, strict=True))
    return tagged("dict", [list(pair) for pair in zip(keys, values, strict=True)])


def left_out(name: str) -> Tree:
    """Stands for an object that is beyond a limit."""
    return opaque(name, f"<{name}, not kept>")


def repeated(name: str) -> Tree:
    """Stands for an object within itself."""
    return opaque(name, f"<{name}, as above>")


def snapshot(value: Any, limits: Limits) -> Tree:
    """Its secrets are not masked yet."""
    return _Snapshot(limits).tree_of(value, limits.parts, 0)


class _Snapshot:
    """One walk over one value. The items of a container share its budget, so that the first does not take it all."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._enclosing: set[int] = set()
        self._spent = 0

    def tree_of(self, value: Any, budget: int, library_depth: int) -> Tree:
        limits = self._limits
        shape = shape_of(type(value))
        if shape is None:
            return leaf_of(value, limits.characters)
        if id(value) in self._enclosing:
            return repeated(shape.name)
        library_depth += shape.is_library
        if library_depth > MAX_LIBRARY_DEPTH:
            return leaf_of(value, limits.characters)
        if budget <= 0 or len(self._enclosing) >= limits.depth:
            return left_out(shape.name)
        try:
            slots, size = shape.read(value, min(limits.items, budget))
        except RuntimeError:  # another thread changed it meanwhile
            return left_out(shape.name)
        end = self._spent + budget
        self._spent += min(size, limits.items, budget)
        self._enclosing.add(id(value))
        trees = [self.tree_of(slot, (end - self._spent) // 2, library_depth) for slot in slots]
        self._enclosing.discard(id(value))
        return assemble(shape.kind, shape.name, trees, size)
