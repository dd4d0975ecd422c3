"""Read-only views of trees, for expressions. A part is looked at only when it is asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import total_ordering
from typing import Any

from stepscope.values.codec import Codec
from stepscope.values.display import preview
from stepscope.values.parts import is_sequence, part_at, parts_of, size_of, unwrap
from stepscope.values.tree import PAYLOAD, TYPE, Tree, tag_of

_LONGEST_REPR = 100_000


class View:
    tree: Tree

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def __len__(self) -> int:
        return size_of(self.tree) or 0

    def __repr__(self) -> str:
        return preview(self.tree, _LONGEST_REPR)


@total_ordering
class Items(View, Sequence[Any]):
    def __getitem__(self, index: Any) -> Any:
        chosen = unwrap(self.tree)[0][index]
        return Items(chosen) if isinstance(index, slice) else view(chosen)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (set, frozenset)):
            return set(self) == other
        return isinstance(other, (Items, list, tuple)) and len(self) == len(other) and list(self) == list(other)

    def __lt__(self, other: object) -> bool:
        return (
            list(self) < list(other) if isinstance(other, (Items, list, tuple)) and not self._is_set else NotImplemented
        )

    @property
    def _is_set(self) -> bool:
        return tag_of(self.tree) in ("set", "frozenset")

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Any) -> list[Any]:
        return list(self) + (list(other) if isinstance(other, Items) else other)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)


class Fields(View, Mapping[Any, Any]):
    """A dict or a record: `a.b` and `a["b"]` are the same."""

    def __getitem__(self, key: Any) -> Any:
        part = part_at(self.tree, key)
        if part is None:
            raise KeyError(key)
        return view(part.tree)

    def __iter__(self) -> Iterator[Any]:
        return (part.step for part in parts_of(self.tree))


class Member(str):
    """An enum member, which equals its name."""

    tree: Tree


class Lazy(Mapping[str, Any]):
    """Names whose values are worked out on demand."""

    def __init__(self, makers: Mapping[str, Callable[[], Any]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Any:
        return self._makers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


def view(tree: Tree) -> Any:
    if type(tree) not in (list, dict):
        return tree
    if size_of(tree) is not None:
        return Items(tree) if is_sequence(tree) else Fields(tree)
    if tag_of(tree) == "enum":
        member = Member(tree[PAYLOAD])
        member.tree = tree
        return member
    return view(tree[PAYLOAD]) if TYPE in tree else Codec().decode(tree, lenient=True)


def unview(result: Any, codec: Codec) -> Any:
    """The real value of an expression's result: what came from a view gets its own type back."""
    if isinstance(result, (View, Member)):
        return codec.decode(result.tree)
    if isinstance(result, Mapping):
        return {unview(key, codec): unview(item, codec) for key, item in result.items()}
    if type(result) in (list, tuple, set):
        return type(result)(unview(item, codec) for item in result)
    return result
