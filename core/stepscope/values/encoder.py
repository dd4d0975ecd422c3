"""The walk that turns one value into a tree, and holds it to the limits."""

import math
from typing import Any

from stepscope.values import user_types
from stepscope.values.pandas_types import pandas_form_of
from stepscope.values.standard_types import StoredForm, Unstorable, form_of
from stepscope.values.tree import MAX_BYTES, MAX_DEPTH, TAG, Tree, dumps, is_storable_text, tagged
from stepscope.values.type_names import TypeNames, short_name

INT_LIMIT = 2**63
_ITEM_BYTES = 8


class EncodingRefused(Exception):
    """The reason why a part of a value cannot be stored. It gathers the path to that part as it propagates."""

    def __init__(self, reason: str, *, shows_path: bool = True) -> None:
        self.reason = reason
        self.shows_path = shows_path
        self.steps: list[str | int] = []


class Encoder:
    """One pass over one value.

    A part that is reached twice is only measured the second time, so that a small value which
    unfolds to a huge one is refused at once. If it fits, the codec makes a second pass that unfolds it.
    A subclass stores more types by overriding `_node`.
    """

    def __init__(self, names: TypeNames, *, unfold: bool) -> None:
        self._names = names
        self._unfold = unfold
        self._sizes: dict[int, int | None] = {}  # by id; None while that container is being encoded
        self._visited: list[Any] = []  # keeps the ids in _sizes from being reused
        self._size = 0
        self.skipped = False
        self.examples: dict[type, Tree] = {}
        """The tree of one instance of each of the user's classes."""

    def encode(self, value: Any, depth: int) -> Tree:
        cls = type(value)
        if cls is str and is_storable_text(value):
            self._count(len(value) + _ITEM_BYTES)
            return value
        if (
            value is None
            or cls is bool
            or (cls is int and -INT_LIMIT <= value < INT_LIMIT)
            or (cls is float and math.isfinite(value))
        ):
            return value
        if depth >= MAX_DEPTH:
            raise EncodingRefused(f"is nested more than {MAX_DEPTH} levels deep", shows_path=False)
        known_size = self._sizes.get(id(value), 0)
        if known_size is None:
            raise EncodingRefused("contains itself")
        if known_size and not self._unfold:
            self._count(known_size)
            self.skipped = True
            return None
        self._sizes[id(value)] = None
        self._visited.append(value)
        before = self._size
        self._count(_ITEM_BYTES)
        encode = self._contents if _is_plain_container(value) else self._node
        tree = encode(value, depth + 1)
        self._sizes[id(value)] = self._size - before
        return tree

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise EncodingRefused(
                f"is larger than the limit of {MAX_BYTES // 2**20} MB for one value", shows_path=False
            )

    def _contents(self, container: Any, depth: int) -> Tree:
        self._count(_ITEM_BYTES * len(container))
        step: Any = None
        try:
            if type(container) is dict:
                self._count(sum(map(len, container)))
                fields = {}
                for step, item in container.items():
                    fields[step] = self.encode(item, depth)
                return fields
            items = []
            for step, item in enumerate(container):  # noqa: B007
                items.append(self.encode(item, depth))
            return items
        except EncodingRefused as refusal:
            refusal.steps.insert(0, step)
            raise

    def _payload(self, payload: Any, depth: int) -> Tree:
        """The wrapper that a type is split into does not count as a level of the user's nesting."""
        if _is_plain_container(payload):
            return self._contents(payload, depth)
        return self.encode(payload, depth)

    def _node(self, value: Any, depth: int) -> Tree:
        cls = type(value)
        form = form_of(cls)
        if form is not None:
            if cls in (bytes, bytearray):
                self._count(len(value))
            else:
                self._count(getattr(value, "nbytes", 0))
            before = self._size
            parts = _split(form, value)
            if cls in (bytes, bytearray) or hasattr(value, "nbytes"):
                self._size = -MAX_BYTES  # counted above, without the overhead of base64
                payload = self._payload(parts, depth)
                self._size = before
            elif cls is dict:
                # Stored as pairs, which lie a level deeper and so cost every reader more of Python's stack.
                payload = [self._entry(key, item, depth + 1) for key, item in parts]
            else:
                payload = self._payload(parts, depth)
            if cls in (set, frozenset):
                payload.sort(key=dumps)
            return tagged(form.tag, payload)
        if cls is user_types.StoredObject:
            raise EncodingRefused(
                f"stands in for a {short_name(value.type)} that cannot be rebuilt; make a value from it"
            )
        kind = user_types.kind_of(cls)
        if kind is None:
            if (form := pandas_form_of(cls)) is not None:  # after `kind`, so that a program's own registration counts
                return self._pandas_node(form, value, depth)
            name = cls.__qualname__
            if cls.__module__ != "builtins":
                name = f"{cls.__module__}.{name}"
            raise EncodingRefused(
                f"is a {name}, which cannot be stored. Use plain data, a dataclass, a pydantic model or "
                "an enum, or teach Stepscope the type with register_type"
            )
        try:
            parts, more = user_types.split(kind, value)
        except Exception as error:
            raise EncodingRefused(f"is a {cls.__qualname__} whose encoding raised {error!r}") from error
        node = tagged(kind, self._payload(parts, depth), type=self._names.name(cls))
        if more:
            node["more"] = self._payload(more, depth)
        self.examples[cls] = node
        return node

    def _pandas_node(self, form: StoredForm, value: Any, depth: int) -> Tree:
        try:
            return tagged(form.tag, self._payload(_split(form, value), depth))
        except EncodingRefused as refusal:
            if refusal.steps and refusal.shows_path:  # a path through the stored form would mean nothing to the user
                refusal.steps = []
                refusal.reason = f"is a {form.tag} with a value that {refusal.reason}"
            raise

    def _entry(self, key: Any, item: Any, depth: int) -> Tree:
        self._count(2 * _ITEM_BYTES)
        try:
            return [self.encode(key, depth), self.encode(item, depth)]
        except EncodingRefused as refusal:
            refusal.steps.insert(0, key if isinstance(key, (str, int)) else repr(key))
            raise


def _split(form: StoredForm, value: Any) -> Any:
    try:
        return form.split(value)
    except Unstorable as error:
        raise EncodingRefused(f"is {error}, which cannot be stored") from None


def _is_plain_container(value: Any) -> bool:
    if type(value) is not dict:
        return type(value) is list
    for key in value:
        if type(key) is not str or not (key.isascii() or is_storable_text(key)):
            return False
    return TAG not in value
