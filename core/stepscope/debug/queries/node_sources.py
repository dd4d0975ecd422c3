"""Where in the user's own files a node is: its handler, the tool that it ran, or the line that made its agent."""

import contextlib
from collections.abc import Iterator
from itertools import islice

from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.topology import NodeInfo
from stepscope.history.records import Failure, HandlerCall
from stepscope.runtime.calls.intercepted import SourceLine

_MOST_CALLS_SEARCHED = 2000


def source_of(node: NodeInfo, selection: Selection | None, *, shows_internals: bool = False) -> SourceLine | None:
    """None if only a library has code for it. With `shows_internals`, that code is the last resort."""
    checkpoint = selection.checkpoint_data if selection else None
    calls = [call for call in checkpoint.record.calls if call.executor == node.path] if checkpoint else []
    found = next((each for each in _places(node, selection, calls) if each.file and is_users_file(each.file)), None)
    if found is None and shows_internals and node.file:
        return _handler(node, calls)
    return found


def source_of_failure(failure: Failure, selection: Selection | None, *, shows_internals: bool) -> SourceLine | None:
    """The line that failed or, if all its frames are a library's, the place of its node."""
    node = selection.topology.node(failure.executor) if selection and selection.topology else None
    if not failure.file:
        return None
    if node is None or shows_internals or is_users_file(failure.file):
        return SourceLine(failure.file, failure.line)
    return source_of(node, selection)


def _places(node: NodeInfo, selection: Selection | None, calls: list[HandlerCall]) -> Iterator[SourceLine]:
    """Best first. The last are for runs that were stored without `made_at`."""
    if selection is not None and node.type == "ToolNode":
        tools = [use.attempt for call in calls for use in call.effects if use.role == "tool"]
        yield from _places_of_calls(selection, tools)
    yield _handler(node, calls)
    if node.made_at is not None:
        yield SourceLine(*node.made_at)
    if selection is not None and node.file:
        begun = islice(selection.catalog.calls(selection.tree.root).begun.items(), _MOST_CALLS_SEARCHED)
        yield from _places_of_calls(selection, [key for key, each in begun if each.executor == node.path][:2])


def _handler(node: NodeInfo, calls: list[HandlerCall]) -> SourceLine:
    ran = calls[-1].handler if calls else ""
    return SourceLine(node.file, node.lines.get(ran, min(node.lines.values(), default=1)))


def _places_of_calls(selection: Selection, attempts: list[str]) -> Iterator[SourceLine]:
    index = selection.catalog.calls(selection.tree.root)
    for key in filter(None, attempts):
        with contextlib.suppress(StepscopeError):  # the call's own row tells of the damage
            record = index.outline(key).record
            yield SourceLine(record.file, record.line)
