"""Turns values into trees and back, exactly, or refuses them."""

from collections.abc import Mapping
from operator import is_
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values import user_types
from stepscope.values.encoder import INT_LIMIT, Encoder, EncodingRefused
from stepscope.values.pandas_types import PANDAS_FORMS
from stepscope.values.paths import format_steps
from stepscope.values.standard_types import FORMS_BY_TAG
from stepscope.values.tree import CONTAINER_TYPES, PAYLOAD, TAG, TYPE, Tree
from stepscope.values.type_names import TypeNames, short_name

_SHORT = 8
_FORMS = FORMS_BY_TAG | PANDAS_FORMS


def is_plain_copy(value: Any, tree: Tree) -> bool:
    """True only if `value` would encode to `tree`. It is quicker than encoding, and gives up at any tagged node."""
    cls = type(tree)
    if type(value) is not cls:
        return False
    if cls is list:
        if len(value) != len(tree):
            return False
        is_flat = len(tree) > _SHORT and type(tree[0]) not in CONTAINER_TYPES and all(map(is_, value, tree))
        return is_flat or all(map(is_plain_copy, value, tree))
    if cls is not dict:
        return value is tree or (value == tree and (cls is not float or repr(value) == repr(tree)))
    if len(value) != len(tree) or TAG in tree:
        return False
    keys = iter(tree)
    for key, item in value.items():
        if key is not next(keys) or (item is not tree[key] and not is_plain_copy(item, tree[key])):
            return False
    return True


class Codec:
    """The converter between values and trees. It rebuilds the classes that `names` can find."""

    def __init__(self, names: TypeNames | None = None) -> None:
        self.names = names or TypeNames()

    def encode(self, value: Any, what: str = "The value", *, depth: int = 0, is_restored: bool = True) -> Tree:
        """`what` begins the message of a refusal. `depth` is how deep the value will lie within another.

        `is_restored` is False for a value that later processes only show or compare.
        """
        if type(value) is int and -INT_LIMIT <= value < INT_LIMIT:
            return value
        try:
            encoder = Encoder(self.names, unfold=False)
            tree = encoder.encode(value, depth)
            if encoder.skipped:
                encoder = Encoder(self.names, unfold=True)
                tree = encoder.encode(value, depth)
        except EncodingRefused as refusal:
            if refusal.shows_path and refusal.steps:
                what += f", at {format_steps(refusal.steps)},"
            raise ValueRefused(f"{what} {refusal.reason}.") from refusal.__cause__
        if encoder.examples and is_restored:
            self._check_classes(encoder.examples, what)
        return tree

    def encode_exactly(self, value: Any) -> Tree:
        """Raises ValueRefused unless all of it can be given back, even where `encode` would make do with less."""
        return self.encode(value, "it", is_restored=False)

    def _check_classes(self, examples: Mapping[type, Tree], what: str) -> None:
        """A subclass may refuse a value for its classes. `examples` has the tree of one instance of each."""

    def decode(self, tree: Tree, *, lenient: bool = False) -> Any:
        """A fresh copy of the value. With `lenient`, what cannot be rebuilt becomes a StoredObject."""
        if type(tree) is list:
            if len(tree) > _SHORT and CONTAINER_TYPES.isdisjoint(map(type, tree)):
                return tree.copy()
            return [self.decode(item, lenient=lenient) if type(item) in CONTAINER_TYPES else item for item in tree]
        if type(tree) is not dict:
            return tree
        if TAG not in tree:
            fields = tree.copy()
            for key, item in tree.items():
                if type(item) in CONTAINER_TYPES:
                    fields[key] = self.decode(item, lenient=lenient)
            return fields
        payload = self.decode(tree.get(PAYLOAD), lenient=lenient)
        more = self.decode(tree.get("more", {}), lenient=lenient)
        try:
            return self._rebuild(tree, payload, more)
        except Exception as error:
            name = str(tree.get(TYPE, tree[TAG]))
            if lenient:
                return user_types.StoredObject(name, payload)
            reason = str(error) if isinstance(error, user_types.Mismatch) else repr(error)
            raise ValueRefused(f"a stored {short_name(name)} cannot be rebuilt: {reason}") from error

    def _rebuild(self, tree: Tree, payload: Any, more: dict[str, Any]) -> Any:
        if TYPE not in tree:
            return _FORMS[tree[TAG]].join(payload)
        cls = self.names.find(tree[TYPE])
        if cls is None:
            raise user_types.Mismatch(self.names.why_missing(tree[TYPE]))
        return user_types.join(tree[TAG], cls, payload, more)
