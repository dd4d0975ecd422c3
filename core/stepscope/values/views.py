"""Read-only views of trees, for expressions. A part is looked at only when it is asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import total_ordering
from typing import Any

from stepscope.values.codec import Codec
from stepscope.values.display import preview
from stepscope.values.parts import is_sequence, part_at, parts_of, size_of, unwrap
from stepscope.values.tree import PAYLOAD, TYPE, Tree, tag_of

_LONGEST_REPR = 100_000


class ValueView:
    """A read-only view of a tree that stands for a container."""

    tree: Tree

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def __len__(self) -> int:
        return size_of(self.tree) or 0

    def __repr__(self) -> str:
        return preview(self.tree, _LONGEST_REPR)


@total_ordering
class Items(ValueView, Sequence[Any]):
    """A view of a list, a tuple or a set."""

    def __getitem__(self, index: Any) -> Any:
        chosen = unwrap(self.tree)[0][index]
        if isinstance(index, slice):
            return Items(chosen)
        return view(chosen)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (set, frozenset)):
            return set(self) == other
        return isinstance(other, (Items, list, tuple)) and len(self) == len(other) and list(self) == list(other)

    def __lt__(self, other: object) -> bool:
        if isinstance(other, (Items, list, tuple)) and not self._is_set:
            return list(self) < list(other)
        return NotImplemented

    @property
    def _is_set(self) -> bool:
        return tag_of(self.tree) in ("set", "frozenset")

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Any) -> list[Any]:
        if isinstance(other, Items):
            other = list(other)
        items: list[Any] = list(self) + other
        return items

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)


class Fields(ValueView, Mapping[Any, Any]):
    """A view of a dict or a record: `a.b` and `a["b"]` are the same."""

    def __getitem__(self, key: Any) -> Any:
        part = part_at(self.tree, key)
        if part is None:
            raise KeyError(key)
        return view(part.tree)

    def __iter__(self) -> Iterator[Any]:
        return (part.step for part in parts_of(self.tree))


class EnumMember(str):
    """An enum member, which equals its name."""

    tree: Tree


class Lazy(Mapping[str, Any]):
    """A mapping whose values are computed on demand."""

    def __init__(self, getters: Mapping[str, Callable[[], Any]]) -> None:
        self._getters = getters

    def __getitem__(self, name: str) -> Any:
        return self._getters[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._getters)

    def __len__(self) -> int:
        return len(self._getters)


def view(tree: Tree) -> Any:
    """What an expression sees of a tree: a view of a container, or else the value itself."""
    if type(tree) not in (list, dict):
        return tree
    if size_of(tree) is not None:
        return Items(tree) if is_sequence(tree) else Fields(tree)
    if tag_of(tree) == "enum":
        member = EnumMember(tree[PAYLOAD])
        member.tree = tree
        return member
    if TYPE in tree:
        return view(tree[PAYLOAD])
    return Codec().decode(tree, lenient=True)


def unview(result: Any, codec: Codec) -> Any:
    """The real value of an expression's result: what came from a view gets its own type back."""
    if isinstance(result, (ValueView, EnumMember)):
        return codec.decode(result.tree)
    if isinstance(result, Mapping):
        return {unview(key, codec): unview(item, codec) for key, item in result.items()}
    if type(result) in (list, tuple, set):
        return type(result)(unview(item, codec) for item in result)
    return result
