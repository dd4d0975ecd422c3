"""What the messages that a node wrote tell about it, for a store that is viewed without its code."""

from collections.abc import Iterable, Iterator

from stepscope.graph.node_traits import Traits, combined, name_in
from stepscope.values.parts import follow, type_name
from stepscope.values.tree import Tree, tag_of


def traits_of_writes(writes: Iterable[tuple[str, Tree]]) -> Traits:
    """Only the last message of each write counts, since a node may write back all that it was given."""
    lasts = (tree[-1] if type(tree) is list and tree else tree for _, tree in writes)
    return combined(map(_traits_of_message, lasts))


def _traits_of_message(message: Tree) -> Traits:
    kind = type_name(message) if tag_of(message) else ""
    if kind == "ToolMessage":
        return Traits("tool", tools=tuple(_names([message])))
    if kind != "AIMessage":
        return Traits()
    model = name_in(*(follow(message, ("response_metadata", key)) for key in ("model_name", "model")))
    calls = follow(message, ("tool_calls",))
    tools = tuple(_names(calls)) if type(calls) is list else ()
    return Traits("model" if model or tools else "", model, tools)


def _names(trees: list[Tree]) -> Iterator[str]:
    return filter(None, (name_in(follow(each, ("name",))) for each in trees))
