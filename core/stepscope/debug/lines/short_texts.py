"""A value in the few words that fit after a line of code."""

from itertools import islice

from stepscope.values.display import counted, preview
from stepscope.values.parts import RECORD_TAGS, is_sequence, parts_of, size_of, type_name
from stepscope.values.tree import PAYLOAD, TYPE, Tree, tag_of

_TEXT_LIMIT = 48
_FIELD_LIMIT = 20
_SHORT_CONTAINER = 32
_MOST_FIELDS = 2
_MOST_ITEMS = 4
_CODE_TYPES = ("function", "method", "builtin_function_or_method", "type", "module")
_ENDS_OF_CODE_TYPES = ("Meta", "Metaclass", "_wrapped_value")


def short_text(tree: Tree) -> str:
    """Empty for a function, a class or a module."""
    size = size_of(tree)
    if size is None:
        return "" if _is_code(tree) else preview(tree, _TEXT_LIMIT)
    if tag_of(tree) == "partial":
        size = tree["size"]
        tree = tree[PAYLOAD]
    if tag_of(tree) in RECORD_TAGS:
        simple = islice((each for each in parts_of(tree) if _is_simple(each.tree)), _MOST_FIELDS)
        fields = [f"{each.step}={preview(each.tree, _FIELD_LIMIT)}" for each in simple]
        return f"{type_name(tree)}({', '.join(fields if size == len(fields) else [*fields, '…'])})"
    if size == size_of(tree) and size <= _MOST_ITEMS and all(_is_simple(each.tree) for each in parts_of(tree)):
        text = preview(tree, _SHORT_CONTAINER + 1)
        if len(text) <= _SHORT_CONTAINER:
            return text
    return counted(size, "item" if is_sequence(tree) else "key")


def _is_simple(tree: Tree) -> bool:
    return size_of(tree) is None and tag_of(tree) != "opaque"


def _is_code(tree: Tree) -> bool:
    return tag_of(tree) == "opaque" and (tree[TYPE] in _CODE_TYPES or tree[TYPE].endswith(_ENDS_OF_CODE_TYPES))
