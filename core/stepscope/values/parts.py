"""A tree seen as the value that it stands for: its items, fields and type, without any tags."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.values.changes import RawPath
from stepscope.values.paths import Step, Steps
from stepscope.values.tree import MISSING, PAYLOAD, TAG, TYPE, Tree, dumps, tag_of, tagged
from stepscope.values.type_names import short_name

RECORD_TAGS = ("dataclass", "model", "namedtuple", "object")
_WRAPPERS = {
    **dict.fromkeys((*RECORD_TAGS, "registered", "tuple", "set", "frozenset", "OrderedDict", "Counter"), (PAYLOAD,)),
    "partial": (PAYLOAD,),
    **dict.fromkeys(("deque", "defaultdict"), (PAYLOAD, "items")),
}


class ValuePart(NamedTuple):
    """One item or field of a container, with the index or key that leads to it."""

    step: Step
    tree: Tree
    raw: RawPath
    """Where `tree` lies within its container's tree."""


def opaque(type: str, text: str) -> Tree:
    """The tree of a variable's value that is known only by a text, such as an open file."""
    return tagged("opaque", text, type=type)


def unwrap(tree: Tree) -> tuple[Tree, RawPath]:
    """The list, dict or tagged dict that holds the parts of `tree`, and the path to it."""
    raw: RawPath = ()
    while (keys := _WRAPPERS.get(tag_of(tree) or "")) is not None:
        for key in keys:
            tree = tree[key]
        raw += keys
    return tree, raw


def size_of(tree: Tree) -> int | None:
    """How many parts `tree` has, or None if it is not made of parts."""
    inner, _ = unwrap(tree)
    if tag_of(inner) == "dict":
        return len(inner[PAYLOAD])
    if type(inner) is list or (type(inner) is dict and TAG not in inner):
        return len(inner)
    return None


def is_sequence(tree: Tree) -> bool:
    return type(unwrap(tree)[0]) is list


def fields_of(tree: Tree) -> dict[str, Tree]:
    """Of a mapping with text keys, a dataclass or a model; empty for anything else."""
    inner = unwrap(tree)[0]
    return inner if type(inner) is dict and TAG not in inner else {}


def items_of(tree: Tree) -> list[Tree]:
    inner = unwrap(tree)[0]
    return inner if type(inner) is list else []


def text_in(fields: dict[str, Tree], *names: str) -> str:
    """The first of these fields that holds text, or an enum's member."""
    for name in names:
        value: Tree = fields.get(name)
        if tag_of(value) == "enum":
            return str(value[PAYLOAD]).lower()
        if type(value) is str and value:
            return value
    return ""


def key_step(key: Tree) -> Step:
    """Keys that are neither text nor whole numbers go by their JSON."""
    if type(key) in (str, int):
        return key  # type: ignore[no-any-return]
    if tag_of(key) is not None:
        key = key[PAYLOAD]
    if type(key) is str:
        return key
    return dumps(key).decode()


def parts_of(tree: Tree) -> Iterator[ValuePart]:
    inner, raw = unwrap(tree)
    if type(inner) is list:
        for index, item in enumerate(inner):
            yield ValuePart(index, item, (*raw, index))
    elif tag_of(inner) == "dict":
        for index, (key, item) in enumerate(inner[PAYLOAD]):
            yield ValuePart(key_step(key), item, (*raw, PAYLOAD, index, 1))
    elif type(inner) is dict and TAG not in inner:
        for key, item in inner.items():
            yield ValuePart(key, item, (*raw, key))


def part_at(tree: Tree, step: Step) -> ValuePart | None:
    inner, raw = unwrap(tree)
    if type(inner) is list:
        if not isinstance(step, int) or not -len(inner) <= step < len(inner):
            return None
        return ValuePart(step, inner[step], (*raw, step % len(inner)))
    if type(inner) is dict and TAG not in inner:
        if step not in inner:
            return None
        return ValuePart(step, inner[step], (*raw, step))
    return next((part for part in parts_of(tree) if part.step == step), None)


def follow(tree: Tree, steps: Steps) -> Tree:
    """The part of `tree` that `steps` lead to, or MISSING."""
    for step in steps:
        part = part_at(tree, step)
        if part is None:
            return MISSING
        tree = part.tree
    return tree


def type_name(tree: Tree) -> str:
    if tree is None:
        return "None"
    tag = tag_of(tree)
    if tag is None:
        return type(tree).__name__
    if tag == "partial":
        return type_name(tree[PAYLOAD])
    if TYPE in tree:
        return short_name(tree[TYPE])
    return tag
