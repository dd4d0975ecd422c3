"""The stored form of a value: plain JSON data, called a tree.

What JSON cannot express is a tagged node, `{"$": tag, "v": payload}`, with a `"type"` for users' classes.
"""

from typing import Any, Final, TypeAlias

import msgspec

Tree: TypeAlias = Any

TAG: Final = "$"
PAYLOAD: Final = "v"
TYPE: Final = "type"

CONTAINER_TYPES: Final = frozenset((list, dict))

MAX_DEPTH: Final = 100
MAX_BYTES: Final = 256 * 2**20


class _Missing:
    def __repr__(self) -> str:
        return "<missing>"


MISSING: Final[Any] = _Missing()

dumps: Final = msgspec.json.Encoder().encode


def tagged(tag: str, payload: Tree, **more: Tree) -> Tree:
    return {TAG: tag, **more, PAYLOAD: payload}


def tag_of(tree: Tree) -> str | None:
    return tree.get(TAG) if type(tree) is dict else None


def same(a: Tree, b: Tree) -> bool:
    """Exact equality: unlike `==` it tells 1 from True and 1.0, and compares the order of keys."""
    if a is b:
        return True
    if type(a) is not type(b) or a != b:
        return False
    return type(a) in (str, int) or dumps(a) == dumps(b)


def clone(tree: Tree) -> Tree:
    if type(tree) not in CONTAINER_TYPES:
        return tree
    copy = tree.copy()
    entries = tree.items() if type(tree) is dict else enumerate(tree)
    for key, item in entries:
        if type(item) in CONTAINER_TYPES:
            copy[key] = clone(item)
    return copy


def is_storable_text(text: str) -> bool:
    """False for text with a lone surrogate, which UTF-8 cannot carry."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return False
    return True


def storable_text(text: str) -> str:
    """For messages and logs, where an escape is better than a refusal."""
    if text.isascii():
        return text
    return text.encode(errors="backslashreplace").decode()
