"""Read-only views of trees, for expressions.

A part is looked at only when it is asked for, and the work of that is charged to the expression's budget.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, total_ordering
from typing import Any

from stepscope.values.budget import CHARACTERS_COMPARED_PER_UNIT, current_budget, spend
from stepscope.values.codec import Codec
from stepscope.values.data_frames import StoredFrame, is_data_frame
from stepscope.values.display import preview
from stepscope.values.pandas_types import SCALAR_TAGS
from stepscope.values.parts import is_sequence, key_step, parts_of, size_of, unwrap
from stepscope.values.tree import CONTAINER_TYPES, PAYLOAD, TAG, TYPE, Tree, dumps, tag_of
from stepscope.values.unknown import CutText, UnknownValue, kept_index, rest_not_kept

Viewer = Callable[[Tree], Any]

_LONGEST_REPR = 100_000
_ITEMS_CHARGED_AT_ONCE = 32
_CODEC = Codec()
_VIEW_WORK = 8
_DECODING_WORK = 40


class ValueView:
    """A read-only view of a tree that stands for a container. `viewer` takes the place of `view` for its parts.

    Of a `partial` tree it has the true length, and raises NotKept for whatever needs the items that were left out.
    """

    tree: Tree
    may_have_gaps = False
    """Whether it is the value of a variable, of which some part may be masked or left out."""

    def __init__(self, tree: Tree, viewer: Viewer | None = None) -> None:
        self.tree = tree
        self._view = viewer or view

    @property
    def _is_partial(self) -> bool:
        return tag_of(self.tree) == "partial"

    def _check_whole(self) -> None:
        if self._is_partial:
            raise rest_not_kept(self.tree)

    def _views_of(self, trees: list[Tree]) -> Iterator[Any]:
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
            yield from map(self._view, some)
        self._check_whole()

    def _check_known(self) -> None:
        """Raises NotKept if any part, however deep, was left out or masked."""
        for part in self._views_of([part.tree for part in parts_of(self.tree)]):
            if isinstance(part, UnknownValue):
                part.refuse()
            if isinstance(part, ValueView):
                part._check_known()

    def __len__(self) -> int:
        if type(self.tree) is list or TAG not in self.tree:
            return len(self.tree)
        if self._is_partial:
            return int(self.tree["size"])
        return size_of(self.tree) or 0

    def __repr__(self) -> str:
        if self.may_have_gaps:
            self._check_known()
        text = preview(self.tree, _LONGEST_REPR)
        parts = sum(map(text.count, ",[{("))
        spend(40 * parts + len(text) // 4)
        return text


@total_ordering
class Items(ValueView, Sequence[Any]):
    """A view of a list, a tuple or a set."""

    def _trees(self) -> list[Tree]:
        trees: list[Tree] = unwrap(self.tree)[0]
        return trees

    def __getitem__(self, index: Any) -> Any:
        items = self._trees()
        if self._is_partial and (index := kept_index(index, len(items), len(self))) is None:
            raise rest_not_kept(self.tree)
        chosen = items[index]
        if isinstance(index, slice):
            current_budget().hold(8 * len(chosen))
            spend(len(chosen) // 8)
            return self._view(chosen)
        return self._view(chosen)

    def __iter__(self) -> Iterator[Any]:
        return self._views_of(self._trees())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, UnknownValue):
            return NotImplemented
        if isinstance(other, (set, frozenset)):
            spend(len(self) * current_budget().most_equal_hashes)
            return all(item in other for item in self) and set(self) == other
        if isinstance(other, Items) and self._is_set and other._is_set and (self.may_have_gaps or other.may_have_gaps):
            return len(self) == len(other) and all(item in other for item in self)  # a variable's set is not sorted
        return isinstance(other, (Items, list, tuple)) and len(self) == len(other) and list(self) == list(other)

    def __lt__(self, other: object) -> bool:
        if isinstance(other, (Items, list, tuple)) and not self._is_set:
            spend(len(other) // 8)
            return list(self) < list(other)
        return NotImplemented

    @property
    def _is_set(self) -> bool:
        return tag_of(self.tree[PAYLOAD] if self._is_partial else self.tree) in ("set", "frozenset")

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
        if TAG in inner:
            for step, (stored, item) in zip(self._keys(key_step), inner[PAYLOAD], strict=True):
                if step == key or (type(key) is not str and type(stored) not in (str, int) and view(stored) == key):
                    return self._view(item)
        elif key in inner:
            return self._view(inner[key])
        self._check_whole()
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        return self._keys(key_step if self._view is view else self._own_key)

    def _own_key(self, key: Tree) -> Any:
        """Stored dates, members and records go by their text, as they do in paths."""
        is_itself = tag_of(key) in (None, "tuple", "opaque", "partial")
        return self._view(key) if is_itself else key_step(key)

    def _keys(self, read: Viewer) -> Iterator[Any]:
        inner = unwrap(self.tree)[0]
        budget = current_budget()
        # A dict whose keys are not all text is stored as pairs.
        keys = (read(key) for key, _ in inner[PAYLOAD]) if TAG in inner else inner
        for key in keys:
            budget.spend(5 + (len(key) // 16 if type(key) is str else 0))
            yield key
        self._check_whole()

    def values(self) -> Any:
        inner = unwrap(self.tree)[0]
        trees = [item for _, item in inner[PAYLOAD]] if TAG in inner else list(inner.values())
        return list(self._views_of(trees))

    def items(self) -> Any:
        if TAG in self.tree:
            return list(zip(self, self.values(), strict=True))
        spend(5 * len(self.tree) + sum(map(len, self.tree)) // 16)
        return list(zip(self.tree, self._views_of(list(self.tree.values())), strict=True))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, UnknownValue):
            return NotImplemented
        if not isinstance(other, Mapping) or len(self) != len(other):
            return False
        spend(6 * _VIEW_WORK)
        return dict(self.items()) == dict(other.items())


class EnumMember(str):
    """An enum member, which equals its name."""

    tree: Tree


class PandasScalar(EnumMember):
    """A Timestamp, a Timedelta or a missing value of pandas, which equals its text."""


def _cells_of(frame: StoredFrame, column: int) -> list[Tree]:
    current_budget().hold(32 * frame.row_count)
    spend(frame.row_count)
    return frame.column(column)


class SeriesItems(Items):
    """A view of a pandas Series, as the list of its values."""

    @cached_property
    def _cells(self) -> list[Tree]:
        return _cells_of(StoredFrame(self.tree), 0)

    def _trees(self) -> list[Tree]:
        return self._cells

    def __len__(self) -> int:
        return StoredFrame(self.tree).row_count


class FrameColumns(ValueView, Mapping[str, Any]):
    """A view of a pandas DataFrame. As in pandas, its keys are its columns, and its length counts its rows."""

    def __init__(self, tree: Tree, viewer: Viewer | None = None) -> None:
        super().__init__(tree, viewer)
        self._frame = StoredFrame(tree)

    def __getitem__(self, name: str) -> Any:
        if name not in list(self):
            raise KeyError(name)
        return self._view(_cells_of(self._frame, self._frame.names.index(name)))

    def __iter__(self) -> Iterator[str]:
        spend(_VIEW_WORK * self._frame.column_count)
        return iter(self._frame.names)

    def __len__(self) -> int:
        return self._frame.row_count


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


def view(tree: Tree, viewer: Viewer | None = None) -> Any:
    """What an expression sees of a tree: a view of a container, or else the value itself."""
    if type(tree) not in CONTAINER_TYPES:
        return tree
    if type(tree) is list:
        return Items(tree, viewer)
    if TAG not in tree:
        return Fields(tree, viewer)
    spend(_VIEW_WORK)
    if size_of(tree) is not None:
        return Items(tree, viewer) if is_sequence(tree) else Fields(tree, viewer)
    if tag_of(tree) == "enum":
        member = EnumMember(tree[PAYLOAD])
        member.tree = tree
        return member
    if tag_of(tree) in SCALAR_TAGS:
        scalar = PandasScalar(tree[PAYLOAD][0])
        scalar.tree = tree
        return scalar
    if is_data_frame(tree):
        return SeriesItems(tree, viewer) if tag_of(tree) == "Series" else FrameColumns(tree, viewer)
    if tag_of(tree) == "opaque":
        return UnknownValue(tree, f"The value of {preview(tree)} was not kept, only that text.")
    if tag_of(tree) == "partial":
        return CutText(tree, view(tree[PAYLOAD]))
    if TYPE in tree:
        return view(tree[PAYLOAD], viewer)
    text = dumps(tree)
    current_budget().hold(len(text) * 3 // 4)  # what is large here is base64
    spend(_DECODING_WORK * text.count(b"{") + len(text) // 32)
    return _CODEC.decode(tree, lenient=True)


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
