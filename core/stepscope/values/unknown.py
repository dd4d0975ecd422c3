"""Stand-ins for the values of variables that were not kept whole. They refuse whatever they cannot answer for sure."""

from typing import Any, NoReturn

from stepscope.values.budget import ExpressionError
from stepscope.values.parts import size_of, type_name
from stepscope.values.tree import PAYLOAD, Tree

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_OPERATIONS = (
    *("eq", "ne", "lt", "le", "gt", "ge", "hash", "bool", "len", "iter", "reversed", "getitem", "contains"),
    *("str", "repr", "format", "int", "float", "index", "round", "abs", "neg", "pos", "invert"),
    *_ARITHMETIC,
    *(f"r{name}" for name in _ARITHMETIC),
)


class NotKept(ExpressionError):
    """The error of an expression that needs a part of a value that was left out, or masked."""


def rest_not_kept(tree: Tree) -> NotKept:
    """For a `partial` tree of a container."""
    kept = size_of(tree[PAYLOAD])
    return NotKept(f"It needs items that were not kept: this {type_name(tree)} has {kept:,} of its {tree['size']:,}.")


def kept_index(index: Any, kept: int, size: int) -> int | slice | None:
    """An index or a slice of all `size` items, as one of the first `kept`. None if it reaches beyond those."""
    try:
        chosen = range(size)[index]
    except IndexError:
        raise IndexError("index out of range") from None
    if isinstance(chosen, int):
        return chosen if chosen < kept else None
    if not chosen:
        return slice(0)
    if max(chosen[0], chosen[-1]) >= kept:
        return None
    return slice(chosen.start, None if chosen.stop < 0 else chosen.stop, chosen.step)


class UnknownValue:
    """A value that can be shown and passed on, while any operation on it raises NotKept."""

    def __init__(self, tree: Tree, reason: str) -> None:
        self.tree = tree
        self._reason = reason

    def refuse(self, *_: object) -> NoReturn:
        raise NotKept(self._reason)

    def attribute(self, name: str) -> Any:
        self.refuse()


for _name in _OPERATIONS:
    setattr(UnknownValue, f"__{_name}__", UnknownValue.refuse)


class CutText(UnknownValue):
    """A text or bytes, of which only the beginning and the length were kept."""

    __hash__ = UnknownValue.refuse

    def __init__(self, tree: Tree, beginning: Any) -> None:
        self._beginning = beginning
        self._size: int = tree["size"]
        unit = "characters" if isinstance(beginning, str) else "bytes"
        super().__init__(tree, f"It needs {unit} that were not kept: only {len(beginning):,} of {self._size:,} were.")

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        kept = kept_index(index, len(self._beginning), self._size)
        if kept is None:
            self.refuse()
        return self._beginning[kept]

    def __contains__(self, wanted: Any) -> bool:
        return wanted in self._beginning or self.refuse()

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, UnknownValue):
            self.refuse()
        is_text = isinstance(other, (str, bytes, bytearray))
        if is_text and len(other) == self._size and other[: len(self._beginning)] == self._beginning:
            self.refuse()
        return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def startswith(self, prefix: Any) -> bool:
        if self._beginning.startswith(prefix):
            return True
        prefixes = prefix if isinstance(prefix, tuple) else (prefix,)
        if any(each.startswith(self._beginning) for each in prefixes):
            self.refuse()
        return False
