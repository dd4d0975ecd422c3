"""Notes what nodes read and write in a long-term store of the user's own, and tools in any.

Importing this wraps the methods of LangGraph's base classes, so the user's store keeps its type and its behaviour.
"""

import functools
import inspect
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import BaseStore, Item, SearchItem
from langgraph.store.base.batch import AsyncBatchedBaseStore

from stepscope.adapters.common.execution import current_call
from stepscope.adapters.common.replay.recorded_calls import RecordedNodes
from stepscope.adapters.langgraph.calls.running import running_tools
from stepscope.adapters.langgraph.logged_store import LoggedStore
from stepscope.adapters.langgraph.project_store import ProjectStore
from stepscope.adapters.langgraph.store_logs import has_gone_back
from stepscope.history.items import SECTION, STORE_CALL, own_store_warning
from stepscope.values.tree import MISSING

_VERBS = ("get", "put", "delete", "search")


def _found(item: Any, prefix: tuple[str, ...]) -> dict[str, Any]:
    found = {"key": item.key, "value": item.value}
    if tuple(item.namespace) != tuple(prefix):
        found["namespace"] = list(item.namespace)
    if getattr(item, "score", None) is not None:
        found["score"] = item.score
    return found


def _described(verb: str, given: dict[str, Any], result: Any) -> dict[str, Any]:
    if verb == "search":
        found = [_found(item, given["namespace_prefix"]) for item in result]
        return {"namespace": list(given["namespace_prefix"]), "key": given.get("query") or "", "value": found}
    value = given.get("value")
    if verb == "get" and result is not None:
        value = result.value
    return {"namespace": list(given["namespace"]), "key": str(given["key"]), "value": value}


def _note(verb: str, call: inspect.BoundArguments, result: Any) -> None:
    inside = current_call.get()
    store = call.arguments["self"]
    for tool in running_tools():
        tool.store_use.note(verb, call.arguments)
    if inside is None or isinstance(store, (LoggedStore, ProjectStore)):
        return
    execution, _ = inside
    with execution.storing():
        data = execution.codec.encode(_described(verb, call.arguments, result), is_restored=False)
        execution.report_output("event", STORE_CALL + verb, data)
        # The graph need not have been compiled with it: a node may use any store.
        about = execution.snapshot.about
        execution.snapshot.about = about | {SECTION: {"own": type(store).__name__} | about.get(SECTION, {})}
        if has_gone_back(execution.run):
            execution.warn(own_store_warning(type(store).__name__))


def _replayed(verb: str, call: inspect.BoundArguments) -> Any:
    """What an audit gives in place of using the user's own store, or MISSING if the call is to be made.

    It writes nothing there, and reads only what the recording has no note of.
    """
    inside = current_call.get()
    if inside is None or isinstance(call.arguments["self"], (LoggedStore, ProjectStore)):
        return MISSING
    execution, node_call = inside
    nodes = execution.calls.source
    if not isinstance(nodes, RecordedNodes):
        return MISSING
    if verb in ("put", "delete"):
        return None
    asked = _described(verb, call.arguments, () if verb == "search" else None)
    notes = nodes.notes_of(node_call)
    for index, note in enumerate(notes):
        read = execution.codec.decode(note.data) if note.text == STORE_CALL + verb else {}
        if all(read.get(name) == asked[name] for name in ("namespace", "key")):
            del notes[index]
            return _result_from(verb, read, datetime.fromtimestamp(nodes.step.at, UTC))
    return MISSING


def _result_from(verb: str, read: dict[str, Any], at: datetime) -> Any:
    """The note does not say when the items were written."""
    if verb == "get" and read["value"] is None:
        return None
    if verb == "get":
        return Item(value=read["value"], key=read["key"], namespace=read["namespace"], created_at=at, updated_at=at)
    return [
        SearchItem(each.get("namespace", read["namespace"]), each["key"], each["value"], at, at, each.get("score"))
        for each in read["value"]
    ]


def _observed(verb: str, method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        if (result := _replayed(verb, bound)) is MISSING:
            result = method(*args, **kwargs)
        _note(verb, bound, result)
        return result

    @functools.wraps(method)
    async def await_call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        if (result := _replayed(verb, bound)) is MISSING:
            result = await method(*args, **kwargs)
        _note(verb, bound, result)
        return result

    return await_call if inspect.iscoroutinefunction(method) else call


def _install() -> None:
    for verb in _VERBS:
        # The synchronous methods of AsyncBatchedBaseStore call its asynchronous ones.
        for cls, name in ((BaseStore, verb), (BaseStore, f"a{verb}"), (AsyncBatchedBaseStore, f"a{verb}")):
            setattr(cls, name, _observed(verb, vars(cls)[name]))


_install()
