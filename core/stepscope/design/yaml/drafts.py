"""A copy of a YAML tree to change as plain dicts and lists, whose parts remember where they came from."""

from typing import Any

from stepscope.design.yaml.syntax import MAX_NESTING, YamlNode
from stepscope.errors import StepscopeError
from stepscope.values.tree import is_storable_text


class DraftMap(dict[str, Any]):
    """An editable copy of a YAML mapping. `origin` is the node that it was copied from."""

    origin: YamlNode


class DraftList(list[Any]):
    """An editable copy of a YAML list. `origin` is the node that it was copied from."""

    origin: YamlNode


class RenamedKey(str):
    """A key that takes the place of the key `old`."""

    old: str


def draft_of(node: YamlNode) -> Any:
    """An editable copy of a tree. Scalars stay nodes, and so keep their spelling."""
    if node.kind == "scalar":
        return node
    draft: DraftMap | DraftList
    if node.kind == "map":
        draft = DraftMap({key: draft_of(value) for key, value in node.values.items()})
    else:
        draft = DraftList(map(draft_of, node.items))
    draft.origin = node
    return draft


def rename_key(mapping: dict[str, Any], old: str, new: str) -> None:
    key = RenamedKey(new)
    key.old = old
    members = [(key if each == old else each, value) for each, value in mapping.items() if each != new]
    mapping.clear()
    mapping.update(members)


def text_of(value: Any) -> str | None:
    """A scalar, read as an id or a name."""
    if isinstance(value, YamlNode) and not value.is_null:
        return value.text
    if isinstance(value, str):
        return value
    return None


def is_same(node: YamlNode, value: Any) -> bool:
    """Whether a node holds exactly this value: 1 is neither 1.0 nor true, and the order of keys counts."""
    if isinstance(value, dict):
        return (
            node.kind == "map"
            and list(node.values) == list(value)
            and all(map(is_same, node.values.values(), value.values()))
        )
    if isinstance(value, list):
        return node.kind == "list" and len(node.items) == len(value) and all(map(is_same, node.items, value))
    if isinstance(value, YamlNode):
        return (
            node.kind == "scalar"
            and repr(node.scalar) == repr(value.scalar)
            and (node.is_null or node.text == value.text)
        )
    return node.kind == "scalar" and repr(node.scalar) == repr(value)


def checked_data(value: Any, depth: int = 0) -> Any:
    """A copy of a value that is to be written into a design."""
    if depth > MAX_NESTING:
        raise StepscopeError(f"A design may be nested at most {MAX_NESTING} levels deep.")
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {checked_data(key): checked_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [checked_data(item, depth + 1) for item in value]
    if value is None or type(value) in (bool, int, float) or (type(value) is str and is_storable_text(value)):
        return value
    raise StepscopeError(
        f"A design holds text, numbers, booleans, null, lists and mappings by text, not {value!a:.60}."
    )
