"""The stored form of a value that is only shown and compared, such as a tool's argument."""

from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree, storable_text

_DEEPEST = 6
"""A value may hold itself."""


def shown_tree(codec: Codec, value: Any, depth: int = 0) -> Tree:
    """Of a part that cannot be stored, only the class is."""
    try:
        return codec.encode_exactly(value)
    except ValueRefused:
        if isinstance(value, dict) and depth < _DEEPEST:
            return {storable_text(str(key)): shown_tree(codec, item, depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple)) and depth < _DEEPEST:
            return [shown_tree(codec, item, depth + 1) for item in value]
        return f"<{type(value).__name__}>"
