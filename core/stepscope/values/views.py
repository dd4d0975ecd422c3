"""Read-only views of trees, for expressions.

A part is looked at only when it is asked for, and the work of that is charged to the expression's budget.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import total_ordering
from typing import Any

from stepscope.values.budget import CHARACTERS_COMPARED_PER_UNIT, current_budget, spend
from stepscope.values.codec import Codec
from stepscope.values.display import preview
from stepscope.values.parts import is_sequence, key_step, size_of, unwrap
from stepscope.values.tree import CONTAINER_TYPES, PAYLOAD, TAG, TYPE, Tree, dumps, tag_of

_LONGEST_REPR = 100_000
_ITEMS_CHARGED_AT_ONCE = 32
_CODEC = Codec()
_VIEW_WORK = 8
_DECODING_WORK = 40


class ValueView:
    """A read-only view of a tree that stands for a container."""

    tree: Tree

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def __len__(self) -> int:
        if type(self.tree) is list or TAG not in self.tree:
            return len(self.tree)
        return size_of(self.tree) or 0

    def __repr__(self) -> str:
        text = preview(self.tree, _LONGEST_REPR)
        parts = sum(map(text.count, ",[{("))
        spend(40 * parts + len(text) // 4)
        return text


@total_ordering
class Items(ValueView, Sequence[Any]):
    """A view of a list, a tuple or a set."""

    def __getitem__(self, index: Any) -> Any:
        chosen = unwrap(self.tree)[0][index]
        if isinstance(index, slice):
            current_budget().hold(8 * len(chosen))
            spend(len(chosen) // 8)
            return Items(chosen)
        return view(chosen)

    def __iter__(self) -> Iterator[Any]:
        return _views_of(unwrap(self.tree)[0])

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (set, frozenset)):
            spend(len(self) * current_budget().most_equal_hashes)
            return all(item in other for item in self) and set(self) == other
        return isinstance(other, (Items, list, tuple)) and len(self) == len(other) and list(self) == list(other)

    def __lt__(self, other: object) -> bool:
        if isinstance(other, (Items, list, tuple)) and not self._is_set:
            spend(len(other) // 8)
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
        inner = unwrap(self.tree)[0] if TAG in self.tree else self.tree
        if TAG not in inner:
            return view(inner[key])
        for step, (_, item) in zip(self, inner[PAYLOAD], strict=True):
            if step == key:
                return view(item)
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        inner = unwrap(self.tree)[0]
        budget = current_budget()
        # A dict whose keys are not all text is stored as pairs.
        keys = (key_step(key) for key, _ in inner[PAYLOAD]) if TAG in inner else inner
        for key in keys:
            budget.spend(5 + (len(key) // 16 if type(key) is str else 0))
            yield key

    def values(self) -> Any:
        inner = unwrap(self.tree)[0]
        trees = [item for _, item in inner[PAYLOAD]] if TAG in inner else list(inner.values())
        return list(_views_of(trees))

    def items(self) -> Any:
        if TAG in self.tree:
            return list(zip(self, self.values(), strict=True))
        spend(5 * len(self.tree) + sum(map(len, self.tree)) // 16)
        return list(zip(self.tree, _views_of(list(self.tree.values())), strict=True))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping) or len(self) != len(other):
            return False
        spend(6 * _VIEW_WORK)
        return dict(self.items()) == dict(other.items())


class EnumMember(str):
    """An enum member, which equals its name."""

    tree: Tree


class Lazy(Mapping[str, Any]):
    """A mapping whose values are computed when they are first asked for."""

    def __init__(self, getters: Mapping[str, Callable[[], Any]]) -> None:
        self._getters = getters
        self.computed: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.computed:
            self.computed[name] = self._getters[name]()
        return self.computed[name]

    def __iter__(self) -> Iterator[str]:
        spend(_VIEW_WORK * len(self._getters))
        return iter(self._getters)

    def __len__(self) -> int:
        return len(self._getters)


def view(tree: Tree) -> Any:
    """What an expression sees of a tree: a view of a container, or else the value itself."""
    if type(tree) not in CONTAINER_TYPES:
        return tree
    if type(tree) is list:
        return Items(tree)
    if TAG not in tree:
        return Fields(tree)
    spend(_VIEW_WORK)
    if size_of(tree) is not None:
        return Items(tree) if is_sequence(tree) else Fields(tree)
    if tag_of(tree) == "enum":
        member = EnumMember(tree[PAYLOAD])
        member.tree = tree
        return member
    if TYPE in tree or tag_of(tree) == "partial":
        return view(tree[PAYLOAD])
    text = dumps(tree)
    current_budget().hold(len(text) * 3 // 4)  # what is large here is base64
    spend(_DECODING_WORK * text.count(b"{") + len(text) // 32)
    return _CODEC.decode(tree, lenient=True)


def _views_of(trees: list[Tree]) -> Iterator[Any]:
    """Charged a few at a time, since a search may end early. Whatever gets the items may compare their text."""
    for start in range(0, len(trees), _ITEMS_CHARGED_AT_ONCE):
        work = _VIEW_WORK
        some = trees[start : start + _ITEMS_CHARGED_AT_ONCE]
        for tree in some:
            if type(tree) is str:
                work += 2 + len(tree) // CHARACTERS_COMPARED_PER_UNIT
            else:
                work += _VIEW_WORK if type(tree) in CONTAINER_TYPES else 2
        spend(work)
        yield from map(view, some)


def unview(result: Any, codec: Codec) -> Any:
    """The real value of an expression's result: what came from a view gets its own type back."""
    if type(result) in (str, int, float, bool):
        return result
    if isinstance(result, (ValueView, EnumMember)):
        return codec.decode(result.tree)
    if isinstance(result, Mapping):
        return {unview(key, codec): unview(item, codec) for key, item in result.items()}
    if type(result) in (list, tuple, set):
        return type(result)(unview(item, codec) for item in result)
    return result
