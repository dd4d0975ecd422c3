"""Carries the edit of a tool call into the Sends that hold copies of it, for a graph whose routers are not at hand."""

from collections.abc import Iterator

from stepscope.values.tree import Tree, same


def _is_tool_call(tree: Tree) -> bool:
    return type(tree) is dict and tree.get("type") == "tool_call" and type(tree.get("id")) is str


def _tool_calls_in(tree: Tree) -> Iterator[Tree]:
    if _is_tool_call(tree):
        yield tree
    elif type(tree) in (dict, list):
        for part in tree.values() if type(tree) is dict else tree:
            yield from _tool_calls_in(part)


def edited_tool_calls(before: Tree, after: Tree) -> dict[str, Tree]:
    """By id, those that differ between two states."""
    old = {call["id"]: call for call in _tool_calls_in(before)}
    return {call["id"]: call for call in _tool_calls_in(after) if not same(call, old.get(call["id"], call))}


def with_tool_calls(tree: Tree, calls: dict[str, Tree]) -> Tree:
    if _is_tool_call(tree):
        return calls.get(tree["id"], tree)
    if type(tree) is dict:
        return {key: with_tool_calls(part, calls) for key, part in tree.items()}
    if type(tree) is list:
        return [with_tool_calls(part, calls) for part in tree]
    return tree
