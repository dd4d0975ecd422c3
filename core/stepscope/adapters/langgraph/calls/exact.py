"""Stores a call's result only if it would come back as it is."""

from typing import Any

from stepscope.adapters.common.objects import NOT_STORED
from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import PAYLOAD, TYPE, Tree, storable_text, tag_of
from stepscope.values.type_names import short_name


def exact_tree(codec: Codec, value: Any) -> Tree:
    """Raises ValueRefused, also where a framework's codec would put in a placeholder."""
    tree = codec.encode(value, "it", is_restored=False)
    pending = [tree]
    while pending:
        part = pending.pop()
        if tag_of(part) == "registered" and part.get(PAYLOAD) == NOT_STORED:
            raise ValueRefused(f"a {short_name(part[TYPE])} cannot be stored")
        if type(part) in (dict, list):
            pending.extend(part.values() if type(part) is dict else part)
    return tree


def shown_tree(codec: Codec, value: Any) -> Tree:
    """For a value that is only shown and compared. Of one that cannot be stored, only the class is."""
    try:
        return exact_tree(codec, value)
    except ValueRefused:
        if isinstance(value, dict):
            return {storable_text(str(key)): shown_tree(codec, item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [shown_tree(codec, item) for item in value]
        return f"<{type(value).__name__}>"
